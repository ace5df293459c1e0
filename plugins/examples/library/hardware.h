/* The interface of an imaginary fixed-function chip, in the place of your SDK. model.c implements
 * it. Any thread may call these functions at any time. */
#pragma once

#include <halyard/operations.h>

#define HW_MEMORY (UINT64_C(6) << 30)
#define HW_FIRMWARE "1.0"
enum { HW_RING = 16, HW_MAX_EXTENT = 1 << 20 };

typedef enum hw_result { HW_OK, HW_BUSY, HW_NO_MEMORY, HW_BUS_ERROR, HW_FAULT, HW_DEAD } hw_result;

/* The chip runs packets in order. Addresses are the chip's own, and the host cannot follow them. */
typedef struct hw_packet {
  enum { HW_NOTHING, HW_FILL, HW_COPY, HW_COMPUTE } kind;
  uint8_t pattern[4];
  uint64_t target, source, length; /* a fill's target and length are multiples of 4 */
  hy_operation operation;
  hy_operation_call sizes;
  uint64_t operands[HY_OPERAND_COUNT];
} hw_packet;

typedef struct hw_chip hw_chip;
hw_chip* hw_open(void); /* NULL if it fails */
void hw_close(hw_chip* chip);

hw_result hw_allocate(hw_chip* chip, uint64_t length, uint64_t* address);
void hw_free(hw_chip* chip, uint64_t address, uint64_t length);
hw_result hw_write(hw_chip* chip, uint64_t address, const void* data, uint64_t length);
hw_result hw_read(hw_chip* chip, uint64_t address, void* data, uint64_t length);

/* Puts a job of one or more packets in the ring, or gives HW_BUSY if they do not all fit. */
hw_result hw_push(hw_chip* chip, const hw_packet* packets, uint32_t count, uint64_t tag);
/* Takes the oldest job out of the ring, and gives its result, or HW_BUSY if it does not end in
 * time. HW_DEAD means that the chip has stopped for good. */
hw_result hw_collect(hw_chip* chip, uint64_t timeout_ns, uint64_t* tag);
/* Stops the chip for good. */
void hw_halt(hw_chip* chip);

uint64_t hw_memory_used(hw_chip* chip);
/* For tests. It takes one HY_FAULT_ bit. */
void hw_inject(hw_chip* chip, uint32_t fault);
