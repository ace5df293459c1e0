/* The Halyard driver "template", for a chip that has operations and no programmable kernels. Each
 * place that needs your hardware is marked HARDWARE. The core checks every argument and orders all
 * work, so nothing here does either. */
#include <halyard/operations.h>
#include <stdlib.h>
#include <string.h>

#include "hardware.h"

static const hy_host* host;

struct hy_device {
  hy_core* core;
  hw_chip* chip;
};

/* HARDWARE 1: list the operations. The compile step sends the chip whatever in a model fits. */
#define F32_ROWS {HY_TYPE_F32, HY_LAYOUT_DENSE | HY_LAYOUT_ROWS}
static const hy_offer offers[] = {
    {.size = sizeof(hy_offer),
     .kind = HY_OPERATION_MATMUL,
     .operands = {[HY_OPERAND_RESULT] = F32_ROWS,
                  [HY_OPERAND_INPUT] = F32_ROWS,
                  [HY_OPERAND_WEIGHT] = F32_ROWS,
                  [HY_OPERAND_BIAS] = F32_ROWS},
     .variants = HY_VARIANT_BATCHED,
     .max_extent = HW_MAX_EXTENT},
    {.size = sizeof(hy_offer),
     .kind = HY_OPERATION_SOFTMAX,
     .operands = {[HY_OPERAND_RESULT] = F32_ROWS, [HY_OPERAND_INPUT] = F32_ROWS},
     .max_extent = HW_MAX_EXTENT},
};

/* HARDWARE 2: describe the device. With no `formats`, it takes no kernels and needs no grid. */
static const hy_queue_info queue = {sizeof(queue), HY_QUEUE_DISPATCH};
static const hy_heap_info heap = {sizeof(heap), HY_HEAP_DEVICE_LOCAL | HY_HEAP_DMA,
                                  .capacity = HW_MEMORY, .max_allocation = HW_MEMORY / 3};
static const hy_device_info description = {
    .size = sizeof(description),
    .kind = HY_KIND_DISCRETE,
    .name = "a model of a fixed-function chip",
    .uuid = {'l', 'i', 'b', 'r', 'a', 'r', 'y'},
    .queues = &queue,
    .queue_count = 1,
    .heaps = &heap,
    .heap_count = 1,
    .numa_node = -1,
    .max_workgroups = {1, 1, 1},
    .max_bindings = HY_OPERAND_COUNT,
    /* 52 words, the least that an operation needs, since its sizes arrive as constants. */
    .max_constants = sizeof(hy_operation_call) / sizeof(uint32_t),
    .binding_alignment = 64,
    .max_binding_length = HW_MEMORY / 3,
    .fill_alignment = 4,
    .flags = HY_DEVICE_WAITERS_POLL, /* add HY_DEVICE_ONE_CLIENT if it opens only once at a time */
    .driver_version = "0.1.0",
    .firmware_version = HW_FIRMWARE,
    .max_commands = HW_RING,
};

static hy_status status_of(hw_result result) {
  switch (result) {
    case HW_OK:
      return HY_OK;
    case HW_NO_MEMORY:
      return host->error(HY_OUT_OF_MEMORY, "the chip is out of memory");
    case HW_BUS_ERROR:
      return host->error(HY_IO_ERROR, "the chip's bus reported an error");
    case HW_FAULT:
      return host->error(HY_ABORTED, "a command faulted on the chip");
    default:
      return host->error(HY_DEVICE_LOST, "the chip has stopped");
  }
}

/* HARDWARE 3: list, open and close chips. With none, return HY_UNAVAILABLE and say why. */
static hy_status enumerate(void (*found)(void*, const hy_device_info*), void* context) {
  found(context, &description);
  return HY_OK;
}

static hy_status open_device(hy_core* core, uint32_t index, hy_device** opened,
                             const hy_device_info** info) {
  hy_device* device = malloc(sizeof(*device));
  hw_chip* chip = device ? hw_open() : NULL;
  if (!chip) {
    free(device);
    return host->error(HY_UNAVAILABLE, "chip %u did not open", index);
  }
  *device = (hy_device){core, chip};
  *opened = device;
  *info = &description;
  return HY_OK;
}

static void close_device(hy_device* device) {
  hw_close(device->chip);
  free(device);
}

/* HARDWARE 4: allocate large blocks, which the core divides among buffers, and move bytes to and
 * from them. A block's handle is its address. */
static hy_status allocate(hy_device* device, uint32_t heap_index, uint64_t length,
                          hy_memory* memory) {
  (void)heap_index;
  uint64_t address = 0;
  const hw_result result = hw_allocate(device->chip, length, &address);
  *memory = (hy_memory){.handle = (void*)(uintptr_t)address};
  return status_of(result);
}

static void free_memory(hy_device* device, hy_memory memory, uint64_t length) {
  hw_free(device->chip, (uintptr_t)memory.handle, length);
}

static uint64_t address_of(hy_span span) { return (uintptr_t)span.memory + span.offset; }

static hy_status write_memory(hy_device* device, hy_span target, const void* data) {
  return status_of(hw_write(device->chip, address_of(target), data, target.length));
}

static hy_status read_memory(hy_device* device, hy_span source, void* data) {
  return status_of(hw_read(device->chip, address_of(source), data, source.length));
}

/* HARDWARE 5: translate a command. Only the kinds that the description allows arrive. */
static hw_packet encode(const hy_submission* submission, const hy_command* command) {
  hw_packet packet = {HW_NOTHING}; /* for a barrier, since the chip runs in order anyway */
  if (command->kind == HY_COMMAND_FILL) {
    const hy_span target = hy_resolve(submission, command->as.fill.target);
    packet = (hw_packet){HW_FILL, .target = address_of(target), .length = target.length};
    memcpy(packet.pattern, command->as.fill.pattern, sizeof(packet.pattern));
  } else if (command->kind == HY_COMMAND_COPY) {
    const hy_span target = hy_resolve(submission, command->as.copy.target);
    packet = (hw_packet){HW_COPY, .target = address_of(target), .length = target.length};
    packet.source = address_of(hy_resolve(submission, command->as.copy.source));
  } else if (command->kind == HY_COMMAND_DISPATCH) {
    const hy_dispatch* dispatch = &command->as.dispatch;
    packet = (hw_packet){HW_COMPUTE, .operation = *(const hy_operation*)dispatch->entry,
                         .sizes = *hy_call_of(dispatch)};
    for (uint32_t i = 0; i < dispatch->binding_count; ++i) {
      packet.operands[i] = address_of(hy_resolve(submission, dispatch->bindings[i]));
    }
  }
  return packet;
}

/* HARDWARE 6: start a submission, even an empty one, and do not wait for it. It has at most
 * max_commands. A full ring is *busy. Return any other refusal, and do not complete that one. */
static hy_status submit(hy_device* device, const hy_submission* submission, bool* busy) {
  hw_packet packets[HW_RING];
  packets[0] = (hw_packet){HW_NOTHING};
  for (uint32_t i = 0; i < submission->command_count; ++i) {
    packets[i] = encode(submission, &submission->commands[i]);
  }
  const uint32_t count = submission->command_count > 0 ? submission->command_count : 1;
  const hw_result result = hw_push(device->chip, packets, count, submission->serial);
  *busy = result == HW_BUSY;
  return *busy ? HY_OK : status_of(result);
}

/* HARDWARE 7: wait for work to end, and report it. */
static void poll_queue(hy_device* device, uint32_t queue_index, uint64_t timeout_ns) {
  uint64_t serial = 0;
  const hw_result result = hw_collect(device->chip, timeout_ns, &serial);
  if (result == HW_DEAD) {
    host->lose_device(device->core, status_of(result));
  } else if (result != HW_BUSY) {
    host->complete(device->core, queue_index, serial, status_of(result));
  }
}

/* HARDWARE 8, all optional: stop hung work, measure the chip, and let the suite make it fail. */
static void abort_work(hy_device* device) { hw_halt(device->chip); }

static hy_status read_counters(hy_device* device, void (*found)(void*, hy_counter), void* context) {
  found(context, (hy_counter){"memory_used", "bytes", (double)hw_memory_used(device->chip)});
  found(context, (hy_counter){"memory_total", "bytes", HW_MEMORY});
  return HY_OK;
}

static hy_status inject(hy_device* device, uint32_t kind) {
  hw_inject(device->chip, kind);
  return HY_OK;
}

static const void* find_extension(hy_device* device, const char* name, uint32_t version) {
  static const hy_operations_extension operations = {sizeof(operations),
                                                     sizeof(offers) / sizeof(offers[0]), offers};
  static const hy_dma_extension dma = {sizeof(dma), 0, write_memory, read_memory};
  static const hy_abort_extension aborts = {sizeof(aborts), 0, abort_work};
  static const hy_counters_extension counters = {sizeof(counters), 0, read_counters};
  static const hy_faults_extension faults = {sizeof(faults),
                                             HY_FAULT_ALLOCATE | HY_FAULT_DMA | HY_FAULT_SUBMIT |
                                                 HY_FAULT_COMMAND | HY_FAULT_HANG | HY_FAULT_LOSS |
                                                 HY_FAULT_STALL,
                                             inject};
  static const hy_named_extension all[] = {
      {HY_EXTENSION_OPERATIONS, &operations}, {HY_EXTENSION_DMA, &dma},
      {HY_EXTENSION_ABORT, &aborts},          {HY_EXTENSION_COUNTERS, &counters},
      {HY_EXTENSION_FAULTS, &faults},         {NULL, NULL}};
  (void)device;
  return hy_find_extension(all, name, version);
}

static const hy_device_vtable device_vtable = {
    .size = sizeof(hy_device_vtable),
    .enumerate = enumerate,
    .open = open_device,
    .close = close_device,
    .allocate = allocate,
    .free = free_memory,
    .submit = submit,
    .poll = poll_queue,
    .find_extension = find_extension,
};

static const hy_driver driver = {
    .size = sizeof(hy_driver),
    .abi_version = HY_ABI_VERSION,
    .summary = "a model of a fixed-function chip, to be replaced by real hardware",
    .device = &device_vtable,
};

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): `host` is taken. */
const hy_driver* halyard_driver_entry(const hy_host* services, const char* name) {
  (void)name;
  host = services;
  return HY_HAS(hy_host, host, version) ? &driver : NULL; /* it needs Halyard 0.2 */
}
