/* A layer that counts operations, and writes the count to a file when it ends. */
#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "halyard/layer.h"

typedef struct tally {
  hy_layer table;
  FILE* file;
  atomic_ulong count;
} tally;

static const hy_host* services;

static hy_status submit(void* self, const hy_layer_operation* operation) {
  (void)operation;
  ++((tally*)self)->count;
  return HY_OK;
}

static hy_status detached(void* context) {
  tally* self = context;
  fprintf(self->file, "%lu\n", atomic_load(&self->count));
  hy_status status = fclose(self->file) == 0
                         ? HY_OK
                         : services->error(HY_IO_ERROR, "writing the tally: %s", strerror(errno));
  free(self);
  return status;
}

static hy_status create(const hy_layer_options* options, const hy_layer** layer) {
  const char* path = options->text(options, "file");
  if (!path) {
    return services->error(HY_INVALID_ARGUMENT, "the option file is required");
  }
  tally* self = calloc(1, sizeof(*self));
  if (self) {
    self->file = fopen(path, "we");
  }
  if (!self || !self->file) {
    hy_status status = services->error(HY_IO_ERROR, "cannot create %s: %s", path, strerror(errno));
    free(self);
    return status;
  }
  self->table =
      (hy_layer){sizeof(hy_layer), HY_LAYER_VERSION, self, .submit = submit, .detached = detached};
  *layer = &self->table;
  return HY_OK;
}

const hy_layer_plugin* halyard_layer_entry(const hy_host* host, const char* name) {
  static const char* const keys[] = {"file", NULL};
  static const hy_layer_plugin plugin = {sizeof(plugin), HY_LAYER_VERSION, keys, create};
  (void)name;
  services = host;
  return &plugin;
}
