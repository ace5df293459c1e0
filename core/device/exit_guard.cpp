#include "device/exit_guard.hpp"

#include <cstdlib>
#include <thread>

#include "base/process.hpp"
#include "base/system.hpp"

namespace halyard::detail {
namespace {

// A driver that hangs as it closes must not hang the exit.
constexpr std::chrono::seconds exit_patience{5};

struct Closings {
  std::atomic<uint32_t> running = 0;
  std::atomic<std::thread::id> exiting_thread;
};

void wait_for_closings() {
  Closings& closings = per_process<Closings>();
  closings.exiting_thread = std::this_thread::get_id();
  const Deadline deadline = exit_patience;
  for (uint32_t count = 0; (count = closings.running) > 0 && !has_passed(deadline);) {
    futex_wait(closings.running, count, deadline);
  }
}

}  // namespace

void guard_exit() {
  per_process<Closings>();  // now, so that closing needs no memory
  [[maybe_unused]] static const int registered = std::atexit(wait_for_closings);
}

bool close_unless_exiting(const std::function<void()>& close) {
  Closings& closings = per_process<Closings>();
  ++closings.running;
  const std::thread::id exiting = closings.exiting_thread;
  const bool may_close = exiting == std::thread::id() || exiting == std::this_thread::get_id();
  if (may_close) {
    close();
  }
  --closings.running;
  futex_wake(&closings.running);
  return may_close;
}

}  // namespace halyard::detail
