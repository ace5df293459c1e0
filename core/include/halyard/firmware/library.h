/* Runs the kernels of a CPU library from IREE's compiler, in freestanding C11. Halyard's own
 * runtime uses these layouts and this loop, and so can the firmware of a device.
 * halyard/firmware/elf.h loads the library. */
#ifndef HALYARD_FIRMWARE_LIBRARY_H
#define HALYARD_FIRMWARE_LIBRARY_H

#include <stddef.h>
#include <stdint.h>

#define HY_LIBRARY_SYMBOL "iree_hal_executable_library_query"
enum { HY_LIBRARY_VERSION = 6, HY_LIBRARY_PAGE = 4096 };

typedef int (*hy_library_import)(void* parameters, void* context, void* reserved);

/* The same for all of a library's kernels. A library with no imports needs only `constants`. */
typedef struct hy_library_environment {
  const uint32_t* constants; /* the specialisation constants, by id */
  int (*call_import)(hy_library_import function, void* parameters, void* context, void* reserved);
  const hy_library_import* import_functions;
  void* const* import_contexts;
  uint64_t cpu_features[8];
} hy_library_environment;

typedef struct hy_library_dispatch {
  uint32_t size_x, size_y;
  uint16_t size_z;
  uint16_t constant_count;
  uint32_t count_x, count_y;
  uint16_t count_z;
  uint8_t concurrency;
  uint8_t binding_count;
  const uint32_t* constants;
  void* const* bindings;
  const size_t* binding_lengths;
} hy_library_dispatch;

typedef struct hy_library_workgroup {
  uint32_t x, y;
  uint16_t z;
  uint16_t reserved;
  uint32_t processor; /* below the dispatch's concurrency */
  void* local_memory; /* the kernel's local_memory_pages, private to one processor */
  uint32_t local_memory_length;
} hy_library_workgroup;

typedef int (*hy_library_function)(const hy_library_environment* environment,
                                   const hy_library_dispatch* dispatch,
                                   const hy_library_workgroup* workgroup);

typedef struct hy_library_kernel {
  uint64_t flags;
  uint16_t local_memory_pages;
  uint8_t constant_count;
  uint8_t binding_count;
  uint32_t size_x, size_y;
  uint16_t size_z;
  uint8_t unread[42];
} hy_library_kernel;

/* More follows it, which is not read. */
typedef struct hy_library {
  const void* header;
  uint32_t import_count;
  const char* const* import_names; /* one that starts with ? is optional */
  uint32_t kernel_count;
  const hy_library_function* functions;
  const hy_library_kernel* attributes;
  const void* parameter_tables[2];
  const char* const* kernel_names;
  const void* debug_tables[4];
  uint32_t constant_count;
} hy_library;

/* The type of HY_LIBRARY_SYMBOL. It returns NULL unless the version is exactly the library's. */
typedef const hy_library* hy_library_query(uint32_t version,
                                           const hy_library_environment* environment);

/* Returns what all dispatches of a kernel have in common. Add the counts and the three arrays. */
static inline hy_library_dispatch hy_dispatch_of(const hy_library_kernel* kernel,
                                                 uint8_t concurrency) {
  const hy_library_dispatch dispatch = {kernel->size_x ? kernel->size_x : 1,
                                        kernel->size_y ? kernel->size_y : 1,
                                        (uint16_t)(kernel->size_z ? kernel->size_z : 1),
                                        kernel->constant_count,
                                        0,
                                        0,
                                        0,
                                        concurrency,
                                        kernel->binding_count,
                                        NULL,
                                        NULL,
                                        NULL};
  return dispatch;
}

/* Runs the workgroups from `first` to end - 1, numbered with x varying fastest, so that several
 * processors can share a dispatch. The caller sets the processor and the local memory of *group.
 * Returns 0, or the result of the first workgroup that fails, which *group then names. */
static inline int hy_run_workgroups(hy_library_function function,
                                    const hy_library_environment* environment,
                                    const hy_library_dispatch* dispatch,
                                    hy_library_workgroup* group, size_t first, size_t end) {
  const uint32_t width = dispatch->count_x;
  const uint32_t height = dispatch->count_y;
  uint32_t x = (uint32_t)(first % width); /* a copy that stays in a register across the calls */
  group->y = (uint32_t)(first / width % height);
  group->z = (uint16_t)(first / width / height);
  for (size_t left = end - first; left > 0; --left) {
    group->x = x;
    const int result = function(environment, dispatch, group);
    if (result != 0) {
      return result;
    }
    if (++x == width) {
      x = 0;
      if (++group->y == height) {
        group->y = 0;
        ++group->z;
      }
    }
  }
  return 0;
}

#endif /* HALYARD_FIRMWARE_LIBRARY_H */
