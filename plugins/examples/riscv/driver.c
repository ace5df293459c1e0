/* The Halyard driver "template", for a chip that runs the compiler's code itself. Each place that
 * needs your hardware is marked HARDWARE. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <halyard/firmware/address_space.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include "protocol.h"

static const hy_host* host;

struct hy_device {
  hy_core* core;
  hy_device_info info;
  char* firmware_version;
  pid_t chip;
  int control, commands;
  pthread_mutex_t control_mutex, space_mutex;
  hy_address_space space;
};

/* HARDWARE 1: name the chip's processor as LLVM does, and describe the device.
 * CMakeLists.txt defines VECTORS, which is "+v" unless the emulator is too old for that. */
static const hy_property settings[] = {{"triple", "riscv64-unknown-elf"},
                                       {"features", "+m,+a,+f,+d,+c,+zvl256b," VECTORS},
                                       {"abi", "lp64d"},
                                       {NULL, NULL}};
static const hy_queue_info queue = {sizeof(queue), HY_QUEUE_DISPATCH};
static const hy_heap_info heap = {sizeof(heap), HY_HEAP_DEVICE_LOCAL | HY_HEAP_DMA,
                                  .capacity = MEMORY_SIZE, .max_allocation = MEMORY_SIZE / 3};
static const hy_device_info description = {
    .size = sizeof(description),
    .kind = HY_KIND_DISCRETE,
    .name = "an emulated RISC-V chip with vectors",
    .uuid = {'r', 'i', 's', 'c', '-', 'v'},
    .formats = (const char* const[]){"embedded-elf-riscv_64", NULL},
    .queues = &queue,
    .queue_count = 1,
    .heaps = &heap,
    .heap_count = 1,
    .numa_node = -1,
    .concurrency = 1,
    .max_workgroups = {INT32_MAX, UINT16_MAX, UINT16_MAX},
    .max_bindings = MAX_BINDINGS,
    .max_constants = MAX_CONSTANTS,
    .binding_alignment = 64,
    .max_binding_length = MEMORY_SIZE / 3,
    .fill_alignment = 4,
    .flags = HY_DEVICE_WAITERS_POLL,
    .driver_version = "0.1.0",
    .max_commands = MAX_PACKETS,
};

static hy_status enumerate(void (*found)(void*, const hy_device_info*), void* context) {
  found(context, &description);
  return HY_OK;
}

/* HARDWARE 2: start and stop the chip. Its firmware is a file beside the driver. */
static int boot(hy_device* device) {
  Dl_info self;
  char firmware[PATH_MAX];
  dladdr(&description, &self);
  snprintf(firmware, sizeof(firmware), "%.*s/template.firmware",
           (int)(strrchr(self.dli_fname, '/') - self.dli_fname), self.dli_fname);
  char* const command[] = {"qemu-riscv64", "-cpu", "rv64,v=true,vlen=256,vext_spec=v1.0", firmware,
                           NULL};
  int control[2] = {-1, -1}, commands[2] = {-1, -1};
  posix_spawn_file_actions_t links;
  posix_spawnattr_t apart; /* so that Ctrl-C does not reach the chip */
  posix_spawn_file_actions_init(&links);
  posix_spawnattr_init(&apart);
  posix_spawnattr_setflags(&apart, POSIX_SPAWN_SETPGROUP);
  const bool linked = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, control) == 0 &&
                      socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, commands) == 0 &&
                      posix_spawn_file_actions_adddup2(&links, control[1], 0) == 0 &&
                      posix_spawn_file_actions_adddup2(&links, commands[1], 1) == 0;
  const int problem =
      linked ? posix_spawnp(&device->chip, command[0], &links, &apart, command, environ) : errno;
  posix_spawn_file_actions_destroy(&links);
  close(control[1]);
  close(commands[1]);
  device->control = control[0];
  device->commands = commands[0];
  return problem;
}

/* `poll` then finds the link closed, and loses the device. */
static void halt(hy_device* device) { kill(device->chip, SIGKILL); }

static void close_device(hy_device* device) {
  if (device->chip > 0) {
    halt(device);
    TEMP_FAILURE_RETRY(waitpid(device->chip, NULL, 0));
  }
  close(device->control);
  close(device->commands);
  free(device->firmware_version);
  free(device);
}

static hy_status halted(void) { return host->error(HY_DEVICE_LOST, "the chip has halted"); }
static hy_status no_host_memory(void) { return host->error(HY_OUT_OF_MEMORY, "the host is full"); }

/* HARDWARE 3: make a request, with any `data`. The reply's bytes go to *result, which this
 * allocates if it is NULL. */
static hy_status ask(hy_device* device, request asked, const void* data, reply* answer,
                     void** result) {
  pthread_mutex_lock(&device->control_mutex);
  bool linked = move_bytes(device->control, true, &asked, sizeof(asked)) &&
                move_bytes(device->control, true, data, data ? asked.length : 0) &&
                move_bytes(device->control, false, answer, sizeof(*answer));
  void* own = NULL;
  void** place = linked && result && answer->code == 0 ? result : &own;
  if (linked && answer->length > 0) {
    *place = *place ? *place : malloc(answer->length);
    linked = *place && move_bytes(device->control, false, *place, answer->length);
  }
  if (!linked) {
    halt(device); /* the stream has lost its place */
  }
  pthread_mutex_unlock(&device->control_mutex);
  const hy_status status = !linked ? halted()
                           : own   ? host->error(answer->code, "%s", (char*)own)
                                   : HY_OK;
  free(own);
  return status;
}

static hy_status open_device(hy_core* core, uint32_t index, hy_device** opened,
                             const hy_device_info** info) {
  hy_device* device = malloc(sizeof(*device));
  if (!device) {
    return no_host_memory();
  }
  *device = (hy_device){core, description, .control_mutex = PTHREAD_MUTEX_INITIALIZER,
                        .space_mutex = PTHREAD_MUTEX_INITIALIZER, .space = {.size = MEMORY_SIZE}};
  const int problem = boot(device);
  void* version = NULL;
  const hy_status status =
      problem ? host->error(HY_UNAVAILABLE, "qemu-riscv64 did not start for chip %u: %s", index,
                            strerror(problem))
              : ask(device, (request){HELLO}, NULL, &(reply){0}, &version);
  device->info.firmware_version = device->firmware_version = version;
  if (status) {
    close_device(device);
    return status;
  }
  *opened = device;
  *info = &device->info;
  return HY_OK;
}

/* A block's handle is its address on the chip. */
static hy_status allocate(hy_device* device, uint32_t heap_index, uint64_t length,
                          hy_memory* memory) {
  (void)heap_index;
  uint64_t address = 0;
  pthread_mutex_lock(&device->space_mutex);
  const bool found = hy_take_addresses(&device->space, length, &address);
  pthread_mutex_unlock(&device->space_mutex);
  *memory = (hy_memory){.handle = (void*)(uintptr_t)address};
  return found ? HY_OK : host->error(HY_OUT_OF_MEMORY, "the chip is out of memory");
}

static void free_memory(hy_device* device, hy_memory memory, uint64_t length) {
  (void)length;
  pthread_mutex_lock(&device->space_mutex);
  hy_return_addresses(&device->space, (uintptr_t)memory.handle);
  pthread_mutex_unlock(&device->space_mutex);
}

static uint64_t address_of(hy_span span) { return (uintptr_t)span.memory + span.offset; }

static hy_status write_memory(hy_device* device, hy_span target, const void* data) {
  return ask(device, (request){WRITE, address_of(target), target.length}, data, &(reply){0}, NULL);
}

static hy_status read_memory(hy_device* device, hy_span source, void* data) {
  return ask(device, (request){READ, address_of(source), source.length}, NULL, &(reply){0}, &data);
}

typedef struct library {
  reply loaded;
  void* kernels; /* a kernel_info for each entry */
  hy_entry entries[];
} library;

static void unload(hy_device* device, reply loaded, void* kernels) {
  if (loaded.value != 0) {
    host->discard(ask(device, (request){UNLOAD, loaded.value}, NULL, &(reply){0}, NULL));
  }
  free(kernels);
}

static void free_executable(hy_device* device, void* handle) {
  unload(device, ((library*)handle)->loaded, ((library*)handle)->kernels);
  free(handle);
}

static hy_status load_executable(hy_device* device, const hy_executable_source* source,
                                 hy_executable* executable) {
  const uint32_t constants = source->specialization_count;
  const request asked = {LOAD, constants, constants * sizeof(uint32_t) + source->length};
  uint32_t* message = calloc(1, asked.length + 1);
  if (!message) {
    return no_host_memory();
  }
  for (uint32_t i = 0; i < constants; ++i) {
    if (source->specializations[i].id >= constants) {
      free(message);
      return host->error(HY_INVALID_ARGUMENT, "the constants' ids must count from 0");
    }
    message[source->specializations[i].id] = source->specializations[i].value;
  }
  memcpy(message + constants, source->length > 0 ? source->data : "", source->length);
  reply loaded = {0};
  void* kernels = NULL;
  const hy_status status = ask(device, asked, message, &loaded, &kernels);
  free(message);
  const uint32_t count = kernels ? loaded.length / sizeof(kernel_info) : 0;
  library* self = status ? NULL : malloc(sizeof(library) + count * sizeof(hy_entry));
  if (!self) {
    unload(device, loaded, kernels);
    return status ? status : no_host_memory();
  }
  *self = (library){loaded, kernels};
  for (uint32_t i = 0; i < count; ++i) {
    const kernel_info* kernel = (const kernel_info*)kernels + i;
    self->entries[i] = (hy_entry){sizeof(hy_entry), kernel->binding_count, kernel->constant_count,
                                  .name = kernel->name, .handle = (void*)kernel->address};
    memcpy(self->entries[i].workgroup_size, kernel->workgroup_size, sizeof(kernel->workgroup_size));
  }
  *executable = (hy_executable){self, self->entries, count};
  return HY_OK;
}

static packet encode(const hy_submission* submission, const hy_command* command) {
  if (command->kind == HY_COMMAND_COPY) {
    const hy_span source = hy_resolve(submission, command->as.copy.source);
    const hy_span target = hy_resolve(submission, command->as.copy.target);
    return (packet){COPY, 0, address_of(target), address_of(source), target.length};
  }
  if (command->kind == HY_COMMAND_FILL) {
    const hy_span target = hy_resolve(submission, command->as.fill.target);
    packet fill = {FILL, .target = address_of(target), .length = target.length};
    memcpy(&fill.pattern, command->as.fill.pattern, sizeof(fill.pattern));
    return fill;
  }
  const hy_dispatch* dispatch = &command->as.dispatch;
  packet launch = {LAUNCH, .target = (uintptr_t)dispatch->entry};
  memcpy(launch.grid, dispatch->grid.direct, sizeof(launch.grid));
  for (uint32_t i = 0; i < dispatch->constant_count; ++i) {
    launch.constants[i] = dispatch->constants[i];
  }
  for (uint32_t i = 0; i < dispatch->binding_count; ++i) {
    const hy_span binding = hy_resolve(submission, dispatch->bindings[i]);
    launch.bindings[i] = address_of(binding);
    launch.binding_lengths[i] = binding.length;
  }
  return launch;
}

/* HARDWARE 4: send jobs. The chip runs everything in order, which meets every barrier and wait. */
static hy_status submit_batch(hy_device* device, const hy_submission* const* batch, uint32_t count,
                              uint32_t* accepted) {
  for (*accepted = 0; *accepted < count; ++*accepted) {
    const hy_submission* submission = batch[*accepted];
    job next;
    next.serial = submission->serial;
    packet* end = next.packets;
    for (uint32_t i = 0; i < submission->command_count; ++i) {
      if (submission->commands[i].kind != HY_COMMAND_BARRIER) {
        *end++ = encode(submission, &submission->commands[i]);
      }
    }
    if (send(device->commands, &next, (char*)end - (char*)&next, MSG_DONTWAIT | MSG_NOSIGNAL) < 0) {
      return errno == EAGAIN ? HY_OK : halted();
    }
  }
  return HY_OK;
}

/* HARDWARE 5: wait for a job to end, and report it. */
static void poll_queue(hy_device* device, uint32_t queue_index, uint64_t timeout_ns) {
  const struct timespec timeout = {(time_t)(timeout_ns / 1000000000),
                                   (long)(timeout_ns % 1000000000)};
  ending ended = {0};
  if (ppoll(&(struct pollfd){device->commands, POLLIN}, 1, &timeout, NULL) <= 0) {
    return;
  }
  if (!move_bytes(device->commands, false, &ended, sizeof(ended))) {
    host->lose_device(device->core, halted());
    return;
  }
  host->complete(device->core, queue_index, ended.serial,
                 ended.fault
                     ? host->error(HY_ABORTED, "a command faulted with code %d", (int)ended.fault)
                     : HY_OK);
}

static hy_status inject(hy_device* device, uint32_t kind) {
  return ask(device, (request){INJECT, kind}, NULL, &(reply){0}, NULL);
}

static const void* find_extension(hy_device* device, const char* name, uint32_t version) {
  static const hy_target_extension target = {sizeof(target), 0, "llvm-cpu", settings};
  static const hy_dma_extension dma = {sizeof(dma), 0, write_memory, read_memory};
  static const hy_abort_extension aborts = {sizeof(aborts), 0, halt};
  static const hy_faults_extension faults = {
      sizeof(faults),
      HY_FAULT_LOAD | HY_FAULT_DMA | HY_FAULT_COMMAND | HY_FAULT_HANG | HY_FAULT_LOSS, inject};
  static const hy_named_extension all[] = {{HY_EXTENSION_TARGET, &target},
                                           {HY_EXTENSION_DMA, &dma},
                                           {HY_EXTENSION_ABORT, &aborts},
                                           {HY_EXTENSION_FAULTS, &faults},
                                           {NULL, NULL}};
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
    .load_executable = load_executable,
    .free_executable = free_executable,
    .poll = poll_queue,
    .find_extension = find_extension,
};
static const hy_semaphore_vtable semaphores = {sizeof(semaphores), HY_SEMAPHORE_CUMULATIVE,
                                               submit_batch};
static const hy_driver driver = {sizeof(driver), HY_ABI_VERSION, "a RISC-V chip under an emulator",
                                 .device = &device_vtable, .semaphore = &semaphores};

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): `host` is taken. */
const hy_driver* halyard_driver_entry(const hy_host* services, const char* name) {
  (void)name;
  host = services;
  return HY_HAS(hy_host, host, version) ? &driver : NULL; /* it needs Halyard 0.2 */
}
