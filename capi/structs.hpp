// Reading and writing the structs that start with their size, and keeping what they point to.
#pragma once

#include <mutex>

#include "capi/boundary.hpp"

namespace halyard::capi {

// Copies the caller's struct over the start of ours, which is zeroed. Returns the caller's size.
// The fields that this release knows are copied even if the struct is refused for a later one.
uint32_t read_sized(const void* theirs, std::span<std::byte> ours, const char* type);
// Fills the caller's struct from ours, as far as its size, and leaves that size as it is.
void write_sized(void* theirs, std::span<const std::byte> ours, const char* type);

// Null gives the defaults.
template <class T>
T read_struct(const T* theirs, const char* type) {
  T ours{};
  if (theirs) {
    read_sized(theirs, std::as_writable_bytes(std::span(&ours, 1)), type);
  }
  return ours;
}

// The caller's items are as far apart as their size says, which need not be sizeof(T).
template <class T>
std::vector<T> read_structs(const T* first, uint32_t count, const char* type) {
  const auto* next = reinterpret_cast<const std::byte*>(array_of(first, count, type).data());
  std::vector<T> items;
  while (items.size() < count) {
    next += read_sized(next, std::as_writable_bytes(std::span(&items.emplace_back(), 1)), type);
    if (items.back().size != items.front().size) {
      refuse(Code::invalid_argument, "each {} of an array needs the same `size`", type);
    }
  }
  return items;
}

template <class T>
void write_struct(T* theirs, const T& ours, const char* type) {
  write_sized(theirs, std::as_bytes(std::span(&ours, 1)), type);
}

template <class Items>
uint32_t count_of(const Items& items) {
  return static_cast<uint32_t>(items.size());
}

inline uint32_t flag_if(bool condition, uint32_t flag) { return condition ? flag : 0; }

// Owns the text and the arrays that a description points to. Their addresses never change.
class Storage {
 public:
  const char* text(std::string_view text);
  const char* const* texts(std::span<const std::string> texts);
  template <class T>
  const T* array(std::vector<T> items) {
    return keep(std::move(items)).data();
  }

 private:
  template <class T>
  const T& keep(T thing) {
    const auto held = std::make_shared<const T>(std::move(thing));
    kept_.push_back(held);
    return *held;
  }

  std::vector<std::shared_ptr<const void>> kept_;
};

// Something about a handle that is worked out on first use, by any thread, and then lasts as long
// as the handle does.
template <class T>
class Cached {
 public:
  // `make` takes the Storage for whatever the result points to.
  template <class Make>
  const T& get(const Make& make) {
    const std::lock_guard lock(mutex_);
    if (!entry_) {
      auto entry = std::make_unique<Entry>();
      entry->value = make(entry->storage);
      entry_ = std::move(entry);
    }
    return entry_->value;
  }

 private:
  struct Entry {
    Storage storage;
    T value;
  };

  std::mutex mutex_;
  std::unique_ptr<Entry> entry_;
};

}  // namespace halyard::capi
