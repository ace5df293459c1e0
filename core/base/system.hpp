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

// Sleeps while the word holds `expected`. It may return early, so callers loop.
void futex_wait(const std::atomic<uint32_t>& word, uint32_t expected, Deadline deadline = {});
// The word may have been destroyed already.
void futex_wake(const std::atomic<uint32_t>* word, int threads = INT32_MAX);

inline void cpu_relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

// The operating system's number for the CPU that runs this thread, or -1.
int current_cpu();
uint64_t page_size();

int current_thread_id();
// Whether a thread of this process is running or waiting for a CPU, as opposed to asleep.
bool is_runnable(int thread_id);

// Whether this thread has the stack that halyard/kernel.h promises.
bool has_kernel_stack();

// Flushes denormals and rounds to nearest, until it is destroyed.
class KernelFloatMode {
 public:
  KernelFloatMode();
  KernelFloatMode(const KernelFloatMode&) = delete;
  KernelFloatMode& operator=(const KernelFloatMode&) = delete;
  ~KernelFloatMode();

 private:
  uint64_t saved_;
};

// A thread with a fixed stack and a guard page, which takes none of the application's signals.
// Unless it is joined, it runs on by itself.
class Thread {
 public:
  Thread() = default;
  Thread(const Thread&) = delete;
  Thread& operator=(const Thread&) = delete;
  ~Thread();

  // It throws nothing, and a body that captures two pointers at most takes no memory to pass.
  Status start(const char* name, std::function<void()> body);
  bool started() const { return handle_.has_value(); }
  void join();

 private:
  std::optional<pthread_t> handle_;
};

}  // namespace halyard::detail
