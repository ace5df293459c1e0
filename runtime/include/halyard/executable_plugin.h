/* The interface of executable plugins, in C11. An executable plugin is a library that provides the
 * functions which CPU kernels import. A plugin does not link Halyard.
 *
 * The struct layouts and the exported name are those of version 1 of IREE's interface, so one
 * binary serves both runtimes. For that reason, no struct here can grow. */
#ifndef HALYARD_EXECUTABLE_PLUGIN_H
#define HALYARD_EXECUTABLE_PLUGIN_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define HY_PLUGIN_VERSION 1U

/* One of the three values below, or any other of IREE's status codes. */
typedef uintptr_t hy_plugin_code;
enum { HY_PLUGIN_OK = 0, HY_PLUGIN_NOT_FOUND = 5, HY_PLUGIN_EXHAUSTED = 8 };

/* A function that kernels import. `values` points to a struct of the call's results followed by its
 * arguments, and `context` is the value that `resolve` stored for the import. Any result but 0
 * fails the dispatch. Many workers may call the function at once. */
typedef int (*hy_import_function)(void* values, void* context, void* reserved);

/* The imports of one executable. An import whose name starts with ? is optional. The host owns the
 * arrays, which do not move while the executable is loaded. */
typedef struct hy_imports {
  size_t count;
  const char* const* names;
  hy_import_function* functions; /* do not change the elements that are not NULL */
  void** contexts;
} hy_imports;

/* The actions of hy_plugin_heap.request. */
enum {
  HY_PLUGIN_MALLOC = 0,
  HY_PLUGIN_CALLOC = 1,
  HY_PLUGIN_REALLOC = 2,
  HY_PLUGIN_FREE = 3 /* takes no length */
};

/* The host's heap, for a plugin that has no C library. The plugin may copy this struct, and use the
 * copy until `unload`. */
typedef struct hy_plugin_heap {
  void* self;
  hy_plugin_code (*request)(void* self, uint32_t action, const size_t* length, void** address);
} hy_plugin_heap;

/* The bits of hy_plugin_info.features. */
enum {
  HY_PLUGIN_STANDALONE = 1,    /* the plugin needs no other library */
  HY_PLUGIN_STATUS_OBJECTS = 2 /* errors are objects of IREE's runtime; Halyard refuses this */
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

/* The plugin's functions. Any thread may call them, and several threads at once. */
typedef struct hy_executable_plugin {
  const hy_plugin_info* info;
  /* Called once for each program, to make the state that the other functions get. Neither runtime
   * passes any options. */
  hy_plugin_code (*load)(const hy_plugin_heap* heap, size_t option_count, const void* options,
                         void** state);
  /* Called once the program has been destroyed, and none of its kernels can run. */
  void (*unload)(void* state);
  /* Fills in the imports that the plugin knows. Return HY_PLUGIN_NOT_FOUND if a required import is
   * still unresolved. Set *flags to HY_PLUGIN_LACKS_OPTIONAL if an optional import is still
   * unresolved, and otherwise to 0. */
  hy_plugin_code (*resolve)(void* state, const hy_imports* imports, uint32_t* flags);
} hy_executable_plugin;

/* The plugin exports this function. Return a table that stays valid for the life of the process, or
 * NULL if the plugin's version is above the host's. */
__attribute__((visibility("default"))) const hy_executable_plugin* iree_hal_executable_plugin_query(
    uint32_t host_version, void* reserved);

#ifdef __cplusplus
}
#endif

#endif /* HALYARD_EXECUTABLE_PLUGIN_H */
