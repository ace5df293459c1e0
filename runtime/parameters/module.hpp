// The `io_parameters` module, through which compiled programs read and write their parameters.
#pragma once

#include "halyard/parameters.hpp"
#include "parameters/usage.hpp"
#include "vm/module.hpp"

namespace halyard::parameters {

inline constexpr std::string_view module_name = "io_parameters";

// The module is for one program, whose reads go to `usage`.
Result<vm::ModulePtr> create_module(std::vector<ScopedParameters> sets, ProgressSink progress,
                                    std::shared_ptr<Usage> usage);

}  // namespace halyard::parameters
