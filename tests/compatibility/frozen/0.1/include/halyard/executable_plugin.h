/* Executable plugins, in C11: libraries that provide the functions which CPU kernels import.
 *
 * The layouts and the exported name are those of version 1 of IREE's interface, so one binary
 * serves both runtimes. For that reason no struct here can grow. A plugin does not link Halyard. */
#ifndef HALYARD_EXECUTABLE_PLUGIN_H
#define HALYARD_EXECUTABLE_PLUGIN_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define HY_PLUGIN_VERSION 1U

/* One of these, or any other of IREE's status codes. */
typedef uintptr_t hy_plugin_code;
enum { HY_PLUGIN_OK = 0, HY_PLUGIN_NOT_FOUND = 5, HY_PLUGIN_EXHAUSTED = 8 };

/* `values` points to a struct of the call's results and then its arguments, `context` is what
 * `resolve` gave, and anything but 0 fails the dispatch. Many workers call it at once. */
typedef int (*hy_import_function)(void* values, void* context, void* reserved);

/* The imports of one executable. A name that starts with ? is optional. The arrays stay where they
 * are while the executable is loaded. */
typedef struct hy_imports {
  size_t count;
  const char* const* names;
  hy_import_function* functions; /* leave alone those that are not NULL */
  void** contexts;
} hy_imports;

enum {
  HY_PLUGIN_MALLOC = 0,
  HY_PLUGIN_CALLOC = 1,
  HY_PLUGIN_REALLOC = 2,
  HY_PLUGIN_FREE = 3 /* takes no length */
};

/* The host's heap, for a plugin with no C library. A copy of this stays valid until `unload`. */
typedef struct hy_plugin_heap {
  void* self;
  hy_plugin_code (*request)(void* self, uint32_t action, const size_t* length, void** address);
} hy_plugin_heap;

enum {
  HY_PLUGIN_STANDALONE = 1,    /* it needs no other library */
  HY_PLUGIN_STATUS_OBJECTS = 2 /* its errors are objects of IREE's runtime, so Halyard refuses it */
};

typedef struct hy_plugin_info {
  uint32_t version; /* HY_PLUGIN_VERSION */
  const char* name;
  const char* description;
  uint32_t features;
  uint32_t sanitizer; /* 0; Halyard does not read it */
  uint64_t reserved[8];
} hy_plugin_info;

enum { HY_PLUGIN_LACKS_OPTIONAL = 1 };

/* Any thread may call these, and several at once. */
typedef struct hy_executable_plugin {
  const hy_plugin_info* info;
  /* Called for each program. Neither runtime passes any options. */
  hy_plugin_code (*load)(const hy_plugin_heap* heap, size_t option_count, const void* options,
                         void** state);
  /* Called once the program is gone, and none of its kernels can run. */
  void (*unload)(void* state);
  /* Fills in the imports that it knows. It returns HY_PLUGIN_NOT_FOUND if a required one is left,
   * and sets *flags to HY_PLUGIN_LACKS_OPTIONAL if an optional one is, or else to 0. */
  hy_plugin_code (*resolve)(void* state, const hy_imports* imports, uint32_t* flags);
} hy_executable_plugin;

/* Returns a table that lives for good, or NULL if its version is above the host's. */
__attribute__((visibility("default"))) const hy_executable_plugin* iree_hal_executable_plugin_query(
    uint32_t host_version, void* reserved);

#ifdef __cplusplus
}
#endif

#endif /* HALYARD_EXECUTABLE_PLUGIN_H */
