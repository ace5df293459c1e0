// The `check` module: the assertions in a program's self-tests. One that fails ends the call.
#pragma once

#include "vm/module.hpp"

namespace halyard::check {

inline constexpr std::string_view module_name = "check";

// It adds 1 to the count for each assertion that runs, on the thread of the call.
vm::ModulePtr create_module(std::shared_ptr<uint64_t> assertion_count);

}  // namespace halyard::check
