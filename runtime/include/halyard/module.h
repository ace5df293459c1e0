/* The whole contract between Halyard and a native module, in C11. A native module provides
 * functions and types that compiled programs import by name.
 *
 * A module is a shared library that exports halyard_module_entry, and does not link Halyard. The
 * library is never unloaded. Errors, and the rules by which structs grow, are as in driver.h.
 *
 * Threads: apart from `finish`, one program's calls of a module never overlap, though they may come
 * from different threads. Different programs, and forks of one program, run concurrently. A service
 * that takes a hy_call may be used only by the thread that received that call. Any thread may use
 * the other services.
 *
 * A pointer is borrowed only for the call, unless a comment says otherwise. A C++ exception that
 * leaves `create`, `call` or `finish` counts as an error. */
#ifndef HALYARD_MODULE_H
#define HALYARD_MODULE_H

#include "halyard/driver.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Changes only if the tables stop being compatible. Additions do not change the version. */
#define HY_MODULE_ABI_VERSION 1U

/* ---- Values -------------------------------------------------------------------------------- */

/* A reference-counted tensor, buffer, byte string, fence, or object of a module's type. */
typedef struct hy_object hy_object;

/* One argument or result. The function's declaration in hy_function says which member is in use. */
typedef union hy_value {
  int32_t i32;
  int64_t i64;
  float f32;
  double f64;
  hy_object* object;
} hy_value;

/* Element types, as the compiler numbers them. The top byte is a kind, and the lowest byte is the
 * count of bits. */
enum {
  HY_ELEMENT_I8 = 0x10000008, /* add 0x01000000 for signed integers, and twice that for unsigned */
  HY_ELEMENT_I16 = 0x10000010,
  HY_ELEMENT_I32 = 0x10000020,
  HY_ELEMENT_I64 = 0x10000040,
  HY_ELEMENT_I1 = 0x13000008, /* a byte each */
  HY_ELEMENT_F16 = 0x21000010,
  HY_ELEMENT_F32 = 0x21000020,
  HY_ELEMENT_F64 = 0x21000040,
  HY_ELEMENT_BF16 = 0x22000010
};

/* The shape and size of an object. Tensors are dense and row-major. A buffer or a byte string has
 * only a length. */
typedef struct hy_layout {
  uint32_t element;
  uint32_t rank;
  const uint64_t* shape; /* valid as long as the object */
  uint64_t length;       /* in bytes */
} hy_layout;

/* One call of a module's function. The host has checked the types of the arguments, and checks
 * those of the results afterwards. Pass the services this same pointer, and not a copy of the
 * struct. */
typedef struct hy_call {
  uint32_t size;
  uint32_t reserved;
  void* state;               /* from hy_module.create */
  const hy_value* arguments; /* the objects are borrowed */
  hy_value* results;         /* zero at first; the host takes any object here, even on error */
  /* *context is NULL at first. If `call` stores an object there, the host takes that reference,
   * passes the object to `finish`, and then releases it. */
  hy_object** context;
} hy_call;

/* ---- Host services ------------------------------------------------------------------------- */

struct hy_type;
typedef struct hy_options hy_options; /* the key=value pairs that the module was opened with */

enum { HY_MAP_READ = 1, HY_MAP_WRITE = 2 };

/* The services that Halyard offers to a module. The table is valid for the life of the process. A
 * service that makes an object gives the caller one reference to it. */
typedef struct hy_module_host {
  uint32_t size;
  uint32_t abi_version;

  /* These four behave as in hy_host. Returning or passing a status to the host transfers its
   * ownership. */
  hy_status (*error)(uint32_t code, const char* format, ...) __attribute__((format(printf, 2, 3)));
  void (*discard)(hy_status status);
  const char* (*option_text)(const hy_options* options, const char* key);
  hy_status (*option_number)(const hy_options* options, const char* key, uint64_t max,
                             uint64_t* value);

  /* These two only borrow the status. HY_OK has the code 0. The cause is valid as long as the
   * status is. */
  uint32_t (*code)(hy_status status);
  const char* (*cause)(hy_status status);

  /* These add and drop one reference, and both accept NULL. `retain` returns its argument. */
  hy_object* (*retain)(hy_object* object);
  void (*release)(hy_object* object);

  /* Makes an object of a type from the module's `types` array. On success, the object owns
   * `data`. */
  hy_status (*wrap)(const hy_call* call, const struct hy_type* type, void* data,
                    hy_object** object);
  /* Returns the data that the object wraps, or NULL if the object is not of that type. */
  void* (*unwrap)(hy_object* object, const struct hy_type* type);

  /* Makes a tensor on the device that holds the program's results. The tensor is not cleared. This
   * service fails inside `finish`. */
  hy_status (*create_tensor)(const hy_call* call, uint32_t element, uint32_t rank,
                             const uint64_t* shape, hy_object** tensor);
  /* Makes a byte string with a copy of the data, or with zeros if `data` is NULL. */
  hy_status (*create_bytes)(const void* data, uint64_t length, hy_object** bytes);

  /* `layout`, `map`, `read` and `write` take a tensor, a buffer or bytes. The layout of any other
   * object is all zeros. `map`, `read` and `write` act immediately and may block, so an
   * asynchronous function may use them only after its wait. Write only to an object that the module
   * made, or was given as storage. A string is bytes with no terminating 0. */
  hy_layout (*layout)(hy_object* object);
  /* Maps all of the object's bytes, until `unmap` or until the current `call` or `finish` returns.
   * The device is sure to see the writes only then. With HY_MAP_WRITE alone, write every byte. */
  hy_status (*map)(const hy_call* call, hy_object* object, uint32_t access, void** data);
  /* Ends all of this call's mappings. Call `unmap` before signalling that their bytes are
   * written. */
  hy_status (*unmap)(const hy_call* call);
  hy_status (*read)(hy_object* object, uint64_t offset, void* target, uint64_t length);
  hy_status (*write)(hy_object* object, uint64_t offset, const void* source, uint64_t length);

  /* Makes a fence that is not reached yet. The next two services treat a NULL fence as reached. */
  hy_status (*create_fence)(hy_object** fence);
  /* Blocks until the fence is reached. Returns the fence's failure, or HY_DEADLINE_EXCEEDED. A
   * timeout of UINT64_MAX never expires. */
  hy_status (*wait)(hy_object* fence, uint64_t timeout_ns);
  /* Signals the fence if the outcome is HY_OK, and otherwise fails it with that cause. */
  hy_status (*signal)(hy_object* fence, hy_status outcome);
} hy_module_host;

/* ---- The module ---------------------------------------------------------------------------- */

/* A type that the module defines, which programs know as !MODULE.NAME. An object of the type may
 * outlive the module state that made it. */
typedef struct hy_type {
  uint32_t size;
  uint32_t reserved;
  const char* name;
  void (*destroy)(void* data); /* optional; may be called on any thread */
} hy_type;

/* The function's last two arguments are a fence to wait for and a fence to signal. If `call` fails,
 * the host fails the second fence. */
enum { HY_FUNCTION_ASYNCHRONOUS = 1 };

/* A function that programs import as @MODULE.NAME.
 *
 * `arguments` and `results` are each NULL, or a list of types such as "tensor, i64". The types are
 * i32, i64, f32, f64, tensor, buffer, bytes, fence, object (a reference of any type) and the names
 * of the module's types. A reference can be NULL only if it is a fence, or if a ? follows its
 * type. */
typedef struct hy_function {
  uint32_t size;
  uint32_t flags;
  const char* name;
  const char* arguments;
  const char* results;
  hy_status (*call)(const hy_call* call);
  /* Optional, and implies HY_FUNCTION_ASYNCHRONOUS. The host calls `finish` once `call` has made
   * the results and the wait is reached. `finish` gets the same state and values, and its outcome
   * signals or fails the second fence. It runs on one of the host's threads, where it may block,
   * concurrently with other calls of `call` and `finish`. If the wait fails, `finish` is not
   * called. */
  hy_status (*finish)(const hy_call* call);
} hy_function;

typedef struct hy_module {
  uint32_t size;
  uint32_t abi_version;
  const char* name; /* must not contain a dot */
  uint32_t version; /* a program may ask for a minimum */
  uint32_t reserved;
  const char* const* options; /* the keys that the module reads, ending with NULL; or NULL */
  const hy_function* functions;
  const hy_type* types;
  uint32_t function_count;
  uint32_t type_count;
  /* Both are optional. `create` makes a state for each program, and `destroy` is called after that
   * program's last `finish`. A program whose module has `create` cannot be forked. */
  hy_status (*create)(const hy_options* options, void** state);
  void (*destroy)(void* state);
} hy_module;

/* A library of several modules exports one function of this type for each, under any names. The
 * function is called each time the module is opened, always with the same services. Keep
 * `services`, return a table that stays valid for the life of the process, and do nothing else. The
 * host compares ABI versions before it makes any other call. */
__attribute__((visibility("default"))) const hy_module* halyard_module_entry(
    const hy_module_host* services);

#ifdef __cplusplus
}
#endif

#endif /* HALYARD_MODULE_H */
