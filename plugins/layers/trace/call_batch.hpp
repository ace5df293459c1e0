// A batch of calls that are deferred, and later run in order. Between two kernels the caches are
// cold, and deferring a call touches far less memory than drawing its event does.
#pragma once

#include <memory>
#include <memory_resource>
#include <span>
#include <string_view>
#include <utility>

namespace halyard::trace {

class CallBatch {
 public:
  bool is_full() const { return used_ >= capacity; }

  // Copies the items into the batch. The copy is valid until `clear`.
  template <class T>
  T* keep(const T* items, size_t count) {
    static_assert(std::is_trivially_destructible_v<T>);
    used_ += count * sizeof(T);
    auto* copy = static_cast<T*>(arena_.allocate(count * sizeof(T), alignof(T)));
    std::uninitialized_copy_n(items, count, copy);
    return copy;
  }
  const char* keep(const char* text) { return keep(text, std::string_view(text).size() + 1); }

  template <class Function>
  void add(const Function& function) {
    struct Closure : Entry {
      Function function;
    };
    const auto run = [](const Entry& entry) { static_cast<const Closure&>(entry).function(); };
    const Closure closure = {{run}, function};
    *end_ = keep(&closure, 1);
    end_ = &(*end_)->next;
  }

  void run() const {
    for (const Entry* entry = first_; entry; entry = entry->next) {
      entry->run(*entry);
    }
  }

  void clear() {
    first_ = nullptr;
    end_ = &first_;
    used_ = 0;
    arena_.release();
  }

 private:
  static constexpr size_t capacity = 256 << 10;
  static constexpr size_t room = capacity + capacity / 8;  // with slack for the last entry

  struct Entry {
    void (*run)(const Entry&);
    Entry* next = nullptr;
  };

  std::unique_ptr<std::byte[]> bytes_ = std::make_unique_for_overwrite<std::byte[]>(room);
  std::pmr::monotonic_buffer_resource arena_{bytes_.get(), room};
  size_t used_ = 0;
  Entry* first_ = nullptr;
  Entry** end_ = &first_;
};

}  // namespace halyard::trace
