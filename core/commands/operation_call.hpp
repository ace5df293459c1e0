// Checks the sizes and views with which a device operation is dispatched.
#pragma once

#include "commands/operation_table.hpp"

namespace halyard::detail {

// The bytes of a binding from the first element of its operand to the end of the last.
struct Footprint {
  uint64_t start = 0;
  uint64_t end = 0;
};

// Indexed by role. That of an operand which is absent or has no elements is all zeros.
using Footprints = std::array<Footprint, HY_OPERAND_COUNT>;

// Checks all that halyard/operations.h promises a driver of the call itself. If the result has no
// elements, there is nothing to do, so the call passes and every footprint is empty.
Result<Footprints> check_operation_call(const DeviceOperation& entry,
                                        const hy_operation_call& call);

}  // namespace halyard::detail
