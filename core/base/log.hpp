#pragma once

#include <fmt/core.h>

#include "halyard/log.hpp"
#include "support/error.hpp"

namespace halyard::detail {

bool log_enabled(LogLevel level);
void write_log(LogLevel level, std::string_view source, std::string_view message);

// This never throws std::bad_alloc, so cascades and destructors may call it.
template <class... Args>
void log(LogLevel level, fmt::format_string<Args...> format, Args&&... args) try {
  if (log_enabled(level)) {
    write_log(level, "core", fmt::format(format, std::forward<Args>(args)...));
  }
} catch (const std::bad_alloc&) {
  write_log(level, "core", "a message was lost, as the host is out of memory");
}

// Logs "CONTEXT: MESSAGE", or the message alone, unless the status is ok. This never throws either.
void log_failure(LogLevel level, const Status& status, std::string_view context = {});

// Calls a function that has no caller to throw to, and logs whatever it throws.
template <class Function>
void log_exceptions(LogLevel level, std::string_view context, const Function& function) {
  const Status status = guarded([&] {
    function();
    return Status();
  });
  if (!status.ok()) {
    log_failure(level, status, context);
  }
}

}  // namespace halyard::detail
