/* A kernel that hangs for as long as its standard input stays open and empty. */
#include <halyard/kernel.h>
#include <unistd.h>

static int stuck(const hy_kernel_call* call, const hy_workgroup* group) {
  (void)group;
  return read(STDIN_FILENO, call->bindings[0], 1) < 0;
}

HY_EXPORT_KERNELS(HY_KERNEL("stuck \"\033[2J\n", stuck, 1, 0))
