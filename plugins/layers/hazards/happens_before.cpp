#include "hazards/happens_before.hpp"

#include <algorithm>

namespace halyard::hazards {

const VectorClock::Stamps& VectorClock::stamps() const {
  static const auto* const none = new Stamps;  // a layer may still run after static destructors
  return stamps_ ? *stamps_ : *none;
}

bool VectorClock::covers(Stamp event) const {
  const auto found = std::ranges::lower_bound(stamps(), event.chain, {}, &Stamp::chain);
  return event.number != 0 && found != stamps().end() && found->chain == event.chain &&
         found->number >= event.number;
}

Stamp HappensBefore::add_event(VectorClock& clock) {
  const Stamp event = {chain_after(clock), ++last_number_};
  chains_[event.chain].insert(event.number);
  clock = merge(clock.stamps(), {event});
  return event;
}

uint32_t HappensBefore::chain_after(const VectorClock& clock) {
  for (const Stamp& known : clock.stamps()) {
    if (const Chain& chain = chains_[known.chain];
        chain.empty() || *chain.rbegin() <= known.number) {
      return known.chain;
    }
  }
  if (const auto idle = std::ranges::find_if(chains_, std::ranges::empty); idle != chains_.end()) {
    return idle - chains_.begin();
  }
  if (chains_.size() == most_chains) {
    return overflows_++ % most_chains;
  }
  chains_.emplace_back();
  return chains_.size() - 1;
}

void HappensBefore::join(VectorClock& clock, const VectorClock& other) const {
  if (!clock.stamps_) {
    clock = other;
  } else if (other.stamps_ && other.stamps_ != clock.stamps_) {
    clock = merge(clock.stamps(), other.stamps());
  }
}

VectorClock HappensBefore::merge(const VectorClock::Stamps& one,
                                 const VectorClock::Stamps& other) const {
  VectorClock::Stamps merged;
  merged.reserve(std::max(one.size(), other.size()) + 1);
  for (auto left = one.begin(), right = other.begin(); left != one.end() || right != other.end();) {
    const bool from_left =
        right == other.end() || (left != one.end() && left->chain < right->chain);
    const Stamp next = from_left ? *left++ : *right++;
    if (const Chain& chain = chains_[next.chain]; chain.empty() || next.number < *chain.begin()) {
      continue;
    }
    if (merged.empty() || merged.back().chain != next.chain) {
      merged.push_back(next);
    } else {
      merged.back().number = std::max(merged.back().number, next.number);
    }
  }
  VectorClock clock;
  clock.stamps_ = std::make_shared<const VectorClock::Stamps>(std::move(merged));
  return clock;
}

}  // namespace halyard::hazards
