#include "executables/spirv_writes.hpp"

namespace halyard::runtime::executables::spirv {
namespace {

// Whether the instruction's first operand is a pointer that it writes through.
bool writes_memory(Op op) {
  return (op >= Op::store && op <= Op::copy_memory_sized) || op == Op::atomic_store ||
         op == Op::matrix_store || op == Op::matrix_store_nv || is_atomic_update(op);
}

}  // namespace

BindingWrites writes_of(const Module& module) {
  BindingWrites writes{0, 0};
  for (const Instruction& instruction : module.instructions()) {
    if (!writes_memory(instruction.op) || module.is_local(instruction[0])) {
      continue;
    }
    const std::optional<uint32_t> binding = module.binding(instruction[0]);
    if (!binding) {
      writes.possible = UINT64_MAX;
    } else if (*binding < BindingWrites::most_bindings) {
      writes.certain |= uint64_t{1} << *binding;
    }
  }
  // With several kernels in the module, a store may belong to another kernel.
  return module.count(Op::entry_point) == 1 ? writes
                                            : BindingWrites{0, writes.certain | writes.possible};
}

}  // namespace halyard::runtime::executables::spirv
