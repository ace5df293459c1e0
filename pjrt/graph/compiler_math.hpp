// Replaces the elementwise functions that the compiler's own approximations get wrong for some
// arguments, such as the sine of a large number and the power of a negative one.
#pragma once

#include "graph/graph.hpp"

namespace halyard::pjrt {

// Both are Rewrites. The second is for GPUs, whose remainders are inexact or lose their sign.
std::optional<ValueIds> mend_math(Builder& builder, Operation& operation);
std::optional<ValueIds> mend_remainder(Builder& builder, Operation& operation);

}  // namespace halyard::pjrt
