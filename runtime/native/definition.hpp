// A native module's table, read and checked.
#pragma once

#include <deque>
#include <string>
#include <vector>

#include "halyard/module.h"
#include "halyard/status.hpp"
#include "vm/object.hpp"

namespace halyard::native {

// An argument or a result.
struct Parameter {
  char letter;                     // as in the VM's signatures
  const vm::Type* type = nullptr;  // of a reference; null allows any
  bool nullable = false;
};

struct Function {
  hy_function table;
  std::vector<Parameter> arguments;
  std::vector<Parameter> results;
  bool asynchronous = false;

  std::string signature() const;
};

// It must not move, since it points to its own name.
struct Type : vm::Type {
  std::string full_name;
  hy_type table;
  const void* address;  // of the original, by which the module names it
};

struct Definition {
  hy_module table;
  std::vector<std::string> option_keys;
  std::deque<Type> types;
  std::vector<Function> functions;
};

// A table has one definition, for good, as its library is never unloaded. So its types are the same
// in every program, and its objects need keep nothing alive.
Result<const Definition*> define(const hy_module* table);

}  // namespace halyard::native
