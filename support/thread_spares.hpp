// Each thread keeps a few of the small blocks that it frees, for objects that every call makes and
// drops. This takes no lock. For blocks that usually die on another thread, see recycler.hpp.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <utility>

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define HALYARD_SANITIZED
#elif defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define HALYARD_SANITIZED
#endif
#endif

namespace halyard::detail {

class ThreadSpares {
 public:
  static constexpr size_t largest_kept = 256;
#ifdef HALYARD_SANITIZED
  static constexpr uint32_t kept_of_each_size = 0;  // so that the sanitizer sees every free
#else
  static constexpr uint32_t kept_of_each_size = 16;
#endif

  static void* take(size_t size) {
    if (!is_kept(size)) {
      return ::operator new(size);
    }
    Shelf& shelf = shelves()[shelf_for(size)];
    if (!shelf.first) [[unlikely]] {
      return take_new(size);
    }
    ++shelf.room;
    return std::exchange(shelf.first, shelf.first->next);
  }

  // With the size that it was taken with, on any thread.
  static void give_back(void* block, size_t size) {
    if (is_kept(size)) {
      if (Shelf& shelf = shelves()[shelf_for(size)]; shelf.room > 0) {
        --shelf.room;
        shelf.first = new (block) Spare{shelf.first};
        return;
      }
    }
    ::operator delete(block);
  }

 private:
  static constexpr size_t size_step = 16;

  struct Spare {
    Spare* next;
  };

  struct Shelf {
    Spare* first;
    uint32_t room;
  };

  using Shelves = std::array<Shelf, largest_kept / size_step>;

  // The shelves have room only while this lives. So a thread that takes nothing keeps nothing, and
  // what is freed late in a thread's exit goes straight to the heap.
  struct Keeper {
    Keeper() { shelves().fill({nullptr, kept_of_each_size}); }
    Keeper(const Keeper&) = delete;
    Keeper& operator=(const Keeper&) = delete;
    ~Keeper() {
      for (Shelf& shelf : shelves()) {
        shelf.room = 0;
        while (shelf.first) {
          ::operator delete(std::exchange(shelf.first, shelf.first->next));
        }
      }
    }
  };

  static constexpr bool is_kept(size_t size) {
    return kept_of_each_size > 0 && size > 0 && size <= largest_kept;
  }
  static constexpr size_t shelf_for(size_t size) { return (size - 1) / size_step; }

  // With no destructor, so it can be used for as long as the thread runs.
  static Shelves& shelves() {
    thread_local constinit Shelves shelves = {};
    return shelves;
  }

  [[gnu::noinline]] static void* take_new(size_t size) {
    thread_local constinit bool opened = false;
    if (!std::exchange(opened, true)) {
      thread_local const Keeper keeper;
    }
    return ::operator new((shelf_for(size) + 1) * size_step);
  }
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

// As std::make_shared.
template <class T, class... Arguments>
std::shared_ptr<T> make_shared_from_spares(Arguments&&... arguments) {
  return std::allocate_shared<T>(SpareAllocator<T>(), std::forward<Arguments>(arguments)...);
}

}  // namespace halyard::detail
