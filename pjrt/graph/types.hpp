// The types of JAX's arrays, under their names in PJRT, in StableHLO and in Halyard.
#pragma once

#include <fmt/format.h>

#include <memory>
#include <optional>
#include <vector>

#include "halyard/tensor.hpp"

namespace halyard::pjrt {

// The plugin reports errors by throwing, and api/table.cpp turns them into PJRT's.
template <class... Arguments>
[[noreturn]] void fail(Code code, fmt::format_string<Arguments...> format,
                       Arguments&&... arguments) {
  throw Exception(Status(code, fmt::format(format, std::forward<Arguments>(arguments)...)));
}

enum class Category { boolean, signed_integer, unsigned_integer, real, complex };

// Each type has one object, so types are compared by address. An integer of under 8 bits takes a
// byte, and is extended to fill it.
struct Scalar {
  std::string_view name;  // as MLIR spells it
  Category category;
  uint32_t bits;
  uint32_t pjrt_code;
  uint32_t vhlo_code;
  std::optional<Element> element;  // missing if compiled programs cannot take it

  size_t size() const { return (bits + 7) / 8; }
  bool is_integer() const {
    return category == Category::signed_integer || category == Category::unsigned_integer;
  }
  // Whether C++ has no type that computes as this one does.
  bool is_narrow() const {
    return category == Category::real ? bits < 32 : is_integer() && bits < 8;
  }
};

// The last two fail for a type that the plugin lacks.
const Scalar* scalar_named(std::string_view name);
const Scalar* scalar_of_pjrt(uint32_t code);
const Scalar* scalar_of_vhlo(uint64_t code);

using Integers = std::vector<int64_t>;

int64_t product(std::span<const int64_t> extents);
// The items of `values` at these positions.
Integers pick(const Integers& values, const Integers& positions);
// The axes below `rank` that are in neither list.
Integers other_axes(size_t rank, const Integers& some, const Integers& more = {});
Integers concatenated(Integers first, const Integers& second);

// A dense, row-major array. A token is an empty array of booleans, as JAX passes it.
struct ArrayType {
  const Scalar* scalar = nullptr;
  Integers shape{};

  size_t count() const { return product(shape); }
  size_t length() const { return count() * scalar->size(); }
  // Such as "tensor<2x3xf32>". With `is_dynamic`, each extent above 1 is "?".
  std::string text(bool is_dynamic = false) const;

  friend bool operator==(const ArrayType&, const ArrayType&) = default;
};

// Fails if the array's length in bytes would overflow.
ArrayType checked_type(const Scalar* scalar, Integers shape);

// The elements of an array in host memory. They may change only while nothing else refers to them.
using Bytes = std::shared_ptr<std::byte>;

// Arrays of this length and more are aligned so that a device can use them in place.
inline constexpr size_t large_length = 64 << 10;

Bytes allocate_bytes(size_t length);

inline Bytes bytes_from(const Bytes& bytes, size_t offset) { return {bytes, bytes.get() + offset}; }

// Extends each integer of under 8 bits over the rest of its byte. Other types stay as they are.
void extend_small_integers(const Scalar& scalar, std::byte* elements, size_t count);

}  // namespace halyard::pjrt
