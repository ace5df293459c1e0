#include "soak/soak.hpp"

#include <fmt/format.h>

#include <future>
#include <thread>
#include <utility>

#include "halyard/debug.hpp"
#include "halyard/extend.hpp"
#include "soak/footprint.hpp"
#include "soak/plan.hpp"
#include "soak/round.hpp"

namespace halyard::soak {
namespace {

using Clock = std::chrono::steady_clock;

struct Fault {
  std::string_view option;
  uint64_t latest;  // about as many of its events as come during a round
};

// The last is kept from the devices that stay open.
constexpr std::array faults{Fault{"submit", 150}, Fault{"hand_over", 150}, Fault{"allocate", 2},
                            Fault{"load", 1}, Fault{"lose", 150}};

[[noreturn]] void fail(std::string_view message) {
  static std::mutex first_only;
  first_only.lock();
  std::fflush(stdout);
  fmt::print(stderr, "soak: {}\n", message);
  std::_Exit(1);
}

// Spells alternate between devices that stay open throughout, in which a leak would add up, and
// devices that are closed and lost at any moment.
class Soak {
 public:
  explicit Soak(const Options& options)
      : options_(options), dice_(options.seed), residents_(options.uris), visitors_(options.uris) {
    set_log_level(LogLevel::info);
    set_log_sink([this](LogLevel level, std::string_view source, std::string_view message) {
      if (source == "faults") {
        faults_injected_ += level == LogLevel::info ? 1 : 0;
      } else if (level == LogLevel::error) {
        fail(fmt::format("{} logged an error: {}", source, message));
      } else if (level == LogLevel::warning) {
        fmt::print(stderr, "soak: warning: {}: {}\n", source, message);
      }
    });
  }
  Soak(const Soak&) = delete;
  Soak& operator=(const Soak&) = delete;
  ~Soak() {
    set_log_level(LogLevel::warning);
    set_log_sink({});
  }

  void run() {
    Footprint::prepare();
    const HangWatch watch = watch_for_hangs(options_.patience, [](const std::string& report) {
                              fail("a hang: " + report);
                            }).value();
    fmt::print("seed {}, {} threads, {} s\n", options_.seed, options_.threads,
               options_.time.count());
    for (size_t i = 0; i < residents_.size(); ++i) {
      introduce(*residents_.take(i));
    }
    const Clock::duration warm_up = Clock::duration(options_.time) / 10;
    run_until(Clock::now() + warm_up);
    rest();
    const Footprint warm = Footprint::when_settled();
    const bool steady = stays_steady(warm, [&] {
      run_until(Clock::now() + options_.time - warm_up);
      rest();
      return Footprint::when_back_to(warm, options_.patience);
    });
    print_counts();
    print_heap_of_each_device();
    if (!steady) {
      fail("the process has grown");
    }
    fmt::print("passed\n");
  }

 private:
  // It also starts the threads that the device's first work would, so that chance has no say in
  // their count. And TSan mistakes a ring that is made later for a library that was unloaded there.
  void introduce(const Station& station) const {
    fmt::print("{}: {}\n", station.uri, station.device.info().name);
    std::fflush(stdout);
    const File file = File::open("/proc/self/exe").value();
    const Buffer buffer = station.device.allocate(64).value();
    const Semaphore steps = Semaphore::create();
    const uint32_t queues = station.device.info().queues.size();
    for (uint32_t queue = 0; queue < queues; ++queue) {
      station.device.queue(queue).fill(steps.at(queue), steps.at(queue + 1), buffer, 0).check();
    }
    station.device.queue().read(steps.at(queues), steps.at(queues + 1), file, 0, buffer).check();
    steps.wait(queues + 1, options_.patience).check();
  }

  // However short the time, it goes on until each device has done work and a fault has come.
  void run_until(Clock::time_point end) {
    const uint64_t faults_before = faults_injected_;
    const Clock::duration spell =
        std::min<Clock::duration>(Clock::duration(options_.time) / 40, std::chrono::seconds(5));
    do {
      run_spell(residents_, std::min(Clock::now() + spell, end));
      run_spell(visitors_, std::min(Clock::now() + spell, end));
      if (isatty(STDERR_FILENO)) {
        fmt::print(stderr, "{} s, {} rounds\r", (Clock::now() - start_) / std::chrono::seconds(1),
                   tally_.rounds);
      }
    } while (Clock::now() < end || faults_injected_ == faults_before ||
             tally_.steps_by_device.size() < options_.uris.size());
  }

  void run_spell(Stations& stations, Clock::time_point end) {
    std::vector<std::future<Tally>> threads;
    for (uint64_t thread = 0; thread < options_.threads; ++thread) {
      threads.push_back(std::async(std::launch::async, &Soak::work, this, std::ref(stations),
                                   thread, dice_.next(), end));
    }
    for (std::future<Tally>& thread : threads) {
      // The hang timeout sees only waits for fences.
      if (thread.wait_until(std::max(end, Clock::now()) + 5 * options_.patience) !=
          std::future_status::ready) {
        fail("a hang: a thread is stuck outside any wait for a fence");
      }
      tally_.add(thread.get());
    }
  }

  Tally work(Stations& stations, uint64_t thread, uint64_t seed, Clock::time_point end) {
    Dice dice(seed);
    Tally tally;
    // Drivers build some things at first use, so even the shortest warm-up visits every device.
    for (size_t turn = thread; tally.rounds <= stations.size() || Clock::now() < end; ++turn) {
      const uint64_t round = dice.next();
      try {
        run_turn(stations, turn, thread == 0, Dice(round), tally);
      } catch (const std::exception& error) {
        fail(fmt::format("in round {} of seed {}: {}", round, options_.seed, error.what()));
      }
    }
    return tally;
  }

  // A layer's faults fall on all threads, so one thread attaches them.
  void run_turn(Stations& stations, size_t turn, bool with_faults, Dice dice, Tally& tally) {
    const bool visiting = &stations == &visitors_;
    std::vector<std::shared_ptr<Station>> chosen{stations.take(turn % stations.size())};
    for (uint64_t more = dice.below(3); more > 0; --more) {
      chosen.push_back(stations.take(dice.below(stations.size())));
    }
    Layer layer;
    if (with_faults && !dice.one_in(3)) {
      const Fault& fault = faults.at(dice.below(faults.size() - (visiting ? 0 : 1)));
      layer = load_layer(fmt::format("faults?{}={}", fault.option, 1 + dice.below(fault.latest)))
                  .value();
    }
    if (dice.one_in(8)) {
      chosen[0]->device.trim();
    }
    if (dice.one_in(8)) {
      load_and_drop_a_kernel(*chosen[0]);
    }
    run_round(dice.next(), chosen, options_.patience, tally);
    if (visiting && dice.one_in(8)) {
      stations.drop(dice.below(stations.size()));
    } else if (visiting && dice.one_in(8)) {
      stations.close(dice.below(stations.size()), options_.patience);
    }
  }

  static void load_and_drop_a_kernel(const Station& station) {
    const Status loaded = load_affine(station.device).status();
    if (!is_injected(loaded) && !station.closed_on_purpose) {
      loaded.check();
    }
  }

  // Leaves the same devices open each time, with nothing in their pools.
  void rest() {
    for (size_t i = 0; i < visitors_.size(); ++i) {
      visitors_.close(i, options_.patience);
      empty(*residents_.take(i));
    }
  }

  void empty(const Station& station) const {
    // A core thread may drop the last reference to a buffer just after the wait for it has ended.
    const auto give_up = Clock::now() + options_.patience;
    while (const uint64_t used = station.device.memory_statistics().used) {
      if (Clock::now() > give_up) {
        fail(fmt::format("{} holds {} bytes, although no buffer is left", station.uri, used));
      }
      std::this_thread::yield();
    }
    station.device.trim();
  }

  // Closing a device frees what the core, the driver and the vendor's library keep for it. The rest
  // of any growth is not tied to an open device.
  void print_heap_of_each_device() {
    int64_t heap = Footprint::now().heap;
    if (heap == 0) {
      return;  // a sanitizer has replaced malloc
    }
    fmt::print("heap KiB that closing each device frees:\n");
    for (size_t i = 0; i < residents_.size(); ++i) {
      residents_.close(i, options_.patience);
      const int64_t before = std::exchange(heap, Footprint::now().heap);
      fmt::print("{:>12}  {}\n", (before - heap) >> 10, options_.uris[i]);
    }
    fmt::print("{:>12}  still in use\n", heap >> 10);
  }

  void print_counts() const {
    fmt::print("{} rounds, {} of them with no failure; {} bytes checked at their ends\n",
               tally_.rounds, tally_.whole_rounds, tally_.bytes_checked);
    fmt::print("{} devices opened, {} faults injected, {} steps failed with good reason\n",
               residents_.openings() + visitors_.openings(), faults_injected_.load(),
               tally_.failed_steps);
    fmt::print("steps that succeeded:\n");
    for (const auto* counts : {&tally_.steps_by_kind, &tally_.steps_by_device}) {
      for (const auto& [name, count] : *counts) {
        fmt::print("{:>12}  {}\n", count, name);
      }
    }
  }

  const Options& options_;
  const Clock::time_point start_ = Clock::now();
  Dice dice_;
  Stations residents_;
  Stations visitors_;
  Tally tally_;
  std::atomic<uint64_t> faults_injected_ = 0;
};

}  // namespace

void run_soak(const Options& options) {
  Soak soak(options);  // a failure must not wait for its devices to close
  try {
    soak.run();
  } catch (const std::exception& error) {
    fail(error.what());
  }
}

}  // namespace halyard::soak
