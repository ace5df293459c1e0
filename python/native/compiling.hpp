#pragma once

#include "interpreter.hpp"

namespace halyard::python {

void bind_compiling(nb::module_& module);

}  // namespace halyard::python
