#include "diagnostics/watchdog.hpp"

#include <fmt/format.h>

#include <charconv>
#include <cmath>
#include <cstdlib>
#include <map>

#include "base/log.hpp"
#include "device/device_state.hpp"
#include "diagnostics/hang_report.hpp"
#include "halyard/debug.hpp"
#include "sync/blocked_waits.hpp"
#include "threads/topology.hpp"

namespace halyard {
namespace detail {
namespace {

using Seconds = std::chrono::duration<double>;
using Deliver = std::function<void(const std::string&)>;

// The watchdog samples this many times in each timeout, so a report is at most two samples late.
constexpr int looks_per_timeout = 10;

struct EnvironmentWatchdog {
  Mutex mutex{LockRank::environment_watchdog};
  bool started = false;  // stays false after a failure, so that the next call tries again
  HangWatch watch;
};

std::vector<Ref<>> oldest_operations() {
  std::vector<Ref<>> operations;
  for (const std::weak_ptr<DeviceState>& listed : DeviceState::all()) {
    const std::shared_ptr<DeviceState> device = listed.lock();
    if (Ref<> oldest = device ? device->scheduler().live_operations().oldest() : Ref<>()) {
      operations.push_back(std::move(oldest));
    }
  }
  return operations;
}

// The detector takes samples, so the watched work pays nothing. A wait is identified by its thread
// and its timepoint, so a wait that is repeated in short slices counts as one wait.
class HangDetector {
 public:
  explicit HangDetector(Seconds timeout) : timeout_(timeout) {}

  // Takes one sample. Returns a report if something has become overdue, and otherwise an empty
  // string.
  std::string look() {
    now_ = Clock::now();
    overdue_ = false;
    earlier_ = std::exchange(candidates_, {});
    std::vector<std::pair<WaitRecord, Candidate*>> waits;
    for (WaitRecord& wait : record_blocked_waits()) {
      // A wait inside an operation is reported as a step of that operation's chain instead.
      if (const auto needs = pending_needs(wait.entries); !needs.empty() && !wait.operation) {
        Candidate& candidate =
            note({wait.thread, needs.front().semaphore->identity().id(), needs.front().value}, {});
        waits.emplace_back(std::move(wait), &candidate);
      }
    }
    std::vector<Candidate*> operations;
    for (Ref<>& operation : oldest_operations()) {
      const Key key = {0, reinterpret_cast<uintptr_t>(&*operation), 0};
      operations.push_back(&note(key, std::move(operation)));
    }
    std::vector<std::pair<DriverCall::Record, Candidate*>> calls;
    for (DriverCall::Record& call : DriverCall::all()) {
      Candidate& candidate = note({call.thread, 0, call.since.time_since_epoch().count()}, {});
      calls.emplace_back(std::move(call), &candidate);
    }
    return overdue_ ? report(calls, waits, operations) : std::string();
  }

 private:
  using Key = std::tuple<int, uint64_t, uint64_t>;

  struct Candidate {
    Clock::time_point since;
    Ref<> operation;  // keeps the address in the key from being reused
    bool reported = false;
  };

  Candidate& note(const Key& key, Ref<> operation) {
    Candidate& candidate = candidates_[key] = {now_, std::move(operation)};
    if (const auto earlier = earlier_.find(key); earlier != earlier_.end()) {
      candidate.since = earlier->second.since;
      candidate.reported = earlier->second.reported;
    }
    overdue_ = overdue_ || is_due(candidate, timeout_);
    return candidate;
  }

  bool is_due(const Candidate& candidate, Seconds age) const {
    return !candidate.reported && now_ - candidate.since >= age;
  }

  // Waits that began at about the same time are probably the same hang, so they share one report.
  std::string report(std::span<const std::pair<DriverCall::Record, Candidate*>> calls,
                     std::span<const std::pair<WaitRecord, Candidate*>> waits,
                     std::span<Candidate* const> operations) const {
    std::vector<std::string> parts;
    std::unordered_set<const Operation*> blamed;
    const auto add = [&](std::string_view start, std::string_view end, Explanation explanation) {
      if (!explanation.subject.empty()) {
        parts.push_back(
            fmt::format("{}{}{}: {}", start, explanation.subject, end, explanation.cause));
        blamed.merge(explanation.blamed);
      }
    };
    for (const auto& [call, candidate] : calls) {
      if (is_due(*candidate, timeout_ / 2)) {
        candidate->reported = true;
        parts.push_back(fmt::format("thread {} is inside the driver of {}: {} has not returned",
                                    call.thread, call.device, call.function));
      }
    }
    for (const auto& [wait, candidate] : waits) {
      if (is_due(*candidate, timeout_ / 2)) {
        candidate->reported = true;
        add(fmt::format("thread {} is waiting for ", wait.thread), "",
            explain_wait(wait.entries, wait.any));
      }
    }
    for (Candidate* candidate : operations) {
      if (blamed.contains(&*candidate->operation)) {
        candidate->reported = true;
      } else if (is_due(*candidate, timeout_)) {
        candidate->reported = true;
        add("", " has not finished", explain_operation(*candidate->operation));
      }
    }
    return parts.empty()
               ? std::string()
               : fmt::format("after {} s, {}", timeout_.count(), fmt::join(parts, "\nand "));
  }

  Seconds timeout_;
  Clock::time_point now_;
  bool overdue_ = false;
  std::map<Key, Candidate> candidates_;
  std::map<Key, Candidate> earlier_;
};

// The handles and the watchdog's thread share this loop, because the thread may itself drop the
// last handle.
class WatchdogLoop {
 public:
  void run(Seconds timeout, const Deliver& deliver) {
    topology().unbind_thread();
    HangDetector detector(timeout);
    std::unique_lock lock(mutex_);
    while (!changed_.wait_until(lock, timeout / looks_per_timeout, [this] { return stopped_; })) {
      looking_thread_ = current_thread_id();
      lock.unlock();
      log_exceptions(LogLevel::error, "a hang could not be reported", [&] {
        if (const std::string report = detector.look(); !report.empty()) {
          deliver(report);
        }
      });
      lock.lock();
      looking_thread_ = 0;
      changed_.notify_all();
    }
  }

  // Stops the loop, and waits for any report that another thread is delivering.
  void stop() {
    std::unique_lock lock(mutex_);
    stopped_ = true;
    changed_.notify_all();
    changed_.wait_until(lock, {}, [this] {
      return looking_thread_ == 0 || looking_thread_ == current_thread_id();
    });
  }

 private:
  Mutex mutex_{LockRank::watchdog};
  EventCount changed_;
  int looking_thread_ = 0;
  bool stopped_ = false;
};

Result<HangWatch> watch_as_told(std::string_view text) {
  double seconds = 0;
  const auto [end, problem] = std::from_chars(text.begin(), text.end(), seconds);
  if (problem != std::errc() || end != text.end()) {
    return error(Code::invalid_argument, "{:?} is not a number of seconds", text);
  }
  return watch_for_hangs(Seconds(seconds));
}

}  // namespace

class Watchdog {
 public:
  Watchdog() { ++watchdog_count; }
  Watchdog(const Watchdog&) = delete;
  Watchdog& operator=(const Watchdog&) = delete;

  ~Watchdog() {
    --watchdog_count;
    if (!process_.inherited()) {
      loop_->stop();
    }
  }

  Status start(Seconds timeout, Deliver deliver) const {
    return Thread().start("halyard-hangs", [loop = loop_, timeout, deliver = std::move(deliver)] {
      loop->run(timeout, deliver);
    });
  }

 private:
  std::shared_ptr<WatchdogLoop> loop_ = std::make_shared<WatchdogLoop>();
  ProcessTag process_;
};

Status start_environment_watchdog() {
  auto& environment = per_process<EnvironmentWatchdog>();
  const std::lock_guard lock(environment.mutex);
  const char* variable = environment.started ? nullptr : secure_getenv("HALYARD_HANG_TIMEOUT");
  if (variable && *variable) {
    const Result<HangWatch> watch = watch_as_told(variable);
    HALYARD_TRY(watch.status().with_context("HALYARD_HANG_TIMEOUT"));
    environment.watch = *watch;
  }
  environment.started = true;
  return {};
}

}  // namespace detail

Result<HangWatch> watch_for_hangs(std::chrono::duration<double> timeout,
                                  std::function<void(const std::string&)> deliver) try {
  const double seconds = timeout.count();
  if (std::isnan(seconds) || seconds < 0.001 || timeout > std::chrono::years(1)) {
    return detail::error(Code::invalid_argument,
                         "a hang timeout is from 0.001 seconds to a year, not {}", seconds);
  }
  if (!deliver) {
    deliver = [](const std::string& report) { detail::log(LogLevel::error, "{}", report); };
  }
  auto watchdog = std::make_shared<detail::Watchdog>();
  HALYARD_TRY(watchdog->start(timeout, std::move(deliver)));
  return detail::Access::wrap<HangWatch>(std::move(watchdog));
} catch (const std::bad_alloc&) {
  return Status::out_of_host_memory();
}

}  // namespace halyard
