// Copies between two strided views, which is all that most operations that move elements do.
#pragma once

#include "graph/types.hpp"

namespace halyard::pjrt {

// The strides of a dense array, in bytes.
Integers strides_of(const ArrayType& type);

class StridedCopy {
 public:
  // Strides are in bytes, and the source's may be zero or negative.
  StridedCopy(size_t element_size, const Integers& extents, const Integers& target_strides,
              const Integers& source_strides);
  // The target is dense.
  StridedCopy(const ArrayType& target, const Integers& source_strides)
      : StridedCopy(target.scalar->size(), target.shape, strides_of(target), source_strides) {}
  // Axis i of the target is axis order[i] of the source. Both are dense.
  static StridedCopy transposing(const ArrayType& source, const Integers& order);

  void operator()(std::byte* target, const std::byte* source) const;
  // Returns a copy in new memory, or the source itself if that would be the same.
  Bytes operator()(const Bytes& source) const;

 private:
  struct Axis {
    int64_t extent, target_stride, source_stride;
  };

  template <size_t Run>
  void copy(const Axis* axis, std::byte* target, const std::byte* source) const;

  std::vector<Axis> axes_;
  size_t run_;     // the bytes that are adjacent on both sides
  size_t length_;  // all the bytes
};

// Writes `count` copies of an element.
void repeat(std::byte* target, const std::byte* element, size_t size, size_t count);

}  // namespace halyard::pjrt
