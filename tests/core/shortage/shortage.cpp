#include "core/shortage/shortage.hpp"

#include <dlfcn.h>
#include <pthread.h>
#include <sys/wait.h>

#include <atomic>
#include <climits>
#include <new>

#pragma GCC visibility push(default)

namespace {

std::atomic<int64_t> allocations_allowed = INT64_MAX;
std::atomic<int64_t> allocation_failures = 0;
std::atomic<int> threads_allowed = INT_MAX;

void* try_allocate(size_t size, std::align_val_t alignment = std::align_val_t{16}) {
  const int64_t allowed = allocations_allowed.fetch_sub(1, std::memory_order_relaxed);
  void* block = nullptr;
  if (allowed > 0 || -allowed >= allocation_failures.load(std::memory_order_relaxed)) {
    const size_t boundary = std::max(static_cast<size_t>(alignment), sizeof(void*));
    return posix_memalign(&block, boundary, std::max<size_t>(size, 1)) == 0 ? block : nullptr;
  }
  return nullptr;
}

void* or_throw(void* block) { return block ? block : throw std::bad_alloc(); }

}  // namespace

// Every form is replaced, since a sanitizer brings its own of each.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
void* operator new(size_t size) { return or_throw(try_allocate(size)); }
void* operator new[](size_t size) { return or_throw(try_allocate(size)); }
void* operator new(size_t size, std::align_val_t to) { return or_throw(try_allocate(size, to)); }
void* operator new(size_t size, const std::nothrow_t&) noexcept { return try_allocate(size); }
void* operator new[](size_t size, const std::nothrow_t&) noexcept { return try_allocate(size); }
void operator delete(void* block) noexcept { std::free(block); }
void operator delete[](void* block) noexcept { std::free(block); }
void operator delete(void* block, size_t) noexcept { std::free(block); }
void operator delete[](void* block, size_t) noexcept { std::free(block); }
void operator delete(void* block, std::align_val_t) noexcept { std::free(block); }
void operator delete(void* block, size_t, std::align_val_t) noexcept { std::free(block); }

extern "C" int pthread_create(pthread_t* thread, const pthread_attr_t* attributes,
                              void* (*body)(void*), void* argument) noexcept {
  if (threads_allowed.fetch_sub(1, std::memory_order_relaxed) <= 0) {
    return EAGAIN;
  }
  const auto next = reinterpret_cast<decltype(&pthread_create)>(dlsym(RTLD_NEXT, "pthread_create"));
  return next(thread, attributes, body, argument);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

// ThreadSanitizer would otherwise sleep for a second at the end of each trial.
extern "C" const char* __tsan_default_options() { return "atexit_sleep_ms=0"; }

#pragma GCC visibility pop

namespace halyard::testing {

int run_in_new_process(const std::function<int()>& checks) {
  constexpr int failed = 100;
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) {
    alarm(patience.count());
    // GoogleTest must not catch what escapes, and go on to other tests in the child.
    const int answer = [&]() noexcept { return checks(); }();  // NOLINT(bugprone-exception-escape)
    std::fflush(nullptr);
    _exit(::testing::Test::HasFailure() ? failed : answer);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return WIFEXITED(status) && WEXITSTATUS(status) != failed ? WEXITSTATUS(status) : -1;
}

void fail_allocations(int64_t allowed, int64_t failures) {
  allocation_failures = failures;
  allocations_allowed = allowed;
}

bool restore_allocations() { return allocations_allowed.exchange(INT64_MAX) < 0; }

void limit_new_threads(int allowed) { threads_allowed = allowed; }

}  // namespace halyard::testing
