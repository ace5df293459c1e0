/* A model of the chip, on a thread of the host. Delete it once the hardware runs. */
#define _GNU_SOURCE
#include <halyard/firmware/address_space.h>
#include <halyard/operations_reference.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#include "hardware.h"

typedef struct ring_entry {
  hw_packet packet;
  bool ends_job;
  uint64_t tag;
  hw_result result;
} ring_entry;

struct hw_chip {
  char* memory;
  pthread_t engine;
  _Atomic uint32_t faults;
  pthread_mutex_t mutex; /* guards the rest */
  pthread_cond_t changed;
  hy_address_space space;
  ring_entry ring[HW_RING];
  uint64_t pushed, finished, collected; /* counts of entries, each at the end of a job */
  bool halting, dead;
};

static bool strikes(hw_chip* chip, uint32_t fault) {
  return (atomic_fetch_and(&chip->faults, ~fault) & fault) != 0;
}

/* Returns a row of one of the matrices of a multiply. */
static float* row_of(const hw_chip* chip, const hw_packet* packet, uint32_t role, uint64_t batch,
                     uint64_t row) {
  const uint32_t heads = packet->sizes.result[1];
  return (float*)(chip->memory + packet->operands[hy_binding_of(&packet->operation, role)]) +
         hy_reference_index(&packet->operation, &packet->sizes, role, batch / heads, batch % heads,
                            row, 0);
}

static void add_scaled(float* restrict sums, const float* restrict row, float factor,
                       size_t count) {
  for (size_t i = 0; i < count; ++i) {
    sums[i] += factor * row[i];
  }
}

static void multiply(const hw_chip* chip, const hw_packet* packet) {
  const uint32_t* extents = packet->sizes.result;
  for (uint64_t batch = 0; batch < (uint64_t)extents[0] * extents[1]; ++batch) {
    for (uint64_t i = 0; i < extents[2]; ++i) {
      float* sums = row_of(chip, packet, HY_OPERAND_RESULT, batch, i);
      const float* factors = row_of(chip, packet, HY_OPERAND_INPUT, batch, i);
      memset(sums, 0, extents[3] * sizeof(float));
      for (uint64_t k = 0; k < packet->sizes.input[3]; ++k) {
        add_scaled(sums, row_of(chip, packet, HY_OPERAND_WEIGHT, batch, k), factors[k], extents[3]);
      }
      if (packet->operation.operands[HY_OPERAND_BIAS].type != 0) {
        add_scaled(sums, row_of(chip, packet, HY_OPERAND_BIAS, 0, 0), 1, extents[3]);
      }
    }
  }
}

static void run_packet(const hw_chip* chip, const hw_packet* packet) {
  if (packet->kind == HW_FILL) {
    for (uint64_t offset = 0; offset < packet->length; offset += 4) {
      memcpy(chip->memory + packet->target + offset, packet->pattern, 4);
    }
  } else if (packet->kind == HW_COPY) {
    memcpy(chip->memory + packet->target, chip->memory + packet->source, packet->length);
  } else if (packet->kind == HW_COMPUTE && packet->operation.kind == HY_OPERATION_MATMUL) {
    multiply(chip, packet);
  } else if (packet->kind == HW_COMPUTE) {
    void* operands[HY_OPERAND_COUNT];
    for (int i = 0; i < HY_OPERAND_COUNT; ++i) {
      operands[i] = chip->memory + packet->operands[i];
    }
    hy_reference_run(&packet->operation, &packet->sizes, operands);
  }
}

static void* run_engine(void* context) {
  hw_chip* chip = context;
  pthread_mutex_lock(&chip->mutex);
  for (bool hung = false; !chip->halting;) {
    if (hung || chip->finished == chip->pushed) {
      pthread_cond_wait(&chip->changed, &chip->mutex);
    } else if (strikes(chip, HY_FAULT_LOSS)) {
      break;
    } else if (strikes(chip, HY_FAULT_HANG)) {
      hung = true;
    } else {
      uint64_t next = chip->finished;
      pthread_mutex_unlock(&chip->mutex);
      const hw_result result = strikes(chip, HY_FAULT_COMMAND) ? HW_FAULT : HW_OK;
      for (bool ended = false; !ended; ++next) {
        ring_entry* entry = &chip->ring[next % HW_RING];
        if (result == HW_OK) {
          run_packet(chip, &entry->packet);
        }
        entry->result = result;
        ended = entry->ends_job;
      }
      pthread_mutex_lock(&chip->mutex);
      chip->finished = next;
      pthread_cond_broadcast(&chip->changed);
    }
  }
  chip->dead = true;
  pthread_cond_broadcast(&chip->changed);
  pthread_mutex_unlock(&chip->mutex);
  return NULL;
}

hw_chip* hw_open(void) {
  char* memory = mmap(NULL, HW_MEMORY, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  hw_chip* chip = memory != MAP_FAILED ? malloc(sizeof(*chip)) : NULL;
  if (chip) {
    *chip = (hw_chip){memory, .mutex = PTHREAD_MUTEX_INITIALIZER,
                      .changed = PTHREAD_COND_INITIALIZER, .space = {.size = HW_MEMORY}};
    if (pthread_create(&chip->engine, NULL, run_engine, chip) == 0) {
      return chip;
    }
  }
  if (memory != MAP_FAILED) {
    munmap(memory, HW_MEMORY);
  }
  free(chip);
  return NULL;
}

void hw_halt(hw_chip* chip) {
  pthread_mutex_lock(&chip->mutex);
  chip->halting = true;
  pthread_cond_broadcast(&chip->changed);
  pthread_mutex_unlock(&chip->mutex);
}

void hw_close(hw_chip* chip) {
  hw_halt(chip);
  pthread_join(chip->engine, NULL);
  munmap(chip->memory, HW_MEMORY);
  free(chip);
}

hw_result hw_allocate(hw_chip* chip, uint64_t length, uint64_t* address) {
  pthread_mutex_lock(&chip->mutex);
  const bool found =
      !strikes(chip, HY_FAULT_ALLOCATE) && hy_take_addresses(&chip->space, length, address);
  pthread_mutex_unlock(&chip->mutex);
  return found ? HW_OK : HW_NO_MEMORY;
}

void hw_free(hw_chip* chip, uint64_t address, uint64_t length) {
  madvise(chip->memory + address, length, MADV_DONTNEED);
  pthread_mutex_lock(&chip->mutex);
  hy_return_addresses(&chip->space, address);
  pthread_mutex_unlock(&chip->mutex);
}

static hw_result cross_bus(hw_chip* chip, void* target, const void* source, uint64_t length) {
  if (strikes(chip, HY_FAULT_STALL)) {
    pthread_mutex_lock(&chip->mutex);
    while (!chip->dead) {
      pthread_cond_wait(&chip->changed, &chip->mutex);
    }
    pthread_mutex_unlock(&chip->mutex);
    return HW_DEAD;
  }
  if (strikes(chip, HY_FAULT_DMA)) {
    return HW_BUS_ERROR;
  }
  memcpy(target, source, length);
  return HW_OK;
}

hw_result hw_write(hw_chip* chip, uint64_t address, const void* data, uint64_t length) {
  return cross_bus(chip, chip->memory + address, data, length);
}

hw_result hw_read(hw_chip* chip, uint64_t address, void* data, uint64_t length) {
  return cross_bus(chip, data, chip->memory + address, length);
}

hw_result hw_push(hw_chip* chip, const hw_packet* packets, uint32_t count, uint64_t tag) {
  if (strikes(chip, HY_FAULT_SUBMIT)) {
    return HW_BUS_ERROR;
  }
  pthread_mutex_lock(&chip->mutex);
  const bool fits = chip->pushed - chip->collected + count <= HW_RING;
  for (uint32_t i = 0; fits && i < count; ++i) {
    chip->ring[chip->pushed++ % HW_RING] = (ring_entry){packets[i], i + 1 == count, tag};
  }
  pthread_mutex_unlock(&chip->mutex);
  pthread_cond_broadcast(&chip->changed);
  return fits ? HW_OK : HW_BUSY;
}

hw_result hw_collect(hw_chip* chip, uint64_t timeout_ns, uint64_t* tag) {
  struct timespec end;
  clock_gettime(CLOCK_REALTIME, &end);
  end.tv_sec += (time_t)((end.tv_nsec + timeout_ns) / 1000000000);
  end.tv_nsec = (long)((end.tv_nsec + timeout_ns) % 1000000000);
  pthread_mutex_lock(&chip->mutex);
  for (int late = timeout_ns == 0; chip->collected == chip->finished && !chip->dead && !late;) {
    late = pthread_cond_timedwait(&chip->changed, &chip->mutex, &end);
  }
  hw_result result = chip->dead ? HW_DEAD : HW_BUSY;
  for (bool ended = chip->collected == chip->finished; !ended;) {
    const ring_entry* entry = &chip->ring[chip->collected++ % HW_RING];
    *tag = entry->tag;
    result = entry->result;
    ended = entry->ends_job;
  }
  pthread_mutex_unlock(&chip->mutex);
  return result;
}

uint64_t hw_memory_used(hw_chip* chip) {
  pthread_mutex_lock(&chip->mutex);
  const uint64_t used = chip->space.used;
  pthread_mutex_unlock(&chip->mutex);
  return used;
}

void hw_inject(hw_chip* chip, uint32_t fault) { chip->faults |= fault; }
