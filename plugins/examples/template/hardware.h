/* The interface of an imaginary accelerator, in the place of your SDK. model.c implements it.
 * Any thread may call these functions at any time. */
#pragma once

#include <halyard/driver.h>

/* Each queue runs its jobs, and each job its packets, in order. Queue 1 cannot launch. */
enum { HW_QUEUES = 2, HW_RING = 64, HW_BINDINGS = 16, HW_CONSTANTS = 32 };

typedef struct hw_buffer {
  uint64_t address; /* the device's, which the host cannot follow */
  void* mapped;     /* the host's, or NULL */
} hw_buffer;

typedef struct hw_packet {
  enum { HW_NOTHING, HW_FILL, HW_COPY, HW_LAUNCH } operation;
  uint8_t pattern[4];
  uint64_t target, source, length; /* a fill's target and length are multiples of 4 */
  const void* kernel;
  uint32_t grid[3], binding_count, constant_count, constants[HW_CONSTANTS];
  uint64_t bindings[HW_BINDINGS], binding_lengths[HW_BINDINGS];
} hw_packet;

typedef struct hw_job {
  const hw_packet* packets; /* read until the job has finished */
  uint32_t packet_count;
  uint64_t after[HW_QUEUES]; /* it starts once each queue has finished this many jobs */
  uint64_t tag;              /* comes back untouched */
  void* context;             /* likewise */
  hy_status fault;           /* why it stopped early, once it has finished */
} hw_job;

typedef struct hw_device hw_device;
hw_device* hw_open(const hy_host* host); /* NULL if it fails */
void hw_close(hw_device* hw);
hw_buffer* hw_allocate(uint64_t length, bool mapped); /* NULL if it fails */
void hw_free(hw_buffer* buffer);

/* False if the queue already holds HW_RING jobs that have not been collected. */
bool hw_push(hw_device* hw, uint32_t queue, const hw_job* job);
/* Whether the queue has finished `count` jobs, at the latest when the time is up. */
bool hw_wait(hw_device* hw, uint32_t queue, uint64_t count, uint64_t timeout_ns);
/* Takes the oldest job off the queue, if it finishes in time. */
bool hw_collect(hw_device* hw, uint32_t queue, uint64_t timeout_ns, hw_job* job);
