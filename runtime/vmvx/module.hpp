// The `vmvx` module: the microkernels that kernels in bytecode call. It has no state.
#pragma once

#include "vm/module.hpp"

namespace halyard::vmvx {

inline constexpr std::string_view module_name = "vmvx";

vm::ModulePtr create_module();

}  // namespace halyard::vmvx
