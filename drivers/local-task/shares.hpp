// Hands out an operation's workgroups so that each thread tends to get the same part of every
// operation. Neighbouring workgroups cover neighbouring rows, so a core then reads what it wrote
// itself, and need not fetch it from another core's cache.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>

namespace halyard::local_task {

class Shares {
 public:
  Shares() = default;
  Shares(uint64_t workgroups, uint32_t workers)
      : workgroups_(workgroups), count_(std::min<uint64_t>({workgroups, workers, most_shares})) {}

  // From any thread, once for each workgroup. A thread takes from its own share until that is
  // empty, and a share becomes the own of the thread that starts it.
  uint64_t take() {
    thread_local uint32_t own = 0;
    for (uint32_t share = own % count_;; share = (share + 1) % count_) {
      const uint64_t first = workgroups_ * share / count_;
      const uint64_t size = workgroups_ * (share + 1) / count_ - first;
      const std::atomic_ref taken(taken_[share]);
      if (taken.load(std::memory_order_relaxed) >= size) {
        continue;
      }
      if (const uint32_t place = taken.fetch_add(1, std::memory_order_relaxed); place < size) {
        own = place == 0 ? share : own;
        return first + place;
      }
    }
  }

 private:
  static constexpr uint32_t most_shares = 32;

  uint64_t workgroups_ = 0;
  uint32_t count_ = 0;
  std::array<uint32_t, most_shares> taken_{};
};

}  // namespace halyard::local_task
