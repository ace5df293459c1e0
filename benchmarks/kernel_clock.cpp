// A library for LD_AUDIT that times each workgroup of a compiled program. It steps in when a
// process looks up a library of kernels, so it treats every runtime alike and needs the help of
// none.
#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <utility>

#include "halyard/firmware/library.h"
#include "kernel_log.hpp"

namespace halyard::bench {
namespace {

constexpr size_t max_kernels = 256;

KernelLog* kernel_log = nullptr;
hy_library_query* real_query = nullptr;
std::array<hy_library_function, max_kernels> real_kernels;
size_t kernel_count = 0;

void require(bool right, const char* otherwise) {
  if (!right) {
    std::fprintf(stderr, "kernel_clock: %s\n", otherwise);
    std::_Exit(1);
  }
}

uint64_t now() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * uint64_t{1'000'000'000} + time.tv_nsec;
}

void note(KernelLog::Workgroup workgroup) {
  thread_local KernelLog::Workgroup* next = nullptr;
  thread_local KernelLog::Workgroup* end = nullptr;
  if (next == end) {
    const uint64_t page = kernel_log->pages_taken++;
    if (page >= kernel_log->pages.size()) {
      uint64_t never = 0;
      kernel_log->full_since.compare_exchange_strong(never, workgroup.begin);
      return;
    }
    next = kernel_log->pages[page].begin();
    end = kernel_log->pages[page].end();
  }
  *next++ = workgroup;
}

[[gnu::noinline]] int run_timed(const hy_library_environment* environment,
                                const hy_library_dispatch* dispatch,
                                const hy_library_workgroup* workgroup, hy_library_function kernel) {
  const uint64_t begin = now();
  const int result = kernel(environment, dispatch, workgroup);
  note({begin, now()});
  return result;
}

// A kernel is not told which one it is, so each needs a stand-in of its own.
template <size_t... index>
constexpr std::array<hy_library_function, max_kernels> stand_ins(std::index_sequence<index...>) {
  return {[](auto... arguments) { return run_timed(arguments..., real_kernels[index]); }...};
}

const hy_library* timed_query(uint32_t version, const hy_library_environment* environment) {
  static constexpr auto timed = stand_ins(std::make_index_sequence<max_kernels>());
  const hy_library* library = real_query(version, environment);
  for (uint32_t i = 0; library && i < library->kernel_count; ++i) {
    require(kernel_count < max_kernels, "the program has too many kernels");
    auto* entry = const_cast<hy_library_function*>(&library->functions[i]);
    char* page =
        reinterpret_cast<char*>(entry) - reinterpret_cast<uintptr_t>(entry) % getpagesize();
    require(mprotect(page, 1, PROT_READ | PROT_WRITE) == 0, "cannot change the table of kernels");
    real_kernels[kernel_count] = std::exchange(*entry, timed[kernel_count]);
    ++kernel_count;
  }
  return library;
}

void open_log() {
  const char* path = std::getenv(KernelLog::path_variable);
  const int file = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
  // Populated, so that no page fault counts as the runtime's time.
  void* pages =
      mmap(nullptr, sizeof(KernelLog), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, file, 0);
  require(pages != MAP_FAILED, "cannot map the log");
  close(file);
  kernel_log = static_cast<KernelLog*>(pages);
}

}  // namespace
}  // namespace halyard::bench

#pragma GCC visibility push(default)

unsigned la_version(unsigned version) {
  halyard::bench::open_log();
  return version;
}

unsigned la_objopen(link_map*, Lmid_t, uintptr_t*) { return LA_FLG_BINDTO | LA_FLG_BINDFROM; }

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's are reserved
uintptr_t la_symbind64(Elf64_Sym* symbol, unsigned, uintptr_t*, uintptr_t*, unsigned*,
                       const char* name) {
  using namespace halyard::bench;
  if (std::strcmp(name, HY_LIBRARY_SYMBOL) != 0) {
    return symbol->st_value;
  }
  real_query = reinterpret_cast<hy_library_query*>(symbol->st_value);
  return reinterpret_cast<uintptr_t>(timed_query);
}

#pragma GCC visibility pop
