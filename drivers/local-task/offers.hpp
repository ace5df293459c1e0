#pragma once

#include <span>

#include "halyard/operations.h"

namespace halyard::local_task {

// What the library of operations takes. It is the same on every instruction set.
std::span<const hy_offer> offers();

}  // namespace halyard::local_task
