// The file in memory through which kernel_clock.cpp tells outside_kernels.cpp when kernels ran.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

namespace halyard::bench {

// It starts as zeros. Times are nanoseconds of CLOCK_MONOTONIC.
struct KernelLog {
  static constexpr char path_variable[] = "HALYARD_KERNEL_LOG";

  struct Workgroup {
    uint64_t begin;
    uint64_t end;
  };
  // One thread's, so that threads share no cache line.
  using Page = std::array<Workgroup, 256>;

  std::array<Page, 16384> pages;
  std::atomic<uint64_t> pages_taken;
  std::atomic<uint64_t> full_since;  // 0 if every workgroup had room
};

}  // namespace halyard::bench
