// The log that the core and all drivers share.
#pragma once

#include <functional>
#include <string_view>

#include "halyard/base.hpp"

namespace halyard {

enum class LogLevel : uint32_t { error, warning, info, debug };

// Called on whichever thread logs, a driver's included, so it must not call into Halyard.
using LogSink = std::function<void(LogLevel, std::string_view source, std::string_view message)>;

// Calls never overlap, and the old sink is not called once this returns. An empty sink restores
// the default, standard error.
HALYARD_API void set_log_sink(LogSink sink);

// Writes to the log, if its level is logged.
HALYARD_API void log_message(LogLevel level, std::string_view source, std::string_view message);

// The most detailed level that is logged. It starts as HALYARD_LOG says, or else as `warning`.
HALYARD_API void set_log_level(LogLevel level);

}  // namespace halyard
