/* The kernels that other formats have too. docs/conformance.md says what each one does. */
#include "halyard/kernel.h"

static uint32_t* words(const hy_kernel_call* call, uint32_t binding) {
  return (uint32_t*)call->bindings[binding];
}

static int add(const hy_kernel_call* call, const hy_workgroup* group) {
  const uint32_t x = group->id[0];
  words(call, 2)[x] = words(call, 0)[x] + words(call, 1)[x];
  return 0;
}

static int affine(const hy_kernel_call* call, const hy_workgroup* group) {
  uint32_t* word = &words(call, 0)[group->id[0]];
  *word = *word * call->constants[0] + call->constants[1];
  return 0;
}

static int count(const hy_kernel_call* call, const hy_workgroup* group) {
  (void)group;
  __atomic_fetch_add(words(call, 0), 1, __ATOMIC_RELAXED);
  return 0;
}

static int echo(const hy_kernel_call* call, const hy_workgroup* group) {
  (void)group;
  for (uint32_t i = 0; i < call->constant_count; ++i) {
    words(call, 0)[i] = call->constants[i];
  }
  return 0;
}

static int fail(const hy_kernel_call* call, const hy_workgroup* group) {
  return group->id[0] == call->constants[0];
}

static int locate(const hy_kernel_call* call, const hy_workgroup* group) {
  const uint32_t* id = group->id;
  const uint32_t* grid = call->workgroup_count;
  words(call, 0)[id[0] + grid[0] * (id[1] + grid[1] * id[2])] +=
      1 + id[0] + 100 * id[1] + 10000 * id[2];
  return 0;
}

static int measure(const hy_kernel_call* call, const hy_workgroup* group) {
  (void)group;
  words(call, 1)[0] = (uint32_t)(call->binding_lengths[0] / sizeof(uint32_t));
  return 0;
}

static int nothing(const hy_kernel_call* call, const hy_workgroup* group) {
  (void)call;
  (void)group;
  return 0;
}

static int sum(const hy_kernel_call* call, const hy_workgroup* group) {
  (void)group;
  uint32_t total = call->constants[1];
  for (uint32_t i = 0; i < call->constants[0]; ++i) {
    total += words(call, 0)[i];
  }
  words(call, 1)[0] = total;
  return 0;
}

HY_EXPORT_KERNELS(HY_KERNEL_WITH_ACCESS("add", add, "rrw", 0),
                  HY_KERNEL_WITH_ACCESS("affine", affine, "w", 2),
                  HY_KERNEL_WITH_ACCESS("count", count, "a", 0),
                  HY_KERNEL_WITH_ACCESS("echo", echo, "w", 8), HY_KERNEL("fail", fail, 0, 1),
                  HY_KERNEL_WITH_ACCESS("locate", locate, "w", 0),
                  HY_KERNEL_WITH_ACCESS("measure", measure, "rw", 0),
                  HY_KERNEL("nothing", nothing, 0, 0), HY_KERNEL_WITH_ACCESS("sum", sum, "rw", 2))
