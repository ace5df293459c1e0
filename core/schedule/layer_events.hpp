// Tells the attached layers about operations. Test layers::active before each call.
#pragma once

#include "schedule/operation.hpp"

namespace halyard::detail::layers {

// Returns the operation's new id, or the error with which a layer refuses the operation.
Result<uint64_t> submit(const SubmitArgs& args, const Operation& submitted);

}  // namespace halyard::detail::layers
