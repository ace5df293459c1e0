/* Kernels that show what a dispatch gave them. */
#include <halyard/kernel.h>
#include <string.h>

static int constants(const hy_kernel_call* call, const hy_workgroup* group) {
  (void)group;
  memcpy(call->bindings[0], call->constants, call->constant_count * sizeof(uint32_t));
  return 0;
}

static int grid(const hy_kernel_call* call, const hy_workgroup* group) {
  if (group->id[0] + group->id[1] + group->id[2] == 0) {
    memcpy(call->bindings[0], call->workgroup_count, sizeof(call->workgroup_count));
  }
  return 0;
}

HY_EXPORT_KERNELS(HY_KERNEL_WITH_ACCESS("constants", constants, "w", 8),
                  HY_KERNEL_WITH_ACCESS("grid", grid, "w", 0))
