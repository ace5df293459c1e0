/* The Halyard driver "template". Each place that needs your hardware is marked HARDWARE.
 * The core checks every argument and orders all work, so nothing here does either. */
#include <halyard/driver.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "hardware.h"

static const hy_host* host;

struct hy_device {
  hy_core* core;
  hy_device_info info;
  hw_device* hw;
};

/* HARDWARE 1: describe the device. The core refuses or rewrites what goes beyond this. */
#define GIB (UINT64_C(1) << 30)
static const char* const ids[] = {"template", NULL};
static const hy_queue_info queues[] = {{sizeof(hy_queue_info), HY_QUEUE_DISPATCH}};
static const hy_heap_info heaps[] = {
    {sizeof(hy_heap_info), HY_HEAP_DEVICE_LOCAL, .capacity = 2 * GIB, .max_allocation = GIB},
    {sizeof(hy_heap_info), HY_HEAP_MAPPABLE | HY_HEAP_CACHED, .capacity = 2 * GIB,
     .max_allocation = GIB},
};

static hy_device_info describe(uint32_t index) {
  return (hy_device_info){
      .size = sizeof(hy_device_info),
      .kind = HY_KIND_DISCRETE,
      .name = "a model of an accelerator",
      .uuid = {'m', 'o', 'd', 'e', 'l', [15] = (uint8_t)index},
      .ids = ids,
      .formats = host->host_formats(),
      .queues = queues,
      .queue_count = sizeof(queues) / sizeof(queues[0]),
      .heaps = heaps,
      .heap_count = sizeof(heaps) / sizeof(heaps[0]),
      .numa_node = -1,
      .concurrency = 1,
      .max_workgroups = {1U << 24, 65535, 65535},
      .max_bindings = HW_BINDINGS,
      .max_constants = HW_CONSTANTS,
      .binding_alignment = 16,
      .max_binding_length = GIB,
      .fill_alignment = 4,
  };
}

/* HARDWARE 2: report each device. With none, return HY_UNAVAILABLE and say why. */
static hy_status enumerate(void (*found)(void*, const hy_device_info*), void* context) {
  const hy_device_info info = describe(0);
  found(context, &info);
  return HY_OK;
}

/* HARDWARE 3: open and close one. */
static hy_status open_device(hy_core* core, uint32_t index, hy_device** opened,
                             const hy_device_info** info) {
  hy_device* device = malloc(sizeof(*device));
  hw_device* hw = device ? hw_open(host) : NULL;
  if (!hw) {
    free(device);
    return host->error(HY_UNAVAILABLE, "accelerator %" PRIu32 " did not open", index);
  }
  *device = (hy_device){.core = core, .info = describe(index), .hw = hw};
  *opened = device;
  *info = &device->info;
  return HY_OK;
}

static void close_device(hy_device* device) {
  hw_close(device->hw);
  free(device);
}

/* HARDWARE 4: allocate and free large blocks, which the core divides among buffers. */
static hy_status allocate(hy_device* device, uint32_t heap, uint64_t length, hy_memory* memory) {
  hw_buffer* buffer = hw_allocate(length, device->info.heaps[heap].flags & HY_HEAP_MAPPABLE);
  if (!buffer) {
    return host->error(HY_OUT_OF_MEMORY, "out of memory for %" PRIu64 " bytes", length);
  }
  *memory = (hy_memory){.handle = buffer, .host = buffer->mapped};
  return HY_OK;
}

static void free_memory(hy_device* device, hy_memory memory, uint64_t length) {
  (void)device, (void)length;
  hw_free(memory.handle);
}

/* HARDWARE 5: load kernels in your own format. The model runs those of the CPU. */
static hy_status load_executable(hy_device* device, const hy_executable_source* source,
                                 hy_executable* executable) {
  (void)device;
  return host->load_host_executable(source, executable);
}

static void free_executable(hy_device* device, void* handle) {
  (void)device;
  host->free_host_executable(handle);
}

static uint64_t address_of(hy_span span) {
  return ((const hw_buffer*)span.memory)->address + span.offset;
}

/* HARDWARE 6: translate a command. Only the kinds that the description allows arrive. */
static hy_status encode(const hy_submission* submission, const hy_command* command,
                        hw_packet* packet) {
  if (command->kind == HY_COMMAND_FILL) {
    const hy_span target = hy_resolve(submission, command->as.fill.target);
    *packet = (hw_packet){HW_FILL, .target = address_of(target), .length = target.length};
    memcpy(packet->pattern, command->as.fill.pattern, sizeof(packet->pattern));
  } else if (command->kind == HY_COMMAND_COPY) {
    const hy_span target = hy_resolve(submission, command->as.copy.target);
    *packet = (hw_packet){HW_COPY, .target = address_of(target), .length = target.length};
    packet->source = address_of(hy_resolve(submission, command->as.copy.source));
  } else if (command->kind == HY_COMMAND_DISPATCH) {
    const hy_dispatch* dispatch = &command->as.dispatch;
    *packet = (hw_packet){HW_LAUNCH, .kernel = dispatch->entry};
    memcpy(packet->grid, dispatch->grid.direct, sizeof(packet->grid));
    for (uint32_t i = 0; i < dispatch->binding_count; ++i) {
      const hy_span binding = hy_resolve(submission, dispatch->bindings[i]);
      packet->bindings[i] = address_of(binding);
      packet->binding_lengths[packet->binding_count++] = binding.length;
    }
    for (uint32_t i = 0; i < dispatch->constant_count; ++i) {
      packet->constants[packet->constant_count++] = dispatch->constants[i];
    }
  } else if (command->kind == HY_COMMAND_BARRIER) {
    *packet = (hw_packet){HW_NOTHING}; /* the queue runs in order anyway */
  } else {
    return host->error(HY_UNSUPPORTED, "encode has no case for kind %" PRIu32, command->kind);
  }
  return HY_OK;
}

/* The caller frees job->context, even after an error. There may be no commands. */
static hy_status encode_all(const hy_submission* submission, hw_job* job) {
  hw_packet* packets = malloc((submission->command_count + 1) * sizeof(*packets));
  job->packets = job->context = packets;
  hy_status status = packets ? HY_OK : host->error(HY_OUT_OF_MEMORY, "the host is out of memory");
  for (uint32_t i = 0; packets && !status && i < submission->command_count; ++i) {
    status = encode(submission, &submission->commands[i], &packets[i]);
  }
  return status;
}

/* HARDWARE 7: start a submission, even an empty one, and do not wait for it.
 * A full ring is *busy. Return any other refusal as an error, and do not complete that one. */
static hy_status submit(hy_device* device, const hy_submission* submission, bool* busy) {
  hw_job job = {.packet_count = submission->command_count, .tag = submission->serial};
  const hy_status status = encode_all(submission, &job);
  *busy = !status && !hw_push(device->hw, submission->queue, &job);
  if (status || *busy) {
    free(job.context);
  }
  return status;
}

/* HARDWARE 8: wait for work to end, and report it. Make a fault into a status with host->error. */
static void poll_queue(hy_device* device, uint32_t queue, uint64_t timeout_ns) {
  for (hw_job job; hw_collect(device->hw, queue, timeout_ns, &job); timeout_ns = 0) {
    free(job.context);
    host->complete(device->core, queue, job.tag, job.fault);
  }
}

/* Optional. A target says how to compile models for the device. This one is the CPU's. */
static const void* find_extension(hy_device* device, const char* name, uint32_t version) {
  (void)device;
  if (strcmp(name, HY_EXTENSION_TARGET) == 0 && version == 1) {
    return HY_HAS(hy_host, host, host_target) ? host->host_target() : NULL;
  }
  return NULL;
}

static const hy_device_vtable device_vtable = {
    .size = sizeof(hy_device_vtable),
    .enumerate = enumerate,
    .open = open_device,
    .close = close_device,
    .allocate = allocate,
    .free = free_memory,
    .load_executable = load_executable,
    .free_executable = free_executable,
    .submit = submit,
    .poll = poll_queue,
    .find_extension = find_extension,
};

static const hy_driver driver = {
    .size = sizeof(hy_driver),
    .abi_version = HY_ABI_VERSION,
    .summary = "a model of an accelerator, to be replaced by real hardware",
    .device = &device_vtable,
};

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): `host` is taken. */
const hy_driver* halyard_driver_entry(const hy_host* services, const char* name) {
  (void)name;
  host = services;
  return &driver;
}
