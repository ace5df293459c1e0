// The boundary of every C function: it checks arguments, and turns each failure into an error.
#pragma once

#include <fmt/format.h>

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "halyard/halyard.h"
#include "halyard/status.hpp"
#include "support/error.hpp"

namespace halyard::capi {

// Gives the caller a new error. With no memory for one, it gives a shared error that says so.
[[gnu::cold]] halyard_error* new_error(const Status& failure) noexcept;
inline halyard_error* to_error(const Status& status) noexcept {
  return status.ok() ? nullptr : new_error(status);
}
// The status of an error, which may be null.
Status status_of(const halyard_error* error) noexcept;
// The same for an error that a callback returned. This releases it.
Status take_error(halyard_error* error) noexcept;

// A mistake in a C argument that the C++ API could not be shown, such as a null pointer. It is
// thrown so that conversions can nest in one expression, and `checked` catches it.
struct Misuse {
  Code code;
  std::string text;
};

template <class... Arguments>
[[noreturn, gnu::cold]] void refuse(Code code, fmt::format_string<Arguments...> format,
                                    Arguments&&... arguments) {
  throw Misuse{code, fmt::format(format, std::forward<Arguments>(arguments)...)};
}

// Runs the body of the C function of that name. The body returns a Status or nothing.
template <class Body>
Status checked(const char* function, const Body& body) noexcept {
  return detail::guarded([&]() -> Status {
    try {
      if constexpr (std::is_void_v<decltype(body())>) {
        body();
        return {};
      } else {
        return body();
      }
    } catch (const Misuse& misuse) {
      return detail::error(misuse.code, "{}: {}", function, misuse.text);
    }
  });
}

template <class Body>
halyard_error* guard(const char* function, const Body& body) noexcept {
  return to_error(checked(function, body));
}

// What a pointer that may not be null points to.
template <class T>
T& need(T* pointer, const char* what) {
  if (!pointer) [[unlikely]] {
    refuse(Code::invalid_argument, "{} is NULL", what);
  }
  return *pointer;
}

// As guard, for a function that gives a handle. The body returns the C++ object, or a Result of it.
template <class Handle, class Body>
halyard_error* give(const char* function, Handle** out, const Body& body) noexcept {
  std::unique_ptr<Handle> made;
  halyard_error* error = guard(function, [&]() -> Status {
    need(out, "the place for the new handle");
    // The handle comes first, so that nothing can fail once the body has submitted work.
    made = std::make_unique<Handle>();
    Result<decltype(Handle::object)> result = body();
    HALYARD_TRY(result.status());
    made->object = *std::move(result);
    return {};
  });
  // This comes last, because `out` may point into an array that the body reads.
  if (out) {
    *out = error ? nullptr : made.release();
  }
  return error;
}

// As guard, for a function that gives one number. The body returns it, or a Result of it.
template <class Number, class Body>
halyard_error* answer(const char* function, Number* out, const Body& body) noexcept {
  return guard(function, [&]() -> Status {
    Number& place = need(out, "the place for the answer");
    place = {};
    if constexpr (std::is_arithmetic_v<decltype(body())>) {
      place = static_cast<Number>(body());
    } else {
      HALYARD_ASSIGN(const auto number, body());
      place = static_cast<Number>(number);
    }
    return {};
  });
}

template <class T>
std::span<T> array_of(T* first, uint64_t count, const char* what) {
  if (!first && count > 0) [[unlikely]] {
    refuse(Code::invalid_argument, "the pointer to {} is NULL, but the count is {}", what, count);
  }
  return {first, count};
}

inline std::span<const std::byte> bytes_of(const void* first, uint64_t length) {
  return array_of(static_cast<const std::byte*>(first), length, "the bytes");
}

inline std::span<std::byte> bytes_of(void* first, uint64_t length) {
  return array_of(static_cast<std::byte*>(first), length, "the bytes");
}

inline std::string_view text_of(const char* text, const char* what) { return &need(text, what); }

// `Text` is a string or a path.
template <class Text>
std::vector<Text> texts_of(const char* const* first, uint32_t count, const char* what) {
  std::vector<Text> texts;
  for (const char* text : array_of(first, count, what)) {
    if (!text) {
      refuse(Code::invalid_argument, "item {} of {} is NULL", texts.size(), what);
    }
    texts.emplace_back(text);
  }
  return texts;
}

template <class Items>
const auto& item_of(const Items& items, uint32_t index, const char* noun) {
  if (index >= items.size()) {
    refuse(Code::out_of_range, "there is no {} {}: the count is {}", noun, index, items.size());
  }
  return items[index];
}

// The C and the C++ enumerations have the same numbers.
template <class Enum>
Enum choice_of(uint32_t number, Enum first, Enum last, const char* type) {
  if (number < static_cast<uint32_t>(first) || number > static_cast<uint32_t>(last)) {
    refuse(Code::invalid_argument, "{} is not a {}", number, type);
  }
  return static_cast<Enum>(number);
}

inline void check_flags(uint32_t flags, uint32_t known, const char* type) {
  if (flags & ~known) [[unlikely]] {
    refuse(Code::invalid_argument, "a {} has the unknown flags {:#x}", type, flags & ~known);
  }
}

// Calls a halyard_release_fn exactly once. It is made before anything in a function can fail.
class Context {
 public:
  Context(halyard_release_fn release, void* pointer) : release_(release), pointer_(pointer) {}
  Context(Context&& other) noexcept
      : release_(std::exchange(other.release_, nullptr)), pointer_(other.pointer_) {}
  ~Context() {
    if (release_) {
      release_(pointer_);
    }
  }

  void* pointer() const { return pointer_; }
  // Moves the duty to release into an owner that C++ objects can share.
  std::shared_ptr<Context> share() { return std::make_shared<Context>(std::move(*this)); }

 private:
  halyard_release_fn release_;
  void* pointer_;
};

}  // namespace halyard::capi
