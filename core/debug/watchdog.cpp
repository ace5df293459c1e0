#include "debug/watchdog.hpp"

#include <fmt/format.h>

#include <charconv>
#include <cmath>
#include <condition_variable>
#include <cstdlib>
#include <map>

#include "debug/blocked_waits.hpp"
#include "debug/hang_report.hpp"
#include "device/device_state.hpp"
#include "halyard/debug.hpp"
#include "threads/topology.hpp"

namespace halyard {
namespace detail {
namespace {

using Seconds = std::chrono::duration<double>;
using Deliver = std::function<void(const std::string&)>;

// A report comes at most two looks late.
constexpr int looks_per_timeout = 10;

struct OpenDevices {
  std::mutex mutex;
  std::vector<std::weak_ptr<DeviceState>> all;
};

struct EnvironmentWatchdog {
  std::mutex mutex;
  bool started = false;  // a failure, as for want of a thread, is tried again
  HangWatch watch;
};

std::vector<Ref<>> oldest_operations() {
  auto& devices = per_process<OpenDevices>();
  std::unique_lock lock(devices.mutex);
  const std::vector<std::weak_ptr<DeviceState>> all = devices.all;
  lock.unlock();
  std::vector<Ref<>> operations;
  for (const std::weak_ptr<DeviceState>& listed : all) {
    const std::shared_ptr<DeviceState> device = listed.lock();
    if (Ref<> oldest = device ? device->roster().oldest() : Ref<>()) {
      operations.push_back(std::move(oldest));
    }
  }
  return operations;
}

// It samples, so that work pays nothing for being watched. A wait is known by its thread and its
// timepoint, so one that is repeated in short slices counts as one.
class Lookout {
 public:
  explicit Lookout(Seconds timeout) : timeout_(timeout) {}

  // Empty unless something has become overdue.
  std::string look() {
    now_ = Clock::now();
    overdue_ = false;
    earlier_ = std::exchange(suspects_, {});
    std::vector<std::pair<BlockedWait::Sighting, Suspect*>> waits;
    for (BlockedWait::Sighting& wait : BlockedWait::snapshot()) {
      // The wait of an operation appears as a step of that operation's chain.
      if (const auto needs = pending_needs(wait.entries); !needs.empty() && !wait.operation) {
        Suspect& suspect =
            note({wait.thread, needs.front().semaphore->identity().id(), needs.front().value}, {});
        waits.emplace_back(std::move(wait), &suspect);
      }
    }
    std::vector<Suspect*> operations;
    for (Ref<>& operation : oldest_operations()) {
      const Key key = {0, reinterpret_cast<uintptr_t>(&*operation), 0};
      operations.push_back(&note(key, std::move(operation)));
    }
    return overdue_ ? report(waits, operations) : std::string();
  }

 private:
  using Key = std::tuple<int, uint64_t, uint64_t>;

  struct Suspect {
    Clock::time_point since;
    Ref<> operation;  // keeps its address from being reused
    bool reported = false;
  };

  Suspect& note(const Key& key, Ref<> operation) {
    Suspect& suspect = suspects_[key] = {now_, std::move(operation)};
    if (const auto earlier = earlier_.find(key); earlier != earlier_.end()) {
      suspect.since = earlier->second.since;
      suspect.reported = earlier->second.reported;
    }
    overdue_ = overdue_ || is_due(suspect, timeout_);
    return suspect;
  }

  bool is_due(const Suspect& suspect, Seconds age) const {
    return !suspect.reported && now_ - suspect.since >= age;
  }

  // What began at about the same time is likely to be the same hang, and goes in the same report.
  std::string report(std::span<const std::pair<BlockedWait::Sighting, Suspect*>> waits,
                     std::span<Suspect* const> operations) const {
    std::vector<std::string> parts;
    std::unordered_set<const Operation*> blamed;
    const auto add = [&](std::string_view start, std::string_view end, Explanation explanation) {
      if (!explanation.subject.empty()) {
        parts.push_back(
            fmt::format("{}{}{}: {}", start, explanation.subject, end, explanation.cause));
        blamed.merge(explanation.blamed);
      }
    };
    for (const auto& [wait, suspect] : waits) {
      if (is_due(*suspect, timeout_ / 2)) {
        suspect->reported = true;
        add(fmt::format("thread {} is waiting for ", wait.thread), "",
            explain_wait(wait.entries, wait.any));
      }
    }
    for (Suspect* suspect : operations) {
      if (blamed.contains(&*suspect->operation)) {
        suspect->reported = true;
      } else if (is_due(*suspect, timeout_)) {
        suspect->reported = true;
        add("", " has not finished", explain_operation(*suspect->operation));
      }
    }
    return parts.empty()
               ? std::string()
               : fmt::format("after {} s, {}", timeout_.count(), fmt::join(parts, "\nand "));
  }

  Seconds timeout_;
  Clock::time_point now_;
  bool overdue_ = false;
  std::map<Key, Suspect> suspects_;
  std::map<Key, Suspect> earlier_;
};

// Shared with the thread, which may drop the last handle itself.
struct Vigil {
  void keep(Seconds timeout, const Deliver& deliver) {
    topology().unbind_thread();
    Lookout lookout(timeout);
    std::unique_lock lock(mutex);
    while (!wake.wait_for(lock, timeout / looks_per_timeout, [this] { return over; })) {
      const Status delivered = detail::guarded([&] {
        if (const std::string report = lookout.look(); !report.empty()) {
          deliver(report);
        }
        return Status();
      });
      log_failure(LogLevel::error, delivered, "a hang could not be reported");
    }
  }

  std::recursive_mutex mutex;
  std::condition_variable_any wake;
  bool over = false;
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
      const std::lock_guard lock(vigil_->mutex);
      vigil_->over = true;
      vigil_->wake.notify_one();
    }
  }

  Status start(Seconds timeout, Deliver deliver) const {
    return Thread().start("halyard-hangs", [vigil = vigil_, timeout, deliver = std::move(deliver)] {
      vigil->keep(timeout, deliver);
    });
  }

 private:
  std::shared_ptr<Vigil> vigil_ = std::make_shared<Vigil>();
  ProcessTag process_;
};

void list_for_watchdogs(const std::shared_ptr<DeviceState>& device) {
  auto& devices = per_process<OpenDevices>();
  const std::lock_guard lock(devices.mutex);
  std::erase_if(devices.all, [](const auto& earlier) { return earlier.expired(); });
  devices.all.emplace_back(device);
}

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
