// Finds the splits of a channel that give the same groups every time.
//
// A split takes all ranks, so one rank may reuse an earlier result only if all the others do too.
// Its own color and key cannot tell it that: rank 0 has (0, 0) for both the rows and the columns of
// a grid. But where the program computes them from nothing but the rank and constants, as it does
// for replica groups, every rank sees the same formula.
#pragma once

#include <map>
#include <optional>

#include "vm/machine.hpp"

namespace halyard::hal {

// The formulas for the color and the key. Equal formulas have equal numbers, in one SplitSites.
using Grouping = std::pair<uint32_t, uint32_t>;

class SplitSites {
 public:
  // For the call of hal.channel.split at that place. Empty if an argument may vary between calls.
  Result<std::optional<Grouping>> grouping_at(const vm::CallSite& place);

 private:
  using Sites = std::map<std::pair<uint32_t, uint32_t>, Grouping>;  // by function and offset

  std::map<const vm::Module*, Sites> modules_;
  std::map<std::string, uint32_t> formulas_;
};

}  // namespace halyard::hal
