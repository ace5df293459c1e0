/* A model of the accelerator, on the host's worker threads. Delete it once the hardware runs. */
#include <halyard/kernel.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "hardware.h"

/* Added to the model's pointers, so that a driver that follows a device address crashes. */
#define DEVICE_BASE (UINT64_C(1) << 54)

typedef struct engine {
  hw_device* hw;
  hw_job ring[HW_RING];
  uint64_t pushed, started, finished, collected; /* counts of jobs */
} engine;

struct hw_device {
  const hy_host* host;
  hy_crew* crew;
  pthread_mutex_t mutex;
  pthread_cond_t progress;
  engine engines[HW_QUEUES];
};

static void end_job(void* context);
static char* at(uint64_t address) { return (char*)(uintptr_t)(address - DEVICE_BASE); }

static hy_status launch(const hw_packet* packet) {
  void* bindings[HW_BINDINGS];
  for (uint32_t i = 0; i < packet->binding_count; ++i) {
    bindings[i] = at(packet->bindings[i]);
  }
  const uint32_t* grid = packet->grid;
  const hy_kernel_call call = {
      sizeof(call), {grid[0], grid[1], grid[2]}, packet->binding_count, packet->constant_count,
      bindings,     packet->binding_lengths,     packet->constants};
  const hy_host_kernel* kernel = packet->kernel;
  return kernel->run(kernel, &call, 0, (uint64_t)grid[0] * grid[1] * grid[2], 0);
}

static void run_job(void* context, uint64_t first, uint64_t end, const hy_worker* worker) {
  (void)first, (void)end, (void)worker;
  engine* self = context;
  hw_job* job = &self->ring[self->finished % HW_RING];
  for (uint32_t i = 0; i < job->packet_count && !job->fault; ++i) {
    const hw_packet* packet = &job->packets[i];
    if (packet->operation == HW_FILL) {
      for (uint64_t offset = 0; offset < packet->length; offset += 4) {
        memcpy(at(packet->target + offset), packet->pattern, 4);
      }
    } else if (packet->operation == HW_COPY) {
      memcpy(at(packet->target), at(packet->source), packet->length);
    } else if (packet->operation == HW_LAUNCH) {
      job->fault = launch(packet);
    }
  }
}

/* With the mutex held. */
static void start_jobs(hw_device* hw) {
  for (engine* each = hw->engines; each < hw->engines + HW_QUEUES; ++each) {
    bool ready = each->started == each->finished && each->started < each->pushed;
    for (uint32_t i = 0; i < HW_QUEUES && ready; ++i) {
      ready = hw->engines[i].finished >= each->ring[each->started % HW_RING].after[i];
    }
    if (ready) {
      ++each->started;
      hw->host->post(hw->crew, &(hy_job){sizeof(hy_job), 0, 1, 0, each, run_job, end_job});
    }
  }
}

static void end_job(void* context) {
  engine* self = context;
  pthread_mutex_lock(&self->hw->mutex);
  ++self->finished;
  start_jobs(self->hw);
  pthread_mutex_unlock(&self->hw->mutex);
  pthread_cond_broadcast(&self->hw->progress);
}

hw_device* hw_open(const hy_host* host) {
  hw_device* hw = malloc(sizeof(*hw));
  if (hw) {
    *hw = (hw_device){host, host->crew_create(HW_QUEUES), PTHREAD_MUTEX_INITIALIZER,
                      PTHREAD_COND_INITIALIZER, .engines = {{.hw = hw}, {.hw = hw}}};
  }
  return hw;
}

void hw_close(hw_device* hw) {
  hw->host->crew_destroy(hw->crew);
  free(hw);
}

hw_buffer* hw_allocate(uint64_t length, bool mapped) {
  hw_buffer* buffer = aligned_alloc(64, 64 + (length + 63) / 64 * 64); /* with a header of 64 */
  if (buffer) {
    *buffer = (hw_buffer){DEVICE_BASE + (uintptr_t)buffer + 64, mapped ? (char*)buffer + 64 : NULL};
  }
  return buffer;
}

void hw_free(hw_buffer* buffer) { free(buffer); }

bool hw_push(hw_device* hw, uint32_t queue, const hw_job* job) {
  engine* self = &hw->engines[queue];
  pthread_mutex_lock(&hw->mutex);
  const bool fits = self->pushed - self->collected < HW_RING;
  if (fits) {
    self->ring[self->pushed++ % HW_RING] = *job;
    start_jobs(hw);
  }
  pthread_mutex_unlock(&hw->mutex);
  return fits;
}

/* With the mutex held. */
static bool sleep_until(engine* self, uint64_t count, uint64_t timeout_ns) {
  struct timespec end;
  timespec_get(&end, TIME_UTC);
  const uint64_t nanoseconds = end.tv_nsec + timeout_ns % 1000000000;
  end.tv_sec += (time_t)(timeout_ns / 1000000000 + nanoseconds / 1000000000);
  end.tv_nsec = (long)(nanoseconds % 1000000000);
  for (int late = timeout_ns == 0; self->finished < count && !late;) {
    late = pthread_cond_timedwait(&self->hw->progress, &self->hw->mutex, &end);
  }
  return self->finished >= count;
}

bool hw_wait(hw_device* hw, uint32_t queue, uint64_t count, uint64_t timeout_ns) {
  pthread_mutex_lock(&hw->mutex);
  const bool reached = sleep_until(&hw->engines[queue], count, timeout_ns);
  pthread_mutex_unlock(&hw->mutex);
  return reached;
}

bool hw_collect(hw_device* hw, uint32_t queue, uint64_t timeout_ns, hw_job* job) {
  engine* self = &hw->engines[queue];
  pthread_mutex_lock(&hw->mutex);
  sleep_until(self, self->collected + 1, timeout_ns);
  const bool found = self->collected < self->finished;
  if (found) {
    *job = self->ring[self->collected++ % HW_RING];
  }
  pthread_mutex_unlock(&hw->mutex);
  return found;
}
