/* The interface of layers. A layer watches, and may refuse, what applications ask of any device. A
 * program attaches its own table of hooks with halyard::attach_layer, or loads a layer plugin by
 * name. Structs grow by the rules of halyard/driver.h.
 *
 * Hooks run concurrently, on whichever thread caused the event, including a driver's thread. A hook
 * must not call into Halyard, except for hy_host.error, hy_host.discard and hy_host.log. Any hook
 * may be NULL. A pointer is borrowed only for the call, unless a comment says otherwise.
 *
 * Objects, operations and scopes take their ids from one series, and an id is never 0 and never
 * reused. A layer that is attached while work is under way may see the end of something whose
 * beginning it missed. A layer must ignore kinds and flags that it does not know. */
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

/* A flag of hy_layer_outcome. The operation was never queued, so its semaphores are unchanged. */
enum { HY_OUTCOME_REFUSED = 1 };

/* How an operation or a wait ended. `code` is 0 for success, or an error code of
 * halyard/driver.h. */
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

/* The bits of hy_layer_object.flags. */
enum {
  HY_OBJECT_BY_CORE = 1,         /* a semaphore or a buffer for the core's own transfers */
  HY_OBJECT_EARLIER = 2,         /* a buffer or an executable made before the layer was attached */
  HY_OBJECT_MAPPABLE = 4,        /* a buffer that the host can map */
  HY_OBJECT_HOST_MEMORY = 8,     /* a buffer that was asked for as Memory::mappable */
  HY_OBJECT_QUEUE_ORDERED = 16,  /* a buffer that gets its storage from an operation */
  HY_OBJECT_SHARED = 32,         /* an interop buffer, which others may write with no event */
  HY_OBJECT_CONSTANT = 64,       /* the host never changes the bytes at `host` */
  HY_OBJECT_STREAM = 128,        /* a file that ignores offsets, such as a pipe */
  HY_OBJECT_LOOSE_BINDINGS = 256 /* see ExecutableOptions::loose_bindings */
};

/* Describes one object. Fields that do not apply to its kind are zero, except that `fd` is -1. */
typedef struct hy_layer_object {
  uint32_t size;
  uint32_t kind;
  uint64_t id;
  /* The name may be empty, and may hold any bytes but NUL. Until the application sets a name, a
   * file has its path, and a device has its URI in the form driver://index. */
  const char* name;
  uint64_t device; /* of a buffer, an executable or a command buffer */
  uint64_t group;  /* of a device; equal for devices that were opened together */
  uint64_t value;  /* the current value of a semaphore */
  uint64_t length; /* of a buffer, or of a file in memory */
  /* The application's own memory behind a buffer or a file. The host reads and writes this memory
   * with no event. The pointer is valid from the `submit` of an operation that uses the object
   * until that operation's `complete`. */
  const void* host;
  const char* uri;                    /* of a device, as it was given, with its options */
  const hy_device_info* info;         /* of a device */
  const hy_executable_source* source; /* of an executable; NULL with HY_OBJECT_EARLIER */
  /* The entries of an executable, which are valid until `destroyed`. The stride of the array is the
   * first entry's `size`. */
  const hy_entry* entries;
  uint32_t entry_count;
  /* The descriptor of a file that is not in memory. It stays open while an operation on the file is
   * unfinished. */
  int32_t fd;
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
  /* A collective has two slots: first the range that it receives into, and then the range that it
   * sends. Either may be empty. A command buffer with collectives appears as several operations,
   * with semaphores between them. */
  HY_OPERATION_COLLECTIVE = 6
};

enum {
  HY_OPERATION_BY_CORE = 1,  /* a part of another operation, or of Buffer::read or Buffer::write */
  HY_OPERATION_BY_DRIVER = 2 /* a collective whose bytes the host does not see */
};

/* The kernel that a dispatch runs. */
typedef struct hy_layer_kernel {
  uint64_t executable;
  const hy_entry* entry; /* one of the executable's `entries` */
  uint64_t index;        /* the entry's position in that array */
} hy_layer_kernel;

/* Describes one operation, which is one call of a Queue or a part of one. */
typedef struct hy_layer_operation {
  uint32_t size;
  uint32_t kind;
  uint64_t id;
  uint64_t device;
  const hy_layer_timepoint* waits;
  const hy_layer_timepoint* signals;
  const hy_command* commands;
  const hy_layer_kernel* kernels; /* one for each command, all zeros unless that is a dispatch */
  const hy_layer_range* slots; /* the slots of the commands, or else the operation's own ranges */
  uint32_t wait_count;
  uint32_t signal_count;
  uint32_t command_count;
  uint32_t slot_count;
  uint32_t queue;
  uint32_t flags;
  /* The command buffer's id, or 0. A command buffer has the same commands each time, but its slots
   * may differ. */
  uint64_t command_buffer;
  uint64_t file; /* for a read or a write */
  uint64_t file_offset;
  const char* description; /* of a collective, with this process's rank; or NULL */
} hy_layer_operation;

/* The two times are in nanoseconds. */
typedef struct hy_layer_interval {
  uint64_t begin;
  uint64_t end;
} hy_layer_interval;

/* How finely the device times commands. The finest level that any layer asks for applies. */
enum {
  HY_TIMING_NONE = 0,
  HY_TIMING_OPERATIONS = 1, /* all of an operation's commands share one interval */
  HY_TIMING_STAGES = 2,     /* the commands between two barriers share one interval */
  HY_TIMING_COMMANDS = 3    /* each command has its own, so they run one after another */
};

/* ---- The host ------------------------------------------------------------------------------ */

enum { HY_ACCESS_READ = 1, HY_ACCESS_WRITE = 2 };

/* The kinds of hy_layer_access. */
enum {
  HY_HOST_MAP = 0,        /* the bytes stay valid until the HY_HOST_UNMAP of the same mapping */
  HY_HOST_FLUSH = 1,      /* the host has written through the mapping */
  HY_HOST_INVALIDATE = 2, /* the host is about to read through the mapping */
  HY_HOST_UNMAP = 3,
  HY_HOST_WRITE = 4,   /* Buffer::write has stored these bytes */
  HY_HOST_READ = 5,    /* Buffer::read has fetched these bytes */
  HY_HOST_TRANSFER = 6 /* a file operation or a collective moves these bytes, in any order */
};

/* Describes the host's access to a buffer. The core's own mappings and staging are not reported. */
typedef struct hy_layer_access {
  uint32_t size;
  uint32_t kind;
  hy_layer_range range;
  const void* bytes;  /* the contents of the range */
  uint64_t mapping;   /* the mapping's id, for the first four kinds */
  uint64_t operation; /* for HY_HOST_TRANSFER */
  uint32_t access;    /* HY_ACCESS_ bits: whether the buffer is read or written */
  uint32_t reserved;
} hy_layer_access;

enum {
  HY_ACTIVITY_JOB = 0,     /* items of a driver's job, on a worker or on a thread that helps */
  HY_ACTIVITY_TASK = 1,    /* asynchronous tasks, on a worker */
  HY_ACTIVITY_IO_READ = 2, /* one request of a proactor, whose requests may overlap */
  HY_ACTIVITY_IO_WRITE = 3,
  HY_ACTIVITY_IO_OTHER = 4
};

#define HY_NO_WORKER UINT32_MAX

/* Describes a stretch of work that a worker or a proactor has done. */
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

/* The state of one of a device's two pools, in bytes. */
typedef struct hy_layer_memory {
  uint32_t size;
  uint32_t staging; /* 1 for the pool of the core's own transfers */
  uint64_t device;
  uint64_t reserved; /* taken from the driver */
  uint64_t used;     /* the part of `reserved` that is in live buffers */
} hy_layer_memory;

/* ---- The hooks ----------------------------------------------------------------------------- */

typedef struct hy_layer {
  uint32_t size;
  uint32_t version;
  /* The layer's own state, which is the first argument of every hook. */
  void* self;

  /* The first call, made before any other hook. */
  void (*attached)(void* self, const hy_host* host);
  /* The last call, made when every other hook has returned. Operations may still be unfinished.
   * Return an error if the layer could not finish its job. A forked child never makes this call for
   * its parent's layers. */
  hy_status (*detached)(void* self);

  /* Called once for each object, and returns before any other hook mentions that object. A device,
   * a buffer or an executable is introduced when it is made. Other objects, and objects that are
   * older than the layer, are introduced at their next use. */
  void (*introduce)(void* self, const hy_layer_object* object);
  void (*renamed)(void* self, uint64_t object, const char* name);
  /* No handle, mapping or operation refers to the object any more. A device is destroyed after the
   * objects that belong to it. */
  void (*destroyed)(void* self, uint64_t object);
  /* The device accepts no more of the application's work, and cancels work that can never start. */
  void (*closing)(void* self, uint64_t device);

  /* Called for each valid operation, before it is queued. An error refuses the operation, and is
   * returned to the application. */
  hy_status (*submit)(void* self, const hy_layer_operation* operation);
  /* The operation is about to start, in the core or on the device. The device may still have to
   * wait for work that it was given earlier. An error fails the operation instead, and
   * HY_DEVICE_LOST fails all work of the operation's device. */
  hy_status (*hand_over)(void* self, uint64_t operation);
  /* These two surround the time in which a core thread runs the operation, which is a host call or
   * commands that the core emulates. Whatever that thread does in between is part of the
   * operation. */
  void (*call_begin)(void* self, uint64_t operation);
  void (*call_end)(void* self, uint64_t operation);
  /* Called before `complete`, if a layer asked for timing and the commands succeeded. There is one
   * interval for each command. The times are on the device's clock, so only their differences are
   * meaningful. The host times a device that has no timestamps, but only for HY_TIMING_COMMANDS. */
  void (*timed)(void* self, uint64_t operation, const hy_layer_interval* intervals, uint32_t count);
  /* The operation has ended, and its semaphores change next. This is also called when a layer or a
   * closed device has refused the operation. */
  void (*complete)(void* self, uint64_t operation, hy_layer_outcome outcome);

  /* The host is about to signal a semaphore, or to fail it. */
  void (*host_signal)(void* self, hy_layer_timepoint timepoint, hy_layer_outcome outcome);
  /* The waiting thread makes both calls for a wait. The core's own waits are not reported. */
  void (*wait_begin)(void* self, const hy_layer_timepoint* timepoints, uint32_t count, bool any);
  void (*wait_end)(void* self, hy_layer_outcome outcome);
  /* The application is about to learn that these timepoints are reached or have failed. It learns
   * that from a wait (before the wait's `wait_end`), a query, a callback, a coroutine or a
   * descriptor, and may learn the same thing many times. export_sync calls this immediately,
   * although its timepoints may be pending. */
  void (*observed)(void* self, const hy_layer_timepoint* timepoints, uint32_t count);
  void (*access)(void* self, const hy_layer_access* access);

  /* The scopes of one thread nest. A Scope object that was moved is the exception, and may end on
   * any thread. */
  void (*scope_begin)(void* self, uint64_t scope, const char* name);
  void (*scope_end)(void* self, uint64_t scope);

  /* The activity has just ended. A job or a task is reported by the thread that ran it. */
  void (*activity)(void* self, const hy_layer_activity* activity);
  /* A pool's totals have changed. Calls for one pool never overlap. */
  void (*memory)(void* self, const hy_layer_memory* memory);

  /* The core is about to ask a driver for a block of memory, or to load an executable. If the hook
   * returns an error, the core uses that as the driver's answer, and does not call the driver. */
  hy_status (*allocate)(void* self, uint64_t device, uint64_t length);
  hy_status (*load)(void* self, uint64_t device, const hy_executable_source* source);

  uint32_t timing; /* the HY_TIMING_ level that `timed` needs */
  uint32_t reserved;

  /* What a device with the counters extension measures. The core reads that ten times a second,
   * from the device's first operation until it closes. */
  void (*counters)(void* self, uint64_t device, const hy_counter* counters, uint32_t count);
} hy_layer;

/* ---- The plugin ---------------------------------------------------------------------------- */

/* Reads the options of NAME?key=value&... The two functions behave as hy_host.option_text and
 * hy_host.option_number do. */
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
  const char* const* options; /* the keys that the layer reads, ending with NULL; or NULL */
  /* Makes one layer. Several layers of one plugin may exist at once. *layer must stay valid until
   * its `detached` hook, which is called at the latest when the process calls exit. */
  hy_status (*create)(const hy_layer_options* options, const hy_layer** layer);
} hy_layer_plugin;

/* A layer called NAME is the file libhalyard_layer_NAME.so, which exports this function and does
 * not link libhalyard. The function is called once for each name under which the file is loaded.
 * Keep `host`, return a table that stays valid for the life of the process, and do nothing else. */
__attribute__((visibility("default"))) const hy_layer_plugin* halyard_layer_entry(
    const hy_host* host, const char* name);

#ifdef __cplusplus
}
#endif

#endif /* HALYARD_LAYER_H */
