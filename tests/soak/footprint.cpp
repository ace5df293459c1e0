#include "soak/footprint.hpp"

#include <fmt/format.h>
#include <malloc.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <thread>

#include "support/descriptors.hpp"

namespace halyard::soak {
namespace {

constexpr bool sanitized = sizeof(HALYARD_SANITIZE) > 1;
// More than the core keeps an idle thread for.
constexpr std::chrono::milliseconds settling_time{2500};
// Caches that are bounded go on filling after any warm-up, and the heap is left with gaps.
constexpr int64_t heap_slack = 2 << 20;
constexpr int64_t resident_slack = 16 << 20;
constexpr int most_repeats = 2;

bool compare_part(std::string_view name, int64_t before, int64_t after, int64_t most) {
  fmt::print("{}: {} before, {} after{}\n", name, before, after,
             after > most ? fmt::format(", which is more than {}", most) : "");
  return after <= most;
}

bool compare_counts(const Footprint& warm, const Footprint& last) {
  bool steady = compare_part("descriptors", warm.descriptors, last.descriptors, warm.descriptors);
  steady &= compare_part("threads", warm.threads, last.threads, warm.threads);
  steady &= compare_part("workers", warm.workers, last.workers,
                         std::max<int64_t>(warm.workers, std::thread::hardware_concurrency()));
  return steady;
}

bool compare_memory(const Footprint& start, const Footprint& end, int64_t slack_divisor) {
  bool steady = compare_part("resident KiB", start.resident >> 10, end.resident >> 10,
                             (start.resident + resident_slack / slack_divisor) >> 10);
  steady &= compare_part("heap KiB", start.heap >> 10, end.heap >> 10,
                         (start.heap + heap_slack / slack_divisor) >> 10);
  return steady;
}

}  // namespace

void Footprint::prepare() {
  mallopt(M_TRIM_THRESHOLD, 256 << 10);
  mallopt(M_ARENA_MAX, 16);
}

Footprint Footprint::now() {
  malloc_trim(0);
  int64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  const struct mallinfo2 heap = mallinfo2();
  Footprint footprint{pages * sysconf(_SC_PAGESIZE),
                      static_cast<int64_t>(heap.uordblks + heap.hblkhd),
                      testing::open_descriptor_count()};
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    std::string name;
    std::getline(std::ifstream(task.path() / "comm"), name);
    // The kernel adds threads of its own to a ring, and ends them when it likes.
    if (!name.starts_with("iou-")) {
      ++(name == "halyard-worker" ? footprint.workers : footprint.threads);
    }
  }
  return footprint;
}

Footprint Footprint::when_settled() {
  std::this_thread::sleep_for(settling_time);
  return now();
}

Footprint Footprint::when_back_to(const Footprint& earlier, std::chrono::seconds patience) {
  // Nothing tells of a thread's end, so this has to poll.
  const auto give_up = std::chrono::steady_clock::now() + settling_time + patience;
  Footprint footprint = now();
  while (footprint.threads > earlier.threads && std::chrono::steady_clock::now() < give_up) {
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    footprint = now();
  }
  return footprint;
}

bool stays_steady(const Footprint& warm, const std::function<Footprint()>& run_period) {
  Footprint start = warm;
  for (int repeats = 0;; ++repeats) {
    const Footprint end = run_period();
    if (!compare_counts(warm, end)) {
      return false;
    }
    if (sanitized) {
      fmt::print("memory: skipped, since a sanitizer keeps what is freed\n");
      return true;
    }
    // A leak that is just past the slack in one period must not slip under it in the next.
    if (compare_memory(start, end, repeats == 0 ? 1 : 2)) {
      if (repeats > 0) {
        fmt::print("the growth has levelled off, so it was warm-up and not a leak\n");
      }
      return true;
    }
    if (repeats == most_repeats) {
      return false;
    }
    fmt::print("memory has grown, so another period follows: a leak would grow as much again\n");
    std::fflush(stdout);
    start = end;
  }
}

}  // namespace halyard::soak
