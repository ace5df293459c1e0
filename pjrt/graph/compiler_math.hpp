// Replaces the elementwise functions that the compiler's own approximations get wrong for some
// arguments, such as the sine of a large number and the power of a negative one.
#pragma once

#include "graph/graph.hpp"

namespace halyard::pjrt {

// A Rewrite.
std::optional<ValueIds> mend_math(Builder& builder, Operation& operation);

}  // namespace halyard::pjrt
