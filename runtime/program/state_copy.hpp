// Gives a forked context its own copy of each object that a call can change.
#pragma once

#include "hal/interruption.hpp"
#include "program/mutable_state.hpp"

namespace halyard::detail {

// The context's globals still refer to the objects of the program that it was forked from, and no
// call may change those until this returns. Globals that shared bytes go on sharing the copy.
Status copy_mutable_objects(const MutableState& state, const vm::Context& forked,
                            const hal::Interruption& interruption);

}  // namespace halyard::detail
