/* How ranks reach each other. A channel provider is a plugin that does so in host memory, for every
 * driver. A driver may also bring a transport of its own, as an extension. The core checks every
 * argument and orders the collectives. The rules of halyard/driver.h apply. */
#ifndef HALYARD_COLLECTIVES_H
#define HALYARD_COLLECTIVES_H

#include "halyard/driver.h"

#ifdef __cplusplus
extern "C" {
#endif

#define HY_PROVIDER_VERSION 1U

/* These three are those of halyard/channel.hpp, which says what each means. */
enum {
  HY_COLLECTIVE_ALL_GATHER = 0,
  HY_COLLECTIVE_ALL_REDUCE = 1,
  HY_COLLECTIVE_ALL_TO_ALL = 2,
  HY_COLLECTIVE_BROADCAST = 3,
  HY_COLLECTIVE_REDUCE = 4,
  HY_COLLECTIVE_REDUCE_SCATTER = 5,
  HY_COLLECTIVE_SEND = 6,
  HY_COLLECTIVE_RECEIVE = 7,
  HY_COLLECTIVE_SEND_RECEIVE = 8
};

enum {
  HY_REDUCTION_SUM = 0,
  HY_REDUCTION_PRODUCT = 1,
  HY_REDUCTION_MINIMUM = 2,
  HY_REDUCTION_MAXIMUM = 3,
  HY_REDUCTION_AVERAGE = 4
};

enum {
  HY_NUMBER_I8 = 0,
  HY_NUMBER_U8 = 1,
  HY_NUMBER_I16 = 2,
  HY_NUMBER_U16 = 3,
  HY_NUMBER_I32 = 4,
  HY_NUMBER_U32 = 5,
  HY_NUMBER_I64 = 6,
  HY_NUMBER_U64 = 7,
  HY_NUMBER_F16 = 8,
  HY_NUMBER_F32 = 9,
  HY_NUMBER_F64 = 10,
  HY_NUMBER_BF16 = 11
};

#define HY_NO_RANK UINT32_MAX

/* The transport failed, and cannot stop touching the memory, so the core never reuses it. */
enum { HY_COLLECTIVE_KEEPS_MEMORY = 1 };

/* It stays valid and unchanged until `done`. A span that this rank does not use is empty, and so
 * may the others be. Fields that the kind does not use are 0, or HY_NO_RANK. */
typedef struct hy_collective {
  uint32_t size;
  uint32_t kind;
  uint32_t reduction;
  uint32_t type;
  uint32_t target; /* of a reduce or a send */
  uint32_t source; /* of a broadcast or a receive; a send-receive without one stores zeros */
  hy_span send;    /* for a provider, only `host` and `length` count */
  hy_span receive;
  void* context;
  /* Call it once, from any thread, with no lock held, when the writes are visible. */
  void (*done)(void* context, hy_status status, uint32_t flags);
} hy_collective;

typedef struct hy_channel hy_channel; /* one rank's end of a channel, defined by the transport */

/* Whatever the other ranks need to reach an end. The core carries it to them. */
typedef struct hy_channel_address {
  uint8_t bytes[128];
} hy_channel_address;

/* No rank may be left waiting for good: an error in one's collective, or its leaving, has to fail
 * the collectives of the others that depend on it. */
typedef struct hy_transport {
  uint32_t size;
  /* What it can do, with the bit 1 << n for each HY_COLLECTIVE_, HY_REDUCTION_ and HY_NUMBER_. What
   * some rank's driver cannot do goes to the provider. The three kinds of send come together. */
  uint32_t kinds;
  uint32_t reductions;
  uint32_t types;
  /* Up to 31 bytes. A channel uses the drivers' transport only if all of its ranks name the same.
   */
  const char* protocol;

  /* `device` is NULL for a provider. The end may be destroyed without ever being connected. */
  hy_status (*create)(hy_device* device, hy_channel** channel, hy_channel_address* address);
  /* All ranks call it, with the same addresses. It may block. */
  hy_status (*connect)(hy_channel* channel, const hy_channel_address* addresses, uint32_t count,
                       uint32_t rank);
  /* It does not block. Calls for one channel never overlap, and come in the order of submission.
   * Sends and receives match in order for each pair of ranks, and an unmatched one holds up only
   * later ones in the same direction between those two. */
  void (*start)(hy_channel* channel, const hy_collective* collective);
  /* Fails the other ranks' collectives that need more of this one than it has started, with this
   * code and message. With `abandon`, its own unfinished ones fail too. It may come again, and at
   * any time after `connect`, and a `start` that races with it has to fail. */
  void (*leave)(hy_channel* channel, uint32_t code, const char* cause, bool abandon);
  /* All its collectives are done. If it has not left, this leaves. */
  void (*destroy)(hy_channel* channel);
  /* Optional, for hang reports: a rank that it is waiting for, or HY_NO_RANK. It may be done. */
  uint32_t (*awaited)(hy_channel* channel, const hy_collective* collective);
} hy_transport;

/* A driver's extension, at version 1, whose table is a hy_transport. The spans are the device's
 * own, and all work that a collective waits for has completed when it starts. */
#define HY_EXTENSION_COLLECTIVES "collectives"

enum {
  HY_POLL_IDLE = 0,    /* it has nothing to do */
  HY_POLL_WAITING = 1, /* it needs more polls, but this one changed nothing */
  HY_POLL_MOVED = 2
};

typedef struct hy_provider {
  uint32_t size;
  uint32_t version;
  const hy_transport* transport;
  /* Called once in each process of the job, and may block. It gives a connected end of a channel
   * of them all, which is never destroyed. */
  hy_status (*join)(hy_channel** channel, uint32_t* rank, uint32_t* count);
  /* The core calls this over and over, perhaps from several threads: while collectives are
   * unfinished, and after `leave` or `destroy` until it is idle. It should be brief, and not sleep.
   */
  uint32_t (*poll)(void);
} hy_provider;

/* A provider NAME is the file libhalyard_provider_NAME.so, which exports this and does not link
 * libhalyard. Keep `host`, return a table that lives for good, and do nothing else. */
__attribute__((visibility("default"))) const hy_provider* halyard_provider_entry(
    const hy_host* host, const char* name);

#ifdef __cplusplus
}
#endif

#endif /* HALYARD_COLLECTIVES_H */
