// Finds the executables of a program without running it.
#pragma once

#include "vm/module.hpp"

namespace halyard::tools {

struct ExecutableFormat {
  std::string name;
  uint64_t count = 0;
  uint64_t bytes = 0;
};

// In the order of their names.
Result<std::vector<ExecutableFormat>> scan_executables(const vm::Module& module);

}  // namespace halyard::tools
