// A bump allocator for arrays that follow an object in the same heap allocation.
#pragma once

#include <cstddef>
#include <memory>
#include <span>

namespace halyard::detail {

class Arena {
 public:
  static constexpr size_t alignment = 8;

  // The bytes that take<T>(count) uses. The owner allocates the sum of these beforehand.
  template <class T>
  static constexpr size_t room_for(size_t count) {
    static_assert(alignof(T) <= alignment);
    return (count * sizeof(T) + alignment - 1) / alignment * alignment;
  }

  explicit Arena(void* start) : next_(static_cast<std::byte*>(start)) {}

  // Default-constructs an array. The caller destroys the elements.
  template <class T>
  std::span<T> take(size_t count) {
    auto* first = reinterpret_cast<T*>(next_);
    std::uninitialized_default_construct_n(first, count);
    next_ += room_for<T>(count);
    return {first, count};
  }

 private:
  std::byte* next_;
};

}  // namespace halyard::detail
