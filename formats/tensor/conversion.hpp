// Converts between the tensors of compiled programs (halyard/tensor.hpp) and the tensors that this
// folder prints, saves and compares. Link halyard_tensor_conversion, and the runtime.
#pragma once

#include "formats/tensor/tensor.hpp"
#include "halyard/tensor.hpp"

namespace halyard::formats {

// The fields of an Element's number.
inline uint32_t kind_number_of(Element element) { return static_cast<uint32_t>(element) >> 24; }
inline uint32_t bits_of(Element element) { return static_cast<uint32_t>(element) & 0xff; }
inline bool is_integer(Element element) { return (kind_number_of(element) & 0xf0) == 0x10; }

// Such as "f32". An element with no name is shown as its number.
std::string element_name(Element element);
// Such as "2x3xf32".
std::string type_name(Element element, std::span<const uint64_t> shape);

// Neither conversion copies elements: the result uses the same buffer.
Result<Tensor> to_stored(const halyard::Tensor& tensor);
Result<halyard::Tensor> from_stored(const Tensor& tensor);
// The bytes of a range as a vector of i8, for a value that has no element type.
Result<Tensor> to_stored_bytes(const Range& range);

}  // namespace halyard::formats
