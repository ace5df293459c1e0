// What the files of microkernels share: strided arrays, which are checked once and then trusted.
#pragma once

#include <cstring>

#include "vm/buffer.hpp"
#include "vm/native.hpp"

namespace halyard::vmvx {

// Offsets and strides count elements.
struct Axis {
  int64_t size;
  int64_t stride;
};

using Axes = std::initializer_list<Axis>;

// The array's first byte, which is null if it has no element. All of it must lie in the buffer.
Result<std::byte*> locate_array(const vm::Buffer& buffer, bool to_write, size_t width,
                                int64_t offset, Axes axes);

// Its elements may have any alignment.
template <class T>
class Array {
 public:
  static Result<Array> input(const vm::Buffer& buffer, int64_t offset, Axes axes) {
    return locate(buffer, false, offset, axes);
  }
  static Result<Array> output(const vm::Buffer& buffer, int64_t offset, Axes axes) {
    return locate(buffer, true, offset, axes);
  }

  bool empty() const { return first_ == nullptr; }
  T get(int64_t index) const {
    T value;
    std::memcpy(&value, first_ + index * sizeof(T), sizeof(T));
    return value;
  }
  void set(int64_t index, T value) const {
    std::memcpy(first_ + index * sizeof(T), &value, sizeof(T));
  }

 private:
  static Result<Array> locate(const vm::Buffer& buffer, bool to_write, int64_t offset, Axes axes) {
    Array array;
    HALYARD_ASSIGN(array.first_, locate_array(buffer, to_write, sizeof(T), offset, axes));
    return array;
  }

  std::byte* first_ = nullptr;
};

std::vector<vm::Export> elementwise_exports();
std::vector<vm::Export> tile_exports();

}  // namespace halyard::vmvx
