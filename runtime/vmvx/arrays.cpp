#include "vmvx/arrays.hpp"

#include <algorithm>

#include "support/text.hpp"

namespace halyard::vmvx {

Result<std::byte*> locate_array(const vm::Buffer& buffer, bool to_write, size_t width,
                                int64_t offset, Axes axes) {
  for (const Axis& axis : axes) {
    if (axis.size < 0 || axis.stride < 0) {
      return invalid("an array cannot have an axis of size {} and stride {}", axis.size,
                     axis.stride);
    }
  }
  if (std::ranges::count(axes, 0, &Axis::size) > 0) {
    return static_cast<std::byte*>(nullptr);
  }
  int64_t length = 1;
  for (const Axis& axis : axes) {
    int64_t reach = 0;
    if (__builtin_mul_overflow(axis.size - 1, axis.stride, &reach) ||
        __builtin_add_overflow(length, reach, &length)) {
      return Status(Code::out_of_range, "an array reaches past 2^63 elements");
    }
  }
  if (to_write) {
    HALYARD_ASSIGN(const auto bytes, buffer.writable_range(offset, length, width));
    return bytes.data();
  }
  HALYARD_ASSIGN(const auto bytes, buffer.range(offset, length, width));
  return const_cast<std::byte*>(bytes.data());
}

}  // namespace halyard::vmvx
