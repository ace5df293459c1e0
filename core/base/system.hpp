// What the core's threads need from the operating system and the processor.
#pragma once

#include <pthread.h>

#include <atomic>
#include <functional>
#include <optional>

#include "halyard/status.hpp"

namespace halyard::detail {

using Clock = Deadline::Clock;

inline bool has_passed(Deadline deadline) {
  return !deadline.never() && Clock::now() >= deadline.time();
}

// Sleeps while the word holds `expected`. The call may return early, so callers loop.
void futex_wait(const std::atomic<uint32_t>& word, uint32_t expected, Deadline deadline = {});
// This is safe even if the word has been destroyed already.
void futex_wake(const std::atomic<uint32_t>* word, int threads = INT32_MAX);

inline void cpu_relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

// Returns the operating system's number for the CPU that is running this thread, or -1.
int current_cpu();
uint64_t page_size();

int current_thread_id();
// Whether a thread of this process is running or waiting for a CPU, as opposed to asleep.
bool is_runnable(int thread_id);

// Whether this thread has as much stack left as halyard/kernel.h promises to a kernel.
bool has_kernel_stack();

// Makes this thread flush denormals and round to nearest, until the object is destroyed.
class KernelFloatMode {
 public:
  KernelFloatMode();
  KernelFloatMode(const KernelFloatMode&) = delete;
  KernelFloatMode& operator=(const KernelFloatMode&) = delete;
  ~KernelFloatMode();

 private:
  uint64_t saved_;
};

// A thread with a fixed stack size and a guard region, which receives none of the application's
// signals. Destroying this object without `join` detaches the thread.
class Thread {
 public:
  Thread() = default;
  Thread(const Thread&) = delete;
  Thread& operator=(const Thread&) = delete;
  ~Thread();

  // This never throws. Passing a body that captures at most two pointers allocates nothing.
  Status start(const char* name, std::function<void()> body);
  bool started() const { return handle_.has_value(); }
  void join();

 private:
  std::optional<pthread_t> handle_;
};

}  // namespace halyard::detail
