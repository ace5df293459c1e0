/* What runs on the chip. Linux stands in for the board: it gives the memory and the two links. */
#define _GNU_SOURCE
#include <halyard/firmware/elf.h>
#include <halyard/firmware/library.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "protocol.h"

enum { CONTROL = 0, COMMANDS = 1, LOCAL_MEMORY = UINT16_MAX * HY_LIBRARY_PAGE /* the most */ };

typedef struct kernel {
  hy_library_function function;
  const hy_library_kernel* attributes;
  const hy_library_environment* environment;
} kernel;

typedef struct library {
  hy_elf elf;
  hy_library_environment environment;
  uint32_t* received; /* the constants, and then the file */
  kernel* kernels;
} library;

static char *memory, *local_memory;
static _Atomic uint32_t faults;

static bool strikes(uint32_t fault) { return (atomic_fetch_and(&faults, ~fault) & fault) != 0; }

/* The chip halts if the host has gone, or if its own heap is full. */
static void require(bool condition) {
  if (!condition) {
    _exit(0);
  }
}

static void* map(size_t size, int access) {
  void* start = mmap(NULL, size, access, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  require(start != MAP_FAILED);
  return start;
}

static void answer(uint32_t code, const void* value, const void* data, uint64_t length) {
  const reply header = {code, (uintptr_t)value, length};
  require(move_bytes(CONTROL, true, &header, sizeof(header)) &&
          move_bytes(CONTROL, true, data, length));
}

static void refuse(uint32_t code, const char* text) { answer(code, NULL, text, strlen(text) + 1); }

static void unload(library* self) {
  if (self->elf.image) {
    munmap(self->elf.image, self->elf.size);
  }
  free(self->received);
  free(self->kernels);
  free(self);
}

static const char* link_library(library* self, request asked, const hy_library** table) {
  const char* problem = hy_elf_open(&self->elf, self->received + asked.value,
                                    asked.length - asked.value * sizeof(uint32_t), HY_ELF_RISCV);
  if (problem || (problem = hy_elf_load(&self->elf,
                                        map(self->elf.size, PROT_READ | PROT_WRITE | PROT_EXEC)))) {
    return problem;
  }
  __builtin___clear_cache((char*)self->elf.image, (char*)self->elf.image + self->elf.size);
  hy_library_query* query = (hy_library_query*)hy_elf_find(&self->elf, HY_LIBRARY_SYMBOL);
  self->environment.constants = self->received;
  *table = query ? query(HY_LIBRARY_VERSION, &self->environment) : NULL;
  if (!*table || (*table)->import_count > 0 || (*table)->constant_count > asked.value) {
    return "it is not a library of this version, or it lacks an import or a constant";
  }
  return strikes(HY_FAULT_LOAD) ? "the chip could not verify it" : NULL;
}

static void load(request asked) {
  library* self = calloc(1, sizeof(*self));
  require(self && (self->received = malloc(asked.length + 1)) &&
          move_bytes(CONTROL, false, self->received, asked.length));
  const hy_library* table = NULL;
  const char* problem = link_library(self, asked, &table);
  if (problem) {
    unload(self);
    refuse(HY_INVALID_ARGUMENT, problem);
    return;
  }
  kernel_info* list = calloc(table->kernel_count + 1, sizeof(*list));
  require(list && (self->kernels = calloc(table->kernel_count + 1, sizeof(kernel))));
  for (uint32_t i = 0; i < table->kernel_count; ++i) {
    self->kernels[i] = (kernel){table->functions[i], &table->attributes[i], &self->environment};
    const hy_library_dispatch fixed = hy_dispatch_of(&table->attributes[i], 1);
    list[i] = (kernel_info){(uintptr_t)&self->kernels[i],
                            fixed.binding_count,
                            fixed.constant_count,
                            {fixed.size_x, fixed.size_y, fixed.size_z}};
    strncpy(list[i].name, table->kernel_names[i], MAX_NAME - 1);
  }
  answer(0, self, list, table->kernel_count * sizeof(*list));
  free(list);
}

static void* serve_control(void* unused) {
  for (request asked; move_bytes(CONTROL, false, &asked, sizeof(asked));) {
    require(asked.kind != WRITE || move_bytes(CONTROL, false, memory + asked.value, asked.length));
    if ((asked.kind == WRITE || asked.kind == READ) && strikes(HY_FAULT_DMA)) {
      refuse(HY_IO_ERROR, "the link reported a bad checksum");
    } else if (asked.kind == READ) {
      answer(0, NULL, memory + asked.value, asked.length);
    } else if (asked.kind == HELLO) {
      answer(0, NULL, "1.0", sizeof("1.0"));
    } else if (asked.kind == LOAD) {
      load(asked);
    } else {
      if (asked.kind == UNLOAD) {
        unload((library*)asked.value);
      }
      faults |= asked.kind == INJECT ? asked.value : 0;
      answer(0, NULL, NULL, 0);
    }
  }
  require(false);
  return unused;
}

static int launch(const packet* order) {
  const kernel* code = (const kernel*)order->target;
  hy_library_dispatch dispatch = hy_dispatch_of(code->attributes, 1);
  void* bindings[MAX_BINDINGS];
  for (uint32_t i = 0; i < dispatch.binding_count; ++i) {
    bindings[i] = memory + order->bindings[i];
  }
  dispatch.count_x = order->grid[0];
  dispatch.count_y = order->grid[1];
  dispatch.count_z = order->grid[2];
  dispatch.constants = order->constants;
  dispatch.bindings = bindings;
  dispatch.binding_lengths = order->binding_lengths;
  hy_library_workgroup group = {.local_memory = local_memory, .local_memory_length = LOCAL_MEMORY};
  return hy_run_workgroups(code->function, code->environment, &dispatch, &group, 0,
                           (size_t)order->grid[0] * order->grid[1] * order->grid[2]);
}

static int run_packet(const packet* order) {
  if (order->kind == COPY) {
    memcpy(memory + order->target, memory + order->source, order->length);
  } else if (order->kind == FILL) {
    for (uint32_t *word = (uint32_t*)(memory + order->target), *end = word + order->length / 4;
         word < end;) {
      *word++ = order->pattern;
    }
  }
  return order->kind == LAUNCH ? launch(order) : 0;
}

int main(void) {
  memory = map(MEMORY_SIZE, PROT_READ | PROT_WRITE);
  local_memory = map(LOCAL_MEMORY, PROT_READ | PROT_WRITE);
  pthread_t control;
  require(pthread_create(&control, NULL, serve_control, NULL) == 0);
  static job next;
  for (ssize_t size = 0; (size = read(COMMANDS, &next, sizeof(next))) > 0;) {
    const size_t count = size / sizeof(packet);
    require(count == 0 || !strikes(HY_FAULT_LOSS));
    for (const bool hangs = count > 0 && strikes(HY_FAULT_HANG); hangs;) {
      pause();
    }
    ending ended = {next.serial, count > 0 && strikes(HY_FAULT_COMMAND)};
    for (size_t i = 0; i < count && ended.fault == 0; ++i) {
      ended.fault = run_packet(&next.packets[i]);
    }
    require(move_bytes(COMMANDS, true, &ended, sizeof(ended)));
  }
  require(false);
}
