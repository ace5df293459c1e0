// The allocator for small objects that every call makes and drops, such as operations, semaphores
// and tokens. Steady work takes no lock and does not reach the heap.
//
// Each thread keeps spare blocks of each size. A thread with too many moves half of them to a
// shared, bounded depot, where a thread with none finds them, so one thread can free what another
// allocates. New blocks come from the heap in slabs of about a kilobyte, and a slab returns to the
// heap with its last block. Sanitizer builds take the same path, with spare blocks poisoned.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <utility>

#include "support/sanitizers.hpp"

namespace halyard::detail {

class ThreadSpares {
 public:
  // Larger objects go straight to the heap.
  static constexpr size_t largest_kept = 2040;
  // A thread keeps at most this many spare blocks of one size, and about this many bytes of them.
  static constexpr uint32_t kept_of_each_size = 32;
  static constexpr size_t bytes_kept_of_each_size = 4096;

  // Returns a block with the alignment of operator new. This may throw std::bad_alloc.
  static void* take(size_t size) {
    if (size > largest_kept) {
      return ::operator new(size);
    }
    const size_t size_class = class_of(size);
    Cache* const cache = cache_;
    void* const block = cache && (*cache)[size_class].count > 0 ? (*cache)[size_class].pop()
                                                                : refill_and_take(size_class);
    unpoison_memory(block, size);
    return block;
  }

  // Any thread may give a block back. `size` is the size that the block was taken with.
  static void give_back(void* block, size_t size) noexcept {
    if (size > largest_kept) {
      ::operator delete(block);
      return;
    }
    const size_t size_class = class_of(size);
    poison_memory(block, stride_of(size_class));
    if (Cache* const cache = cache_; cache && has_room((*cache)[size_class].count, size_class)) {
      (*cache)[size_class].push(block);
    } else {
      spill_and_keep(block, size_class);
    }
  }

 private:
  template <size_t capacity>
  struct Stack {
    void push(void* block) { blocks[count++] = block; }
    // The slot is cleared so that a leak checker finds no stale pointer there.
    void* pop() { return std::exchange(blocks[--count], nullptr); }

    size_t count = 0;
    std::array<void*, capacity> blocks{};
  };

  // A block ends with a pointer to its slab. The size classes are 16 bytes apart up to 256 bytes,
  // and 128 bytes apart above that.
  static constexpr size_t class_count = 30;
  static constexpr size_t class_of(size_t size) {
    const size_t last_byte = size + sizeof(void*) - 1;
    return last_byte < 256 ? last_byte / 16 : last_byte / 128 + 14;
  }
  static constexpr size_t stride_of(size_t size_class) {
    return size_class < 16 ? (size_class + 1) * 16 : (size_class - 13) * 128;
  }

  static constexpr bool has_room(size_t count, size_t size_class) {
    return count < kept_of_each_size && count * stride_of(size_class) < bytes_kept_of_each_size;
  }
  // How many spare blocks a thread has after it has refilled from the depot, or spilled to it.
  static constexpr size_t half_full(size_t size_class) {
    return std::min<size_t>(kept_of_each_size, bytes_kept_of_each_size / stride_of(size_class)) / 2;
  }

  using Cache = std::array<Stack<kept_of_each_size>, class_count>;
  struct CacheOwner;
  struct Depot;
  struct Slab;

  static Cache* open_cache() noexcept;
  static void* refill_and_take(size_t size_class);
  static void spill_and_keep(void* block, size_t size_class) noexcept;

  // Null before the thread's first use, and again once the thread has begun to exit.
  static inline thread_local constinit Cache* cache_ = nullptr;
};

template <class T>
struct SpareAllocator {
  static_assert(alignof(T) <= __STDCPP_DEFAULT_NEW_ALIGNMENT__);
  using value_type = T;

  SpareAllocator() = default;
  template <class Other>
  SpareAllocator(SpareAllocator<Other> /*other*/) {}

  T* allocate(size_t count) { return static_cast<T*>(ThreadSpares::take(count * sizeof(T))); }
  void deallocate(T* block, size_t count) { ThreadSpares::give_back(block, count * sizeof(T)); }
  bool operator==(const SpareAllocator&) const = default;
};

// As std::make_shared, but the memory comes from ThreadSpares.
template <class T, class... Arguments>
std::shared_ptr<T> make_shared_from_spares(Arguments&&... arguments) {
  return std::allocate_shared<T>(SpareAllocator<T>(), std::forward<Arguments>(arguments)...);
}

// `new` and `delete` use ThreadSpares for a class that derives from this one.
struct AllocatedFromSpares {
  static void* operator new(size_t size) { return ThreadSpares::take(size); }
  static void operator delete(void* block, size_t size) { ThreadSpares::give_back(block, size); }
};

}  // namespace halyard::detail
