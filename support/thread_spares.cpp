#include "support/thread_spares.hpp"

#include <algorithm>
#include <atomic>

namespace halyard::detail {

// A slab is one heap allocation, with this header followed by blocks of one size.
struct alignas(__STDCPP_DEFAULT_NEW_ALIGNMENT__) ThreadSpares::Slab {
  // A short slab limits how much memory one long-lived object can keep from the heap.
  static constexpr size_t usual_length = 960;

  // Returns one block of a new slab, and puts the others in `spares`, which is empty or null.
  static void* make(size_t size_class, Stack<kept_of_each_size>* spares) {
    const size_t stride = stride_of(size_class);
    const size_t count =
        spares ? std::clamp<size_t>(usual_length / stride, 1, half_full(size_class)) : 1;
    auto* const slab = new (::operator new(sizeof(Slab) + count * stride)) Slab{count};
    std::byte* const first = reinterpret_cast<std::byte*>(slab) + sizeof(Slab);
    for (size_t i = count; i-- > 0;) {
      *pointer_in(first + i * stride, size_class) = slab;
      if (i > 0) {
        spares->push(first + i * stride);
      }
    }
    poison_memory(first, count * stride);
    return first;
  }

  // Marks a block as never to be used again, and frees the slab with its last block.
  static void retire(void* block, size_t size_class) {
    Slab** const pointer = pointer_in(block, size_class);
    unpoison_memory(static_cast<void*>(pointer), sizeof(void*));
    if (Slab* const slab = *pointer; slab->blocks_left.fetch_sub(1) == 1) {
      ::operator delete(slab);
    }
  }

  static Slab** pointer_in(void* block, size_t size_class) {
    return reinterpret_cast<Slab**>(static_cast<std::byte*>(block) + stride_of(size_class)) - 1;
  }

  std::atomic<size_t> blocks_left;
};

// The spare blocks of one size that all threads share. A thread that finds the depot busy uses the
// heap instead of waiting, so a lock that a fork has left held does no harm.
struct alignas(64) ThreadSpares::Depot {
  static constexpr size_t most_blocks = 256;

  static Depot& of(size_t size_class) {
    static_assert(class_of(largest_kept) == class_count - 1);
    static constinit std::array<Depot, class_count> depots;
    return depots[size_class];
  }

  void fill(Stack<kept_of_each_size>& spares, size_t wanted) {
    if (!busy.test_and_set(std::memory_order_acquire)) {
      while (stack.count > 0 && spares.count < wanted) {
        spares.push(stack.pop());
      }
      busy.clear(std::memory_order_release);
    }
  }

  // Leaves at most `kept` blocks in `spares`. Blocks that the depot cannot take are retired.
  void drain(Stack<kept_of_each_size>& spares, size_t kept, size_t size_class) {
    if (spares.count > kept && !busy.test_and_set(std::memory_order_acquire)) {
      while (spares.count > kept && stack.count < most_blocks) {
        stack.push(spares.pop());
      }
      busy.clear(std::memory_order_release);
    }
    while (spares.count > kept) {
      Slab::retire(spares.pop(), size_class);
    }
  }

  std::atomic_flag busy;
  Stack<most_blocks> stack;
};

// Empties and deletes the cache when its thread exits.
struct ThreadSpares::CacheOwner {
  static inline thread_local constinit bool has_exited = false;

  ~CacheOwner() {
    has_exited = true;
    if (const std::unique_ptr<Cache> cache{std::exchange(cache_, nullptr)}) {
      for (size_t size_class = 0; size_class < class_count; ++size_class) {
        Depot::of(size_class).drain((*cache)[size_class], 0, size_class);
      }
    }
  }
};

// Returns null if the thread is exiting, or if the host has no memory for a cache.
ThreadSpares::Cache* ThreadSpares::open_cache() noexcept {
  if (!cache_ && !CacheOwner::has_exited) {
    thread_local const CacheOwner owner;
    cache_ = new (std::nothrow) Cache;
    if (cache_) {
      // A forked child inherits this cache without its thread, which would look like a leak.
      ignore_leak(cache_);
    }
  }
  return cache_;
}

void* ThreadSpares::refill_and_take(size_t size_class) {
  Cache* const cache = open_cache();
  if (!cache) {
    return Slab::make(size_class, nullptr);
  }
  auto& spares = (*cache)[size_class];
  Depot::of(size_class).fill(spares, half_full(size_class));
  return spares.count > 0 ? spares.pop() : Slab::make(size_class, &spares);
}

void ThreadSpares::spill_and_keep(void* block, size_t size_class) noexcept {
  Cache* const cache = open_cache();
  if (!cache) {
    Slab::retire(block, size_class);
    return;
  }
  auto& spares = (*cache)[size_class];
  Depot::of(size_class).drain(spares, half_full(size_class), size_class);
  spares.push(block);
}

}  // namespace halyard::detail
