// What the runtime does with the public Tensor, beyond its interface.
#pragma once

#include "formats/tensor/conversion.hpp"
#include "halyard/tensor.hpp"

namespace halyard::detail {

struct TensorState {
  Range range;
  Element element;
  std::vector<uint64_t> shape;
};

}  // namespace halyard::detail

namespace halyard::hal {

// What the compiler assumes of every binding.
inline constexpr uint64_t binding_alignment = 64;

// The bit of a buffer's usage with which a program promises never to write to it.
inline constexpr uint32_t immutable_usage = 0x80000;

// A buffer over the bytes themselves, if kernels can bind them there.
Result<Buffer> import_bindable(const Device& device, std::span<const std::byte> bytes,
                               const std::shared_ptr<const void>& owner);
// The same for bytes that never change, or an empty handle if a copy has to do, or does better.
Buffer import_constant(const Device& device, std::span<const std::byte> bytes,
                       const std::shared_ptr<const void>& owner);

// The range with its true length, if it lies in its buffer and kernels can bind it.
Result<Range> check_bindable(const Range& range);

// The start of a range that is known to lie in its buffer.
Result<Tensor> make_tensor(Range range, Element element, std::vector<uint64_t> shape);

// Whether one can stand for the other: integers and opaque types go by their width alone.
bool elements_fit(Element a, Element b);

using formats::type_name;

}  // namespace halyard::hal
