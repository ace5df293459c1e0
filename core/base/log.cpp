#include "base/log.hpp"

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>

#include "base/mutex.hpp"
#include "base/process.hpp"
#include "halyard/extend.hpp"
#include "support/error.hpp"

namespace halyard {
namespace {

constexpr std::array<std::string_view, 4> level_names = {"error", "warning", "info", "debug"};

void print(LogLevel level, std::string_view source, std::string_view message) {
  std::fprintf(stderr, "halyard: %s: %.*s: %.*s\n", level_names[static_cast<size_t>(level)].data(),
               static_cast<int>(source.size()), source.empty() ? "" : source.data(),
               static_cast<int>(message.size()), message.empty() ? "" : message.data());
}

LogLevel level_from_environment() {
  const char* name = std::getenv("HALYARD_LOG");
  if (!name || !*name) {
    return LogLevel::warning;
  }
  const auto* found = std::ranges::find(level_names, name);
  if (found == level_names.end()) {
    print(LogLevel::warning, "core",
          fmt::format("HALYARD_LOG is '{}', but must be error, warning, info or debug", name));
    return LogLevel::warning;
  }
  return static_cast<LogLevel>(found - level_names.begin());
}

std::atomic<LogLevel>& current_level() {
  static std::atomic<LogLevel> level = level_from_environment();
  return level;
}

struct SinkMutex : detail::Mutex {
  SinkMutex() : Mutex(detail::LockRank::log_sink) {}
};

// The sink is never destroyed, because core threads may log while the process exits.
LogSink& current_sink() {
  static auto* sink = new LogSink;
  return *sink;
}

}  // namespace

void set_log_sink(LogSink sink) {
  const std::lock_guard lock(detail::per_process<SinkMutex>());
  current_sink().swap(sink);
}

void set_log_level(LogLevel level) { current_level() = level; }

void log_message(LogLevel level, std::string_view source, std::string_view message) {
  if (detail::log_enabled(level)) {
    detail::write_log(level, source, message);
  }
}

bool detail::log_enabled(LogLevel level) { return level <= current_level(); }

void detail::log_failure(LogLevel level, const Status& status, std::string_view context) try {
  if (!status.ok()) {
    log(level, "{}{}{}", context, context.empty() ? "" : ": ", status.message());
  }
} catch (const std::bad_alloc&) {
  write_log(level, "core", status.cause());
}

void detail::write_log(LogLevel level, std::string_view source, std::string_view message) {
  const Status delivered = detail::guarded([&] {
    const std::lock_guard lock(per_process<SinkMutex>());
    if (current_sink()) {
      current_sink()(level, source, message);
    } else {
      print(level, source, message);
    }
    return Status();
  });
  if (!delivered.ok()) {
    print(level, source, message);
  }
}

}  // namespace halyard
