/* A test double for a chip with no programmable kernels, whose only operation is a matrix multiply
 * and whose memory the host reaches only by DMA. It counts what crosses that bus. */
#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "multiply.h"

enum { UPLOADS, UPLOADED_BYTES, DOWNLOADS, DOWNLOADED_BYTES, MULTIPLIES, OPERAND_BYTES, COUNTERS };
static const char* const counter_names[COUNTERS] = {
    "uploads", "uploaded_bytes", "downloads", "downloaded_bytes", "multiplies", "operand_bytes"};

static const hy_host* host;

struct hy_device {
  hy_core* core;
  hy_crew* crew;
  uint64_t wrong; /* the option of that name */
  hy_offer offer;
  hy_operations_extension operations;
  _Atomic uint64_t counters[COUNTERS];
};

static const hy_queue_info queue = {sizeof(queue), HY_QUEUE_DISPATCH};
static const hy_heap_info heap = {sizeof(heap), HY_HEAP_DEVICE_LOCAL | HY_HEAP_DMA,
                                  .capacity = UINT64_C(4) << 30,
                                  .max_allocation = UINT64_C(2) << 30};

/* With no update command, the only way across the bus is DMA. */
static const hy_device_info description = {
    .size = sizeof(description),
    .kind = HY_KIND_DISCRETE,
    .name = "a simulated matrix chip",
    .uuid = {'m', 'a', 't', 'r', 'i', 'x'},
    .ids = (const char* const[]){"matrix-chip", NULL},
    .queues = &queue,
    .queue_count = 1,
    .heaps = &heap,
    .heap_count = 1,
    .numa_node = -1,
    .max_workgroups = {1, 1, 1},
    .max_bindings = 4,
    .max_constants = sizeof(hy_operation_call) / sizeof(uint32_t),
    .binding_alignment = 64,
    .max_binding_length = UINT64_C(2) << 30,
    .fill_alignment = 4,
};

static hy_status enumerate(void (*found)(void*, const hy_device_info*), void* context) {
  found(context, &description);
  return HY_OK;
}

static hy_status read_offer(hy_core* core, hy_offer* offer) {
  uint64_t plain = 0, panels = 0, max_extent = 0;
  hy_status status = host->option_number(core, "plain", 1, &plain);
  status = status ? status : host->option_number(core, "panels", 64, &panels);
  status = status ? status : host->option_number(core, "max_extent", UINT32_MAX, &max_extent);
  const hy_operand matrix = {HY_TYPE_F32, HY_LAYOUT_DENSE | (plain ? 0 : HY_LAYOUT_ROWS)};
  *offer = (hy_offer){.size = sizeof(hy_offer),
                      .kind = HY_OPERATION_MATMUL,
                      .operands = {matrix, matrix, matrix},
                      .max_extent = (uint32_t)max_extent};
  if (!plain) {
    offer->operands[HY_OPERAND_BIAS] = matrix;
    offer->variants = HY_VARIANT_BATCHED;
  }
  if (panels != 0) {
    offer->operands[HY_OPERAND_WEIGHT].layout |= HY_LAYOUT_PANELS;
    offer->panel_width = (uint32_t)panels;
    offer->panel_depth = 1;
  }
  return status;
}

static hy_status open_device(hy_core* core, uint32_t index, hy_device** opened,
                             const hy_device_info** info) {
  (void)index;
  hy_offer offer;
  uint64_t wrong = 0;
  hy_status status = read_offer(core, &offer);
  status = status ? status : host->option_number(core, "wrong", 2, &wrong);
  if (status) {
    return status;
  }
  hy_device* device = calloc(1, sizeof(*device));
  hy_crew* crew = device ? host->crew_create(2) : NULL;
  if (!crew) {
    free(device);
    return host->error(HY_OUT_OF_MEMORY, "the host is out of memory");
  }
  device->core = core;
  device->crew = crew;
  device->wrong = wrong;
  device->offer = offer;
  device->operations = (hy_operations_extension){sizeof(device->operations), 1, &device->offer};
  *opened = device;
  *info = &description;
  return HY_OK;
}

static void close_device(hy_device* device) {
  host->crew_destroy(device->crew);
  for (int i = 0; i < COUNTERS; ++i) {
    host->log(HY_LOG_INFO, "matrix-chip", "%s: %" PRIu64, counter_names[i],
              atomic_load(&device->counters[i]));
  }
  free(device);
}

static hy_status allocate(hy_device* device, uint32_t heap_index, uint64_t length,
                          hy_memory* memory) {
  (void)device;
  if (heap_index != 0) {
    return host->error(HY_INTERNAL, "the chip has no heap %" PRIu32, heap_index);
  }
  *memory = (hy_memory){.handle = aligned_alloc(64, (length + 63) / 64 * 64)};
  return memory->handle ? HY_OK : host->error(HY_OUT_OF_MEMORY, "the chip is out of memory");
}

static void free_memory(hy_device* device, hy_memory memory, uint64_t length) {
  (void)device, (void)length;
  free(memory.handle);
}

static char* on_chip(hy_span span) {
  if (span.host) {
    host->log(HY_LOG_ERROR, "matrix-chip", "a span of the chip's memory has a host address");
  }
  return (char*)span.memory + span.offset;
}

static void run_dispatch(hy_device* device, const hy_submission* submission,
                         const hy_dispatch* dispatch) {
  float* bindings[HY_OPERAND_COUNT] = {NULL};
  for (uint32_t i = 0; i < dispatch->binding_count; ++i) {
    bindings[i] = (float*)on_chip(hy_resolve(submission, dispatch->bindings[i]));
  }
  hy_operation_call call = *hy_call_of(dispatch);
  if (device->wrong == 1 && call.input[3] > 16) {
    call.input[3] -= call.input[3] % 16;
  }
  multiply(dispatch->entry, &call, bindings);
  if (device->wrong == 2) {
    bindings[0][hy_resolve(submission, dispatch->bindings[0]).length / sizeof(float)] = 0;
  }
  ++device->counters[MULTIPLIES];
  const uint64_t batches = (uint64_t)call.input[0] * call.input[1];
  const uint64_t m = call.input[2], k = call.input[3], n = call.result[3];
  device->counters[OPERAND_BYTES] +=
      batches * (m * k + m * n + (batches > 1 ? k * n : 0)) * sizeof(float);
}

typedef struct task {
  hy_device* device;
  const hy_submission* submission;
} task;

static void run_task(void* context, uint64_t first, uint64_t end, const hy_worker* worker) {
  (void)first, (void)end, (void)worker;
  const task* self = context;
  const hy_submission* submission = self->submission;
  for (uint32_t i = 0; i < submission->command_count; ++i) {
    const hy_command* command = &submission->commands[i];
    if (command->kind == HY_COMMAND_FILL) {
      const hy_span target = hy_resolve(submission, command->as.fill.target);
      char* const bytes = on_chip(target);
      for (uint64_t offset = 0; offset < target.length; offset += 4) {
        memcpy(bytes + offset, command->as.fill.pattern, 4);
      }
    } else if (command->kind == HY_COMMAND_COPY) {
      const hy_span target = hy_resolve(submission, command->as.copy.target);
      memcpy(on_chip(target), on_chip(hy_resolve(submission, command->as.copy.source)),
             target.length);
    } else if (command->kind == HY_COMMAND_DISPATCH) {
      run_dispatch(self->device, submission, &command->as.dispatch);
    }
  }
}

static void end_task(void* context) {
  const task ended = *(task*)context;
  free(context);
  host->complete(ended.device->core, 0, ended.submission->serial, HY_OK);
}

static hy_status submit(hy_device* device, const hy_submission* submission, bool* busy) {
  (void)busy;
  task* started = malloc(sizeof(*started));
  if (!started) {
    return host->error(HY_OUT_OF_MEMORY, "the host is out of memory");
  }
  *started = (task){device, submission};
  host->post(device->crew, &(hy_job){sizeof(hy_job), 0, 1, 0, started, run_task, end_task});
  return HY_OK;
}

static hy_status write_memory(hy_device* device, hy_span target, const void* data) {
  memcpy(on_chip(target), data, target.length);
  ++device->counters[UPLOADS];
  device->counters[UPLOADED_BYTES] += target.length;
  return HY_OK;
}

static hy_status read_memory(hy_device* device, hy_span source, void* data) {
  memcpy(data, on_chip(source), source.length);
  ++device->counters[DOWNLOADS];
  device->counters[DOWNLOADED_BYTES] += source.length;
  return HY_OK;
}

/* A test reads a counter as the native handle of that name. */
static hy_status read_counter(hy_device* device, const char* type, uint32_t queue_index,
                              uint64_t* value) {
  (void)queue_index;
  for (int i = 0; i < COUNTERS; ++i) {
    if (strcmp(type, counter_names[i]) == 0) {
      *value = device->counters[i];
      return HY_OK;
    }
  }
  return host->error(HY_UNSUPPORTED, "the chip has no counter '%s'", type);
}

static const void* find_extension(hy_device* device, const char* name, uint32_t version) {
  static const hy_dma_extension dma = {sizeof(dma), 0, write_memory, read_memory};
  static const hy_interop_extension interop = {sizeof(interop), .native_handle = read_counter};
  if (version == 1 && strcmp(name, HY_EXTENSION_DMA) == 0) {
    return &dma;
  }
  if (version == 1 && strcmp(name, HY_EXTENSION_INTEROP) == 0) {
    return &interop;
  }
  return version == 1 && strcmp(name, HY_EXTENSION_OPERATIONS) == 0 ? &device->operations : NULL;
}

static const hy_device_vtable device_vtable = {
    .size = sizeof(hy_device_vtable),
    .enumerate = enumerate,
    .open = open_device,
    .close = close_device,
    .allocate = allocate,
    .free = free_memory,
    .submit = submit,
    .find_extension = find_extension,
};

static const hy_driver driver = {
    .size = sizeof(hy_driver),
    .abi_version = HY_ABI_VERSION,
    .summary = "a test double for a chip that only multiplies matrices",
    .options = (const char* const[]){"plain", "panels", "max_extent", "wrong", NULL},
    .device = &device_vtable,
};

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): `host` is taken. */
const hy_driver* halyard_driver_entry(const hy_host* services, const char* name) {
  (void)name;
  host = services;
  return &driver;
}
