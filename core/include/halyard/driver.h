/* The whole contract between the Halyard core and a driver, in C11.
 *
 * A driver called NAME is the file libhalyard_driver_NAME.so. The file exports
 * halyard_driver_entry, and does not link libhalyard. The core checks every argument, and holds
 * work back until the work can finish. So a driver sees only valid work, and reports only the
 * errors that no caller could foresee.
 *
 * Growth: a struct that starts with `size` grows only at its end, and the side that fills it in
 * sets `size` to its own sizeof. The core reads fields past a driver's `size` as zero. A driver
 * tests HY_HAS before it reads a field that was added after ABI version 1. Such a struct has no
 * trailing padding, which could be mistaken for a field. In an array of such structs, the first
 * element's `size` is the stride. Structs without `size` never change.
 *
 * Unless a comment says otherwise, any function may be called from any thread, concurrently with
 * other calls, and a pointer is borrowed only for the call. No C++ exception may cross this
 * interface. */
#ifndef HALYARD_DRIVER_H
#define HALYARD_DRIVER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Changes only if the tables stop being compatible. Additions do not change the version. */
#define HY_ABI_VERSION 1U

/* Whether the sized struct that `object` points to is long enough to have the field. */
#define HY_HAS(type, object, field) ((object)->size > offsetof(type, field))

/* ---- Errors and logging -------------------------------------------------------------------- */

/* HY_OK, or an error from hy_host.error. Returning or passing an error to the core transfers its
 * ownership. Free any other error with hy_host.discard. */
typedef struct hy_error* hy_status;
#define HY_OK ((hy_status)0)

enum {
  HY_INVALID_ARGUMENT = 1,
  HY_NOT_FOUND = 2,
  HY_OUT_OF_RANGE = 3,
  HY_OUT_OF_MEMORY = 4,
  HY_UNSUPPORTED = 5,
  HY_UNAVAILABLE = 6, /* the backend or its hardware is absent */
  HY_FAILED_PRECONDITION = 7,
  HY_DEADLINE_EXCEEDED = 8,
  HY_CANCELLED = 9,
  HY_ABORTED = 10, /* a kernel or a host call reported failure */
  HY_DEVICE_LOST = 11,
  HY_IO_ERROR = 12,
  HY_INTERNAL = 13
};

enum { HY_LOG_ERROR = 0, HY_LOG_WARNING = 1, HY_LOG_INFO = 2, HY_LOG_DEBUG = 3 };

/* ---- Describing a device ------------------------------------------------------------------- */

enum { HY_KIND_OTHER = 0, HY_KIND_CPU = 1, HY_KIND_DISCRETE = 2, HY_KIND_INTEGRATED = 3 };

/* Every queue does transfers, and queue 0 must also dispatch. If a queue has HY_QUEUE_DISPATCH but
 * not HY_QUEUE_DISPATCH_INDIRECT, the core reads an indirect grid itself, and gives the driver a
 * direct dispatch. */
enum { HY_QUEUE_DISPATCH = 1, HY_QUEUE_DISPATCH_INDIRECT = 2 };

typedef struct hy_queue_info {
  uint32_t size;
  uint32_t flags;
} hy_queue_info;

enum {
  HY_HEAP_DEVICE_LOCAL = 1, /* the fastest memory for kernels */
  HY_HEAP_MAPPABLE = 2,     /* `allocate` gives a host address */
  HY_HEAP_CACHED = 4,       /* the host reads quickly through that address */
  HY_HEAP_NON_COHERENT = 8, /* needs the non_coherent extension */
  /* The heap is the same memory as heap 0, and heap 0's capacity limits the two together. */
  HY_HEAP_SHARES_CAPACITY = 16,
  HY_HEAP_DMA = 32 /* the host reaches the heap through the dma extension, and cannot map it */
};

/* One kind of memory. The sizes are in bytes. At least one heap needs HY_HEAP_MAPPABLE or
 * HY_HEAP_DMA. */
typedef struct hy_heap_info {
  uint32_t size;
  uint32_t flags;
  uint64_t capacity;       /* limits the core's pool; a little staging may come on top */
  uint64_t max_allocation; /* the largest block that the core will ask for */
  /* The unit of flushing and invalidating, which no two buffers share. It is a power of two, and 0
   * means 1. */
  uint64_t atom;
} hy_heap_info;

/* A fact about a device for which hy_device_info has no field. Both members are strings. */
typedef struct hy_property {
  const char* name;
  const char* value;
} hy_property;

/* The bits of hy_device_info.flags. */
enum {
  /* A thread that waits with no deadline runs the device's work. A wait with a deadline does
   * not. */
  HY_DEVICE_WAITERS_RUN_WORK = 1,
  /* load_executable reads hy_executable_source.wide_specializations. */
  HY_DEVICE_WIDE_SPECIALIZATIONS = 2,
  /* Only one instance can be open at a time, as on a board that takes one client. */
  HY_DEVICE_ONE_CLIENT = 4,
  /* `poll` always returns when its timeout expires. A thread that waits for work may then call it
   * in place of the core's own thread, which saves waking one. The fence vtable overrides this. */
  HY_DEVICE_WAITERS_POLL = 8
};

typedef struct hy_device_info {
  uint32_t size;
  uint32_t kind;
  const char* name;
  uint8_t uuid[16];           /* unique among the driver's devices */
  const char* const* ids;     /* compiled programs' names for the device; ends with NULL */
  const char* const* formats; /* executable formats, the default first; ends with NULL */
  const hy_queue_info* queues;
  const hy_heap_info* heaps; /* best first */
  uint32_t queue_count;
  uint32_t heap_count;
  int32_t numa_node;    /* the operating system's number, or -1 */
  uint32_t concurrency; /* workgroups that can run at once, or 0 if unknown */
  uint32_t max_workgroups[3];
  uint32_t max_bindings;
  uint32_t max_constants;     /* 32-bit words */
  uint32_t binding_alignment; /* a power of two */
  uint64_t max_binding_length;
  /* The core turns any fill or update that does not meet the next three limits into copies. */
  uint32_t fill_alignment;   /* a power of two, for offset and length; 0 if there is no fill */
  uint32_t update_alignment; /* the same for updates */
  uint64_t max_update_length;
  /* The alignment of a copy's two offsets and its length. It is a power of two up to 4096, and 0
   * means 1. The core moves unaligned bytes through the host. binding_alignment must be at least as
   * large. */
  uint32_t copy_alignment;
  uint32_t flags;
  const hy_property* properties; /* NULL, or a list that ends with a NULL name */
  const char* driver_version;    /* these two may be NULL */
  const char* firmware_version;
  /* The most commands in one submission, barriers included, or 0 for any number. The core divides a
   * longer list, and starts each part after the one before. */
  uint32_t max_commands;
  uint32_t reserved;
} hy_device_info;

/* ---- Memory and executables ---------------------------------------------------------------- */

/* A large block of memory, which the core's pool divides among buffers. */
typedef struct hy_memory {
  void* handle;
  /* The host address, aligned to 64 bytes and mapped until the block is freed. It is NULL if the
   * heap is not mappable. */
  void* host;
} hy_memory;

/* The bits of a specialisation constant of up to 32 bits. */
typedef struct hy_specialization {
  uint32_t id;
  uint32_t value;
} hy_specialization;

/* The bits of a 64-bit specialisation constant. */
typedef struct hy_wide_specialization {
  uint32_t id;
  uint32_t reserved;
  uint64_t value;
} hy_wide_specialization;

/* How to launch an entry point whose format leaves that to the caller. */
typedef struct hy_launch {
  uint32_t size;
  uint32_t workgroup_size[3]; /* all 0 if the caller gave no size */
  uint32_t shared_memory;     /* bytes for each workgroup, on top of what the entry declares */
  uint32_t reserved;
  const char* entry; /* the entry's name, or NULL for every entry that no other launch names */
  /* The number of invocations in a subgroup that the entry was compiled for, or 0 for any. The core
   * refuses to dispatch the entry unless hy_entry.subgroup_size confirms it. */
  uint32_t subgroup_size;
  uint32_t reserved2;
} hy_launch;

/* An executable to load. The source is borrowed for the call, so the driver copies whatever it will
 * need later. */
typedef struct hy_executable_source {
  uint32_t size;
  uint32_t specialization_count;
  const hy_specialization* specializations;
  const char* format; /* one of hy_device_info.formats */
  const void* data;   /* may have any alignment, and may be damaged */
  uint64_t length;
  /* A driver whose formats fix the workgroup size can ignore the launches. The core compares each
   * with hy_entry.workgroup_size. */
  const hy_launch* launches;
  uint32_t launch_count;
  uint32_t wide_specialization_count;
  const hy_wide_specialization* wide_specializations; /* see HY_DEVICE_WIDE_SPECIALIZATIONS */
} hy_executable_source;

/* Returns the launch that applies to the named entry, or all zeros if there is none. */
static inline hy_launch hy_find_launch(const hy_executable_source* source, const char* entry) {
  hy_launch found = {0, {0, 0, 0}, 0, 0, NULL, 0, 0};
  for (uint32_t i = 0; i < source->launch_count; ++i) {
    const size_t stride = source->launches->size;
    const hy_launch* launch = (const hy_launch*)((const char*)source->launches + i * stride);
    if (launch->entry ? __builtin_strcmp(launch->entry, entry) == 0 : !found.entry) {
      __builtin_memcpy(&found, launch, stride < sizeof(found) ? stride : sizeof(found));
    }
  }
  return found;
}

#define HY_ANY_COUNT UINT32_MAX /* a count that the format omits, so the core does not check it */

enum {
  /* The kernel reaches memory through device addresses that the application gives it, so its
   * bindings do not show all that it reads and writes. */
  HY_ENTRY_RAW_ADDRESSES = 1
};

/* One entry point of a loaded executable, that is, one kernel. */
typedef struct hy_entry {
  uint32_t size;
  uint32_t binding_count;
  uint32_t constant_count;
  uint32_t workgroup_size[3];
  const char* name;
  void* handle; /* the core passes this back as hy_dispatch.entry */
  /* NULL, or the reason why the entry cannot run. The core reports the reason to any caller that
   * dispatches the entry. An entry with a problem needs only `size` and `name` besides. */
  const char* problem;
  /* Optional, for layers and for the check of constant buffers. One letter for each binding: 'r' if
   * the kernel only reads the binding, 'w' if the kernel may write it, and 'a' if the kernel uses
   * only atomics on it. '?' means that the format does not say, which also applies to bindings past
   * the end of the string. */
  const char* access;
  /* Optional. One letter for each 32-bit word of the constants. 'f' is a float and 'i' an integer.
   * 'F' and 'I' are their 64-bit forms, and '-' is the second word of such a value, or the padding
   * before it. '?' means that the format does not say, which also applies to words past the end of
   * the string. */
  const char* constant_types;
  /* Optional. The number that the kernel's source gives to each of the binding_count bindings. The
   * numbers rise, and are all below numbered_binding_count. An application may then give
   * numbered_binding_count ranges, one for each number. The core drops the unused ranges, so the
   * driver always gets binding_count of them. */
  const uint32_t* binding_numbers;
  uint32_t numbered_binding_count;
  uint32_t subgroup_size; /* the guaranteed size of the entry's subgroups, or 0 */
  uint32_t flags;
  uint32_t reserved;
} hy_entry;

/* A loaded executable. The driver owns the entries, and keeps them valid until free_executable. */
typedef struct hy_executable {
  void* handle;
  const hy_entry* entries;
  uint32_t entry_count;
} hy_executable;

/* ---- Work ---------------------------------------------------------------------------------- */

/* A range of bytes in one block. `host` is the address of the range's first byte, or NULL if the
 * block is not mapped. */
typedef struct hy_span {
  void* memory; /* hy_memory.handle */
  void* host;
  uint64_t offset;
  uint64_t length;
} hy_span;

#define HY_WHOLE UINT64_MAX

/* A range of bytes in one of hy_submission.slots. hy_resolve turns a range into a span. */
typedef struct hy_range {
  uint64_t offset;
  uint64_t length; /* HY_WHOLE means the rest of the slot */
  uint32_t slot;
  uint32_t reserved;
} hy_range;

/* A fill, an update or a copy is never empty, and a copy's two ranges never overlap. */
typedef struct hy_fill {
  hy_range target;
  uint8_t pattern[4]; /* byte i of the target gets pattern[i % 4] */
} hy_fill;

typedef struct hy_update {
  hy_range target;
  const void* data;
} hy_update;

typedef struct hy_copy {
  hy_range source;
  hy_range target;
} hy_copy;

/* A direct grid is never empty. An indirect grid is three uint32_t, aligned to 4 bytes, which the
 * driver reads when the command runs. If a count exceeds max_workgroups, skip the command and fail
 * the submission with HY_OUT_OF_RANGE. A binding may be empty, and may overlap another binding. */
typedef struct hy_dispatch {
  void* entry;
  const hy_range* bindings;
  const uint32_t* constants;
  uint32_t binding_count;
  uint32_t constant_count;
  union {
    uint32_t direct[3];
    hy_range indirect;
  } grid;
} hy_dispatch;

/* The kinds of command. A kind that is added later reaches only drivers that declare support for
 * it. */
enum {
  HY_COMMAND_BARRIER = 0, /* commands may run in any order, except across a barrier */
  HY_COMMAND_FILL = 1,
  HY_COMMAND_UPDATE = 2,
  HY_COMMAND_COPY = 3,
  HY_COMMAND_DISPATCH = 4,
  HY_COMMAND_DISPATCH_INDIRECT = 5,
  HY_COMMAND_TIMESTAMP = 6, /* only with the timestamps extension */
  HY_COMMAND_AWAIT = 7      /* only with import_sync of the interop extension */
};

typedef struct hy_command {
  uint32_t kind;
  uint32_t reserved;
  union {
    hy_fill fill;
    hy_update update;
    hy_copy copy;
    hy_dispatch dispatch;
    hy_range timestamp;
    void* await;
  } as;
} hy_command;

/* The wait only keeps two unrelated users of the same memory apart, so it passes on no failure. */
enum { HY_TIMEPOINT_ORDER_ONLY = 1 };

/* Names one submission. Each queue numbers its submissions with the serials 1, 2, 3 and so on,
 * without gaps. */
typedef struct hy_timepoint {
  uint64_t serial;
  uint32_t queue;
  uint32_t flags;
} hy_timepoint;

/* A list of commands for one queue, which may be empty. The core owns the submission. Once the
 * driver has accepted it, the submission and everything that it points to stay valid and unchanged
 * until the driver completes it. If `submit` returns an error, the submission's memory and
 * executables stay valid until its serial is completed.
 *
 * Submissions may run and complete in any order that `waits` allows. A submission must see the
 * host's earlier writes, and the writes of every submission that completed before the core gave
 * this one to the driver. */
typedef struct hy_submission {
  uint32_t size;
  uint32_t queue;
  uint64_t serial;
  const hy_command* commands;
  const hy_span* slots;
  const hy_timepoint* waits; /* empty, unless the semaphore vtable is in use */
  uint32_t command_count;
  uint32_t slot_count;
  uint32_t wait_count;
  uint32_t reserved;
  void** prepared;    /* NULL, unless the driver has the prepared extension */
  uint64_t operation; /* the id by which layers time it, or 0; see hy_job.operation */
} hy_submission;

/* Returns the bytes that one of the submission's ranges refers to. */
static inline hy_span hy_resolve(const hy_submission* submission, hy_range range) {
  hy_span span = submission->slots[range.slot];
  if (span.host) {
    span.host = (char*)span.host + range.offset;
  }
  span.offset += range.offset;
  span.length = range.length == HY_WHOLE ? span.length - range.offset : range.length;
  return span;
}

/* ---- Host services ------------------------------------------------------------------------- */

typedef struct hy_core hy_core;     /* the core's side of one open device */
typedef struct hy_waiter hy_waiter; /* a thread inside hy_fence_vtable.wait */
typedef struct hy_crew hy_crew;     /* a share of the process's one pool of CPU workers */

typedef struct hy_worker {
  uint32_t size;
  uint32_t index; /* below the crew's size (or 0), and unique among the threads of one job */
} hy_worker;

/* Parallel work on the items 0 to count - 1. Workers call `run` for the items from `first` to end -
 * 1, with denormals flushed to zero and rounding to nearest. Posting copies this struct, and
 * `context` must stay valid until `done`. */
typedef struct hy_job {
  uint32_t size;
  uint32_t reserved;
  uint64_t count; /* from 1 to 2^62 */
  uint64_t tag;   /* hy_host.help selects jobs by this tag */
  void* context;
  void (*run)(void* context, uint64_t first, uint64_t end, const hy_worker* worker);
  /* Called once, after every call of `run` has returned. The writes of those calls are visible. */
  void (*done)(void* context);
  const void* entry;  /* optional, for layers: the hy_dispatch.entry that the job runs */
  uint64_t operation; /* optional, for profiles: hy_submission.operation */
} hy_job;

enum {
  HY_IO_READ = 0,
  HY_IO_WRITE = 1,
  HY_IO_SYNC = 2,
  HY_IO_TIMER = 3,
  HY_IO_READABLE = 4,
  HY_IO_WRITABLE = 5
};

/* A read or a write transfers all of its bytes, or fails. The driver keeps the descriptor and the
 * bytes valid until `done`. `done` is called once, on the proactor's thread, and must not block. */
typedef struct hy_io_request {
  uint32_t size;
  uint32_t kind;
  int32_t fd;
  uint32_t reserved;
  void* data;
  uint64_t length; /* in bytes, or in nanoseconds for a timer */
  uint64_t offset;
  void* context;
  void (*done)(void* context, hy_status status); /* takes ownership of the status */
} hy_io_request;

typedef struct hy_io hy_io; /* a handle of a request that has started */

struct hy_kernel_call;      /* in halyard/kernel.h */
struct hy_target_extension; /* below */

/* What hy_entry.handle points to in an executable from load_host_executable. */
typedef struct hy_host_kernel {
  uint32_t size;
  uint32_t reserved;
  /* Runs the workgroups from `first` to end - 1, numbered with x varying fastest. Stops at the
   * first workgroup that fails, and returns its error. */
  hy_status (*run)(const struct hy_host_kernel* self, const struct hy_kernel_call* call,
                   uint64_t first, uint64_t end, uint32_t worker);
} hy_host_kernel;

/* The services that the core offers to plugins. The table is valid for the life of the process. */
typedef struct hy_host {
  uint32_t size;
  uint32_t abi_version;

  /* Makes an error, which the caller owns. The message should name the thing and the cause, in
   * lower case, with no full stop. */
  hy_status (*error)(uint32_t code, const char* format, ...) __attribute__((format(printf, 2, 3)));
  void (*discard)(hy_status status);
  void (*log)(uint32_t level, const char* source, const char* format, ...)
      __attribute__((format(printf, 3, 4)));

  /* These read the options of the device's URI. For an absent option, option_text returns NULL, and
   * option_number leaves *value unchanged. A number may end in KiB, MiB or GiB, and true and false
   * mean 1 and 0. option_number fails for other text, and for a number above `max`. */
  const char* (*option_text)(hy_core* core, const char* key);
  hy_status (*option_number)(hy_core* core, const char* key, uint64_t max, uint64_t* value);

  /* Reports that an accepted submission has ended, and that its writes are visible to the host.
   * Call this once for each submission, from any thread, even from inside `submit`. Hold no lock,
   * because the core may call the driver from inside this call, though never to close the
   * device. */
  void (*complete)(hy_core* core, uint32_t queue, uint64_t serial, hy_status status);
  /* Fails all of the device's unfinished and later work. The hardware must have stopped, and the
   * driver must not read an accepted submission again. Later calls of lose_device or `complete` are
   * harmless. Hold no lock. */
  void (*lose_device)(hy_core* core, hy_status cause);
  /* Whether the waiting thread's wait is over, so that hy_fence_vtable.wait should return. */
  bool (*interrupted)(hy_waiter* waiter);

  /* Returns the machine's memory in bytes, or the limit of the process's cgroups if that is
   * lower. */
  uint64_t (*host_memory)(void);
  /* Returns how many workers suit the process's affinity mask and CPU quota, which is at least
   * 1. */
  uint32_t (*default_workers)(void);
  /* Creates a crew, whose jobs run on at most `workers` threads at once. With 0 workers, a job runs
   * on the thread that released the work, after that thread has left the driver. Threads start with
   * the first job. If no thread can start, an existing thread runs the jobs. */
  hy_crew* (*crew_create)(uint32_t workers);      /* NULL if the host is out of memory */
  void (*crew_destroy)(hy_crew* crew);            /* waits for calls of `done` to return */
  void (*post)(hy_crew* crew, const hy_job* job); /* waits while the host is out of memory */
  /* Makes the calling thread work on jobs with this tag. Returns false if no such job appeared for
   * a short while. */
  bool (*help)(hy_crew* crew, uint64_t tag, hy_waiter* waiter);

  /* These three load kernels that run on the host, in any format that has a loader. host_formats
   * returns a list that ends with NULL. A device that gives that same pointer as
   * hy_device_info.formats also accepts the formats that are registered after it was opened. */
  const char* const* (*host_formats)(void);
  hy_status (*load_host_executable)(const hy_executable_source* source, hy_executable* executable);
  void (*free_host_executable)(void* handle);

  /* Starts host I/O on the proactor nearest to an open device. *io is set before `done` can be
   * called. If io_start fails, there is no handle and `done` is not called. Release each handle
   * once, at any time. Releasing neither cancels the request nor waits for it. */
  hy_status (*io_start)(hy_core* core, const hy_io_request* request, hy_io** io);
  void (*io_cancel)(hy_io* io); /* `done` is still called, possibly with success */
  void (*io_release)(hy_io* io);
  /* Returns the NUMA node nearest to a PCI function, or -1, for hy_device_info.numa_node. */
  int32_t (*pci_numa_node)(uint32_t domain, uint32_t bus, uint32_t device, uint32_t function);

  /* As `post`, but if the host is out of memory, this posts nothing and returns false. */
  bool (*try_post)(hy_crew* crew, const hy_job* job);

  /* Returns the target of the host's processor, for a driver that runs kernels on the host to give
   * as its own target extension. It is NULL if the host is out of memory. */
  const struct hy_target_extension* (*host_target)(void);

  /* Halyard's version, such as "0.2.0". A core without this field ignores max_commands and the
   * operations, dma and target extensions, so a driver that needs those tests HY_HAS for it. */
  const char* version;
} hy_host;

/* ---- The three vtables --------------------------------------------------------------------- */

typedef struct hy_device hy_device; /* defined by the driver */

/* The functions that every driver provides, except those that are marked as optional. */
typedef struct hy_device_vtable {
  uint32_t size;
  uint32_t reserved;

  /* Calls `found` for each device, best first and in the same order each time, without opening any.
   * If the backend is absent, return HY_UNAVAILABLE with the reason. */
  hy_status (*enumerate)(void (*found)(void* context, const hy_device_info* info), void* context);
  /* Opens the device at that index of the enumeration. Keep `core` for the host services. *info
   * must stay valid until `close`, and options may make it differ from the enumerated
   * description. */
  hy_status (*open)(hy_core* core, uint32_t index, hy_device** device, const hy_device_info** info);
  /* Called once all work has completed, and all memory and executables have been freed. */
  void (*close)(hy_device* device);

  /* `allocate` returns a block from one heap. HY_OUT_OF_MEMORY must leave the device usable. The
   * core never frees a block that unfinished work uses. */
  hy_status (*allocate)(hy_device* device, uint32_t heap, uint64_t length, hy_memory* memory);
  void (*free)(hy_device* device, hy_memory memory, uint64_t length);

  /* Both may be NULL if the driver's devices list no formats. */
  hy_status (*load_executable)(hy_device* device, const hy_executable_source* source,
                               hy_executable* executable);
  void (*free_executable)(hy_device* device, void* handle);

  /* Starts a submission without waiting for the device. Calls for one queue never overlap. This
   * function is optional if the driver has the semaphore vtable.
   *
   * If the queue has no room, set *busy, and the core offers the submission again after that
   * queue's next completion. After an error, the core offers the same serial again with no
   * commands. A second error loses the device. */
  hy_status (*submit)(hy_device* device, const hy_submission* submission, bool* busy);

  /* Optional, and saves the driver a thread of its own. While a queue has unfinished work, one core
   * thread calls this repeatedly. Sleep until some of that work ends or the timeout expires, and
   * call `complete` for the work that has ended. If the backend's waits have no timeout, the call
   * may block for as long as the queue's oldest submission runs. Calls for one queue never overlap,
   * even with HY_DEVICE_WAITERS_POLL. */
  void (*poll)(hy_device* device, uint32_t queue, uint64_t timeout_ns);
  /* Optional. Returns the named extension's table, which stays valid until `close`, or NULL. */
  const void* (*find_extension)(hy_device* device, const char* name, uint32_t version);
  /* Optional. Called when the application wants memory back. Finish any freeing that was deferred.
   * The call may block. */
  void (*trim)(hy_device* device);
  /* Optional. Opens a device that `enumerate` cannot list, such as one on another machine. The core
   * calls it in place of `open` for a URI NAME://ADDRESS whose address is neither an index nor a
   * UUID, so "remote://host:7000/0" gives "host:7000/0". A driver that has this function is never
   * called from inside `complete` or `lose_device`, so one thread may both report completions and
   * read the replies to the driver's calls. */
  hy_status (*open_address)(hy_core* core, const char* address, hy_device** device,
                            const hy_device_info** info);
} hy_device_vtable;

/* A wait for a serial also waits for all earlier serials of its queue. The core can then drop more
 * waits as redundant. */
enum { HY_SEMAPHORE_CUMULATIVE = 1 };

/* Optional. A driver provides this if each queue has a native timeline of serials, on which the
 * device's queues can wait. Without it, the core holds a submission back until the work that it
 * waits for has completed. */
typedef struct hy_semaphore_vtable {
  uint32_t size;
  uint32_t flags;
  /* Replaces hy_device_vtable.submit, and takes a batch of consecutive serials of one queue. Each
   * submission must start after the submissions in its `waits`, and see their writes. Those were
   * accepted already or come earlier in the batch, and may have completed. If one of them failed,
   * the driver may still run the waiting submission. It may instead fail the waiting submission,
   * unless that wait is HY_TIMEPOINT_ORDER_ONLY.
   *
   * Set *accepted to the number of submissions taken. If some are left, HY_OK means that the device
   * is busy, and an error belongs to the first submission that was not taken. */
  hy_status (*submit)(hy_device* device, const hy_submission* const* batch, uint32_t count,
                      uint32_t* accepted);
} hy_semaphore_vtable;

/* The wait has no deadline, so the waiting thread may run the work that the timepoints depend
 * on. */
enum { HY_WAIT_MAY_HELP = 1 };

/* Optional. Lets a waiting thread wait in the driver, so that no other thread has to collect the
 * completion and wake it. */
typedef struct hy_fence_vtable {
  uint32_t size;
  uint32_t reserved;
  /* Waits for accepted submissions, which may have completed already, and calls `complete` for
   * those that it sees end. The call may return early at any time, and the core then sleeps on a
   * futex. The call must return when the timeout expires, and within a few milliseconds of
   * hy_host.interrupted becoming true. */
  void (*wait)(hy_device* device, const hy_timepoint* timepoints, uint32_t count, uint32_t flags,
               uint64_t timeout_ns, hy_waiter* waiter);
} hy_fence_vtable;

/* ---- Extensions, each at version 1 --------------------------------------------------------- */

typedef struct hy_named_extension {
  const char* name;
  const void* table;
} hy_named_extension;

/* Answers hy_device_vtable.find_extension from a list that ends with a NULL name. */
static inline const void* hy_find_extension(const hy_named_extension* list, const char* name,
                                            uint32_t version) {
  while (list->name && (version != 1 || __builtin_strcmp(list->name, name) != 0)) {
    ++list;
  }
  return list->table;
}

/* Required for heaps with HY_HEAP_NON_COHERENT. Offsets and lengths are multiples of the heap's
 * atom, as is the length of every block. Both functions may block, but must not wait for a
 * submission to end. */
#define HY_EXTENSION_NON_COHERENT "non_coherent"
typedef struct hy_non_coherent_extension {
  uint32_t size;
  uint32_t reserved;
  hy_status (*flush)(hy_device* device, hy_span span);      /* after the host wrote */
  hy_status (*invalidate)(hy_device* device, hy_span span); /* before the host reads */
} hy_non_coherent_extension;

/* Required for heaps with HY_HEAP_DMA. Each function moves all the bytes of the span, which is
 * never empty and may have any alignment, and returns once they have arrived. `data` is ordinary
 * host memory. Both may run beside submissions that use other bytes of the same block, and must not
 * wait for a submission to end. If no heap is mappable, the core emulates mappings with these. */
#define HY_EXTENSION_DMA "dma"
typedef struct hy_dma_extension {
  uint32_t size;
  uint32_t reserved;
  hy_status (*write)(hy_device* device, hy_span target, const void* data);
  hy_status (*read)(hy_device* device, hy_span source, void* data);
} hy_dma_extension;

/* Lets the device use host memory in place, coherently. Imports may overlap each other, and the
 * driver may refuse any import. The core calls `release` once for each handle. */
#define HY_EXTENSION_HOST_IMPORT "host_import"
typedef struct hy_host_import_extension {
  uint32_t size;
  uint32_t alignment; /* a power of two, for address and length */
  hy_status (*import_memory)(hy_device* device, void* host, uint64_t length, void** handle);
  void (*release)(hy_device* device, void* handle);
} hy_host_import_extension;

/* The core calls `abort` once, to stop running work when closing times out or the watchdog sees no
 * progress. The driver must still complete each submission, or lose the device, and should make any
 * call that is blocked on the hardware return.
 *
 * From then on, the core starts only `poll`, the fence vtable's `wait`, a transport's `leave`, the
 * functions that free or release something, and `close`. A call that another thread had begun may
 * still arrive. */
#define HY_EXTENSION_ABORT "abort"
typedef struct hy_abort_extension {
  uint32_t size;
  uint32_t reserved;
  void (*abort)(hy_device* device);
} hy_abort_extension;

/* Lets a driver cache what it built for a command buffer that is submitted again, such as a CUDA
 * graph. hy_submission.prepared points to a cell that belongs to that command buffer and that
 * queue, and `submit` may read and write the cell.
 *
 * The pointer is NULL for the first submission. From the second on, the pointer is valid, and the
 * cell holds NULL until the driver stores something. The pointer is also NULL whenever the core
 * rewrote or dropped commands. The slots can differ each time, and earlier submissions of the same
 * commands may be unfinished. */
#define HY_EXTENSION_PREPARED "prepared"
typedef struct hy_prepared_extension {
  uint32_t size;
  uint32_t reserved;
  /* Called with the value of each cell that is not NULL, once its command buffer is destroyed, and
   * before that command buffer's executables are freed. */
  void (*release)(hy_device* device, void* prepared);
} hy_prepared_extension;

/* Declares support for HY_COMMAND_TIMESTAMP. The command writes a uint64_t to its range, which is
 * aligned to 8 bytes. The value is the time in nanoseconds when the command runs, on one clock for
 * all the device's queues. Without this extension, the core waits for the commands before a
 * timestamp, and reads the host's clock. */
#define HY_EXTENSION_TIMESTAMPS "timestamps"
typedef struct hy_timestamps_extension {
  uint32_t size;
  uint32_t reserved;
} hy_timestamps_extension;

/* Shares objects with other libraries and processes. A `type` is the backend's own name for a
 * handle, such as "CUstream", or a kind of file descriptor, such as "opaque_fd". Return
 * HY_UNSUPPORTED for an unknown type.
 *
 * The caller keeps ownership of the handles that it passes in, and owns the descriptors that the
 * driver returns. Any member may be NULL, except that allocate_shared and import_memory need
 * release_memory, and import_sync needs release_sync. */
#define HY_EXTENSION_INTEROP "interop"
typedef struct hy_interop_extension {
  uint32_t size;
  uint32_t reserved;
  /* Returns a backend object of the device or of one of its queues, which is valid until
   * `close`. */
  hy_status (*native_handle)(hy_device* device, const char* type, uint32_t queue, uint64_t* handle);

  /* The types that allocate_shared, export_memory and import_memory all accept. The list ends with
   * NULL. */
  const char* const* shared_types;
  /* Allocates a block for one buffer, which can be exported as that type. If this block or an
   * imported one has a host address, the memory must be coherent. */
  hy_status (*allocate_shared)(hy_device* device, const char* type, uint64_t length,
                               hy_memory* memory);
  hy_status (*import_memory)(hy_device* device, const char* type, uint64_t handle, uint64_t length,
                             hy_memory* memory);
  void (*release_memory)(hy_device* device, hy_memory memory, uint64_t length);
  /* Exports any of the device's memory. Set *offset to where the span starts within the handle's
   * memory. */
  hy_status (*export_memory)(hy_device* device, const char* type, hy_span span, uint64_t* handle,
                             uint64_t* offset);

  /* Captures the work that the handle represents now, which needs no further action to finish. The
   * core passes the token back in a submission of one HY_COMMAND_AWAIT, and that submission must
   * end only after the captured work. */
  hy_status (*import_sync)(hy_device* device, const char* type, uint64_t handle, void** token);
  void (*release_sync)(hy_device* device, void* token);
  /* Makes the later work of *handle wait for the accepted submissions in `timepoints`, which may be
   * empty. For a descriptor type, store a new descriptor for those submissions in *handle instead,
   * or UINT64_MAX if they have all ended. */
  hy_status (*export_sync)(hy_device* device, const char* type, const hy_timepoint* timepoints,
                           uint32_t count, uint64_t* handle);
} hy_interop_extension;

/* Says how to compile kernels for the device, so that a model runs on it with no flags. The strings
 * stay valid until `close`. docs/drivers.md lists the settings of each back end. */
#define HY_EXTENSION_TARGET "target"
typedef struct hy_target_extension {
  uint32_t size;
  uint32_t reserved;
  const char* backend;         /* the compiler's back end: "llvm-cpu", "vulkan-spirv" or "cuda" */
  const hy_property* settings; /* ends with a NULL name */
} hy_target_extension;

/* One measurement of a device. Tools know these names: memory_used and memory_total in "bytes", as
 * the device sees them, temperature in "celsius" and power in "watts". Any other is shown too. */
typedef struct hy_counter {
  const char* name;
  const char* unit; /* may be NULL */
  double value;
} hy_counter;

/* Reports what the device measures. `read` calls `found` once for each counter. It may block, but
 * must not wait for a submission to end. While a trace runs, it is called ten times a second. */
#define HY_EXTENSION_COUNTERS "counters"
typedef struct hy_counters_extension {
  uint32_t size;
  uint32_t reserved;
  hy_status (*read)(hy_device* device, void (*found)(void* context, hy_counter counter),
                    void* context);
} hy_counters_extension;

/* Faults of hardware, and what the driver must make of each. */
enum {
  HY_FAULT_ALLOCATE = 1, /* the next `allocate` finds no memory */
  HY_FAULT_LOAD = 2,     /* the next `load_executable` fails */
  HY_FAULT_DMA = 4,      /* the next `read` or `write` fails */
  HY_FAULT_SUBMIT = 8,   /* the next submission with commands cannot start */
  HY_FAULT_COMMAND = 16, /* it starts, and ends with an error */
  HY_FAULT_HANG = 32,    /* it never ends; this needs the abort extension */
  HY_FAULT_LOSS = 64,    /* the hardware dies while it runs */
  HY_FAULT_STALL = 128   /* the next `read` or `write` blocks until `abort` */
};

/* Lets the conformance suite reach a driver's error paths. `inject` makes the hardware, or the SDK,
 * fail once in that way. The lower the fault is planted, the more of the driver it tests. */
#define HY_EXTENSION_FAULTS "faults"
typedef struct hy_faults_extension {
  uint32_t size;
  uint32_t kinds; /* the HY_FAULT_ bits that `inject` takes, one at a time */
  hy_status (*inject)(hy_device* device, uint32_t kind);
} hy_faults_extension;

/* ---- The plugin ---------------------------------------------------------------------------- */

typedef struct hy_driver {
  uint32_t size;
  uint32_t abi_version;
  const char* summary;        /* one line, for `halyard devices` */
  const char* const* options; /* the URI keys that the driver reads, ending with NULL; or NULL */
  const hy_device_vtable* device;
  const hy_semaphore_vtable* semaphore;
  const hy_fence_vtable* fence;
} hy_driver;

/* Called once for each name under which the file is loaded. Keep `host`, return a table that stays
 * valid for the life of the process, and do nothing else. The core compares ABI versions before it
 * makes any other call. */
__attribute__((visibility("default"))) const hy_driver* halyard_driver_entry(const hy_host* host,
                                                                             const char* name);

#ifdef __cplusplus
}
#endif

#endif /* HALYARD_DRIVER_H */
