// A dense, row-major array in a device's buffer.
#pragma once

#include <vector>

#include "formats/tensor/element_type.hpp"
#include "halyard/device.hpp"

namespace halyard::formats {

// A shape and an element type whose size is known to fit in 63 bits.
class TensorType {
 public:
  static constexpr size_t max_rank = 64;  // as in NumPy

  static Result<TensorType> create(ElementType element, std::vector<uint64_t> shape);
  // Such as "2x3xf32", or "f32" for rank 0.
  static Result<TensorType> parse(std::string_view text);

  friend bool operator==(const TensorType&, const TensorType&) = default;

  ElementType element() const { return element_; }
  const std::vector<uint64_t>& shape() const { return shape_; }
  uint64_t element_count() const { return element_count_; }
  // The number of values in the tensor's text form: its elements, or its bytes if elements are
  // packed.
  uint64_t value_count() const;
  uint64_t byte_size() const { return value_count() * element_.size; }
  std::string name() const;
  // Whether the shapes are the same and the elements fit.
  bool fits(const TensorType& other) const;

 private:
  TensorType() = default;

  ElementType element_;
  std::vector<uint64_t> shape_;
  uint64_t element_count_ = 1;
};

struct Tensor {
  TensorType type;
  Buffer buffer;
  uint64_t offset = 0;  // where its type.byte_size() bytes start
};

// Allocates a tensor without clearing it.
Result<Tensor> allocate_tensor(const Device& device, const TensorType& type,
                               Memory memory = Memory::device);

// Allocates a tensor, and waits for the device to fill it with zeros.
Result<Tensor> zeroed_tensor(const Device& device, const TensorType& type,
                             Memory memory = Memory::device);

}  // namespace halyard::formats
