/* An executable plugin that gives kernels one function, bit_reverse. It needs no C library, so it
 * can also be linked with -nostdlib for IREE's embedded loader.
 *
 *   cc -shared -fPIC sample_imports.c -o sample_imports.so
 *
 * uses_imports.mlir calls it. */
#include <halyard/executable_plugin.h>

typedef struct plugin_state {
  hy_plugin_heap heap;
  uint8_t reversed[256];
} plugin_state;

/* For `func.func private @bit_reverse(i32) -> i32`. */
typedef struct reverse_values {
  uint32_t result;
  uint32_t word;
} reverse_values;

static int bit_reverse(void* values, void* context, void* reserved) {
  (void)reserved;
  reverse_values* call = values;
  const plugin_state* state = context;
  call->result = 0;
  for (int shift = 0; shift < 32; shift += 8) {
    call->result = call->result << 8 | state->reversed[call->word >> shift & 0xff];
  }
  return 0;
}

static hy_plugin_code load(const hy_plugin_heap* heap, size_t option_count, const void* options,
                           void** self) {
  (void)option_count;
  (void)options;
  const size_t length = sizeof(plugin_state);
  const hy_plugin_code code = heap->request(heap->self, HY_PLUGIN_CALLOC, &length, self);
  if (code != HY_PLUGIN_OK) {
    return code;
  }
  plugin_state* state = *self;
  state->heap = *heap;
  for (unsigned byte = 1; byte < 256; ++byte) {
    state->reversed[byte] = (uint8_t)(state->reversed[byte >> 1] >> 1 | (byte & 1) << 7);
  }
  return HY_PLUGIN_OK;
}

static void unload(void* self) {
  const hy_plugin_heap heap = ((plugin_state*)self)->heap;
  heap.request(heap.self, HY_PLUGIN_FREE, NULL, &self);
}

static int same_text(const char* a, const char* b) {
  while (*a && *a == *b) {
    ++a;
    ++b;
  }
  return *a == *b;
}

static hy_plugin_code resolve(void* self, const hy_imports* imports, uint32_t* flags) {
  hy_plugin_code code = HY_PLUGIN_OK;
  *flags = 0;
  for (size_t i = 0; i < imports->count; ++i) {
    const int optional = imports->names[i][0] == '?';
    if (imports->functions[i]) {
      continue;
    }
    if (same_text(imports->names[i] + optional, "bit_reverse")) {
      imports->functions[i] = bit_reverse;
      imports->contexts[i] = self;
    } else if (optional) {
      *flags = HY_PLUGIN_LACKS_OPTIONAL;
    } else {
      code = HY_PLUGIN_NOT_FOUND;
    }
  }
  return code;
}

const hy_executable_plugin* iree_hal_executable_plugin_query(uint32_t host_version,
                                                             void* reserved) {
  (void)reserved;
  static const hy_plugin_info info = {.version = HY_PLUGIN_VERSION,
                                      .name = "sample_imports",
                                      .description = "reverses the bits of words",
                                      .features = HY_PLUGIN_STANDALONE};
  static const hy_executable_plugin plugin = {&info, load, unload, resolve};
  return host_version >= HY_PLUGIN_VERSION ? &plugin : NULL;
}
