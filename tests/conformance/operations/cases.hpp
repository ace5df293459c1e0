// Seeded dispatches of the operations that an offer takes, and the check of their results.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "halyard/commands.hpp"
#include "halyard/operations.h"

namespace halyard::conformance {

enum class CaseValues {
  finite,
  special,  // with a few infinities and NaNs, where the definition says what those give
  empty,    // with an extent of 0
};

struct OperationCase {
  hy_operation operation{};
  hy_operation_call call{};
  // In the dispatch's order. Every byte that is not an element is 0xff, which makes a NaN, and so
  // are the result's elements.
  std::vector<std::vector<std::byte>> bindings;
};

// Chooses the types, layouts, ending, variants, sizes, strides and values.
OperationCase generate_case(const hy_offer& offer, CaseValues values, uint64_t seed);

// An executable in HY_OPERATIONS_FORMAT, whose one entry is named "operation".
std::vector<std::byte> table_of(const hy_operation& operation);
std::vector<Constant> constants_of(const hy_operation_call& call);

// Compares the result's binding with the reference's. Returns the first difference, or nothing.
std::string first_difference(OperationCase trial, std::span<const std::byte> result);

// The case's fields, for the message of a failure.
std::string describe_case(const OperationCase& trial);

}  // namespace halyard::conformance
