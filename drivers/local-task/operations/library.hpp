// What the driver asks of its library of operations. The library is built once for each instruction
// set, as libhalyard_operations_NAME.so, and ships with the driver, so this interface is private.
#pragma once

#include <cstddef>
#include <cstdint>

#include "halyard/operations.h"

namespace halyard::local_task::operations {

// One cache line of f32. Every instruction set uses it, so a compiled program runs on all of them.
inline constexpr size_t panel_width = 16;

// How one dispatch is divided. Each workgroup runs an equal share of the items.
struct Plan {
  uint64_t items;
  uint64_t workgroups;
  uint32_t row_parts;
  uint32_t column_parts;
  bool uses_winograd;
};

// One dispatch, which the core has checked.
struct Dispatch {
  const hy_operation& operation;
  const hy_operation_call& call;
  void* const* bindings;
};

// Its functions allocate nothing, cannot fail, and may be called from any number of threads.
struct Library {
  size_t scratch_length;  // in bytes
  Plan (*plan)(const Dispatch& dispatch, uint32_t workers);
  // Runs the workgroups from `first` to end - 1. The scratch is this thread's, and aligned to 64.
  void (*run)(const Dispatch& dispatch, const Plan& plan, uint64_t first, uint64_t end,
              void* scratch);
};

// The one exported symbol, which is a Library. Its number changes whenever this file does.
#define HALYARD_OPERATIONS_LIBRARY halyard_operations_library_1
inline constexpr const char* library_symbol = "halyard_operations_library_1";

}  // namespace halyard::local_task::operations
