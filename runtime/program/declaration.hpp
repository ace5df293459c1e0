// Reads the attribute iree.abi.declaration, in which the compiler records a function's own types:
//   sync func @main(%x: tensor<?x4xf32>, %out: !hal.buffer {iree.abi.output = 0 : index}) -> (...)
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "halyard/program.hpp"
#include "vm/module.hpp"

namespace halyard::detail {

// The views are of the export's attribute.
struct DeclaredValue {
  std::string_view name;
  std::string_view type;
  std::optional<uint32_t> storage_for;  // from iree.abi.output

  bool is_tensor() const { return type.starts_with("tensor<"); }
  bool is_list() const { return type.starts_with("!util.list<"); }
  // Whether the input is a value, which a call must leave as it was.
  bool is_value() const { return is_tensor() && !storage_for; }
};

// Each list is empty unless it matches the number of the function's inputs or results.
struct Declaration {
  std::vector<DeclaredValue> inputs;
  std::vector<DeclaredValue> results;
};

Declaration declaration_of(const vm::Export& info);

// Whether the function's last two arguments are a fence to wait for and one to signal.
bool takes_fences(const vm::Export& info);
inline constexpr size_t fence_count = 2;

// The function's name and types for people, from its declaration if it has one.
std::string signature_of(const vm::Export& info);

// Sets the element and the shape from a type such as "tensor<?x4xf32>", as far as they can be read.
void read_tensor_type(std::string_view type, ValueInfo& info);

}  // namespace halyard::detail
