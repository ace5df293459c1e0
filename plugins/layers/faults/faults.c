/* A layer that makes the Nth allocation, load or operation fail, or loses the device at it. */
#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "halyard/layer.h"

enum { ALLOCATE, LOAD, SUBMIT, HAND_OVER, LOSE, FAULT_COUNT };

/* One for each fault, in that order, and then the rest. */
static const char* const option_names[] = {"allocate", "load",   "submit", "hand_over",
                                           "lose",     "onward", NULL};

static const struct {
  uint32_t code;
  const char* event;
} kinds[FAULT_COUNT] = {
    [ALLOCATE] = {HY_OUT_OF_MEMORY, "allocation"}, [LOAD] = {HY_OUT_OF_MEMORY, "load"},
    [SUBMIT] = {HY_ABORTED, "submission"},         [HAND_OVER] = {HY_ABORTED, "hand-over"},
    [LOSE] = {HY_DEVICE_LOST, "hand-over"},
};

typedef struct faults {
  hy_layer table;
  uint64_t first[FAULT_COUNT]; /* the event that fails, counting from 1; 0 if none does */
  uint64_t onward;             /* whether all later ones fail too */
  _Atomic uint64_t seen[FAULT_COUNT];
} faults;

static const hy_host* services;

static hy_status count_event(faults* self, int kind) {
  const uint64_t first = self->first[kind];
  const uint64_t number = ++self->seen[kind];
  if (first == 0 || number < first || (number > first && !self->onward)) {
    return HY_OK;
  }
  /* The core recovers from some faults, and then this is the only sign of them. */
  services->log(HY_LOG_INFO, "faults", "failing %s %" PRIu64, kinds[kind].event, number);
  return services->error(kinds[kind].code, "the faults layer failed %s %" PRIu64, kinds[kind].event,
                         number);
}

static hy_status allocate(void* self, uint64_t device, uint64_t length) {
  (void)device;
  (void)length;
  return count_event(self, ALLOCATE);
}

static hy_status load(void* self, uint64_t device, const hy_executable_source* source) {
  (void)device;
  (void)source;
  return count_event(self, LOAD);
}

static hy_status submit(void* self, const hy_layer_operation* operation) {
  (void)operation;
  return count_event(self, SUBMIT);
}

static hy_status hand_over(void* self, uint64_t operation) {
  (void)operation;
  /* Both count every hand-over, and the graver fault wins. */
  hy_status failure = count_event(self, HAND_OVER);
  hy_status loss = count_event(self, LOSE);
  if (loss == HY_OK) {
    return failure;
  }
  services->discard(failure);
  return loss;
}

static hy_status detached(void* context) {
  faults* self = context;
  for (int kind = 0; kind < FAULT_COUNT; ++kind) {
    const uint64_t seen = self->seen[kind];
    if (seen < self->first[kind]) {
      services->log(HY_LOG_WARNING, "faults",
                    "%s=%" PRIu64 " was not reached: the count ended at %" PRIu64,
                    option_names[kind], self->first[kind], seen);
    }
  }
  free(self);
  return HY_OK;
}

static hy_status read_options(const hy_layer_options* options, faults* self) {
  bool any = false;
  for (int kind = 0; kind < FAULT_COUNT; ++kind) {
    const char* key = option_names[kind];
    if (!options->text(options, key)) {
      continue;
    }
    hy_status status = options->number(options, key, INT64_MAX, &self->first[kind]);
    if (status != HY_OK) {
      return status;
    }
    if (self->first[kind] == 0) {
      return services->error(HY_INVALID_ARGUMENT, "the option %s is 0, but it counts from 1", key);
    }
    any = true;
  }
  if (!any) {
    return services->error(
        HY_INVALID_ARGUMENT,
        "no fault is chosen: give allocate=N, load=N, submit=N, hand_over=N or lose=N");
  }
  return options->number(options, "onward", 1, &self->onward);
}

static hy_status create(const hy_layer_options* options, const hy_layer** layer) {
  faults* self = calloc(1, sizeof(*self));
  if (!self) {
    return services->error(HY_OUT_OF_MEMORY, "the host is out of memory");
  }
  hy_status status = read_options(options, self);
  if (status != HY_OK) {
    free(self);
    return status;
  }
  self->table = (hy_layer){.size = sizeof(hy_layer),
                           .version = HY_LAYER_VERSION,
                           .self = self,
                           .submit = submit,
                           .hand_over = hand_over,
                           .allocate = allocate,
                           .load = load,
                           .detached = detached};
  *layer = &self->table;
  return HY_OK;
}

const hy_layer_plugin* halyard_layer_entry(const hy_host* host, const char* name) {
  static const hy_layer_plugin plugin = {sizeof(hy_layer_plugin), HY_LAYER_VERSION, option_names,
                                         create};
  (void)name;
  services = host;
  return &plugin;
}
