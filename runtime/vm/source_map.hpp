// A module's optional debugging information.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "flat_table.hpp"
#include "vm/bytecode.hpp"

namespace halyard::vm {

// One for each of the `count` functions, empty for those that have no source map.
std::vector<std::string_view> function_names(const runtime::FlatTable& module, size_t count);

// "model.mlir:12:5" for the instruction at `offset`, or nothing if the file does not say.
std::string source_location(const Bytecode& bytecode, uint32_t function, uint32_t offset);

}  // namespace halyard::vm
