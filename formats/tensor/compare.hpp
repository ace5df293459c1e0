// Checks a result against what was expected.
#pragma once

#include "formats/tensor/tensor.hpp"

namespace halyard::formats {

// A real number matches if |actual - expected| <= absolute + relative * |expected|. A NaN matches
// any NaN, and an infinity matches only itself. The parts of a complex number are compared
// separately, and all other types are compared as bytes.
struct Tolerance {
  double absolute_f8 = 0;
  double absolute_f16 = 1e-3;
  double absolute_bf16 = 1e-2;
  double absolute_f32 = 1e-4;
  double absolute_f64 = 1e-4;  // also for f128
  double relative = 1e-5;
  bool exact = false;  // compare bytes instead
};

// Describes how the tensors differ, or returns nothing if they match. It fails only if a tensor
// cannot be read.
Result<std::optional<std::string>> find_difference(const Tensor& actual, const Tensor& expected,
                                                   const Tolerance& tolerance = {});

}  // namespace halyard::formats
