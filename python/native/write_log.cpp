#include "write_log.hpp"

#include <fmt/format.h>
#include <pthread.h>

#include <algorithm>
#include <cstdio>
#include <map>
#include <mutex>
#include <utility>

#include "halyard/debug.hpp"

namespace halyard::python {
namespace {

constexpr size_t most_causes_kept = 1024;
constexpr size_t most_writes_listed = 10;

struct LoggedWrite {
  Status lost_because(const Status& cause) const {
    return cause.with_context(
        fmt::format("the write to {} at offset {} was not done", file, offset));
  }

  uint64_t serial;
  std::weak_ptr<const void> owner;
  Fence done;
  std::string file;
  uint64_t offset;
};

struct WriteLog {
  // Drops the writes that are done, and those whose failure the application knows.
  void prune() {
    std::erase_if(writes, [this](const LoggedWrite& write) {
      const Result<bool> reached = write.done.query();
      if (reached.ok()) {
        return *reached;
      }
      const auto known = acknowledged.find(reached.status().cause());
      return known != acknowledged.end() && known->second >= write.serial;
    });
    prune_at = 2 * writes.size() + 16;
  }

  std::mutex mutex;
  std::vector<LoggedWrite> writes;
  // For each cause, the newest write at the time. A failure may not have reached its write yet.
  std::map<std::string, uint64_t, std::less<>> acknowledged;
  uint64_t newest = 0;
  uint64_t given_up = 0;  // up to this serial
  size_t prune_at = 0;
  bool reported = false;
  WriteLog* of_parent = nullptr;  // stays reachable, for leak checkers
};

// It is never destroyed, since it is read while the process exits.
WriteLog& write_log() {
  static WriteLog* current = [] {
    pthread_atfork(nullptr, nullptr, [] {
      WriteLog* const inherited = std::exchange(current, new WriteLog);
      current->of_parent = inherited;
    });
    return new WriteLog;
  }();
  return *current;
}

}  // namespace

bool log_write(const std::weak_ptr<const void>& owner, const Fence& done, std::string file,
               uint64_t offset) {
  WriteLog& log = write_log();
  const std::lock_guard lock(log.mutex);
  if (log.writes.size() >= log.prune_at) {
    log.prune();
  }
  log.writes.push_back({++log.newest, owner, done, std::move(file), offset});
  return log.newest == 1;
}

void acknowledge(const Status& failure) {
  WriteLog& log = write_log();
  const std::lock_guard lock(log.mutex);
  if (log.acknowledged.size() >= most_causes_kept) {
    log.prune();
    log.acknowledged.clear();
  }
  if (!log.writes.empty()) {
    log.acknowledged[std::string(failure.cause())] = log.newest;
  }
}

std::vector<Timepoint> unfinished_writes() {
  WriteLog& log = write_log();
  const std::lock_guard lock(log.mutex);
  log.prune();
  std::vector<Timepoint> unfinished;
  for (const LoggedWrite& write : log.writes) {
    if (write.serial > log.given_up && write.done.query().ok()) {
      std::ranges::copy(write.done.timepoints(), std::back_inserter(unfinished));
    }
  }
  return unfinished;
}

void give_up_writes() {
  WriteLog& log = write_log();
  const std::lock_guard lock(log.mutex);
  log.given_up = log.newest;
}

Status first_failed_write(const std::weak_ptr<const void>& owner) {
  WriteLog& log = write_log();
  const std::lock_guard lock(log.mutex);
  log.prune();
  for (const LoggedWrite& write : log.writes) {
    const bool is_its_own = !write.owner.owner_before(owner) && !owner.owner_before(write.owner);
    if (const Result<bool> reached = write.done.query(); is_its_own && !reached.ok()) {
      return write.lost_because(reached.status());
    }
  }
  return {};
}

bool report_lost_writes() {
  WriteLog& log = write_log();
  const std::lock_guard lock(log.mutex);
  log.prune();
  size_t lost = 0;
  for (const LoggedWrite& write : std::exchange(log.writes, {})) {
    const Result<bool> reached = write.done.query();
    if ((reached.ok() && *reached) || ++lost > most_writes_listed) {
      continue;
    }
    const Status cause =
        reached.ok() ? Status(Code::cancelled, explain(write.done)) : reached.status();
    std::fputs(fmt::format("halyard: {}\n", write.lost_because(cause).message()).c_str(), stderr);
  }
  if (lost > most_writes_listed) {
    std::fprintf(stderr, "halyard: %zu more writes were not done\n", lost - most_writes_listed);
  }
  log.reported = log.reported || lost > 0;
  return log.reported;
}

}  // namespace halyard::python
