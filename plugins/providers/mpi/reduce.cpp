#include "reduce.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <functional>

#include "halyard/collectives.h"

namespace halyard::mpi {
namespace {

#if defined(__aarch64__)
using Half = __fp16;  // GCC 12 has no _Float16 in C++ there
#else
using Half = _Float16;
#endif
__extension__ using Int128 = __int128;

class BFloat16 {
 public:
  BFloat16() = default;
  // Rounds to nearest, and ties to even.
  explicit BFloat16(float value) {
    const auto bits = std::bit_cast<uint32_t>(value);
    high_ = (std::isnan(value) ? bits : bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  }
  explicit operator float() const { return std::bit_cast<float>(uint32_t{high_} << 16); }

 private:
  uint16_t high_;
};

struct Operands {
  std::span<const std::byte* const> inputs;
  std::byte* output;
  size_t length;
};

// The running values are of type Wide, so a narrow float is rounded only once. They are processed
// in blocks that stay in the L1 cache while each input is combined into them.
template <class Stored, class Wide, class Combine, class Finish = std::identity>
void fold(const Operands& operands, Combine combine, Finish finish = {}) {
  const auto load = [](const std::byte* bytes, size_t index) {
    Stored value;
    std::memcpy(&value, bytes + index * sizeof(Stored), sizeof(Stored));
    return static_cast<Wide>(value);  // NOLINT(bugprone-signed-char-misuse): i8 is a number
  };
  std::array<Wide, 512> running;
  for (size_t done = 0; done < operands.length; done += running.size() * sizeof(Stored)) {
    const size_t count = std::min(running.size(), (operands.length - done) / sizeof(Stored));
    const std::byte* first = operands.inputs[0] + done;
    const std::byte* second = operands.inputs[1] + done;
    for (size_t i = 0; i < count; ++i) {
      running[i] = combine(load(first, i), load(second, i));
    }
    for (const std::byte* input : operands.inputs.subspan(2)) {
      for (size_t i = 0; i < count; ++i) {
        running[i] = combine(running[i], load(input + done, i));
      }
    }
    std::byte* output = operands.output + done;
    for (size_t i = 0; i < count; ++i) {
      const auto result = static_cast<Stored>(finish(running[i]));
      std::memcpy(output + i * sizeof(Stored), &result, sizeof(Stored));
    }
  }
}

// Sums and products are made in `Wrapping`, comparisons in `Ordered`, and averages in `Exact`.
template <class Stored, class Wrapping, class Ordered = Wrapping, class Exact = Wrapping>
void reduce_as(uint32_t reduction, const Operands& operands) {
  const auto count = static_cast<Exact>(operands.inputs.size());
  switch (reduction) {
    case HY_REDUCTION_SUM:
      return fold<Stored, Wrapping>(operands, std::plus());
    case HY_REDUCTION_PRODUCT:
      return fold<Stored, Wrapping>(operands, std::multiplies());
    case HY_REDUCTION_MINIMUM:
      return fold<Stored, Ordered>(
          operands, [](Ordered a, Ordered b) { return b < a || std::isnan(b) ? b : a; });
    case HY_REDUCTION_MAXIMUM:
      return fold<Stored, Ordered>(
          operands, [](Ordered a, Ordered b) { return b > a || std::isnan(b) ? b : a; });
    default:
      return fold<Stored, Exact>(operands, std::plus(), [count](Exact sum) { return sum / count; });
  }
}

template <class Stored>
void reduce_integers(uint32_t reduction, const Operands& operands) {
  constexpr bool is_long = sizeof(Stored) == 8;
  reduce_as<Stored, std::conditional_t<is_long, uint64_t, uint32_t>, Stored,
            std::conditional_t<is_long, Int128, int64_t>>(reduction, operands);
}

}  // namespace

void reduce(uint32_t reduction, uint32_t type, std::span<const std::byte* const> inputs,
            std::byte* output, size_t length) {
  static constexpr std::array by_type = {
      reduce_integers<int8_t>,   reduce_integers<uint8_t>,  reduce_integers<int16_t>,
      reduce_integers<uint16_t>, reduce_integers<int32_t>,  reduce_integers<uint32_t>,
      reduce_integers<int64_t>,  reduce_integers<uint64_t>, reduce_as<Half, float>,
      reduce_as<float, float>,   reduce_as<double, double>, reduce_as<BFloat16, float>};
  if (inputs.size() > 1) {
    by_type.at(type)(reduction, {inputs, output, length});
  } else if (length > 0) {
    std::memmove(output, inputs[0], length);
  }
}

}  // namespace halyard::mpi
