// Describes a function's inputs and results, from its declaration and from the analysis.
#pragma once

#include "program/analysis.hpp"
#include "program/declaration.hpp"

namespace halyard::detail {

// False for the compiler's own exports.
inline bool is_public(const vm::Export& info) {
  return !info.name.starts_with("__") && info.name.find('$') == std::string::npos;
}

// It refuses a function that cannot be called.
Result<Signature> make_signature(const vm::Export& info, const FunctionUses& uses);

}  // namespace halyard::detail
