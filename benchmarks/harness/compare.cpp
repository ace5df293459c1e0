#include "harness/compare.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace halyard::bench {
namespace {

constexpr int back_to_back_rounds = 15;
constexpr int after_idleness_rounds = 31;

// Keeps threads that spin after one side's work out of the other's sample.
void wait_for_threads_to_sleep() {
  for (int attempt = 0; attempt < 200; ++attempt) {
    const Cost start = read_clocks();
    // Longer than a scheduler tick, or a running thread's time might not be counted yet.
    std::this_thread::sleep_for(std::chrono::milliseconds(12));
    const Cost spent = read_clocks() - start;
    if (spent.cpu < 0.1 * spent.wall) {
      return;
    }
  }
  throw std::runtime_error("threads keep spinning with no work; is OMP_WAIT_POLICY set?");
}

class Samples {
 public:
  void take(const Side& side, const Stopwatch& stopwatch) {
    wait_for_threads_to_sleep();
    const Cost cost = side.sample(stopwatch);
    wall_.insert(std::ranges::lower_bound(wall_, cost.wall), cost.wall);
    cpu_.insert(std::ranges::lower_bound(cpu_, cost.cpu), cost.cpu);
  }

  double median() const { return quartile(wall_, 2); }

  std::string describe(const std::string& name) const {
    const double spread = (quartile(wall_, 3) - quartile(wall_, 1)) / 2 / median();
    const double cpu = quartile(cpu_, 2);
    return fmt::format("{:<40} {:>10} ±{:>3.0f}%{}", name, format_time(median()), 100 * spread,
                       cpu == 0 ? "" : fmt::format("   CPU {:>10}", format_time(cpu)));
  }

 private:
  static double quartile(const std::vector<double>& sorted, size_t which) {
    return sorted[sorted.size() * which / 4];
  }

  std::vector<double> wall_;
  std::vector<double> cpu_;
};

Measurement take_turns(const Side& work, const Side& baseline, Stopwatch::Pace pace, int rounds) {
  const Stopwatch stopwatch(pace);
  Samples of_work;
  Samples of_baseline;
  for (int round = 0; round < rounds; ++round) {
    of_work.take(work, stopwatch);
    of_baseline.take(baseline, stopwatch);
  }
  return {of_work.median() / of_baseline.median(),
          {of_work.describe(work.name), of_baseline.describe(baseline.name)}};
}

}  // namespace

std::string format_time(double seconds) {
  if (seconds < 1e-6) {
    return fmt::format("{:.0f} ns", seconds * 1e9);
  }
  return seconds < 1e-3 ? fmt::format("{:.2f} µs", seconds * 1e6)
                        : fmt::format("{:.2f} ms", seconds * 1e3);
}

Measurement compare(const Side& work, const Side& baseline) {
  return compare_in_rounds(work, baseline, back_to_back_rounds);
}

Measurement compare_in_rounds(const Side& work, const Side& baseline, int rounds) {
  return take_turns(work, baseline, Stopwatch::Pace::back_to_back, rounds);
}

Measurement compare_latency(const Side& work, const Side& baseline) {
  Measurement measurement = compare(work, baseline);
  const Measurement cold =
      take_turns(work, baseline, Stopwatch::Pace::after_idleness, after_idleness_rounds);
  for (const std::string& line : cold.details) {
    measurement.details.push_back(
        fmt::format("{}   after {} ms idle", line, Stopwatch::idleness.count()));
  }
  return measurement;
}

}  // namespace halyard::bench
