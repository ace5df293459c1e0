// Measures some work beside its baseline.
#pragma once

#include "harness/row.hpp"
#include "harness/stopwatch.hpp"

namespace halyard::bench {

struct Side {
  std::string name;
  // Times the work, and then verifies what it did. A CPU time of 0 is unknown, and is not shown.
  std::function<Cost(const Stopwatch&)> sample;
};

// Such as "1.50 µs".
std::string format_time(double seconds);

// The ratio of the median wall times, with the two sides taking turns.
Measurement compare(const Side& work, const Side& baseline);
// The same from fewer samples, for slow work.
Measurement compare_in_rounds(const Side& work, const Side& baseline, int rounds);
// The same ratio. The details also give both sides' latency after idleness.
Measurement compare_latency(const Side& work, const Side& baseline);

}  // namespace halyard::bench
