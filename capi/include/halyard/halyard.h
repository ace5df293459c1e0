/* Halyard for applications, in C11. Link Halyard::c, or use `pkg-config halyard-c`.
 *
 * These rules hold for every function, unless its own comment says otherwise.
 *
 * Errors. A function that can fail returns a halyard_error*, which is NULL on success. On failure,
 * each handle that it would have given is NULL. A pointer may be NULL only where a comment says so,
 * or if it is an array of no items. Any other NULL gives HALYARD_INVALID_ARGUMENT, as does an
 * unknown flag or enumerator. A failed host allocation gives HALYARD_OUT_OF_MEMORY. No exception
 * leaves the library.
 *
 * Ownership. Every handle that a function gives you is yours, errors included: release it once.
 * Every pointer that you pass stays yours, and is needed only until the function returns. Objects
 * and submitted work keep what they need, so handles may be released in any order. Each release
 * function accepts NULL. Text and arrays that you get from a handle are valid until you release
 * that handle.
 *
 * Threads. Any thread may call any function, concurrently and on the same handles. The exceptions
 * are that a recorder serves one thread at a time, and that a handle may not be released while
 * another thread is using it.
 *
 * Structs. A struct that starts with `size` may grow in a later release. Set `size` to its sizeof,
 * whether the function reads the struct or fills it, and zero the fields that you do not use: zero
 * is every field's default. Halyard touches only `size` bytes. If you set a field that the library
 * is too old to know, the function fails with HALYARD_UNSUPPORTED. Other structs never change.
 *
 * Callbacks. A callback borrows its arguments until it returns, and hands any error that it returns
 * to Halyard. It may not throw, or leave by longjmp.
 *
 * Text is UTF-8, and ends with a zero byte. Offsets and lengths are in bytes. */
#ifndef HALYARD_HALYARD_H
#define HALYARD_HALYARD_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct halyard_error halyard_error;
typedef struct halyard_driver_list halyard_driver_list;
typedef struct halyard_device halyard_device;
typedef struct halyard_queue halyard_queue;
typedef struct halyard_buffer halyard_buffer;
typedef struct halyard_mapping halyard_mapping;
typedef struct halyard_semaphore halyard_semaphore;
typedef struct halyard_fence halyard_fence;
typedef struct halyard_executable halyard_executable;
typedef struct halyard_kernel halyard_kernel;
typedef struct halyard_recorder halyard_recorder;
typedef struct halyard_command_buffer halyard_command_buffer;
typedef struct halyard_tensor halyard_tensor;
typedef struct halyard_object halyard_object;
typedef struct halyard_parameters halyard_parameters;
typedef struct halyard_parameter halyard_parameter;
typedef struct halyard_module halyard_module;
typedef struct halyard_program halyard_program;
typedef struct halyard_function halyard_function;
typedef struct halyard_signature halyard_signature;
typedef struct halyard_call halyard_call;

enum {
  /* As a length: everything from the offset on. */
  HALYARD_WHOLE = -1,
  /* As a timeout: no limit. Other timeouts are in nanoseconds, and those below 1 do not wait. */
  HALYARD_FOREVER = -1
};

/* A name with a value. */
typedef struct halyard_property {
  const char* name;
  const char* value;
} halyard_property;

/* Tells you that Halyard no longer needs a `context`, or the memory that came with it. Wherever one
 * is passed, it may be NULL. Otherwise it is called exactly once, on any thread, even if the
 * function that it was passed to fails. It should only free things. */
typedef void (*halyard_release_fn)(void* context);

/* Returns the library's version, such as "0.2.0". The text is always valid. */
const char* halyard_version(void);

/* ---- Errors and the log -------------------------------------------------------------------- */

typedef uint32_t halyard_code;
enum {
  HALYARD_OK = 0,
  HALYARD_INVALID_ARGUMENT = 1,
  HALYARD_NOT_FOUND = 2,
  HALYARD_OUT_OF_RANGE = 3,
  HALYARD_OUT_OF_MEMORY = 4,
  HALYARD_UNSUPPORTED = 5,
  HALYARD_UNAVAILABLE = 6, /* the backend or its hardware is absent */
  HALYARD_FAILED_PRECONDITION = 7,
  HALYARD_DEADLINE_EXCEEDED = 8,
  HALYARD_CANCELLED = 9,
  HALYARD_ABORTED = 10, /* a kernel or a callback reported failure */
  HALYARD_DEVICE_LOST = 11,
  HALYARD_IO_ERROR = 12,
  HALYARD_INTERNAL = 13
};

/* Makes an error, to return from a callback or to fail a semaphore with. The result is never NULL:
 * if the code is HALYARD_OK or unknown, or there is no memory, the error says that instead. */
halyard_error* halyard_error_create(halyard_code code, const char* message);
/* Returns the error's code, or HALYARD_OK for NULL. */
halyard_code halyard_error_code(const halyard_error* error);
/* Returns what was being done and why it failed, or "" for NULL. It may have several lines. */
const char* halyard_error_message(const halyard_error* error);
void halyard_error_release(halyard_error* error);

typedef uint32_t halyard_log_level;
enum {
  HALYARD_LOG_ERROR = 0,
  HALYARD_LOG_WARNING = 1,
  HALYARD_LOG_INFO = 2,
  HALYARD_LOG_DEBUG = 3
};

/* Runs on whichever thread logs, so it may not call Halyard. Calls never overlap. */
typedef void (*halyard_log_fn)(void* context, halyard_log_level level, const char* source,
                               const char* message);

/* Sends the whole process's log to `sink`, or to standard error if that is NULL. The previous sink
 * is not called once this has returned. */
halyard_error* halyard_log_set_sink(halyard_log_fn sink, void* context);
/* Sets the most detailed level that is logged. The default is HALYARD_LOG_WARNING. */
halyard_error* halyard_log_set_level(halyard_log_level level);

/* ---- Drivers and devices ------------------------------------------------------------------- */

typedef uint32_t halyard_device_kind;
enum {
  HALYARD_DEVICE_OTHER = 0,
  HALYARD_DEVICE_CPU = 1,
  HALYARD_DEVICE_DISCRETE = 2,
  HALYARD_DEVICE_INTEGRATED = 3
};

/* For halyard_device_info.flags. */
enum {
  /* A thread that waits with no timeout runs the device's work, as on the host's own CPU. */
  HALYARD_DEVICE_WAITERS_RUN_WORK = 1,
  /* Only one instance can be open at a time. */
  HALYARD_DEVICE_ONE_CLIENT = 2
};

/* For halyard_device_info.queue_flags. Every queue can do transfers. */
enum {
  HALYARD_QUEUE_DISPATCH = 1,
  HALYARD_QUEUE_DISPATCH_INDIRECT = 2 /* without it, an indirect dispatch goes through the host */
};

/* For halyard_heap.flags. */
enum {
  HALYARD_HEAP_DEVICE_LOCAL = 1,
  HALYARD_HEAP_MAPPABLE = 2,
  HALYARD_HEAP_CACHED = 4,
  HALYARD_HEAP_COHERENT = 8
};

typedef struct halyard_heap {
  uint32_t flags;
  uint32_t reserved;
  uint64_t capacity;
  uint64_t max_allocation;
} halyard_heap;

typedef struct halyard_device_info {
  uint32_t size;
  halyard_device_kind kind;
  const char* uri; /* such as "vulkan://0" */
  const char* driver;
  const char* name;
  const char* uuid;
  const char* const* ids;             /* the names by which compiled programs ask for it */
  const char* const* formats;         /* of the executables that it loads */
  const char* const* abilities;       /* the driver's optional parts, all only once it is open */
  const halyard_property* properties; /* further facts, which the driver's manual lists */
  const uint32_t* queue_flags;
  const halyard_heap* heaps;
  uint32_t id_count;
  uint32_t format_count;
  uint32_t ability_count;
  uint32_t property_count;
  uint32_t queue_count;
  uint32_t heap_count;
  uint32_t flags;
  int32_t numa_node;    /* -1 if it is not known */
  uint32_t concurrency; /* how many workgroups run at once, or 0 if that is not known */
  uint32_t max_workgroups[3];
  uint32_t max_bindings;
  uint32_t max_constants; /* in 32-bit words */
  uint64_t binding_alignment;
  uint64_t max_binding_length;
  const char* driver_version; /* these two are "" if the driver does not say */
  const char* firmware_version;
} halyard_device_info;

typedef struct halyard_driver_info {
  uint32_t size;
  uint32_t device_count;
  const char* name;
  const char* path;
  const char* summary;
  const char* const* options; /* the keys that its URIs take */
  uint32_t option_count;
  halyard_code problem_code; /* HALYARD_OK, or why it was passed over or has no devices */
  const char* problem;       /* the same in words, or "" */
} halyard_driver_info;

typedef struct halyard_driver_options {
  uint32_t size;
  uint32_t driver_path_count;
  /* Plugin files, or folders of them, to search before any others. */
  const char* const* driver_path;
} halyard_driver_options;

/* Loads every driver that is found, and lists them by name. It opens no device, and a driver that
 * cannot be used is listed with its problem. `options` may be NULL. */
halyard_error* halyard_driver_list_create(const halyard_driver_options* options,
                                          halyard_driver_list** list);
/* Gives the number of drivers. */
halyard_error* halyard_driver_list_get_count(halyard_driver_list* list, uint32_t* count);
/* Each describes one driver, or one of its devices. An index past the end is HALYARD_OUT_OF_RANGE,
 * here and in every other function that takes an index. */
halyard_error* halyard_driver_list_get_driver(halyard_driver_list* list, uint32_t driver,
                                              halyard_driver_info* info);
halyard_error* halyard_driver_list_get_device(halyard_driver_list* list, uint32_t driver,
                                              uint32_t device, halyard_device_info* info);
void halyard_driver_list_release(halyard_driver_list* list);

typedef struct halyard_memory_statistics {
  uint32_t size;
  uint32_t reserved;
  uint64_t limit;     /* the most that `pooled` may be */
  uint64_t pooled;    /* bytes taken from the driver for buffers */
  uint64_t used;      /* of those, the bytes in live buffers */
  uint64_t peak_used; /* the most that `used` has been */
  uint64_t blocks;    /* how many of the driver's allocations hold the pool */
  uint64_t staging;   /* bytes taken for Halyard's own transfers, outside the limit */
} halyard_memory_statistics;

/* Opens the device at `uri`, which is driver[://index-or-uuid][?key=value&...]. A driver may take
 * an address in place of the index, as in "remote://host:7000/0". "" means local-task, and
 * `options` may be NULL. A malformed URI is HALYARD_INVALID_ARGUMENT, an unknown driver or device
 * is HALYARD_NOT_FOUND, and a backend that cannot be used is HALYARD_UNAVAILABLE. */
halyard_error* halyard_device_open(const char* uri, const halyard_driver_options* options,
                                   halyard_device** device);
/* Describes the device. */
halyard_error* halyard_device_get_info(halyard_device* device, halyard_device_info* info);
/* Says how much memory the device's pool holds now. */
halyard_error* halyard_device_get_memory_statistics(halyard_device* device,
                                                    halyard_memory_statistics* statistics);
/* Calls `found`, before it returns, with each thing that the device measures now, such as
 * "temperature" in "celsius". The texts last only for that call. */
halyard_error* halyard_device_read_counters(halyard_device* device,
                                            void (*found)(void* context, const char* name,
                                                          const char* unit, double value),
                                            void* context);
/* Says whether two handles stand for one open device. Comparing the pointers cannot tell. */
halyard_error* halyard_device_is_same(halyard_device* device, halyard_device* other, bool* same);
/* Says whether the device's commands can use the buffer where it is, with no copy. */
halyard_error* halyard_device_can_bind(halyard_device* device, halyard_buffer* buffer, bool* can);
/* Names the device in traces, captures and hang reports, as every set_name function does. */
halyard_error* halyard_device_set_name(halyard_device* device, const char* name);
/* Gives the pool's unused memory back to the driver. */
halyard_error* halyard_device_trim(halyard_device* device);
/* Refuses new work, cancels work that waits for a signal that nothing submitted will give, and
 * waits for the rest. Work that outlasts the timeout fails. The handle must still be released. */
halyard_error* halyard_device_close(halyard_device* device, int64_t timeout);
/* Releasing the last handle of a device, of its queues and of its programs closes it, which may
 * wait 60 s. Buffers and tensors do not keep it open, but mappable ones can still be read. */
void halyard_device_release(halyard_device* device);

/* ---- Buffers and mappings ------------------------------------------------------------------ */

typedef uint32_t halyard_memory;
enum {
  HALYARD_MEMORY_DEVICE = 0,  /* the fastest for kernels; on some devices the host cannot map it */
  HALYARD_MEMORY_MAPPABLE = 1 /* the host can always map it */
};

/* For halyard_buffer_info.flags. */
enum {
  HALYARD_BUFFER_MAPPABLE = 1,
  HALYARD_BUFFER_FAST_TO_READ =
      2,                      /* without it, halyard_buffer_read is far quicker than a mapping */
  HALYARD_BUFFER_CONSTANT = 4 /* nothing may write to it */
};

typedef struct halyard_buffer_info {
  uint32_t size;
  uint32_t flags;
  uint64_t length;
  const void* imported_address; /* of the memory that it was imported from, or NULL */
} halyard_buffer_info;

/* Part of a buffer, such as {buffer, 0, HALYARD_WHOLE}. In a recorded command, it may instead be
 * part of an entry of the binding table that halyard_queue_execute will be given. */
typedef struct halyard_range {
  halyard_buffer* buffer; /* NULL for a slot */
  uint64_t offset;        /* for a slot, it adds to the offset of the table's entry */
  int64_t length;         /* or HALYARD_WHOLE, except in a transfer on a slot */
  uint32_t is_slot;       /* 1 for an entry of the binding table, and otherwise 0 */
  uint32_t slot;          /* the index of that entry */
} halyard_range;

/* Makes a buffer whose bytes are not cleared. If the pool is full, this waits for running work
 * that may make room, and then fails with HALYARD_OUT_OF_MEMORY. */
halyard_error* halyard_buffer_allocate(halyard_device* device, uint64_t length,
                                       halyard_memory memory, halyard_buffer** buffer);
/* The same, for a buffer that holds a copy of the bytes. */
halyard_error* halyard_buffer_upload(halyard_device* device, const void* bytes, uint64_t length,
                                     halyard_memory memory, halyard_buffer** buffer);
/* Makes a buffer over your memory, with no copy. Keep the memory until `release` is called. It
 * fails unless the device has the ability "host_import", and the address is a multiple of its
 * binding_alignment. */
halyard_error* halyard_buffer_import(halyard_device* device, void* bytes, uint64_t length,
                                     halyard_release_fn release, void* context,
                                     halyard_buffer** buffer);
/* The same, for bytes that nothing will change. Writes to the buffer are refused. */
halyard_error* halyard_buffer_import_constant(halyard_device* device, const void* bytes,
                                              uint64_t length, halyard_release_fn release,
                                              void* context, halyard_buffer** buffer);
/* Describes the buffer. */
halyard_error* halyard_buffer_get_info(halyard_buffer* buffer, halyard_buffer_info* info);
/* Gives a new handle of the buffer's device, which may have closed. */
halyard_error* halyard_buffer_get_device(halyard_buffer* buffer, halyard_device** device);
halyard_error* halyard_buffer_set_name(halyard_buffer* buffer, const char* name);
/* Each copies between the host and any buffer, and blocks until it has. They act at once, so first
 * wait for any work that uses the bytes. Bytes past the end are HALYARD_OUT_OF_RANGE. */
halyard_error* halyard_buffer_read(halyard_buffer* buffer, uint64_t offset, void* target,
                                   uint64_t length);
halyard_error* halyard_buffer_write(halyard_buffer* buffer, uint64_t offset, const void* source,
                                    uint64_t length);
void halyard_buffer_release(halyard_buffer* buffer);

typedef uint32_t halyard_map_access;
enum { HALYARD_MAP_READ = 1, HALYARD_MAP_WRITE = 2, HALYARD_MAP_READ_WRITE = 3 };

/* Gives the host a view of part of a buffer, and fails unless the buffer is mappable. The view
 * shows the device's writes that were waited for. The length may be HALYARD_WHOLE. */
halyard_error* halyard_mapping_create(halyard_buffer* buffer, halyard_map_access access,
                                      uint64_t offset, int64_t length, halyard_mapping** mapping);
/* Gives the address and the length of the view. `length` may be NULL. */
halyard_error* halyard_mapping_get_bytes(halyard_mapping* mapping, void** bytes, uint64_t* length);
/* For a mapping that is kept across device work: flush after the host has written, and invalidate
 * before the host reads what the device wrote. */
halyard_error* halyard_mapping_flush(halyard_mapping* mapping);
halyard_error* halyard_mapping_invalidate(halyard_mapping* mapping);
/* It flushes the host's writes. */
void halyard_mapping_release(halyard_mapping* mapping);

/* ---- Semaphores and fences ----------------------------------------------------------------- */

/* Makes a semaphore: a rising 64-bit value that works with every device. It can fail, once. Values
 * that were reached stay reached, and every other wait then ends with the first cause. */
halyard_error* halyard_semaphore_create(uint64_t initial, halyard_semaphore** semaphore);
/* Gives the current value, or returns the semaphore's failure. */
halyard_error* halyard_semaphore_query(halyard_semaphore* semaphore, uint64_t* value);
/* Raises the value. It is an error if the value would not rise, or the semaphore has failed. */
halyard_error* halyard_semaphore_signal(halyard_semaphore* semaphore, uint64_t value);
/* Fails the semaphore, unless it has failed already. `cause` stays yours. */
halyard_error* halyard_semaphore_fail(halyard_semaphore* semaphore, const halyard_error* cause);
/* Waits until the value is at least `value`, and otherwise behaves as halyard_fence_wait. */
halyard_error* halyard_semaphore_wait(halyard_semaphore* semaphore, uint64_t value,
                                      int64_t timeout);
halyard_error* halyard_semaphore_set_name(halyard_semaphore* semaphore, const char* name);
void halyard_semaphore_release(halyard_semaphore* semaphore);

/* A fence is a fixed set of timepoints, each a semaphore and a value. It is reached once every
 * semaphore has its value. This makes a fence of one timepoint. */
halyard_error* halyard_fence_create(halyard_semaphore* semaphore, uint64_t value,
                                    halyard_fence** fence);
/* Makes a fence of all the fences' timepoints, with the highest value for each semaphore, in the
 * order in which the semaphores first appear. A fence of no timepoints is reached. */
halyard_error* halyard_fence_join(halyard_fence* const* fences, uint32_t count,
                                  halyard_fence** fence);
/* Says whether the fence is reached, or returns the failure of one of its semaphores. */
halyard_error* halyard_fence_query(halyard_fence* fence, bool* reached);
/* Signals every timepoint that it can, and returns the first error. */
halyard_error* halyard_fence_signal(halyard_fence* fence);
/* Fails each of the fence's semaphores. `cause` stays yours. */
halyard_error* halyard_fence_fail(halyard_fence* fence, const halyard_error* cause);
/* Waits until the fence is reached, or returns its failure. Running out of time harms nothing, and
 * gives HALYARD_DEADLINE_EXCEEDED with the reason for the delay. With HALYARD_FOREVER, the thread
 * may help to run the CPU work that it waits for, which is the fastest way to wait. */
halyard_error* halyard_fence_wait(halyard_fence* fence, int64_t timeout);
/* The same, but it waits for any one timepoint, and gives its index. */
halyard_error* halyard_fence_wait_any(halyard_fence* fence, int64_t timeout, uint32_t* index);

/* `failure` is NULL if the fence was reached. The callback may block, and may call Halyard. */
typedef void (*halyard_done_fn)(void* context, const halyard_error* failure);

/* Calls `callback` once, on a thread of Halyard's, when the fence is reached or has failed. If this
 * function itself fails, as when no thread can start, the callback never runs. */
halyard_error* halyard_fence_on_done(halyard_fence* fence, halyard_done_fn callback,
                                     halyard_release_fn release, void* context);
/* Gives a descriptor for poll that turns readable, and stays so, once the fence is reached or has
 * failed. Do not read or close it: releasing this handle closes it. */
halyard_error* halyard_fence_get_descriptor(halyard_fence* fence, int32_t* descriptor);
void halyard_fence_release(halyard_fence* fence);

/* ---- Values: a kernel's constants, and a function's inputs and results --------------------- */

typedef uint32_t halyard_value_kind;
enum {
  HALYARD_VALUE_NULL = 0,
  HALYARD_VALUE_I32 = 1,
  HALYARD_VALUE_I64 = 2,
  HALYARD_VALUE_F32 = 3,
  HALYARD_VALUE_F64 = 4,
  HALYARD_VALUE_TENSOR = 5,
  HALYARD_VALUE_BUFFER = 6,   /* bytes with no shape, in `range` */
  HALYARD_VALUE_LIST = 7,     /* in `object` */
  HALYARD_VALUE_OBJECT = 8,   /* a result of any other type, which can be passed back */
  HALYARD_VALUE_REFERENCE = 9 /* only in a signature: not a number, and nothing more is said */
};

/* For halyard_value.flags. */
enum {
  /* For a tensor that is an input: the call may reuse its memory, which saves the copy that would
   * protect it. Once a call has accepted the tensor, every use of its bytes is refused. Its handle
   * must still be released. */
  HALYARD_VALUE_DONATED = 1
};

/* `kind` says which member of the union is in use. An unsigned integer travels as its bits. */
typedef struct halyard_value {
  halyard_value_kind kind;
  uint32_t flags;
  union {
    int32_t i32;
    int64_t i64;
    float f32;
    double f64;
    halyard_tensor* tensor;
    halyard_range range;
    halyard_object* object;
  } of;
} halyard_value;

/* Releases the handle in each value that has one, and makes every value null. */
void halyard_values_release(halyard_value* values, uint32_t count);

/* Makes a list of the items, to pass as a value of the kind HALYARD_VALUE_LIST. It waits until any
 * tensors among them are placed. */
halyard_error* halyard_list_create(const halyard_value* items, uint32_t count,
                                   halyard_object** list);
/* Gives the number of items that a list has now. It fails for any other object. No call that has
 * the list may be running. */
halyard_error* halyard_list_get_count(halyard_object* list, uint32_t* count);
/* Gives the items, under the same rules. `count` must be their number. */
halyard_error* halyard_list_get_items(halyard_object* list, halyard_value* items, uint32_t count);
/* For lists too. */
void halyard_object_release(halyard_object* object);

/* ---- Executables and kernels --------------------------------------------------------------- */

/* The bits for a SPIR-V specialisation constant, or the like in another format. */
typedef struct halyard_specialization {
  uint32_t id;
  uint32_t width; /* in bytes: 4 for a constant of up to 32 bits, or 8 */
  uint64_t bits;
} halyard_specialization;

/* How to launch a kernel whose format leaves that to the caller, as CUDA's do. In an array, every
 * item has the same `size`. */
typedef struct halyard_launch {
  uint32_t size;
  uint32_t workgroup_size[3]; /* all 0 keeps the format's own */
  const char* kernel;         /* NULL means every kernel that no other launch names */
  uint32_t shared_memory;     /* bytes for each workgroup, on top of what the kernel declares */
  uint32_t subgroup_size;     /* what the kernel was compiled for, or 0 for any */
} halyard_launch;

/* For halyard_executable_options.flags. */
enum {
  /* Tells the hazard check that the kernels may be given far more bytes than they touch. */
  HALYARD_EXECUTABLE_LOOSE_BINDINGS = 1
};

typedef struct halyard_executable_options {
  uint32_t size;
  uint32_t flags;
  const char* format; /* one of the device's formats; NULL means the first */
  const halyard_specialization* specializations;
  const halyard_launch* launches;
  uint32_t specialization_count;
  uint32_t launch_count;
} halyard_executable_options;

/* Each loads kernels onto a device, from a file or from its bytes. An executable holds native code,
 * and is trusted like any library. `options` may be NULL. They fail if the device cannot run the
 * format, or cannot keep to the options. */
halyard_error* halyard_executable_open(halyard_device* device, const char* path,
                                       const halyard_executable_options* options,
                                       halyard_executable** executable);
halyard_error* halyard_executable_from_bytes(halyard_device* device, const void* bytes,
                                             uint64_t length,
                                             const halyard_executable_options* options,
                                             halyard_executable** executable);
/* Gives the number of kernels. */
halyard_error* halyard_executable_get_kernel_count(halyard_executable* executable, uint32_t* count);
/* Gives a kernel by its index. */
halyard_error* halyard_executable_get_kernel(halyard_executable* executable, uint32_t index,
                                             halyard_kernel** kernel);
/* Gives a kernel by its name, or HALYARD_NOT_FOUND. "" means the only kernel that there is. */
halyard_error* halyard_executable_find_kernel(halyard_executable* executable, const char* name,
                                              halyard_kernel** kernel);
halyard_error* halyard_executable_set_name(halyard_executable* executable, const char* name);
void halyard_executable_release(halyard_executable* executable);

typedef struct halyard_kernel_info {
  uint32_t size;
  uint32_t workgroup_size[3];
  const char* name;
  /* A letter for each 32-bit word of the constants. 'f' is a float and 'i' an integer. 'F' and 'I'
   * are the same with 64 bits, and '-' is their second word, or the padding before them. '?' means
   * that the format does not say, as for any words that the text does not reach. */
  const char* constant_types;
  /* The numbers of the bindings that the kernel uses, where its source numbers them. A dispatch may
   * give one range for each of these, in place of binding_count ranges. */
  const uint32_t* binding_numbers;
  uint32_t binding_number_count;
  int32_t binding_count;  /* how many ranges a dispatch gives, or -1 if the format does not say */
  int32_t constant_count; /* in 32-bit words, or -1 if the format does not say */
  uint32_t subgroup_size; /* 0 if it is not fixed */
} halyard_kernel_info;

/* Describes the kernel. */
halyard_error* halyard_kernel_get_info(halyard_kernel* kernel, halyard_kernel_info* info);
void halyard_kernel_release(halyard_kernel* kernel);

/* ---- Command buffers ----------------------------------------------------------------------- */

/* Starts a recording for the device. Commands run in any order, except across a barrier.
 *
 * The functions that add a command copy their arguments, and return nothing: the recorder keeps
 * the first mistake, and halyard_recorder_finish returns it. */
halyard_error* halyard_recorder_create(halyard_device* device, halyard_recorder** recorder);
/* Repeats a pattern of 1, 2, 4 or 8 bytes. The target starts anywhere, and holds whole patterns. */
void halyard_recorder_fill(halyard_recorder* recorder, const halyard_range* target,
                           const void* pattern, uint32_t pattern_length);
/* Writes the bytes. The target's length is the same as theirs, or HALYARD_WHOLE. */
void halyard_recorder_update(halyard_recorder* recorder, const halyard_range* target,
                             const void* bytes, uint64_t length);
/* Copies all of the source. The target's length is the same, or HALYARD_WHOLE. They may not
 * overlap. */
void halyard_recorder_copy(halyard_recorder* recorder, const halyard_range* source,
                           const halyard_range* target);
/* Runs x * y * z workgroups of the kernel. Each binding's offset is a multiple of the device's
 * binding_alignment. The constants are numbers, which the kernel reads as one C struct: a 64-bit
 * constant starts at a multiple of 8 bytes. */
void halyard_recorder_dispatch(halyard_recorder* recorder, halyard_kernel* kernel, uint32_t x,
                               uint32_t y, uint32_t z, const halyard_range* bindings,
                               uint32_t binding_count, const halyard_value* constants,
                               uint32_t constant_count);
/* The same, but x, y and z are three uint32_t at the start of `grid`, aligned to 4, which are read
 * when the command runs. */
void halyard_recorder_dispatch_indirect(halyard_recorder* recorder, halyard_kernel* kernel,
                                        const halyard_range* grid, const halyard_range* bindings,
                                        uint32_t binding_count, const halyard_value* constants,
                                        uint32_t constant_count);
/* Writes the device's time in nanoseconds, as a uint64_t at the start of the target, aligned to 8.
 * Only differences on one device have a meaning. */
void halyard_recorder_timestamp(halyard_recorder* recorder, const halyard_range* target);
/* Makes the commands after it wait for all those before it. */
void halyard_recorder_barrier(halyard_recorder* recorder);
/* Ends the recording for good. The command buffer never changes, and may be in flight many times
 * at once. The recorder must still be released. */
halyard_error* halyard_recorder_finish(halyard_recorder* recorder,
                                       halyard_command_buffer** commands);
void halyard_recorder_release(halyard_recorder* recorder);

/* Gives the number of entries that the command buffer's binding table needs. */
halyard_error* halyard_command_buffer_get_slot_count(halyard_command_buffer* commands,
                                                     uint32_t* count);
halyard_error* halyard_command_buffer_set_name(halyard_command_buffer* commands, const char* name);
void halyard_command_buffer_release(halyard_command_buffer* commands);

/* ---- Queues -------------------------------------------------------------------------------- */

/* Gives one of the device's queues. Queue 0 can do everything. */
halyard_error* halyard_device_get_queue(halyard_device* device, uint32_t index,
                                        halyard_queue** queue);
/* Gives a new handle of the queue's device. */
halyard_error* halyard_queue_get_device(halyard_queue* queue, halyard_device** device);
void halyard_queue_release(halyard_queue* queue);

/* Each function below submits one operation, and does not wait for it. The operation starts once
 * `wait` is reached, and then signals `signal`. Nothing else orders operations. Either fence may be
 * NULL, for none. An operation that fails, or whose wait fails, fails `signal` with the first
 * cause. An operation that is refused returns the error, and touches neither fence. */

/* Runs a command buffer. The table has an entry for each slot that the commands use. */
halyard_error* halyard_queue_execute(halyard_queue* queue, halyard_fence* wait,
                                     halyard_fence* signal, halyard_command_buffer* commands,
                                     const halyard_range* binding_table, uint32_t count);
/* Each runs one command, under the rules of the halyard_recorder function of the same name. */
halyard_error* halyard_queue_dispatch(halyard_queue* queue, halyard_fence* wait,
                                      halyard_fence* signal, halyard_kernel* kernel, uint32_t x,
                                      uint32_t y, uint32_t z, const halyard_range* bindings,
                                      uint32_t binding_count, const halyard_value* constants,
                                      uint32_t constant_count);
halyard_error* halyard_queue_dispatch_indirect(
    halyard_queue* queue, halyard_fence* wait, halyard_fence* signal, halyard_kernel* kernel,
    const halyard_range* grid, const halyard_range* bindings, uint32_t binding_count,
    const halyard_value* constants, uint32_t constant_count);
halyard_error* halyard_queue_fill(halyard_queue* queue, halyard_fence* wait, halyard_fence* signal,
                                  const halyard_range* target, const void* pattern,
                                  uint32_t pattern_length);
halyard_error* halyard_queue_update(halyard_queue* queue, halyard_fence* wait,
                                    halyard_fence* signal, const halyard_range* target,
                                    const void* bytes, uint64_t length);
/* Here the two buffers may belong to any devices. */
halyard_error* halyard_queue_copy(halyard_queue* queue, halyard_fence* wait, halyard_fence* signal,
                                  const halyard_range* source, const halyard_range* target);
/* Does no work: it only signals once `wait` is reached. */
halyard_error* halyard_queue_barrier(halyard_queue* queue, halyard_fence* wait,
                                     halyard_fence* signal);

/* It may block, and may use all of Halyard. An error that it returns fails the operation. */
typedef halyard_error* (*halyard_host_fn)(void* context);

/* Runs `callback` on a thread of Halyard's, unless `wait` fails. `release` is called before
 * `signal` changes. */
halyard_error* halyard_queue_host_call(halyard_queue* queue, halyard_fence* wait,
                                       halyard_fence* signal, halyard_host_fn callback,
                                       halyard_release_fn release, void* context);
/* Allocates in the order of the work. The buffer can be used at once, in operations that are
 * ordered after `signal`. If no room can be made, `signal` fails with HALYARD_OUT_OF_MEMORY. */
halyard_error* halyard_queue_allocate(halyard_queue* queue, halyard_fence* wait,
                                      halyard_fence* signal, uint64_t length, halyard_memory memory,
                                      halyard_buffer** buffer);
/* Returns the buffer's storage to the pool, after which its uses fail. The handle must still be
 * released. */
halyard_error* halyard_queue_free(halyard_queue* queue, halyard_fence* wait, halyard_fence* signal,
                                  halyard_buffer* buffer);

/* ---- Tensors ------------------------------------------------------------------------------- */

/* A tensor is a dense, row-major array on a device. It may carry a fence, before which its bytes
 * are not ready. A tensor from halyard_call_get_tensor can exist before its function has run: it
 * has no buffer until the function returns, and is "placed" from then on. */

/* The numbers are the compiler's: a kind in the top byte, and a count of bits in the lowest. A type
 * with no name here passes through as its number. Elements of 2 or 4 bits are packed. */
typedef uint32_t halyard_element;
enum {
  HALYARD_ELEMENT_NONE = 0,        /* only in descriptions, where no type is known */
  HALYARD_ELEMENT_I4 = 0x10000004, /* I4 to I64 have no sign of their own */
  HALYARD_ELEMENT_I8 = 0x10000008,
  HALYARD_ELEMENT_I16 = 0x10000010,
  HALYARD_ELEMENT_I32 = 0x10000020,
  HALYARD_ELEMENT_I64 = 0x10000040,
  HALYARD_ELEMENT_SI4 = 0x11000004,
  HALYARD_ELEMENT_SI8 = 0x11000008,
  HALYARD_ELEMENT_SI16 = 0x11000010,
  HALYARD_ELEMENT_SI32 = 0x11000020,
  HALYARD_ELEMENT_SI64 = 0x11000040,
  HALYARD_ELEMENT_UI4 = 0x12000004,
  HALYARD_ELEMENT_UI8 = 0x12000008,
  HALYARD_ELEMENT_UI16 = 0x12000010,
  HALYARD_ELEMENT_UI32 = 0x12000020,
  HALYARD_ELEMENT_UI64 = 0x12000040,
  HALYARD_ELEMENT_I1 = 0x13000008, /* a byte each */
  HALYARD_ELEMENT_F16 = 0x21000010,
  HALYARD_ELEMENT_F32 = 0x21000020,
  HALYARD_ELEMENT_F64 = 0x21000040,
  HALYARD_ELEMENT_BF16 = 0x22000010,
  HALYARD_ELEMENT_CF64 = 0x23000040,
  HALYARD_ELEMENT_CF128 = 0x23000080,
  HALYARD_ELEMENT_F8E5M2 = 0x24000008,
  HALYARD_ELEMENT_F8E4M3FN = 0x25000008,
  HALYARD_ELEMENT_F8E5M2FNUZ = 0x26000008,
  HALYARD_ELEMENT_F8E4M3FNUZ = 0x27000008,
  HALYARD_ELEMENT_F8E8M0FNU = 0x28000008
};

typedef struct halyard_tensor_info {
  uint32_t size;
  halyard_element element;
  const uint64_t* shape; /* outermost first */
  uint32_t rank;
  uint32_t reserved;
} halyard_tensor_info;

/* Makes a tensor from a copy of the bytes. It fails unless `length` is exactly what the element and
 * the shape need. */
halyard_error* halyard_tensor_upload(halyard_device* device, halyard_element element,
                                     const uint64_t* shape, uint32_t rank, const void* bytes,
                                     uint64_t length, halyard_tensor** tensor);
/* Makes a tensor over the start of the range, with no copy. It fails unless the range's offset, and
 * the address of any imported memory, are multiples of 64. The bytes count as ready once `ready` is
 * reached, or at once if that is NULL. */
halyard_error* halyard_tensor_wrap(const halyard_range* range, halyard_element element,
                                   const uint64_t* shape, uint32_t rank, halyard_fence* ready,
                                   halyard_tensor** tensor);
/* Starts a copy into a new buffer of any device, and does not wait. The copy carries a fence. */
halyard_error* halyard_tensor_copy_to(halyard_tensor* tensor, halyard_device* device,
                                      halyard_tensor** copy);
/* Describes the tensor. It waits until the tensor is placed, unless the compiled code settles the
 * shape, and returns the failure of a call that ended before placing it. */
halyard_error* halyard_tensor_get_info(halyard_tensor* tensor, halyard_tensor_info* info);
/* Says whether the shape is known already, so that halyard_tensor_get_info would not wait. */
halyard_error* halyard_tensor_has_shape(halyard_tensor* tensor, bool* known);
/* Gives a new handle of the tensor's device. It waits and fails as halyard_tensor_get_info does. */
halyard_error* halyard_tensor_get_device(halyard_tensor* tensor, halyard_device** device);
/* Gives exactly the tensor's bytes, once it is placed. range->buffer is a new handle, which is
 * yours to release. Work that you submit on the range must wait until the tensor is ready. It fails
 * if the tensor was donated, or never placed. */
halyard_error* halyard_tensor_get_range(halyard_tensor* tensor, halyard_range* range);
/* Each gives a fence: for when the tensor's bytes are ready, or for when it is placed. */
halyard_error* halyard_tensor_get_ready_fence(halyard_tensor* tensor, halyard_fence** fence);
halyard_error* halyard_tensor_get_placed_fence(halyard_tensor* tensor, halyard_fence** fence);
/* Waits until the bytes are ready. It fails if the tensor's fence does, or if it was donated. */
halyard_error* halyard_tensor_wait(halyard_tensor* tensor, int64_t timeout);
/* Waits in the same way, and copies all of the tensor to the host. It fails unless `length` is the
 * tensor's own, and so is `element`, though an integer's sign may differ. */
halyard_error* halyard_tensor_read(halyard_tensor* tensor, halyard_element element, void* target,
                                   uint64_t length);
void halyard_tensor_release(halyard_tensor* tensor);

/* ---- Parameters: the weights that a program keeps outside its own file --------------------- */

typedef uint32_t halyard_parameter_mode;
enum {
  HALYARD_PARAMETERS_FILE = 0,    /* reads each parameter when a program asks for it */
  HALYARD_PARAMETERS_PRELOAD = 1, /* reads them all at once, after which the file may change */
  HALYARD_PARAMETERS_MMAP = 2,    /* maps the file, and calls fail once it has changed */
  HALYARD_PARAMETERS_UPDATE = 3   /* as FILE, and what a program writes goes to the file */
};

/* For halyard_memory_parameter.flags. */
enum { HALYARD_PARAMETER_WRITABLE = 1 /* a program may write to the bytes */ };

/* A device may use the bytes where they lie, if their address is a multiple of 64 and they are not
 * writable. In an array, every item has the same `size`. */
typedef struct halyard_memory_parameter {
  uint32_t size;
  uint32_t flags;
  const char* name;
  const void* bytes;
  uint64_t length;
  /* What the bytes are, if that is known, for listings and for error messages. */
  const uint64_t* shape;
  uint32_t rank;
  halyard_element element;
} halyard_memory_parameter;

typedef struct halyard_parameters_info {
  uint32_t size;
  uint32_t count;
  const char* format; /* "irpa", "safetensors", "gguf" or "memory" */
} halyard_parameters_info;

/* Opens an .irpa, .safetensors or .gguf file, or the .json index of a sharded .safetensors. The
 * contents decide which, and are not trusted. Any number of programs can share the result. */
halyard_error* halyard_parameters_open(const char* path, halyard_parameter_mode mode,
                                       halyard_parameters** parameters);
/* Makes parameters over your memory, with no copy. Keep the bytes of all of them until `release` is
 * called. It fails if two have the same name. */
halyard_error* halyard_parameters_from_memory(const halyard_memory_parameter* items, uint32_t count,
                                              halyard_release_fn release, void* context,
                                              halyard_parameters** parameters);
/* Gives the same parameters, for a program that is meant to read only the start of one. Otherwise
 * a program refuses a parameter that is longer than its own. */
halyard_error* halyard_parameters_unchecked(halyard_parameters* parameters,
                                            halyard_parameters** unchecked);
/* Describes the whole set. */
halyard_error* halyard_parameters_get_info(halyard_parameters* parameters,
                                           halyard_parameters_info* info);
/* Gives a parameter by its index. They are in the order of their bytes, and then any splats. */
halyard_error* halyard_parameters_get(halyard_parameters* parameters, uint32_t index,
                                      halyard_parameter** parameter);
/* Gives a parameter by its name, or HALYARD_NOT_FOUND with the nearest names. */
halyard_error* halyard_parameters_find(halyard_parameters* parameters, const char* name,
                                       halyard_parameter** parameter);
void halyard_parameters_release(halyard_parameters* parameters);

typedef struct halyard_parameter_info {
  uint32_t size;
  halyard_element element; /* HALYARD_ELEMENT_NONE if `type` is not among the elements */
  const char* name;
  const char* type; /* as the file spells it, such as "BF16" or "Q4_K", or "" */
  uint64_t length;
  const uint64_t* shape;
  const void* splat; /* the bytes that a splat repeats, which are all that its file stores */
  uint32_t rank;
  uint32_t splat_length; /* 0 for any other parameter */
} halyard_parameter_info;

/* Describes one parameter. */
halyard_error* halyard_parameter_get_info(halyard_parameter* parameter,
                                          halyard_parameter_info* info);
/* Copies some of the parameter's bytes, and blocks until it has. It fails if they pass the end, or
 * if the file has been rewritten since it was opened. */
halyard_error* halyard_parameter_read(halyard_parameter* parameter, uint64_t offset, void* target,
                                      uint64_t length);
void halyard_parameter_release(halyard_parameter* parameter);

/* ---- Modules and programs ------------------------------------------------------------------ */

typedef uint32_t halyard_module_mode;
enum {
  HALYARD_MODULE_PRELOAD = 0, /* reads the whole file at once */
  HALYARD_MODULE_MMAP = 1     /* maps the file, which may not change while it is in use */
};

/* Reads and verifies a .vmfb file from the IREE compiler, and fails if it is damaged. Any number of
 * programs can share a module. It holds native code, and is trusted like any library. */
halyard_error* halyard_module_open(const char* path, halyard_module_mode mode,
                                   halyard_module** module);
/* The same, from a copy of the file's bytes. */
halyard_error* halyard_module_from_bytes(const void* bytes, uint64_t length,
                                         halyard_module** module);
/* Opens a library that was written against halyard/module.h, for a program's dependencies. `entry`
 * is the function that it exports, and "" means halyard_module_entry. It fails if the module does
 * not know an option, or if one is given twice. */
halyard_error* halyard_module_open_native(const char* path, const char* entry,
                                          const halyard_property* options, uint32_t option_count,
                                          halyard_module** module);
void halyard_module_release(halyard_module* module);

/* A program asks for a parameter by scope and name. "" is a scope like any other. */
typedef struct halyard_scoped_parameters {
  const char* scope;
  halyard_parameters* parameters;
} halyard_scoped_parameters;

/* A program's callbacks may not call that program or its forks. An error that one returns ends the
 * call, or the loading. Different callbacks may run at once, as may interrupt checks. */

/* Receives the tensors that the program traces. The program may reuse their bytes afterwards. */
typedef halyard_error* (*halyard_trace_fn)(void* context, const char* key,
                                           halyard_tensor* const* tensors, uint32_t count);
/* Is told how many bytes of parameters have been loaded, out of those asked for so far. Bytes that
 * a device uses where they lie do not count. */
typedef halyard_error* (*halyard_progress_fn)(void* context, uint64_t done, uint64_t total);
/* Runs before a call waits for a device, and now and then during a wait that can be interrupted. */
typedef halyard_error* (*halyard_interrupt_fn)(void* context);

/* Fixes each dynamic size to which a model gives that name. */
typedef struct halyard_fixed_size {
  const char* name;
  int64_t value;
} halyard_fixed_size;

/* Fixes the extents of a model's input. HALYARD_DYNAMIC leaves an extent as it is. */
typedef struct halyard_fixed_shape {
  const char* input; /* its name, or its position as text */
  const int64_t* extents;
  uint64_t rank;
} halyard_fixed_shape;

/* For halyard_compile_options.flags. */
enum {
  HALYARD_COMPILE_TUNE = 1,     /* times the candidates on the device, and keeps the fastest */
  HALYARD_COMPILE_NO_CHECK = 2, /* does not compare a new program's results with the CPU's */
  HALYARD_COMPILE_PORTABLE = 4, /* uses none of the device's own operations */
  HALYARD_COMPILE_ALLOW_TF32 = 8,
  HALYARD_COMPILE_NO_CACHE = 16,     /* neither reads nor writes the user's cache */
  HALYARD_COMPILE_SHOW_PROGRESS = 32 /* on standard error, if that is a terminal */
};

typedef struct halyard_compile_options {
  uint32_t size;
  uint32_t flags;
  const halyard_fixed_size* sizes;
  const halyard_fixed_shape* shapes;
  const char* const* compiler_flags; /* for iree-compile; they override Halyard's own */
  halyard_tensor* const* examples;   /* the inputs for the check and for tuning */
  uint32_t size_count;
  uint32_t shape_count;
  uint32_t compiler_flag_count;
  uint32_t example_count;
  const char* default_python; /* used unless HALYARD_PYTHON is set; NULL means python3 on PATH */
  /* Runs on the calling thread several times a second. An error stops the compilation. */
  halyard_interrupt_fn interrupt_check;
  void* context; /* for interrupt_check, which is not called after the function returns */
} halyard_compile_options;

/* Compiles an ONNX, PyTorch (.pt2) or MLIR file for a device, in a child process that runs Python.
 * A model that is in the user's cache starts no process. `options` may be NULL. If a Python package
 * is missing, this fails with HALYARD_UNAVAILABLE, and the message says how to install it. */
halyard_error* halyard_module_compile(const char* path, halyard_device* device,
                                      const halyard_compile_options* options,
                                      halyard_module** module);

typedef struct halyard_program_options {
  uint32_t size;
  uint32_t device_count;
  halyard_device* const* devices;      /* none means local-task, if the program needs a device */
  const char* const* device_uris;      /* in place of `devices`: these are opened as one group */
  const char* const* driver_path;      /* for device_uris, as in halyard_driver_options */
  halyard_module* const* dependencies; /* the modules that it imports */
  const halyard_scoped_parameters* parameters;
  const char* const* executable_plugins; /* libraries that provide the imports of CPU kernels */
  uint32_t device_uri_count;
  uint32_t driver_path_count;
  uint32_t dependency_count;
  uint32_t parameter_count;
  uint32_t executable_plugin_count;
  uint32_t reserved;
  /* The index of the device that holds the inputs and gathers the results. With NULL it is the
   * first device, and results stay where the program puts them. */
  const uint32_t* lead_device;
  halyard_trace_fn trace; /* NULL means standard error */
  halyard_progress_fn progress;
  halyard_interrupt_fn interrupt_check;
  halyard_release_fn release; /* not called if the struct is refused for its `size` */
  void* context;              /* for the four callbacks, in the program and in its forks */
} halyard_program_options;

/* For halyard_program_info.flags. */
enum {
  HALYARD_PROGRAM_STATELESS = 1, /* every function is stateless */
  /* Without this flag, once a call is complete, only its results can refer to its inputs' bytes. */
  HALYARD_PROGRAM_MAY_KEEP_INPUTS = 2
};

typedef struct halyard_program_info {
  uint32_t size;
  uint32_t flags;
  uint32_t device_count;
  uint32_t function_count;
} halyard_program_info;

/* Makes a module ready to run: loads its kernels and weights onto the devices, and runs its
 * initialiser. `options` may be NULL. It fails if a device cannot run the module's kernels, or if
 * an import or a parameter is missing. */
halyard_error* halyard_program_load(halyard_module* module, const halyard_program_options* options,
                                    halyard_program** program);
/* The same, from the path of a .vmfb file or of a model. A model is compiled for the lead device,
 * as halyard_module_compile does with no options. */
halyard_error* halyard_program_open(const char* path, const halyard_program_options* options,
                                    halyard_program** program);
/* Makes a second instance, which shares the kernels and the weights. Its state starts as a copy of
 * the program's after all calls made so far, which this waits for. State that cannot be copied,
 * such as a native module's, gives HALYARD_UNSUPPORTED. */
halyard_error* halyard_program_fork(halyard_program* program, halyard_program** fork);
/* Describes the program. */
halyard_error* halyard_program_get_info(halyard_program* program, halyard_program_info* info);
/* Gives a new handle of one of the program's devices. */
halyard_error* halyard_program_get_device(halyard_program* program, uint32_t index,
                                          halyard_device** device);
/* The same for the best device for inputs, or HALYARD_NOT_FOUND if the program has no device. */
halyard_error* halyard_program_get_lead_device(halyard_program* program, halyard_device** device);
/* Gives an exported function by its index. They are in the file's order. */
halyard_error* halyard_program_get_function(halyard_program* program, uint32_t index,
                                            halyard_function** function);
/* Gives a function by its name, or HALYARD_NOT_FOUND. "" means the only function that there is. */
halyard_error* halyard_program_find_function(halyard_program* program, const char* name,
                                             halyard_function** function);
void halyard_program_release(halyard_program* program);

/* ---- Signatures ---------------------------------------------------------------------------- */

enum {
  HALYARD_DYNAMIC = -1, /* in a signature's shape: an extent that only the call decides */
  HALYARD_NO_INDEX = -1
};

/* Whether a call changes the bytes of an input that its caller can see. */
typedef uint32_t halyard_writes;
enum {
  HALYARD_WRITES_NO = 0,
  HALYARD_WRITES_MAYBE = 1, /* the input reaches code that Halyard cannot read */
  HALYARD_WRITES_YES = 2
};

/* For halyard_value_info.flags. */
enum {
  HALYARD_VALUE_HAS_SHAPE = 1, /* the file gives the tensor's shape */
  HALYARD_VALUE_IS_COPIED = 2  /* a call copies this input to protect it, unless it is donated */
};

/* One input or result of a function, as far as its file says. */
typedef struct halyard_value_info {
  uint32_t size;
  halyard_value_kind kind;
  const char* name; /* the file's, or else "input0", "output0" and so on; two may be the same */
  const char* type; /* for people, such as "tensor<?x4xf32>" or "i32"; it may be "" */
  const int64_t* shape;
  uint32_t rank;
  halyard_element element;
  uint32_t flags;
  halyard_writes written;
  int32_t storage_for; /* the result that is stored in this input, or HALYARD_NO_INDEX */
  uint32_t reserved;
} halyard_value_info;

/* For halyard_signature_info.flags. */
enum {
  /* The function was compiled to return while the device works. Fences are not among its inputs. */
  HALYARD_SIGNATURE_TAKES_FENCES = 1
};

typedef struct halyard_signature_info {
  uint32_t size;
  uint32_t flags;
  const char* name;
  const char* text; /* such as "@main(%input0: tensor<?x4xf32>) -> (%output0: i32)" */
  uint32_t input_count;
  uint32_t result_count;
} halyard_signature_info;

/* Gives what a function takes and gives. */
halyard_error* halyard_function_get_signature(halyard_function* function,
                                              halyard_signature** signature);
/* These two give the number of a module's functions, and the signature of one. They open no device
 * and run none of the file's code, so an input may show as HALYARD_WRITES_MAYBE where a loaded
 * program's function can tell. */
halyard_error* halyard_module_get_function_count(halyard_module* module, uint32_t* count);
halyard_error* halyard_module_get_signature(halyard_module* module, uint32_t index,
                                            halyard_signature** signature);
/* Each describes the whole signature, one input or one result. */
halyard_error* halyard_signature_get_info(halyard_signature* signature,
                                          halyard_signature_info* info);
halyard_error* halyard_signature_get_input(halyard_signature* signature, uint32_t index,
                                           halyard_value_info* info);
halyard_error* halyard_signature_get_result(halyard_signature* signature, uint32_t index,
                                            halyard_value_info* info);
void halyard_signature_release(halyard_signature* signature);

/* ---- Calls --------------------------------------------------------------------------------- */

/* Says whether the function neither reads nor changes anything that a call can change. Calls of
 * such functions from different threads run at once. Other calls of one program run one at a time,
 * in the order in which they are made. */
halyard_error* halyard_function_is_stateless(halyard_function* function, bool* stateless);
/* Runs the function on this thread, and returns once its results are complete. It fills `results`,
 * which need not be initialised: release them with halyard_values_release. After a failure they are
 * all null. Wrong inputs, and counts that are not the signature's, are HALYARD_INVALID_ARGUMENT. An
 * input never changes, unless the signature shows it as written. */
halyard_error* halyard_function_call(halyard_function* function, const halyard_value* inputs,
                                     uint32_t input_count, halyard_value* results,
                                     uint32_t result_count);
/* Starts a call, and does not wait for it. The bytes of a tensor are not used until `wait`, which
 * may be NULL, and the tensor's own fence are reached. Neither may depend on a later call of the
 * program. If either fails, so does the call, and the program's state stays as it was. */
halyard_error* halyard_function_call_async(halyard_function* function, const halyard_value* inputs,
                                           uint32_t input_count, halyard_fence* wait,
                                           halyard_call** call);
void halyard_function_release(halyard_function* function);

/* Gives a fence that is reached once the call's results and the program's new state are complete,
 * and that fails if the call does. */
halyard_error* halyard_call_get_fence(halyard_call* call, halyard_fence** fence);
/* Gives one result at once, even before the function has started. The tensor carries the call's
 * fence, so it can go straight into another call. It fails unless the signature shows a tensor. */
halyard_error* halyard_call_get_tensor(halyard_call* call, uint32_t index, halyard_tensor** tensor);
/* Waits for the call, and fills `results` as halyard_function_call does, or returns the call's
 * failure. It may be repeated, as after a timeout, and gives new handles each time. */
halyard_error* halyard_call_wait(halyard_call* call, int64_t timeout, halyard_value* results,
                                 uint32_t result_count);
/* The same, but it waits only for the function to return. Tensors among the results carry the
 * call's fence. Whatever uses the bytes of a buffer or a list must wait for that fence itself. */
halyard_error* halyard_call_wait_for_return(halyard_call* call, int64_t timeout,
                                            halyard_value* results, uint32_t result_count);
/* It does not cancel the call. */
void halyard_call_release(halyard_call* call);

#ifdef __cplusplus
}
#endif

#endif /* HALYARD_HALYARD_H */
