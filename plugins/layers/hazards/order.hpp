// Which events are known to precede which: vector clocks over chains of events.
#pragma once

#include <cstdint>
#include <memory>
#include <set>
#include <vector>

namespace halyard::hazards {

// An event's place. Numbers rise over all chains, and 0 means that it has not happened.
struct Stamp {
  uint32_t chain = 0;
  uint64_t number = 0;
};

// All that precedes something. Copies are cheap.
class Clock {
 public:
  bool covers(Stamp event) const;

 private:
  friend class Order;
  using Stamps = std::vector<Stamp>;  // the latest of each chain that it knows, sorted by chain

  const Stamps& stamps() const;

  std::shared_ptr<const Stamps> stamps_;
};

// Each event of a chain follows those before it, so a clock needs one stamp for each chain. Events
// that are released no longer count, so clocks grow only with the unordered work.
class Order {
 public:
  static constexpr uint32_t most_chains = 1024;

  // Places a new event after all that the clock covers, and adds it to the clock.
  Stamp add_event(Clock& clock);
  // No clock will be asked about it again.
  void release(Stamp event) { chains_[event.chain].erase(event.number); }
  void join(Clock& clock, const Clock& other) const;

  // Whether unordered events had to share a chain. That can hide a hazard, but never invent one.
  bool overflowed() const { return overflows_ > 0; }

 private:
  using Chain = std::set<uint64_t>;  // the numbers of its events that are not released

  uint32_t chain_after(const Clock& clock);
  Clock merge(const Clock::Stamps& one, const Clock::Stamps& other) const;

  std::vector<Chain> chains_;
  uint64_t last_number_ = 0;
  uint64_t overflows_ = 0;
};

}  // namespace halyard::hazards
