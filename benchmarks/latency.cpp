// The smallest operations on the CPU, beside what it costs to wake a thread and hear back.
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>

#include "fills.hpp"
#include "harness/cores.hpp"
#include "subjects.hpp"

namespace halyard::bench {
namespace {

// Not std::atomic's wait and notify, which spin first.
class FutexCounter {
 public:
  void signal(uint32_t value) {
    value_.store(value);
    syscall(SYS_futex, &value_, FUTEX_WAKE_PRIVATE, 1, nullptr, nullptr, 0);
  }

  void wait(uint32_t value) {
    for (uint32_t seen = value_.load(); seen < value; seen = value_.load()) {
      syscall(SYS_futex, &value_, FUTEX_WAIT_PRIVATE, seen, nullptr, nullptr, 0);
    }
  }

 private:
  std::atomic<uint32_t> value_ = 0;
};

class SemaphoreCounter {
 public:
  void signal(uint32_t value) { semaphore_.signal(value).check(); }
  void wait(uint32_t value) { semaphore_.wait(value).check(); }

 private:
  Semaphore semaphore_ = Semaphore::create();
};

template <class Counter>
Cost time_round_trip(const Stopwatch& stopwatch) {
  if (core_count() < 2) {
    throw Skipped("a round trip between threads needs two cores");
  }
  constexpr size_t cache_line_pair = 128;
  alignas(cache_line_pair) Counter ping;
  alignas(cache_line_pair) Counter pong;
  alignas(cache_line_pair) std::atomic<uint32_t> last = UINT32_MAX;
  alignas(cache_line_pair) uint32_t sent = 0;

  std::thread partner([&] {
    pin_this_thread(1);
    for (uint32_t value = 1; value <= last.load(); ++value) {
      ping.wait(value);
      pong.signal(value);
    }
  });
  const PinnedToFirstCore pinned;
  const Cost cost = stopwatch.time([&] {
    ping.signal(++sent);
    pong.wait(sent);
  });
  last = sent + 1;
  ping.signal(sent + 1);
  partner.join();
  return cost;
}

Side futex_round_trip() { return {"futex round trip", time_round_trip<FutexCounter>}; }

Measurement measure_small_fill() {
  return compare_latency(fill_and_wait(*open_device("local-task")), futex_round_trip());
}

Measurement measure_ping_pong() {
  return compare_latency({"Halyard", time_round_trip<SemaphoreCounter>}, futex_round_trip());
}

Measurement measure_allocation() {
  constexpr uint64_t size = 1 << 20;
  const Device device = *open_device("local-task");
  const Queue queue = device.queue();
  const Semaphore done = Semaphore::create();
  uint64_t value = 0;
  const auto sample = [&](const Stopwatch& stopwatch) {
    const Cost cost = stopwatch.time([&] {
      const Buffer buffer = *queue.allocate({}, done.at(value + 1), size);
      queue.free(done.at(value + 1), done.at(value + 2), buffer).check();
      value += 2;
      done.wait(value).check();
    });
    const MemoryStatistics memory = device.memory_statistics();
    verify(memory.peak_used >= size, "the allocation took no storage");
    verify(memory.used == 0, "freed storage is still in use");
    return cost;
  };
  return compare_latency({"Halyard", sample}, futex_round_trip());
}

}  // namespace

Rows latency_rows() {
  return {
      {"submit a 256-byte fill and wait, local-task", 0.05, measure_small_fill},
      {"semaphore ping-pong between two threads", 0.15, measure_ping_pong},
      {"queue allocate and free 1 MiB, and wait", 0.1, measure_allocation},
  };
}

}  // namespace halyard::bench
