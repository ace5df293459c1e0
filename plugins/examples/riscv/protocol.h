/* What the driver and the firmware say to each other. Each of the two links has a thread of its own
 * on the chip, so that a transfer never waits for a kernel. */
#pragma once

#include <errno.h>
#include <halyard/driver.h>
#include <sys/socket.h>
#include <unistd.h>

#define MEMORY_SIZE (UINT64_C(6) << 30)
enum { MAX_PACKETS = 16, MAX_BINDINGS = 32, MAX_CONSTANTS = 64, MAX_NAME = 256 };

/* The control link is a stream of requests, each with one reply. `length` bytes follow a WRITE or a
 * LOAD: for the second, `value` constants and then the file. */
typedef struct request {
  enum { HELLO, WRITE, READ, LOAD, UNLOAD, INJECT } kind;
  uint64_t value; /* an address, a library, a count of constants or a fault */
  uint64_t length;
} request;

/* `length` bytes follow: the version, the data, a list of kernels, or the text of an error. */
typedef struct reply {
  uint64_t code;  /* 0, or an error code of halyard/driver.h */
  uint64_t value; /* a library that has loaded */
  uint64_t length;
} reply;

typedef struct kernel_info {
  uint64_t address;
  uint32_t binding_count, constant_count, workgroup_size[3];
  char name[MAX_NAME];
} kernel_info;

/* The command link carries jobs, which run in order, and an ending for each. */
typedef struct packet {
  enum { FILL, COPY, LAUNCH } kind;
  uint32_t pattern;
  uint64_t target, source, length; /* a launch's target is its kernel */
  uint32_t grid[3], constants[MAX_CONSTANTS];
  uint64_t bindings[MAX_BINDINGS], binding_lengths[MAX_BINDINGS];
} packet;

typedef struct job {
  uint64_t serial;
  packet packets[MAX_PACKETS]; /* the message ends after the last that is used */
} job;

typedef struct ending {
  uint64_t serial;
  int64_t fault; /* 0, or what a kernel returned */
} ending;

/* Sends or receives all the bytes. Returns false if the other side has gone. */
static inline bool move_bytes(int link, bool sends, const void* data, uint64_t length) {
  for (uint64_t done = 0; done < length;) {
    char* rest = (char*)data + done;
    const size_t left = length - done;
    const ssize_t count = TEMP_FAILURE_RETRY(
        /* NOLINTNEXTLINE(clang-analyzer-unix.BlockInCriticalSection): the lock orders replies */
        sends ? send(link, rest, left, MSG_NOSIGNAL) : recv(link, rest, left, MSG_WAITALL));
    if (count <= 0) {
      return false;
    }
    done += count;
  }
  return true;
}
