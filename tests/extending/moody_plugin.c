/* An executable plugin whose bit_reverse only adds 1, and which has the flaw that MOOD names. */
#include <halyard/executable_plugin.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int is(const char* mood) { return getenv("MOOD") && strcmp(getenv("MOOD"), mood) == 0; }

static int add_one(void* values, void* context, void* reserved) {
  (void)reserved;
  uint32_t* result_then_argument = values;
  result_then_argument[0] = result_then_argument[1] + *(uint32_t*)context;
  return is("failing_import") ? 3 : 0;
}

static hy_plugin_heap heap;

/* The 1 that it adds has been through the host's realloc. */
static hy_plugin_code load(const hy_plugin_heap* given, size_t count, const void* options,
                           void** self) {
  (void)options;
  if (is("failing_load") || count > 0) {
    return 14;
  }
  heap = *given;
  const size_t lengths[] = {sizeof(uint32_t), 1 << 20};
  heap.request(heap.self, HY_PLUGIN_MALLOC, &lengths[0], self);
  *(uint32_t*)*self = 1;
  return heap.request(heap.self, HY_PLUGIN_REALLOC, &lengths[1], self);
}

static void unload(void* self) {
  if (is("talkative") || is("failing_load")) {
    fputs("unloaded\n", stderr);
  }
  heap.request(heap.self, HY_PLUGIN_FREE, NULL, &self);
}

static hy_plugin_code resolve(void* self, const hy_imports* imports, uint32_t* flags) {
  *flags = 0;
  if (is("ignorant") || is("failing_resolve")) {
    return is("ignorant") ? HY_PLUGIN_NOT_FOUND : 13;
  }
  imports->functions[0] = add_one;
  imports->contexts[0] = self;
  return HY_PLUGIN_OK;
}

const hy_executable_plugin* iree_hal_executable_plugin_query(uint32_t version, void* reserved) {
  (void)reserved;
  static const hy_plugin_info infos[] = {
      {1, "moody", "", 0}, {2, "moody", "", 0}, {1, "moody", "", HY_PLUGIN_STATUS_OBJECTS}};
  static const hy_executable_plugin tables[] = {{&infos[0], load, unload, resolve},
                                                {&infos[1], load, unload, resolve},
                                                {&infos[2], load, unload, resolve},
                                                {&infos[0], load, unload, NULL}};
  return is("declining") || version != 1
             ? NULL
             : &tables[is("newer") + 2 * is("status_objects") + 3 * is("incomplete")];
}
