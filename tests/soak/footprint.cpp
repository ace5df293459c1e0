#include "soak/footprint.hpp"

#include <fmt/format.h>
#include <malloc.h>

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

Footprint measure_footprint() {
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

bool compare_part(std::string_view name, int64_t warm, int64_t last, int64_t most) {
  fmt::print("{}: {} after warm-up, {} at the end{}\n", name, warm, last,
             last > most ? fmt::format(", which is more than {}", most) : "");
  return last <= most;
}

}  // namespace

void Footprint::prepare() {
  mallopt(M_TRIM_THRESHOLD, 256 << 10);
  mallopt(M_ARENA_MAX, 16);
}

Footprint Footprint::when_settled() {
  std::this_thread::sleep_for(settling_time);
  return measure_footprint();
}

Footprint Footprint::when_back_to(const Footprint& earlier, std::chrono::seconds patience) {
  // Nothing tells of a thread's end, so this has to poll.
  const auto give_up = std::chrono::steady_clock::now() + settling_time + patience;
  Footprint footprint = measure_footprint();
  while (footprint.threads > earlier.threads && std::chrono::steady_clock::now() < give_up) {
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    footprint = measure_footprint();
  }
  return footprint;
}

bool compare_footprints(const Footprint& warm, const Footprint& last) {
  bool steady = compare_part("descriptors", warm.descriptors, last.descriptors, warm.descriptors);
  steady &= compare_part("threads", warm.threads, last.threads, warm.threads);
  steady &= compare_part("workers", warm.workers, last.workers,
                         std::max<int64_t>(warm.workers, std::thread::hardware_concurrency()));
  if (sanitized) {
    fmt::print("memory: skipped, since a sanitizer keeps what is freed\n");
    return steady;
  }
  steady &= compare_part("resident KiB", warm.resident >> 10, last.resident >> 10,
                         (warm.resident + resident_slack) >> 10);
  steady &=
      compare_part("heap KiB", warm.heap >> 10, last.heap >> 10, (warm.heap + heap_slack) >> 10);
  return steady;
}

}  // namespace halyard::soak
