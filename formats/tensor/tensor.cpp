#include "formats/tensor/tensor.hpp"

#include <algorithm>

#include "support/text.hpp"

namespace halyard::formats {

Result<TensorType> TensorType::create(ElementType element, std::vector<uint64_t> shape) {
  if (shape.size() > max_rank) {
    return invalid("the shape has {} dimensions, and the limit is {}", shape.size(), max_rank);
  }
  TensorType type;
  type.element_ = element;
  type.shape_ = std::move(shape);
  // Zeros are left out, so that no product of some of the dimensions can overflow either.
  int64_t bytes = element.size;
  for (const uint64_t extent : type.shape_) {
    if (__builtin_mul_overflow(bytes, std::max<uint64_t>(extent, 1), &bytes)) {
      return invalid("{} is past the limit of 2^63 bytes", quote(type.name()));
    }
    type.element_count_ *= extent;
  }
  return type;
}

Result<TensorType> TensorType::parse(std::string_view text) {
  std::vector<std::string_view> pieces = split(text, 'x');
  HALYARD_ASSIGN(const ElementType element, parse_element_type(pieces.back()));
  pieces.pop_back();
  std::vector<uint64_t> shape;
  for (const std::string_view piece : pieces) {
    const Result<uint64_t> extent = parse_integer(piece, 0, INT64_MAX);
    HALYARD_TRY(extent.status().with_context("the shape"));
    shape.push_back(*extent);
  }
  return create(element, std::move(shape));
}

uint64_t TensorType::value_count() const {
  const uint32_t per_value = element_.packed_bits != 0 ? 8 / element_.packed_bits : 1;
  return (element_count_ + per_value - 1) / per_value;
}

std::string TensorType::name() const {
  std::string text;
  for (const uint64_t extent : shape_) {
    text += fmt::format("{}x", extent);
  }
  return text + element_.name();
}

bool TensorType::fits(const TensorType& other) const {
  return shape_ == other.shape_ && element_.fits(other.element_);
}

Result<Tensor> allocate_tensor(const Device& device, const TensorType& type, Memory memory) {
  Result<Buffer> buffer = device.allocate(type.byte_size(), memory);
  HALYARD_TRY(buffer.status().with_context("allocating " + type.name()));
  return Tensor{type, *std::move(buffer)};
}

Result<Tensor> zeroed_tensor(const Device& device, const TensorType& type, Memory memory) {
  HALYARD_ASSIGN(Tensor tensor, allocate_tensor(device, type, memory));
  const Fence cleared = Semaphore::create().at(1);
  HALYARD_TRY(device.queue().fill({}, cleared, tensor.buffer, uint8_t{0}));
  HALYARD_TRY(cleared.wait());
  return tensor;
}

}  // namespace halyard::formats
