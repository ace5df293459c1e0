// Finds where two runs' bytes differ. A buffer has no type, so the user says which to assume.
#pragma once

#include "formats/tensor/element_type.hpp"

namespace halyard::tools::replay {

struct FloatTolerance {
  double amount = 0;  // both absolute and relative; with 0, bytes have to be equal
  formats::ElementType type = formats::f32;
};

struct Difference {
  uint64_t offset = 0;  // in the buffer
  // Each side's element at that offset, as bytes and as a value.
  std::string expected;
  std::string actual;
};

// `expected` and `actual` hold the same range, which starts at `offset` in its buffer.
std::optional<Difference> first_difference(std::string_view expected, std::string_view actual,
                                           uint64_t offset, const FloatTolerance& tolerance);

}  // namespace halyard::tools::replay
