// Seeded dispatches of the operations that an offer takes, and the check of their results.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "support/operation_encoding.hpp"

namespace halyard::conformance {

enum class CaseValues {
  finite,
  special,  // with a few infinities and NaNs, where the definition says what those give
  empty,    // with an extent of 0
  scaled,   // with factors far from 1, whose products are near it
  wide,     // with large or tiny values, up to the activation; the seed chooses how far from 1
};

struct OperationCase {
  hy_operation operation{};
  hy_operation_call call{};
  // In the dispatch's order. Every byte that is not an element is 0xff, which makes a NaN, and so
  // are the result's elements.
  std::vector<std::vector<std::byte>> bindings;
  double error_scale = 1;  // how much larger than usual the terms of the result are
};

// Chooses the types, layouts, ending, variants, sizes, strides and values.
OperationCase generate_case(const hy_offer& offer, CaseValues values, uint64_t seed);

// The extents that a case can stretch, besides those of its input and result.
enum { columns_axis = 4, keys_axis = 5, every_axis = 6 };

// As generate_case, with that axis of the input, or one of those above, as long as the offer allows
// up to `length`. The other extents are small.
OperationCase generate_long_case(const hy_offer& offer, uint32_t axis, uint32_t length,
                                 uint64_t seed);

// The same operation, sizes and views, with other values.
OperationCase with_other_values(const hy_offer& offer, OperationCase trial, uint64_t seed);

using detail::constants_of;
using detail::table_of;

// Compares the result's binding with the reference's. Returns the first difference, or nothing.
std::string first_difference(OperationCase trial, std::span<const std::byte> result);

// The case's fields, for the message of a failure.
std::string describe_case(const OperationCase& trial);

}  // namespace halyard::conformance
