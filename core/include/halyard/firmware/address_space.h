/* Hands out the addresses of a device whose memory is one flat range, in freestanding C11. The core
 * asks a driver only for a few large blocks, so a first fit in a short table is enough. Calls for
 * one space must not overlap. */
#ifndef HALYARD_FIRMWARE_ADDRESS_SPACE_H
#define HALYARD_FIRMWARE_ADDRESS_SPACE_H

#include <stdbool.h>
#include <stdint.h>

enum { HY_ADDRESS_SPACE_BLOCKS = 1024, HY_ADDRESS_SPACE_ALIGNMENT = 4096 };

/* Start with zeros, and set `size`, which is a multiple of the alignment. */
typedef struct hy_address_space {
  uint64_t size;
  uint64_t used;
  uint32_t count;
  struct {
    uint64_t start, end;
  } blocks[HY_ADDRESS_SPACE_BLOCKS]; /* in rising order */
} hy_address_space;

/* Sets *address to the start of a free range, which may be 0. Returns false if there is none. */
static inline bool hy_take_addresses(hy_address_space* space, uint64_t length, uint64_t* address) {
  const uint64_t rounded = ((length - 1) | (HY_ADDRESS_SPACE_ALIGNMENT - 1)) + 1;
  uint64_t start = 0;
  uint32_t index = 0;
  while (index < space->count && space->blocks[index].start - start < rounded) {
    start = space->blocks[index++].end;
  }
  if (rounded == 0 || space->size - start < rounded || space->count == HY_ADDRESS_SPACE_BLOCKS) {
    return false;
  }
  for (uint32_t later = space->count++; later > index; --later) {
    space->blocks[later] = space->blocks[later - 1];
  }
  space->blocks[index].start = *address = start;
  space->blocks[index].end = start + rounded;
  space->used += rounded;
  return true;
}

/* Frees the range that hy_take_addresses gave at this address. */
static inline void hy_return_addresses(hy_address_space* space, uint64_t address) {
  uint32_t kept = 0;
  for (uint32_t index = 0; index < space->count; ++index) {
    if (space->blocks[index].start == address) {
      space->used -= space->blocks[index].end - address;
    } else {
      space->blocks[kept++] = space->blocks[index];
    }
  }
  space->count = kept;
}

#endif /* HALYARD_FIRMWARE_ADDRESS_SPACE_H */
