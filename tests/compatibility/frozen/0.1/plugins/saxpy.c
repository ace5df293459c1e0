/* out = a * x + y, for a CPU device. */
#include <halyard/kernel.h>

enum { elements_per_workgroup = 64 };

static int saxpy(const hy_kernel_call* call, const hy_workgroup* group) {
  const float* x = call->bindings[0];
  const float* y = call->bindings[1];
  float* out = call->bindings[2];
  const float a = hy_constant_f32(call, 0);
  const uint64_t n = call->constants[1];

  /* Nothing but the kernel knows how much of each binding it will touch. */
  for (uint32_t binding = 0; binding < call->binding_count; ++binding) {
    if (call->binding_lengths[binding] < n * sizeof(float)) {
      return 1;
    }
  }
  const uint64_t first = (uint64_t)group->id[0] * elements_per_workgroup;
  const uint64_t end = first + elements_per_workgroup < n ? first + elements_per_workgroup : n;
  for (uint64_t i = first; i < end; ++i) {
    out[i] = a * x[i] + y[i];
  }
  return 0;
}

HY_EXPORT_KERNELS(HY_KERNEL_WITH_ACCESS("main", saxpy, "rrw", /*constants=*/2))
