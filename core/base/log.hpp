#pragma once

#include <fmt/core.h>

#include "halyard/log.hpp"
#include "halyard/status.hpp"

namespace halyard::detail {

bool log_enabled(LogLevel level);
void write_log(LogLevel level, std::string_view source, std::string_view message);

// It never throws std::bad_alloc, so cascades and destructors may use it.
template <class... Args>
void log(LogLevel level, fmt::format_string<Args...> format, Args&&... args) try {
  if (log_enabled(level)) {
    write_log(level, "core", fmt::format(format, std::forward<Args>(args)...));
  }
} catch (const std::bad_alloc&) {
  write_log(level, "core", "a message was lost, as the host is out of memory");
}

// Logs "CONTEXT: MESSAGE", or the message alone, unless the status is ok. It never throws either.
void log_failure(LogLevel level, const Status& status, std::string_view context = {});

}  // namespace halyard::detail
