// The log that the core and all drivers share.
#pragma once

#include <functional>
#include <string_view>

#include "halyard/base.hpp"

namespace halyard {

enum class LogLevel : uint32_t { error, warning, info, debug };

// Receives each message that is logged. A sink runs on whichever thread logs, including a driver's
// thread, so it must not call into Halyard. If the sink throws, the message goes to standard error.
using LogSink = std::function<void(LogLevel, std::string_view source, std::string_view message)>;

// Replaces the process's sink. Calls of a sink never overlap, and the old sink is not called after
// this returns. An empty sink restores the default, which writes to standard error.
HALYARD_API void set_log_sink(LogSink sink);

// Writes a message to the log, if its level is enabled. `source` names the part that is logging.
HALYARD_API void log_message(LogLevel level, std::string_view source, std::string_view message);

// Sets the most detailed level that is logged. The initial level comes from HALYARD_LOG, and is
// `warning` by default.
HALYARD_API void set_log_level(LogLevel level);

}  // namespace halyard
