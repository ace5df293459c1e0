// Checks a collective's arguments, and describes a collective in messages.
#pragma once

#include "commands/recording.hpp"
#include "halyard/channel.hpp"
#include "halyard/collectives.h"

namespace halyard::detail {

inline bool reduces(uint32_t kind) {
  return kind == HY_COLLECTIVE_ALL_REDUCE || kind == HY_COLLECTIVE_REDUCE ||
         kind == HY_COLLECTIVE_REDUCE_SCATTER;
}

// A valid collective. A range that this rank does not use has no buffer.
struct CheckedCollective {
  hy_collective call;  // its spans have only their lengths
  BoundSlot from;
  BoundSlot to;
  std::shared_ptr<const std::string> sign_remedy;  // null unless a SignCheck is needed
};

// Returns the collective without the ranges that this rank does not use. If the collective names a
// slot of the binding table, the checks that need a buffer are left until it is submitted.
Result<Collective> check_for_recording(const Backend& backend, const Channel& channel,
                                       const Collective& collective);

// Does all the checks. A range that names a slot takes its buffer from `table`.
Result<CheckedCollective> check_collective(const Backend& backend, const Channel& channel,
                                           const Collective& collective, List<Range> table = {});

// Returns text such as "an all-reduce (sum) of 256 f32 as rank 1 of 4".
std::string describe_collective(const hy_collective& call, const ChannelState& channel);

}  // namespace halyard::detail
