// A function's numbers, as the tensors of rank 0 that stand for them in flags and files.
#pragma once

#include "formats/tensor/element_type.hpp"
#include "halyard/program.hpp"

namespace halyard::tools {

inline std::optional<formats::ElementType> scalar_type(ValueKind kind) {
  switch (kind) {
    case ValueKind::i32:
      return formats::i32;
    case ValueKind::i64:
      return formats::ElementType{formats::ElementKind::integer, sizeof(int64_t)};
    case ValueKind::f32:
      return formats::f32;
    case ValueKind::f64:
      return formats::f64;
    default:
      return std::nullopt;
  }
}

inline std::vector<std::optional<formats::ElementType>> scalar_types(
    std::span<const ValueKind> kinds) {
  std::vector<std::optional<formats::ElementType>> types;
  for (const ValueKind kind : kinds) {
    types.push_back(scalar_type(kind));
  }
  return types;
}

// Calls `use` with a zero of the C++ type that a kind of number has.
auto with_number_type(ValueKind kind, const auto& use) {
  switch (kind) {
    case ValueKind::i32:
      return use(int32_t{});
    case ValueKind::i64:
      return use(int64_t{});
    case ValueKind::f32:
      return use(float{});
    default:
      return use(double{});
  }
}

}  // namespace halyard::tools
