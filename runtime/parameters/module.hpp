// The `io_parameters` module, through which compiled programs read and write their parameters.
#pragma once

#include "halyard/parameters.hpp"
#include "vm/module.hpp"

namespace halyard::parameters {

inline constexpr std::string_view module_name = "io_parameters";

Result<vm::ModulePtr> create_module(std::vector<ScopedParameters> sets, ProgressSink progress);

}  // namespace halyard::parameters
