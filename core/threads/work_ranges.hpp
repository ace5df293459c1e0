// Deals a job's items to the threads that work on it.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <numeric>
#include <span>
#include <vector>

namespace halyard::detail {

// Each NUMA node gets a contiguous part, in proportion to its workers, so that repeated jobs touch
// the same memory from the same node. A thread turns to other parts when its own is used up.
class WorkRanges {
 public:
  struct Claim {
    uint64_t first = 0;
    uint64_t end = 0;
    explicit operator bool() const { return first < end; }
  };

  explicit WorkRanges(size_t nodes) : parts_(nodes) {}

  // Call this only while no thread is claiming items.
  void reset(uint64_t count, std::span<const uint32_t> workers_by_node, uint32_t threads) {
    divisor_ = uint64_t{threads} * 4;
    const uint64_t total = std::accumulate(workers_by_node.begin(), workers_by_node.end(), 0U);
    uint64_t workers = 0;
    uint64_t start = 0;
    for (size_t node = 0; node < parts_.size(); ++node) {
      workers += workers_by_node[node];
      parts_[node].next.store(start, std::memory_order_relaxed);
      start = workers == total ? count : count / total * workers + count % total * workers / total;
      parts_[node].end = start;
    }
  }

  // This is guided scheduling: each claim is a fraction of what is left of the part. So a job takes
  // few claims, and its threads still end at about the same time.
  // A claim has `least` items or more, unless it ends a part.
  Claim claim(size_t home_node, uint64_t least = 1) {
    for (size_t step = 0, node = home_node; step < parts_.size(); ++step) {
      Part& part = parts_[node];
      const uint64_t seen = part.next.load(std::memory_order_relaxed);
      if (seen < part.end) {
        const uint64_t size =
            std::clamp(least, (part.end - seen - 1) / divisor_ + 1, part.end - seen);
        const uint64_t first = part.next.fetch_add(size, std::memory_order_relaxed);
        if (first < part.end) {
          return {first, std::min(first + size, part.end)};
        }
      }
      node = node + 1 == parts_.size() ? 0 : node + 1;
    }
    return {};
  }

  bool used_up() const {
    return std::ranges::all_of(parts_, [](const Part& part) {
      return part.next.load(std::memory_order_relaxed) >= part.end;
    });
  }

 private:
  struct alignas(64) Part {
    std::atomic<uint64_t> next = 0;
    uint64_t end = 0;
  };

  std::vector<Part> parts_;
  uint64_t divisor_ = 1;
};

// Sets the least size of one thread's claims on a job. While each claim takes less time than
// sharing its items with another thread would, the size grows. The first slower claim stops the
// growth.
class ClaimPace {
 public:
  explicit ClaimPace(uint64_t items) : start_(items > 2 ? Clock::now() : unhurried) {}

  uint64_t least() const { return least_; }

  void ran(WorkRanges::Claim claim) {
    constexpr std::chrono::nanoseconds brief(500);
    constexpr uint64_t growth = 4;
    if (start_ == unhurried) {
      return;
    }
    const Clock::time_point now = Clock::now();
    const bool was_brief = now - start_ < brief;
    least_ = was_brief ? growth * (claim.end - claim.first) : 1;
    start_ = was_brief ? now : unhurried;
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr Clock::time_point unhurried = Clock::time_point::min();

  Clock::time_point start_;
  uint64_t least_ = 1;
};

}  // namespace halyard::detail
