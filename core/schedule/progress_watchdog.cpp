#include "schedule/progress_watchdog.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "threads/topology.hpp"

namespace halyard::detail {

Status ProgressWatchdog::start(Scheduler& scheduler, std::chrono::milliseconds timeout) {
  scheduler_ = &scheduler;
  timeout_ = timeout;
  progressed_ = Clock::now();
  ++watchdog_count;
  Status started = thread_.start("halyard-watch", [this] { run(); });
  if (!started.ok()) {
    stop();
  }
  return started;
}

void ProgressWatchdog::stop() {
  if (scheduler_) {
    stopped_.notify_all();
    thread_.join();
    scheduler_ = nullptr;
    --watchdog_count;
  }
}

void ProgressWatchdog::run() {
  topology().unbind_thread();
  Backend& backend = scheduler_->backend();
  bool has_fired = false;
  while (!has_fired && !stopped_.wait(0, std::chrono::microseconds(timeout_) / 10)) {
    log_exceptions(LogLevel::warning, "the watchdog missed a sample", [&] {
      if (const std::string stall = find_stall(); !stall.empty()) {
        const Cascade cascade(Cascade::Origin::driver);
        backend.fail(
            error(Code::device_lost, "its watchdog saw {} for {} ms", stall, timeout_.count()),
            Backend::Hardware::running);
        has_fired = true;
        scheduler_->give_up(backend.failure());
      }
    });
  }
}

std::string ProgressWatchdog::find_stall() {
  const Backend& backend = scheduler_->backend();
  const Clock::time_point now = Clock::now();
  for (const DriverCall::Record& call : DriverCall::all()) {
    // The others may compile, or wait for another process, which takes any time.
    constexpr std::array<std::string_view, 7> prompt = {"submit", "allocate", "free",      "read",
                                                        "write",  "flush",    "invalidate"};
    const std::string_view name = call.function;
    if (call.backend == &backend && now - call.since >= timeout_ &&
        std::ranges::count(prompt, name) > 0) {
      return fmt::format("the driver's {} not return", name);
    }
  }
  uint64_t completed = 0;
  bool is_idle = true;
  for (uint32_t index = 0; index < backend.queue_count(); ++index) {
    completed += scheduler_->queue(index).completed();
    is_idle = is_idle && scheduler_->queue(index).is_idle();
  }
  if (std::exchange(completed_, completed) != completed || is_idle) {
    // Work may start just after this sample, or just before the next.
    progressed_ = now + std::chrono::microseconds(timeout_) / 10;
  }
  return now - progressed_ >= timeout_ ? "no submission end" : "";
}

}  // namespace halyard::detail
