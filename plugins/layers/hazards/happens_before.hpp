// The happens-before order of events, kept as vector clocks over chains of events.
#pragma once

#include <cstdint>
#include <memory>
#include <set>
#include <vector>

namespace halyard::hazards {

// An event's position: its chain, and a number that rises across all chains. The number 0 means
// that the event has not happened.
struct Stamp {
  uint32_t chain = 0;
  uint64_t number = 0;
};

// The set of events that happen before some point. Copies share their data, so they are cheap.
class VectorClock {
 public:
  bool covers(Stamp event) const;

 private:
  friend class HappensBefore;
  using Stamps = std::vector<Stamp>;  // the latest event of each chain, sorted by chain

  const Stamps& stamps() const;

  std::shared_ptr<const Stamps> stamps_;
};

// A chain is a sequence in which each event happens after the one before it, so a vector clock
// needs only one stamp for each chain. A released event no longer counts, so clocks grow only with
// the amount of unordered work.
class HappensBefore {
 public:
  static constexpr uint32_t most_chains = 1024;

  // Creates an event that happens after everything that the clock covers, and adds it to the clock.
  Stamp add_event(VectorClock& clock);
  // Says that no clock will be asked about this event again.
  void release(Stamp event) { chains_[event.chain].erase(event.number); }
  // Makes `clock` cover everything that `other` covers too.
  void join(VectorClock& clock, const VectorClock& other) const;

  // Whether unordered events had to share a chain. That can hide a hazard, but never invent one.
  bool overflowed() const { return overflows_ > 0; }

 private:
  using Chain = std::set<uint64_t>;  // the numbers of its events that are not released

  uint32_t chain_after(const VectorClock& clock);
  VectorClock merge(const VectorClock::Stamps& one, const VectorClock::Stamps& other) const;

  std::vector<Chain> chains_;
  uint64_t last_number_ = 0;
  uint64_t overflows_ = 0;
};

}  // namespace halyard::hazards
