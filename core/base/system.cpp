#include "base/system.hpp"

#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "support/error.hpp"
#include "support/file.hpp"

namespace halyard::detail {
namespace {

constexpr size_t thread_stack = 8 << 20;
constexpr size_t kernel_stack = (256 + 32) << 10;  // kernel.h's promise, plus the core's frames

#if defined(__x86_64__)
constexpr uint64_t kernel_float_mode = 0x9FC0;  // MXCSR: FTZ, DAZ, all exceptions masked
uint64_t float_mode() { return __builtin_ia32_stmxcsr(); }
void set_float_mode(uint64_t mode) { __builtin_ia32_ldmxcsr(static_cast<unsigned>(mode)); }
#elif defined(__aarch64__)
constexpr uint64_t kernel_float_mode = 1 << 24;  // FPCR: FZ
uint64_t float_mode() {
  uint64_t mode;
  asm volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}
void set_float_mode(uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode)); }
#else
#error "This processor needs its floating-point control register described here"
#endif

struct StackBounds {
  StackBounds() {
    pthread_attr_t attributes;
    if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
      pthread_attr_getstack(&attributes, &lowest, &length);
      pthread_attr_destroy(&attributes);
    }
  }
  void* lowest = nullptr;
  size_t length = 0;
};

struct ThreadStart {
  const char* name;
  std::function<void()> body;
};

void* run_thread(void* argument) {
  const std::unique_ptr<ThreadStart> start(static_cast<ThreadStart*>(argument));
  pthread_setname_np(pthread_self(), start->name);
  start->body();
  return nullptr;
}

}  // namespace

void futex_wait(const std::atomic<uint32_t>& word, uint32_t expected, Deadline deadline) {
  using std::chrono::nanoseconds;
  const int64_t time = std::max(nanoseconds(deadline.time().time_since_epoch()).count(), 0L);
  const timespec until = {time / std::nano::den, time % std::nano::den};
  syscall(SYS_futex, &word, FUTEX_WAIT_BITSET_PRIVATE, expected,
          deadline.never() ? nullptr : &until, nullptr, FUTEX_BITSET_MATCH_ANY);
}

void futex_wake(const std::atomic<uint32_t>* word, int threads) {
  syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, threads);
}

int current_cpu() { return sched_getcpu(); }

uint64_t page_size() { return sysconf(_SC_PAGESIZE); }

int current_thread_id() { return gettid(); }

bool is_runnable(int thread_id) try {
  // In the stat file, the state follows the thread's name, which is in parentheses.
  const auto stat = read_file(fmt::format("/proc/self/task/{}/stat", thread_id), 64);
  return stat.ok() && stat->find(") R ") != std::string::npos;
} catch (const std::bad_alloc&) {
  return false;
}

bool has_kernel_stack() {
  thread_local const StackBounds stack;
  // A fiber's stack has an unknown size. It lies outside the thread's bounds, so the answer is no.
  const uintptr_t left = reinterpret_cast<uintptr_t>(__builtin_frame_address(0)) -
                         reinterpret_cast<uintptr_t>(stack.lowest);
  return left >= kernel_stack && left <= stack.length;
}

KernelFloatMode::KernelFloatMode() : saved_(float_mode()) { set_float_mode(kernel_float_mode); }

KernelFloatMode::~KernelFloatMode() { set_float_mode(saved_); }

Thread::~Thread() {
  if (handle_) {
    pthread_detach(*handle_);
  }
}

Status Thread::start(const char* name, std::function<void()> body) {
  auto* start = new (std::nothrow) ThreadStart{name, std::move(body)};
  if (!start) {
    return Status::out_of_host_memory();
  }
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, thread_stack);
  pthread_attr_setguardsize(&attributes, 64 << 10);

  sigset_t blocked;
  sigset_t previous;
  sigfillset(&blocked);
  for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGPROF}) {
    sigdelset(&blocked, fault);
  }
  pthread_sigmask(SIG_SETMASK, &blocked, &previous);
  pthread_t handle{};
  const int problem = pthread_create(&handle, &attributes, run_thread, start);
  pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  pthread_attr_destroy(&attributes);

  if (problem != 0) {
    delete start;
    return error(Code::out_of_memory,
                 "cannot start the thread {}: {} (check the limits on processes and on memory)",
                 name, std::strerror(problem));
  }
  handle_ = handle;
  return {};
}

void Thread::join() {
  if (handle_) {
    pthread_join(*handle_, nullptr);
    handle_.reset();
  }
}

}  // namespace halyard::detail
