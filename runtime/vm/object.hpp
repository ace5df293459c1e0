// The reference-counted objects that programs hold, and the values that they pass.
#pragma once

#include <atomic>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <variant>

namespace halyard::vm {

// A type is its address. A module that lists it lets programs refer to it by name.
struct Type {
  std::string_view name;  // Without the "!", such as "hal.buffer".
};

template <class T>
class Ref;

// Any thread may hold and drop references. Create objects with `make`.
class Object {
 public:
  Object(const Object&) = delete;
  Object& operator=(const Object&) = delete;
  virtual ~Object() = default;

  // NOLINTNEXTLINE(misc-new-delete-overloads): its match is the one with a size.
  static void* operator new(size_t size);
  static void operator delete(void* block, size_t size);

  const Type& type() const { return *type_; }

 protected:
  explicit Object(const Type& type) : type_(&type) {}

 private:
  template <class T>
  friend class Ref;

  std::atomic<size_t> references_ = 1;  // the first is the one that `make` returns
  const Type* type_;
};

template <class T>
inline constexpr Type type_of = {T::type_name};

// The base of a class T that has `static constexpr std::string_view type_name`.
template <class T>
class ObjectOf : public Object {
 protected:
  ObjectOf() : Object(type_of<T>) {}
};

// Null if `object` is null or of another type.
template <class T>
T* cast(Object* object) {
  if constexpr (std::same_as<T, Object>) {
    return object;
  } else {
    return object != nullptr && &object->type() == &type_of<T> ? static_cast<T*>(object) : nullptr;
  }
}

// A counted reference, or null.
template <class T>
class Ref {
 public:
  Ref() = default;
  Ref(std::nullptr_t) {}
  // Adds a reference, so a borrowed object can be kept.
  explicit Ref(T* object) : object_(object) {
    if (object != nullptr) {
      object_->references_.fetch_add(1, std::memory_order_relaxed);
    }
  }
  Ref(const Ref& other) : Ref(other.get()) {}
  Ref(Ref&& other) noexcept : object_(other.release()) {}
  template <std::derived_from<T> Derived>
  Ref(Ref<Derived> other) : object_(other.release()) {}
  Ref& operator=(Ref other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~Ref() {
    // The analyser does not follow the count, and would take every drop for the last.
#ifndef __clang_analyzer__
    // No other thread can add to the only reference, so dropping that one needs no atomic write.
    if (object_ != nullptr && (object_->references_.load(std::memory_order_acquire) == 1 ||
                               object_->references_.fetch_sub(1, std::memory_order_acq_rel) == 1)) {
      delete object_;
    }
#endif
  }

  // Takes over, and gives up, a reference that is already counted.
  static Ref adopt(T* object) {
    Ref ref;
    ref.object_ = object;
    return ref;
  }
  [[nodiscard]] T* release() { return static_cast<T*>(std::exchange(object_, nullptr)); }

  T* get() const { return static_cast<T*>(object_); }
  T* operator->() const { return get(); }
  T& operator*() const { return *get(); }
  explicit operator bool() const { return object_ != nullptr; }
  friend bool operator==(const Ref&, const Ref&) = default;

 private:
  Object* object_ = nullptr;
};

template <class T, class... Arguments>
Ref<T> make(Arguments&&... arguments) {
  static_assert(alignof(T) <= __STDCPP_DEFAULT_NEW_ALIGNMENT__);
  return Ref<T>::adopt(new T(std::forward<Arguments>(arguments)...));
}

// An argument, a result or an element of a list. The default is a null reference.
using Value = std::variant<Ref<Object>, int32_t, int64_t, float, double>;

// The letter that stands for the value's kind in a signature.
inline char kind_of(const Value& value) {
  return value.valueless_by_exception() ? 'r' : "riIfF"[value.index()];
}

// The value of an i32 or an i64.
inline std::optional<int64_t> integer_of(const Value& value) {
  if (const auto* narrow = std::get_if<int32_t>(&value)) {
    return *narrow;
  }
  const auto* wide = std::get_if<int64_t>(&value);
  return wide != nullptr ? std::optional(*wide) : std::nullopt;
}

// Null unless the value refers to a T.
template <class T>
T* cast(const Value& value) {
  const auto* ref = std::get_if<Ref<Object>>(&value);
  return ref != nullptr ? cast<T>(ref->get()) : nullptr;
}

}  // namespace halyard::vm
