/* Kernels for CPU devices, in C or C++. Build them as a shared object, with no library:
 *
 *   static int twice(const hy_kernel_call* call, const hy_workgroup* group) {
 *     float* values = (float*)call->bindings[0];
 *     values[group->id[0]] *= 2;
 *     return 0;
 *   }
 *   HY_EXPORT_KERNELS(HY_KERNEL("twice", twice, 1, 0))
 *
 * Workgroups run in any order and in parallel, with denormals flushed to zero and rounding to
 * nearest. A kernel may use 256 KiB of stack. It must not throw, or call into Halyard.
 * Structs that start with `size` grow only at their end. */
#ifndef HALYARD_KERNEL_H
#define HALYARD_KERNEL_H

#include <stdint.h>

#define HY_KERNEL_ABI_VERSION 1U

/* The arguments of one dispatch, which are the same for all of its workgroups. The pointers are
 * valid only while the kernel runs. */
typedef struct hy_kernel_call {
  uint32_t size;
  uint32_t workgroup_count[3];
  uint32_t binding_count;
  uint32_t constant_count;
  void* const* bindings;           /* an allocated buffer starts on a multiple of 64 bytes */
  const uint64_t* binding_lengths; /* in bytes */
  const uint32_t* constants;
} hy_kernel_call;

typedef struct hy_workgroup {
  uint32_t size;
  uint32_t id[3];
  void* scratch;   /* scratch_length bytes, aligned to 64, private to the call and not cleared */
  uint32_t worker; /* unique among the threads that are running this dispatch */
  uint32_t reserved;
} hy_workgroup;

/* Called once for each workgroup. Return 0 for success. Any other value fails the dispatch. */
typedef int (*hy_kernel_function)(const hy_kernel_call* call, const hy_workgroup* group);

/* Describes one kernel. `constant_count` is in 32-bit words, and `scratch_length` in bytes. */
typedef struct hy_kernel {
  uint32_t size;
  uint32_t binding_count;
  uint32_t constant_count;
  uint32_t scratch_length;
  const char* name;
  hy_kernel_function function;
  /* Optional, for the hazard check and the check of constant buffers. One letter for each binding:
   * 'r' if the kernel only reads the binding, 'a' if it uses only atomics on it, and otherwise
   * 'w'. */
  const char* access;
} hy_kernel;

typedef struct hy_kernel_library {
  uint32_t size;
  uint32_t abi_version;
  const hy_kernel* kernels;
  uint32_t kernel_count;
  uint32_t reserved;
} hy_kernel_library;

#ifdef __cplusplus
extern "C" {
#endif
__attribute__((visibility("default"))) const hy_kernel_library* halyard_kernel_library(void);
#ifdef __cplusplus
}
#endif

/* These three macros each initialise a hy_kernel. `bindings` and `constants` are counts. `access`
 * is a string literal, whose length gives the count of bindings. */
#define HY_KERNEL_WITH_SCRATCH(name, function, bindings, constants, scratch_length) \
  {sizeof(hy_kernel), (bindings), (constants), (scratch_length), (name), (function), ""}
#define HY_KERNEL_WITH_ACCESS(name, function, access, constants) \
  {sizeof(hy_kernel), sizeof("" access) - 1, (constants), 0, (name), (function), (access)}
#define HY_KERNEL(name, function, bindings, constants) \
  HY_KERNEL_WITH_SCRATCH(name, function, bindings, constants, 0)

/* Exports the kernels of a shared object. Use this once, with a list of the HY_KERNEL macros. */
#define HY_EXPORT_KERNELS(...)                                                                   \
  const hy_kernel_library* halyard_kernel_library(void) {                                        \
    static const hy_kernel kernels[] = {__VA_ARGS__};                                            \
    static const hy_kernel_library library = {sizeof(hy_kernel_library), HY_KERNEL_ABI_VERSION,  \
                                              kernels, sizeof(kernels) / sizeof(kernels[0]), 0}; \
    return &library;                                                                             \
  }

/* Returns one of the dispatch's constants as a float. */
static inline float hy_constant_f32(const hy_kernel_call* call, uint32_t index) {
  float value;
  __builtin_memcpy(&value, &call->constants[index], sizeof(value));
  return value;
}

#endif /* HALYARD_KERNEL_H */
