// What the runtime does with the public Tensor, beyond its interface.
#pragma once

#include "formats/tensor/tensor.hpp"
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

// Such as "2x3xf32".
std::string type_name(Element element, std::span<const uint64_t> shape);

// To and from the form in which tensors are printed, saved and compared. Neither copies elements.
Result<runtime::Tensor> to_stored(const Tensor& tensor);
Result<Tensor> from_stored(const runtime::Tensor& tensor);
// As a row of i8, for what has no such form of its own.
Result<runtime::Tensor> to_stored_bytes(const Range& range);

}  // namespace halyard::hal
