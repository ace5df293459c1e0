// The type and the shape of each weight, as the compile step records them in a program.
#pragma once

#include "halyard/parameters.hpp"
#include "vm/module.hpp"

namespace halyard::parameters {

// Refuses a parameter whose file gives it another type or shape than the module records. A module
// with no record passes, and a parameter that is missing is left for its load to report.
Status check_weight_record(const vm::Module& module, std::span<const ScopedParameters> sets);

}  // namespace halyard::parameters
