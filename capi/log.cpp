// The log.
#include "halyard/log.hpp"

#include "capi/boundary.hpp"

using namespace halyard;
using namespace halyard::capi;

HALYARD_API halyard_error* halyard_log_set_sink(halyard_log_fn sink, void* context) {
  return guard(__func__, [&] {
    const auto forward = [=](LogLevel level, std::string_view source, std::string_view message) {
      sink(context, static_cast<halyard_log_level>(level), std::string(source).c_str(),
           std::string(message).c_str());
    };
    set_log_sink(sink ? LogSink(forward) : LogSink());
  });
}

HALYARD_API halyard_error* halyard_log_set_level(halyard_log_level level) {
  return guard(__func__, [&] {
    set_log_level(choice_of(level, LogLevel::error, LogLevel::debug, "halyard_log_level"));
  });
}
