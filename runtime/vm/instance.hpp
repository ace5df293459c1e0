// A module in one context.
#pragma once

#include <memory>
#include <vector>

#include "vm/bytecode.hpp"
#include "vm/context.hpp"
#include "vm/list.hpp"

namespace halyard::vm {

struct Instance {
  ModulePtr module;
  uint32_t position = 0;  // among its context's instances, and the same in a fork
  std::shared_ptr<ModuleState> state;

  // The rest is a bytecode module's. A missing optional import has no instance.
  std::vector<Function> imports;
  std::vector<ElementType> types;
  std::vector<std::byte> global_bytes;
  std::vector<Ref<Object>> global_refs;
  // The module's routines, or those below if the context traces.
  const Routine* routines = nullptr;
  std::shared_ptr<const std::vector<Routine>> traced_routines;
  bool initialised = false;
};

}  // namespace halyard::vm
