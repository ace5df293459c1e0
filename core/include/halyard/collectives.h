/* The interface by which the ranks of a job reach each other. A transport moves the bytes of
 * collectives. A channel provider is a plugin with a transport for host memory, which serves every
 * driver. A driver may also offer a transport of its own, as an extension. The core checks every
 * argument, and orders the collectives. The rules of halyard/driver.h apply. */
#ifndef HALYARD_COLLECTIVES_H
#define HALYARD_COLLECTIVES_H

#include "halyard/driver.h"

#ifdef __cplusplus
extern "C" {
#endif

#define HY_PROVIDER_VERSION 1U

/* The next three enums match those of halyard/channel.hpp, which says what each value means. */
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

/* A flag for hy_collective.done. The transport failed and cannot stop touching the collective's
 * memory, so the core never reuses that memory. */
enum { HY_COLLECTIVE_KEEPS_MEMORY = 1 };

/* One collective. The core owns the struct, and keeps it valid and unchanged until `done`. A span
 * that this rank does not use is empty, and a span that it uses may be empty too. Fields that the
 * kind does not use are 0, or HY_NO_RANK. */
typedef struct hy_collective {
  uint32_t size;
  uint32_t kind;
  uint32_t reduction;
  uint32_t type;
  uint32_t target; /* of a reduce or a send */
  uint32_t source; /* of a broadcast or a receive; a send-receive with no source stores zeros */
  hy_span send;    /* a provider uses only `host` and `length` */
  hy_span receive;
  void* context;
  /* The transport calls this once, from any thread and with no lock held, when the collective has
   * ended and its writes are visible. The call takes ownership of the status. */
  void (*done)(void* context, hy_status status, uint32_t flags);
} hy_collective;

typedef struct hy_channel hy_channel; /* one rank's end of a channel, defined by the transport */

/* Whatever the other ranks need in order to reach one end of a channel. The core sends it to
 * them. */
typedef struct hy_channel_address {
  uint8_t bytes[128];
} hy_channel_address;

/* A transport must never leave a rank waiting for ever. If one rank's collective fails, or the rank
 * leaves, the other ranks' collectives that depend on that rank must fail. */
typedef struct hy_transport {
  uint32_t size;
  /* Masks of what the transport supports, with the bit 1 << n for each HY_COLLECTIVE_,
   * HY_REDUCTION_ and HY_NUMBER_ value. A collective goes to the provider unless every rank's
   * driver supports it. Send, receive and send-receive count only if all three are supported. */
  uint32_t kinds;
  uint32_t reductions;
  uint32_t types;
  /* A name of 1 to 31 bytes. A channel uses the drivers' transport only if all of its ranks give
   * the same name. */
  const char* protocol;

  /* Creates one end of a channel, and fills in its address. `device` is NULL for a provider. The
   * core may destroy the end without ever connecting it. */
  hy_status (*create)(hy_device* device, hy_channel** channel, hy_channel_address* address);
  /* Connects the end to the others. All ranks make this call with the same addresses, in rank
   * order. The call may block. */
  hy_status (*connect)(hy_channel* channel, const hy_channel_address* addresses, uint32_t count,
                       uint32_t rank);
  /* Starts a collective, without blocking. Calls for one channel never overlap, and come in the
   * order of submission. Between each pair of ranks, sends match receives in order. An unmatched
   * send or receive holds up only later ones in the same direction between those two ranks. */
  void (*start)(hy_channel* channel, const hy_collective* collective);
  /* Takes this rank out of the channel. The other ranks' collectives must fail, with this code and
   * cause, if they need more from this rank than it has started. With `abandon`, this rank's own
   * unfinished collectives fail too. The core may call `leave` more than once, at any time after
   * `connect`. A `start` that races with `leave` must fail. */
  void (*leave)(hy_channel* channel, uint32_t code, const char* cause, bool abandon);
  /* Called once all of the end's collectives are done. If the end has not left the channel,
   * destroying it also leaves. */
  void (*destroy)(hy_channel* channel);
  /* Optional, for hang reports. Returns a rank that the collective is waiting for, or HY_NO_RANK.
   * The collective may be done already. */
  uint32_t (*awaited)(hy_channel* channel, const hy_collective* collective);
} hy_transport;

/* A driver extension, at version 1, whose table is a hy_transport. The spans are in the device's
 * own memory. All work that a collective waits for has completed before the collective starts. */
#define HY_EXTENSION_COLLECTIVES "collectives"

/* The results of hy_provider.poll. */
enum {
  HY_POLL_IDLE = 0,    /* the provider has nothing to do */
  HY_POLL_WAITING = 1, /* the provider needs more polls, but this one made no progress */
  HY_POLL_MOVED = 2
};

typedef struct hy_provider {
  uint32_t size;
  uint32_t version;
  const hy_transport* transport;
  /* Joins the job. The core calls this once in each process, and the call may block. It returns a
   * connected end of a channel of all the job's ranks. The core never destroys that end. */
  hy_status (*join)(hy_channel** channel, uint32_t* rank, uint32_t* count);
  /* Makes progress on collectives. The core calls this repeatedly, possibly from several threads at
   * once: while collectives are unfinished, and after `leave` or `destroy` until the result is
   * HY_POLL_IDLE. The call should be brief, and should not sleep. */
  uint32_t (*poll)(void);
} hy_provider;

/* A provider called NAME is the file libhalyard_provider_NAME.so, which exports this function and
 * does not link libhalyard. Keep `host`, return a table that stays valid for the life of the
 * process, and do nothing else. */
__attribute__((visibility("default"))) const hy_provider* halyard_provider_entry(
    const hy_host* host, const char* name);

#ifdef __cplusplus
}
#endif

#endif /* HALYARD_COLLECTIVES_H */
