/* The example's saxpy for one element, with a result that is one unit in the last place too high.
 */
#include <string.h>

#include "halyard/kernel.h"

static int rough_saxpy(const hy_kernel_call* call, const hy_workgroup* group) {
  (void)group;
  const float* x = call->bindings[0];
  const float* y = call->bindings[1];
  const float exact = hy_constant_f32(call, 0) * x[0] + y[0];
  uint32_t* bits = call->bindings[2];
  memcpy(bits, &exact, sizeof(exact));
  ++*bits;
  return 0;
}

HY_EXPORT_KERNELS(HY_KERNEL("rough", rough_saxpy, 3, 2))
