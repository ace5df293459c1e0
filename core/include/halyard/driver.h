/* The whole contract between the Halyard core and a driver, in C11.
 *
 * A driver NAME is the file libhalyard_driver_NAME.so. It exports halyard_driver_entry, and does
 * not link libhalyard. The core checks every argument and holds work until it can finish, so a
 * driver sees only valid work, and reports only what no caller could foresee.
 *
 * Growth: a struct that starts with `size` grows only at its end, and whoever fills it sets `size`
 * to its own sizeof. The core reads fields past a driver's `size` as zero; a driver tests HY_HAS
 * before it reads a field added after ABI version 1. Such a struct ends in no
 * padding, which would pass for a field, and an array of them has the first one's `size` as its
 * stride. Structs with no `size` never change.
 *
 * Threads: any function may be called from any thread, and concurrently, unless it says otherwise.
 * Pointers are borrowed for the call, unless it says otherwise. No exception may cross. */
#ifndef HALYARD_DRIVER_H
#define HALYARD_DRIVER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Changes only if the tables stop being compatible. Additions do not change it. */
#define HY_ABI_VERSION 1U

#define HY_HAS(type, object, field) ((object)->size > offsetof(type, field))

/* ---- Errors and logging -------------------------------------------------------------------- */

/* HY_OK, or an error from hy_host.error. Returning or passing one to the core gives it away. */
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

/* Every queue does transfers. Queue 0 must dispatch too. Where a queue dispatches, but not
 * indirectly, the core reads the grid itself and gives the driver a direct dispatch. */
enum { HY_QUEUE_DISPATCH = 1, HY_QUEUE_DISPATCH_INDIRECT = 2 };

typedef struct hy_queue_info {
  uint32_t size;
  uint32_t flags;
} hy_queue_info;

enum {
  HY_HEAP_DEVICE_LOCAL = 1, /* the fastest memory for kernels */
  HY_HEAP_MAPPABLE = 2,     /* allocate gives a host address; at least one heap must */
  HY_HEAP_CACHED = 4,       /* host reads through that address are fast */
  HY_HEAP_NON_COHERENT = 8, /* needs the non_coherent extension */
  /* The heap is the same memory as heap 0, whose capacity bounds the two together. */
  HY_HEAP_SHARES_CAPACITY = 16
};

typedef struct hy_heap_info {
  uint32_t size;
  uint32_t flags;
  uint64_t capacity;       /* bounds the core's pool; a little staging may come on top */
  uint64_t max_allocation; /* nor asks for more than this at once */
  uint64_t atom;           /* a power of two; no two buffers share one. 0 means 1. */
} hy_heap_info;

/* A fact about a device that has no field of its own. Both members are text. */
typedef struct hy_property {
  const char* name;
  const char* value;
} hy_property;

enum {
  /* A thread that waits with no deadline runs the device's work, which other waits cannot do. */
  HY_DEVICE_WAITERS_RUN_WORK = 1,
  /* load_executable reads hy_executable_source.wide_specializations. */
  HY_DEVICE_WIDE_SPECIALIZATIONS = 2
};

typedef struct hy_device_info {
  uint32_t size;
  uint32_t kind;
  const char* name;
  uint8_t uuid[16];           /* differs among the driver's devices */
  const char* const* ids;     /* what compiled programs call it; ends with NULL */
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
  /* The core turns any fill or update that does not meet these into copies. */
  uint32_t fill_alignment;   /* a power of two, for offset and length; 0 if it cannot fill */
  uint32_t update_alignment; /* likewise */
  uint64_t max_update_length;
  /* A power of two up to 4096, for both offsets and the length of a copy; 0 means 1. The core moves
   * the other bytes through the host. binding_alignment must be at least as large. */
  uint32_t copy_alignment;
  uint32_t flags;
  const hy_property* properties; /* NULL, or a list that ends with a NULL name */
} hy_device_info;

/* ---- Memory and executables ---------------------------------------------------------------- */

/* A large block, which the core's pool divides among buffers. */
typedef struct hy_memory {
  void* handle;
  void* host; /* mapped until freed and aligned to 64 bytes, or NULL if the heap is not mappable */
} hy_memory;

typedef struct hy_specialization {
  uint32_t id;
  uint32_t value;
} hy_specialization;

typedef struct hy_wide_specialization {
  uint32_t id;
  uint32_t reserved;
  uint64_t value;
} hy_wide_specialization;

/* How to launch an entry whose format leaves that to the caller. */
typedef struct hy_launch {
  uint32_t size;
  uint32_t workgroup_size[3]; /* all 0 if it is not given */
  uint32_t shared_memory;     /* bytes for each workgroup, on top of what the entry declares */
  uint32_t reserved;
  const char* entry; /* its name, or NULL for every entry that is not named */
  /* The number of invocations in a subgroup that the entry was compiled for, or 0 for any. The core
   * refuses to dispatch the entry unless hy_entry.subgroup_size confirms it. */
  uint32_t subgroup_size;
  uint32_t reserved2;
} hy_launch;

typedef struct hy_executable_source {
  uint32_t size;
  uint32_t specialization_count;
  const hy_specialization* specializations;
  const char* format; /* one of hy_device_info.formats */
  const void* data;   /* of any alignment, and possibly damaged */
  uint64_t length;
  /* A driver whose formats carry a workgroup size can ignore these: the core compares the two. */
  const hy_launch* launches;
  uint32_t launch_count;
  uint32_t wide_specialization_count;
  const hy_wide_specialization* wide_specializations; /* see HY_DEVICE_WIDE_SPECIALIZATIONS */
} hy_executable_source;

/* What the source says of an entry. It is all zeros if it says nothing. */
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

#define HY_ANY_COUNT UINT32_MAX /* the format does not say, so the core does not check */

enum {
  /* The kernel reaches memory through device addresses that the application gives it, so its
   * bindings do not show all that it reads and writes. */
  HY_ENTRY_RAW_ADDRESSES = 1
};

typedef struct hy_entry {
  uint32_t size;
  uint32_t binding_count;
  uint32_t constant_count;
  uint32_t workgroup_size[3];
  const char* name;
  void* handle; /* comes back in hy_dispatch.entry */
  /* NULL, or why it cannot run, which the core tells whoever dispatches it. Such an entry needs
   * only its size and name. */
  const char* problem;
  /* Optional, for layers. A letter for each binding: 'r' if the kernel only reads it, 'w' if it may
   * write it, 'a' if it uses only atomics on it, and '?' if the format does not say, as for all
   * that the text does not reach. */
  const char* access;
  /* Optional. A letter for each 32-bit word of the constants. 'f' is a float and 'i' an integer.
   * 'F' and 'I' are the same with 64 bits, and '-' is their second word, or the padding before
   * them. '?' means that the format does not say, as for words that the text does not reach. */
  const char* constant_types;
  /* Optional. The number that the source gives to each of the binding_count bindings, in rising
   * order, and all below numbered_binding_count. An application may then give that many ranges, one
   * for each number. The core drops the unused ones, so a driver always gets binding_count. */
  const uint32_t* binding_numbers;
  uint32_t numbered_binding_count;
  uint32_t subgroup_size; /* the size that its subgroups are sure to have, or 0 */
  uint32_t flags;
  uint32_t reserved;
} hy_entry;

/* The entries stay valid until the executable is freed. */
typedef struct hy_executable {
  void* handle;
  const hy_entry* entries;
  uint32_t entry_count;
} hy_executable;

/* ---- Work ---------------------------------------------------------------------------------- */

/* Bytes of one block. `host` is the address of the first of them, or NULL. */
typedef struct hy_span {
  void* memory; /* hy_memory.handle */
  void* host;
  uint64_t offset;
  uint64_t length;
} hy_span;

#define HY_WHOLE UINT64_MAX

/* Bytes of one slot of the submission's table. hy_resolve turns it into a span. */
typedef struct hy_range {
  uint64_t offset;
  uint64_t length; /* HY_WHOLE is the rest of the slot */
  uint32_t slot;
  uint32_t reserved;
} hy_range;

/* Transfers are never empty, and a copy never overlaps itself. */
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

/* A direct grid is never empty. An indirect one is three uint32_t, aligned to 4, that are read when
 * the command runs: if one exceeds max_workgroups, skip the command and fail the submission with
 * HY_OUT_OF_RANGE. A binding may be empty, and may overlap another. */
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

/* A later kind reaches only drivers that declare it. */
enum {
  HY_COMMAND_BARRIER = 0, /* commands may run in any order, except across one of these */
  HY_COMMAND_FILL = 1,
  HY_COMMAND_UPDATE = 2,
  HY_COMMAND_COPY = 3,
  HY_COMMAND_DISPATCH = 4,
  HY_COMMAND_DISPATCH_INDIRECT = 5,
  HY_COMMAND_TIMESTAMP = 6, /* with the timestamps extension */
  HY_COMMAND_AWAIT = 7      /* with import_sync of the interop extension */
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

/* The wait only keeps two unrelated users of the same memory apart. */
enum { HY_TIMEPOINT_ORDER_ONLY = 1 };

/* Names a submission. Each queue's serials count 1, 2, 3, ... with no gap. */
typedef struct hy_timepoint {
  uint64_t serial;
  uint32_t queue;
  uint32_t flags;
} hy_timepoint;

/* Once accepted, it and all that it points to stay valid and unchanged until the driver completes
 * it. After an error, its memory and executables stay so until its serial is completed. It may have
 * no commands. Submissions may run and complete in any order that `waits` allows. Each sees what
 * the host, and every submission completed before it was given, wrote. */
typedef struct hy_submission {
  uint32_t size;
  uint32_t queue;
  uint64_t serial;
  const hy_command* commands;
  const hy_span* slots;
  const hy_timepoint* waits; /* none, unless it came through the semaphore vtable */
  uint32_t command_count;
  uint32_t slot_count;
  uint32_t wait_count;
  uint32_t reserved;
  void** prepared;    /* NULL, unless the driver has the prepared extension */
  uint64_t operation; /* what layers call it while they time it, or 0; see hy_job.operation */
} hy_submission;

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
  uint32_t index; /* below the crew's size (or 0), and unique among the threads on one job */
} hy_worker;

/* Items 0 to count - 1, to run in parallel, with denormals flushed and rounding to nearest. */
typedef struct hy_job {
  uint32_t size;
  uint32_t reserved;
  uint64_t count; /* from 1 to 2^62 */
  uint64_t tag;   /* how a helping thread asks for this job */
  void* context;
  void (*run)(void* context, uint64_t first, uint64_t end, const hy_worker* worker);
  /* Called once, after every run has returned and with their writes visible. */
  void (*done)(void* context);
  const void* entry;  /* optional, for layers: the hy_dispatch.entry that it runs */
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

/* A read or a write moves all of its bytes, or fails. The descriptor and the bytes stay valid until
 * `done`, which is called once, on the proactor's thread, and must not block. */
typedef struct hy_io_request {
  uint32_t size;
  uint32_t kind;
  int32_t fd;
  uint32_t reserved;
  void* data;
  uint64_t length; /* in bytes, or in nanoseconds for a timer */
  uint64_t offset;
  void* context;
  void (*done)(void* context, hy_status status); /* it owns the status */
} hy_io_request;

typedef struct hy_io hy_io; /* a request that was started */

struct hy_kernel_call; /* in halyard/kernel.h */

/* What hy_entry.handle points to in an executable from load_host_executable. */
typedef struct hy_host_kernel {
  uint32_t size;
  uint32_t reserved;
  /* Runs workgroups first to end - 1, counted with x fastest, and stops at one that fails. */
  hy_status (*run)(const struct hy_host_kernel* self, const struct hy_kernel_call* call,
                   uint64_t first, uint64_t end, uint32_t worker);
} hy_host_kernel;

/* Valid for the life of the process. */
typedef struct hy_host {
  uint32_t size;
  uint32_t abi_version;

  /* The message names the thing and the cause, in lower case, with no full stop. */
  hy_status (*error)(uint32_t code, const char* format, ...) __attribute__((format(printf, 2, 3)));
  void (*discard)(hy_status status);
  void (*log)(uint32_t level, const char* source, const char* format, ...)
      __attribute__((format(printf, 3, 4)));

  /* Options from the device's URI. An absent one gives NULL, or leaves *value as it is. Numbers
   * may end in KiB, MiB or GiB, and true and false are 1 and 0. */
  const char* (*option_text)(hy_core* core, const char* key);
  hy_status (*option_number)(hy_core* core, const char* key, uint64_t max, uint64_t* value);

  /* Reports, once, that an accepted submission has ended and that its writes are visible to the
   * host. It may be called from inside submit. Hold no lock: the core may call the driver from
   * inside it, though never to close the device. */
  void (*complete)(hy_core* core, uint32_t queue, uint64_t serial, hy_status status);
  /* Fails all unfinished and later work. The hardware must have stopped, and the driver must not
   * read an accepted submission again. Later calls of this or of `complete` do no harm. Hold no
   * lock. */
  void (*lose_device)(hy_core* core, hy_status cause);
  /* Whether the waiting thread has no more reason to wait. */
  bool (*interrupted)(hy_waiter* waiter);

  /* The bytes of memory that the machine has and the process's cgroups allow. */
  uint64_t (*host_memory)(void);
  /* How many workers suit the process's affinity mask and CPU quota; at least 1. */
  uint32_t (*default_workers)(void);
  /* At most `workers` threads run a crew's jobs at once. With 0, the thread that released the work
   * runs them, after it has left the driver. Threads start with the first job. If none can start,
   * a thread that exists runs the jobs. */
  hy_crew* (*crew_create)(uint32_t workers);      /* NULL if the host is out of memory */
  void (*crew_destroy)(hy_crew* crew);            /* waits for calls of `done` to return */
  void (*post)(hy_crew* crew, const hy_job* job); /* waits while the host is out of memory */
  /* Works on jobs with this tag, and returns false if none came up for a short while. */
  bool (*help)(hy_crew* crew, uint64_t tag, hy_waiter* waiter);

  /* Kernels that run on the host, in any format that has a loader. The list ends with NULL. A
   * device that gives this very list as hy_device_info.formats also takes the formats that are
   * registered after it was opened. */
  const char* const* (*host_formats)(void);
  hy_status (*load_host_executable)(const hy_executable_source* source, hy_executable* executable);
  void (*free_host_executable)(void* handle);

  /* Host I/O, on the proactor nearest to an open device. *io is set before `done` can be called.
   * After an error, neither happens. Release each handle once, at any time: that neither cancels
   * nor waits. */
  hy_status (*io_start)(hy_core* core, const hy_io_request* request, hy_io** io);
  void (*io_cancel)(hy_io* io); /* `done` still follows, perhaps with success */
  void (*io_release)(hy_io* io);
  /* For hy_device_info.numa_node: the node nearest to a PCI function, or -1. */
  int32_t (*pci_numa_node)(uint32_t domain, uint32_t bus, uint32_t device, uint32_t function);

  /* As `post`, but false, with nothing posted, if the host is out of memory. */
  bool (*try_post)(hy_crew* crew, const hy_job* job);
} hy_host;

/* ---- The three vtables --------------------------------------------------------------------- */

typedef struct hy_device hy_device; /* defined by the driver */

typedef struct hy_device_vtable {
  uint32_t size;
  uint32_t reserved;

  /* Calls `found` for each device, best first, in the same order each time, and opens none. An
   * absent backend is HY_UNAVAILABLE with the reason. */
  hy_status (*enumerate)(void (*found)(void* context, const hy_device_info* info), void* context);
  /* *info must stay valid until close. It may differ from the enumerated one because of options. */
  hy_status (*open)(hy_core* core, uint32_t index, hy_device** device, const hy_device_info** info);
  /* All work has completed, and all memory and executables are freed. */
  void (*close)(hy_device* device);

  /* HY_OUT_OF_MEMORY must leave the device usable. Nothing unfinished uses what is freed. */
  hy_status (*allocate)(hy_device* device, uint32_t heap, uint64_t length, hy_memory* memory);
  void (*free)(hy_device* device, hy_memory memory, uint64_t length);

  hy_status (*load_executable)(hy_device* device, const hy_executable_source* source,
                               hy_executable* executable);
  void (*free_executable)(hy_device* device, void* handle);

  /* Starts a submission without waiting for the device. Calls for one queue never overlap. To
   * answer "busy", set *busy: it is offered again after that queue's next completion. After an
   * error its serial is offered again with no commands, and a second error loses the device. It is
   * optional with the semaphore vtable. */
  hy_status (*submit)(hy_device* device, const hy_submission* submission, bool* busy);

  /* Optional, and saves the driver a thread of its own: while a queue has unfinished work, one core
   * thread calls this over and over. Sleep until some of it ends or the time is up, and call
   * `complete` for what has ended. A backend whose waits have no timeout may stay for as long as
   * the queue's oldest submission runs. */
  void (*poll)(hy_device* device, uint32_t queue, uint64_t timeout_ns);
  /* Optional. The named extension's table, valid until close, or NULL. */
  const void* (*find_extension)(hy_device* device, const char* name, uint32_t version);
  /* Optional. The application wants memory back: finish any freeing that was put off. It may block.
   */
  void (*trim)(hy_device* device);
  /* Optional. Opens a device that `enumerate` cannot list, such as one on another machine. The core
   * calls it in place of `open` for a URI NAME://ADDRESS whose address is neither an index nor a
   * UUID, so "remote://host:7000/0" gives "host:7000/0". */
  hy_status (*open_address)(hy_core* core, const char* address, hy_device** device,
                            const hy_device_info** info);
} hy_device_vtable;

/* A wait for a serial also waits for all earlier ones of its queue, so the core can drop more. */
enum { HY_SEMAPHORE_CUMULATIVE = 1 };

/* Optional: each queue has a native timeline of serials, on which the device's queues can wait.
 * Without it, the core holds a submission until its producers have completed. */
typedef struct hy_semaphore_vtable {
  uint32_t size;
  uint32_t flags;
  /* Used in place of hy_device_vtable.submit, for consecutive serials of one queue. Each starts
   * after, and sees the writes of, those in its `waits`. These were accepted already or come
   * earlier in the batch, and may have completed. If one failed, the waiter may run, or may fail
   * unless that wait is HY_TIMEPOINT_ORDER_ONLY. Set *accepted to the count taken. If that is not
   * all, the device is busy, or the error returned belongs to the first one left. */
  hy_status (*submit)(hy_device* device, const hy_submission* const* batch, uint32_t count,
                      uint32_t* accepted);
} hy_semaphore_vtable;

/* The wait has no deadline, so the thread may run the work that the timepoints depend on. */
enum { HY_WAIT_MAY_HELP = 1 };

/* Optional: a shortcut that saves a waiting thread the relay through another thread. */
typedef struct hy_fence_vtable {
  uint32_t size;
  uint32_t reserved;
  /* Waits for accepted submissions, which may have completed, and calls `complete` for those that
   * it sees end. It may return at any time, after which the core sleeps on a futex. It must return
   * when the time is up, and within a few milliseconds of hy_host.interrupted turning true. */
  void (*wait)(hy_device* device, const hy_timepoint* timepoints, uint32_t count, uint32_t flags,
               uint64_t timeout_ns, hy_waiter* waiter);
} hy_fence_vtable;

/* ---- Extensions, each at version 1 --------------------------------------------------------- */

/* Offsets and lengths are multiples of the heap's atom, as is the length of every block. These
 * may block, but not until a submission ends. */
#define HY_EXTENSION_NON_COHERENT "non_coherent"
typedef struct hy_non_coherent_extension {
  uint32_t size;
  uint32_t reserved;
  hy_status (*flush)(hy_device* device, hy_span span);      /* after the host wrote */
  hy_status (*invalidate)(hy_device* device, hy_span span); /* before the host reads */
} hy_non_coherent_extension;

/* Lets the device use host memory in place, coherently. Imports may overlap, and may be refused. */
#define HY_EXTENSION_HOST_IMPORT "host_import"
typedef struct hy_host_import_extension {
  uint32_t size;
  uint32_t alignment; /* a power of two, for address and length */
  hy_status (*import_memory)(hy_device* device, void* host, uint64_t length, void** handle);
  void (*release)(hy_device* device, void* handle);
} hy_host_import_extension;

/* Asked for when closing runs out of time. Submissions still have to be completed. */
#define HY_EXTENSION_ABORT "abort"
typedef struct hy_abort_extension {
  uint32_t size;
  uint32_t reserved;
  void (*abort)(hy_device* device);
} hy_abort_extension;

/* Lets a driver keep what it built for commands that are submitted again. From their second
 * submission on, hy_submission.prepared points to a cell, NULL at first, that belongs to those
 * commands on that queue. `submit` may read and write it. The slots can differ each time, and
 * earlier submissions may be unfinished. It is NULL where the core rewrote or dropped commands. */
#define HY_EXTENSION_PREPARED "prepared"
typedef struct hy_prepared_extension {
  uint32_t size;
  uint32_t reserved;
  /* Gets each cell that is not NULL, once its commands are gone and before their executables. */
  void (*release)(hy_device* device, void* prepared);
} hy_prepared_extension;

/* HY_COMMAND_TIMESTAMP writes a uint64_t to its range, aligned to 8: the nanoseconds of one clock
 * for all the device's queues, read when the command runs. Without this, the core waits for the
 * commands before it, and reads the host's clock. */
#define HY_EXTENSION_TIMESTAMPS "timestamps"
typedef struct hy_timestamps_extension {
  uint32_t size;
  uint32_t reserved;
} hy_timestamps_extension;

/* Shares objects with other libraries and processes. A type is the backend's own name for a handle,
 * such as "CUstream", or names a kind of file descriptor, such as "opaque_fd"; one that the driver
 * does not know is HY_UNSUPPORTED. Handles that are given stay the caller's, and descriptors that
 * are returned become the caller's. Any member may be NULL, but `release_memory` and `release_sync`
 * come with the functions that need them. */
#define HY_EXTENSION_INTEROP "interop"
typedef struct hy_interop_extension {
  uint32_t size;
  uint32_t reserved;
  /* An object of the device or of one of its queues, valid until close. */
  hy_status (*native_handle)(hy_device* device, const char* type, uint32_t queue, uint64_t* handle);

  /* The types that allocate_shared, export_memory and import_memory all take; ends with NULL. */
  const char* const* shared_types;
  /* A block for one buffer, which can be exported as that type. If it has a host address, it is
   * coherent, as is an imported one. */
  hy_status (*allocate_shared)(hy_device* device, const char* type, uint64_t length,
                               hy_memory* memory);
  hy_status (*import_memory)(hy_device* device, const char* type, uint64_t handle, uint64_t length,
                             hy_memory* memory);
  void (*release_memory)(hy_device* device, hy_memory memory, uint64_t length);
  /* For any of the device's memory. *offset says where the span starts within the handle. */
  hy_status (*export_memory)(hy_device* device, const char* type, hy_span span, uint64_t* handle,
                             uint64_t* offset);

  /* Captures the work that the handle stands for now, which needs nothing more to finish. The token
   * comes back in a submission of one HY_COMMAND_AWAIT, which ends after that work. */
  hy_status (*import_sync)(hy_device* device, const char* type, uint64_t handle, void** token);
  void (*release_sync)(hy_device* device, void* token);
  /* Orders *handle after accepted submissions, of which there may be none, or makes a descriptor
   * that stands for them and stores it there: UINT64_MAX, in place of one, if they have ended. */
  hy_status (*export_sync)(hy_device* device, const char* type, const hy_timepoint* timepoints,
                           uint32_t count, uint64_t* handle);
} hy_interop_extension;

/* ---- The plugin ---------------------------------------------------------------------------- */

typedef struct hy_driver {
  uint32_t size;
  uint32_t abi_version;
  const char* summary;        /* one line, for `halyard devices` */
  const char* const* options; /* the URI keys it reads, ending with NULL; or NULL */
  const hy_device_vtable* device;
  const hy_semaphore_vtable* semaphore;
  const hy_fence_vtable* fence;
} hy_driver;

/* Called once for each name under which the file is loaded. Keep `host`, return a table that lives
 * for good, and do nothing else: the core compares versions before any other call. */
__attribute__((visibility("default"))) const hy_driver* halyard_driver_entry(const hy_host* host,
                                                                             const char* name);

#ifdef __cplusplus
}
#endif

#endif /* HALYARD_DRIVER_H */
