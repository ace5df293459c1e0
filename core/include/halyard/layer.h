/* Layers watch, and may refuse, what applications ask of any device. A program attaches a
 * table of its own with halyard::attach_layer, and a plugin is loaded by name. The growth rules are
 * those of halyard/driver.h.
 *
 * Hooks run on whichever thread caused the event, a driver's included, and concurrently. They must
 * not call into Halyard, except for hy_host.error, hy_host.discard and hy_host.log. Any hook may be
 * NULL. Pointers are borrowed for the call, unless it says otherwise. Objects, operations and
 * scopes have ids from one series, which are never 0 and never reused. A layer that is attached
 * while work is under way may see the end of something whose beginning it missed. A layer ignores
 * kinds and flags that it does not know. */
#ifndef HALYARD_LAYER_H
#define HALYARD_LAYER_H

#include "halyard/driver.h"

#ifdef __cplusplus
extern "C" {
#endif

#define HY_LAYER_VERSION 1U

typedef struct hy_layer_timepoint {
  uint64_t semaphore;
  uint64_t value;
} hy_layer_timepoint;

typedef struct hy_layer_range {
  uint64_t buffer;
  uint64_t offset;
  uint64_t length;
} hy_layer_range;

/* The operation was never queued, so its semaphores stay as they were. */
enum { HY_OUTCOME_REFUSED = 1 };

/* How something ended. The code is 0 for success. */
typedef struct hy_layer_outcome {
  uint32_t code;
  uint32_t flags;
  const char* message;
} hy_layer_outcome;

/* ---- Objects ------------------------------------------------------------------------------- */

enum {
  HY_OBJECT_DEVICE = 0,
  HY_OBJECT_SEMAPHORE = 1,
  HY_OBJECT_BUFFER = 2,
  HY_OBJECT_EXECUTABLE = 3,
  HY_OBJECT_COMMAND_BUFFER = 4,
  HY_OBJECT_FILE = 5
};

enum {
  HY_OBJECT_BY_CORE = 1,         /* a semaphore or a buffer for the core's own transfers */
  HY_OBJECT_EARLIER = 2,         /* a buffer or an executable that is older than the layer */
  HY_OBJECT_MAPPABLE = 4,        /* a buffer that the host can map */
  HY_OBJECT_HOST_MEMORY = 8,     /* a buffer that was asked for as Memory::mappable */
  HY_OBJECT_QUEUE_ORDERED = 16,  /* a buffer that gets its storage from an operation */
  HY_OBJECT_SHARED = 32,         /* a buffer from interop, which others may write unseen */
  HY_OBJECT_CONSTANT = 64,       /* the host never changes the bytes at `host` */
  HY_OBJECT_STREAM = 128,        /* a file that ignores offsets, such as a pipe */
  HY_OBJECT_LOOSE_BINDINGS = 256 /* as ExecutableOptions::loose_bindings says */
};

/* Fields that do not belong to the kind are zero, and `fd` is -1. */
typedef struct hy_layer_object {
  uint32_t size;
  uint32_t kind;
  uint64_t id;
  /* Any bytes but NUL, or empty. At first a file has its path, and a device its URI, in the form
   * driver://index. */
  const char* name;
  uint64_t device; /* of a buffer, an executable or a command buffer */
  uint64_t group;  /* of a device: the same for those that were opened together */
  uint64_t value;  /* of a semaphore, at present */
  uint64_t length; /* of a buffer, or of a file in memory */
  /* The application's own memory behind a buffer or a file, which the host reads and writes with no
   * event. It is valid from the `submit` of an operation that uses it until its `complete`. */
  const void* host;
  const char* uri;                    /* of a device, as it was given, with its options */
  const hy_device_info* info;         /* of a device */
  const hy_executable_source* source; /* of an executable; NULL with HY_OBJECT_EARLIER */
  /* Of an executable, and valid until `destroyed`. Step through them by the first one's `size`. */
  const hy_entry* entries;
  uint32_t entry_count;
  int32_t fd; /* of a file that is not in memory; open while an operation on it is unfinished */
  uint32_t flags;
  uint32_t reserved;
} hy_layer_object;

/* ---- Operations ---------------------------------------------------------------------------- */

enum {
  HY_OPERATION_COMMANDS = 0, /* a command buffer, one command, or none for a barrier */
  HY_OPERATION_ALLOCATE = 1,
  HY_OPERATION_FREE = 2,
  HY_OPERATION_HOST_CALL = 3,
  HY_OPERATION_FILE_READ = 4,
  HY_OPERATION_FILE_WRITE = 5,
  /* Its slots are where it receives, and what it sends, of which one may be empty. A command buffer
   * with collectives appears as several operations, with semaphores between them. */
  HY_OPERATION_COLLECTIVE = 6
};

enum {
  HY_OPERATION_BY_CORE = 1,  /* a part of another operation, or of Buffer::read or Buffer::write */
  HY_OPERATION_BY_DRIVER = 2 /* a collective whose bytes the host does not see */
};

/* What a dispatch runs. */
typedef struct hy_layer_kernel {
  uint64_t executable;
  const hy_entry* entry; /* one of the executable's `entries` */
  uint64_t index;        /* its place among them */
} hy_layer_kernel;

typedef struct hy_layer_operation {
  uint32_t size;
  uint32_t kind;
  uint64_t id;
  uint64_t device;
  const hy_layer_timepoint* waits;
  const hy_layer_timepoint* signals;
  const hy_command* commands;
  const hy_layer_kernel* kernels; /* one for each command, all zeros unless that is a dispatch */
  const hy_layer_range* slots;    /* those of the commands, or else the operation's own ranges */
  uint32_t wait_count;
  uint32_t signal_count;
  uint32_t command_count;
  uint32_t slot_count;
  uint32_t queue;
  uint32_t flags;
  uint64_t command_buffer; /* or 0; its commands are the same each time, but its slots may differ */
  uint64_t file;           /* for a read or a write */
  uint64_t file_offset;
  const char* description; /* of a collective, with this process's rank; or NULL */
} hy_layer_operation;

/* Nanoseconds. */
typedef struct hy_layer_interval {
  uint64_t begin;
  uint64_t end;
} hy_layer_interval;

/* How finely the device is to time commands. The finest that any layer asks for applies. */
enum {
  HY_TIMING_NONE = 0,
  HY_TIMING_OPERATIONS = 1, /* all of an operation's commands share one interval */
  HY_TIMING_STAGES = 2,     /* the commands between two barriers do */
  HY_TIMING_COMMANDS = 3    /* each has its own, and for that they run one after another */
};

/* ---- The host ------------------------------------------------------------------------------ */

enum { HY_ACCESS_READ = 1, HY_ACCESS_WRITE = 2 };

enum {
  HY_HOST_MAP = 0,        /* the bytes stay valid until the HY_HOST_UNMAP of the same mapping */
  HY_HOST_FLUSH = 1,      /* the host has written through the mapping */
  HY_HOST_INVALIDATE = 2, /* it is about to read through it */
  HY_HOST_UNMAP = 3,
  HY_HOST_WRITE = 4,   /* Buffer::write has stored these bytes */
  HY_HOST_READ = 5,    /* Buffer::read has fetched these bytes */
  HY_HOST_TRANSFER = 6 /* a file operation or a collective moves these bytes, in any order */
};

/* The core's own mappings and staging do not appear. */
typedef struct hy_layer_access {
  uint32_t size;
  uint32_t kind;
  hy_layer_range range;
  const void* bytes;  /* those of the range */
  uint64_t mapping;   /* an id, for the first four kinds */
  uint64_t operation; /* for HY_HOST_TRANSFER */
  uint32_t access;    /* what happens to the buffer */
  uint32_t reserved;
} hy_layer_access;

enum {
  HY_ACTIVITY_JOB = 0,     /* items of a driver's job, on a worker or on a thread that helps */
  HY_ACTIVITY_TASK = 1,    /* asynchronous tasks, on a worker */
  HY_ACTIVITY_IO_READ = 2, /* one request of a proactor; those of one proactor overlap */
  HY_ACTIVITY_IO_WRITE = 3,
  HY_ACTIVITY_IO_OTHER = 4
};

#define HY_NO_WORKER UINT32_MAX

typedef struct hy_layer_activity {
  uint32_t size;
  uint32_t kind;
  hy_layer_interval time; /* on CLOCK_MONOTONIC */
  uint64_t amount;        /* items, tasks or bytes */
  const void* entry;      /* hy_entry.handle of the kernel that a job runs, or NULL */
  uint32_t place; /* the worker's number or HY_NO_WORKER, or for I/O the proactor's number */
  uint32_t reserved;
  uint64_t operation; /* the timed operation that a job works for, or 0 if that is not known */
} hy_layer_activity;

/* One of a device's two pools, in bytes. */
typedef struct hy_layer_memory {
  uint32_t size;
  uint32_t staging; /* 1 for the pool of the core's own transfers */
  uint64_t device;
  uint64_t reserved; /* taken from the driver */
  uint64_t used;     /* of that, in live buffers */
} hy_layer_memory;

/* ---- The hooks ----------------------------------------------------------------------------- */

typedef struct hy_layer {
  uint32_t size;
  uint32_t version;
  void* self;

  void (*attached)(void* self, const hy_host* host);
  /* The last call, made when every other has returned. Operations may still be unfinished. An error
   * says that the layer could not finish its job. It never comes in a child that forked. */
  hy_status (*detached)(void* self);

  /* Comes once, and returns before any other hook mentions the object: when a device, a buffer or
   * an executable is made, and at first use for the rest and for what is older than the layer. */
  void (*introduce)(void* self, const hy_layer_object* object);
  void (*renamed)(void* self, uint64_t object, const char* name);
  /* No handle, mapping or operation refers to it any more. A device goes after what it holds. */
  void (*destroyed)(void* self, uint64_t object);
  /* The device takes no more of the application's work, and cancels what can never start. */
  void (*closing)(void* self, uint64_t device);

  /* A valid operation, before it is queued. An error refuses it, and goes to the caller. */
  hy_status (*submit)(void* self, const hy_layer_operation* operation);
  /* It is about to start, in the core or on the device, which may still have to wait for work that
   * it has already. An error fails it instead, and HY_DEVICE_LOST fails all of its device's work.
   */
  hy_status (*hand_over)(void* self, uint64_t operation);
  /* A core thread runs it: a host call, or commands that the core emulates. What this thread does
   * between the two calls is a part of the operation. */
  void (*call_begin)(void* self, uint64_t operation);
  void (*call_end)(void* self, uint64_t operation);
  /* Comes before `complete`, if timing was asked for and the commands ran with success. There is an
   * interval for each command, on the device's clock, of which only differences have a meaning. A
   * device without timestamps is timed by the host, for HY_TIMING_COMMANDS alone. */
  void (*timed)(void* self, uint64_t operation, const hy_layer_interval* intervals, uint32_t count);
  /* It ended, and its signals follow. Or a layer or a closed device refused it. */
  void (*complete)(void* self, uint64_t operation, hy_layer_outcome outcome);

  /* The host is about to signal a semaphore, or to fail it. */
  void (*host_signal)(void* self, hy_layer_timepoint timepoint, hy_layer_outcome outcome);
  /* Both calls for a wait come on the waiting thread. The core's own waits do not appear. */
  void (*wait_begin)(void* self, const hy_layer_timepoint* timepoints, uint32_t count, bool any);
  void (*wait_end)(void* self, hy_layer_outcome outcome);
  /* The application is about to learn that these are reached or have failed: from a wait (before
   * its `wait_end`), a query, a callback, a coroutine or a descriptor. It may learn the same thing
   * many times. For export_sync this comes at once, although they may be pending. */
  void (*observed)(void* self, const hy_layer_timepoint* timepoints, uint32_t count);
  void (*access)(void* self, const hy_layer_access* access);

  /* Scopes of one thread nest, unless one was moved: then it may end on any thread. */
  void (*scope_begin)(void* self, uint64_t scope, const char* name);
  void (*scope_end)(void* self, uint64_t scope);

  /* It has just ended. A job or a task is reported by the thread that ran it. */
  void (*activity)(void* self, const hy_layer_activity* activity);
  /* A pool has changed. Calls for one pool never overlap. */
  void (*memory)(void* self, const hy_layer_memory* memory);

  /* The core is about to ask a driver for a block of memory, or to load an executable. An error
   * stands in for the driver's answer. */
  hy_status (*allocate)(void* self, uint64_t device, uint64_t length);
  hy_status (*load)(void* self, uint64_t device, const hy_executable_source* source);

  uint32_t timing; /* for `timed` */
  uint32_t reserved;
} hy_layer;

/* ---- The plugin ---------------------------------------------------------------------------- */

/* The options of NAME?key=value&..., which are read as hy_host reads those of a device. */
typedef struct hy_layer_options {
  uint32_t size;
  uint32_t reserved;
  const char* (*text)(const struct hy_layer_options* options, const char* key);
  hy_status (*number)(const struct hy_layer_options* options, const char* key, uint64_t max,
                      uint64_t* value);
} hy_layer_options;

typedef struct hy_layer_plugin {
  uint32_t size;
  uint32_t version;
  const char* const* options; /* the keys that it reads, ending with NULL; or NULL */
  /* Makes one layer, of which there may be several at once. *layer must stay valid until its
   * `detached`, which comes at the latest when the process calls exit. */
  hy_status (*create)(const hy_layer_options* options, const hy_layer** layer);
} hy_layer_plugin;

/* A layer NAME is the file libhalyard_layer_NAME.so, which exports this and does not link
 * libhalyard. It is called once for each name under which the file is loaded. Keep `host`, return a
 * table that lives for good, and do nothing else. */
__attribute__((visibility("default"))) const hy_layer_plugin* halyard_layer_entry(
    const hy_host* host, const char* name);

#ifdef __cplusplus
}
#endif

#endif /* HALYARD_LAYER_H */
