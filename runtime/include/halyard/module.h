/* The whole contract between Halyard and a native module, in C11: functions and types that compiled
 * programs import by name.
 *
 * A module is a shared library that exports halyard_module_entry, and does not link Halyard. It is
 * never unloaded. The errors, and the rules by which structs grow, are those of driver.h.
 *
 * Threads: one program's calls of a module take turns, though not always on one thread. Different
 * programs, and forks of one, run at once. A service that takes a hy_call is for the thread that
 * got it, and any thread may use the others. Pointers are borrowed for the call, unless it says
 * otherwise. A C++ exception that leaves `create`, `call` or `finish` counts as an error. */
#ifndef HALYARD_MODULE_H
#define HALYARD_MODULE_H

#include "halyard/driver.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Changes only if the tables stop being compatible. Additions do not change it. */
#define HY_MODULE_ABI_VERSION 1U

/* ---- Values -------------------------------------------------------------------------------- */

/* A counted reference to a tensor, a buffer, bytes, a fence, or an object of a module's type. */
typedef struct hy_object hy_object;

typedef union hy_value {
  int32_t i32;
  int64_t i64;
  float f32;
  double f64;
  hy_object* object;
} hy_value;

/* The compiler's numbers: a kind in the top byte, and a count of bits in the lowest. */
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

/* Tensors are dense and row-major. A buffer and bytes have only a length. */
typedef struct hy_layout {
  uint32_t element;
  uint32_t rank;
  const uint64_t* shape; /* valid as long as the object */
  uint64_t length;       /* in bytes */
} hy_layout;

/* The host has checked the arguments' types, and checks those of the results. Services need this
 * very struct, and not a copy. */
typedef struct hy_call {
  uint32_t size;
  uint32_t reserved;
  void* state;               /* from hy_module.create */
  const hy_value* arguments; /* objects are borrowed */
  hy_value* results;         /* zero at first; an object stored here is given away, even on error */
  /* NULL at first. An object that `call` stores here reaches `finish`, and the host releases it. */
  hy_object** context;
} hy_call;

/* ---- Host services ------------------------------------------------------------------------- */

struct hy_type;
typedef struct hy_options hy_options; /* the key=value pairs that the module was opened with */

enum { HY_MAP_READ = 1, HY_MAP_WRITE = 2 };

/* Valid for the life of the process. Whoever gets a new object owns one reference to it. */
typedef struct hy_module_host {
  uint32_t size;
  uint32_t abi_version;

  /* These four are as in hy_host. Returning or passing a status to the host gives it away. */
  hy_status (*error)(uint32_t code, const char* format, ...) __attribute__((format(printf, 2, 3)));
  void (*discard)(hy_status status);
  const char* (*option_text)(const hy_options* options, const char* key);
  hy_status (*option_number)(const hy_options* options, const char* key, uint64_t max,
                             uint64_t* value);

  /* These two borrow a status. HY_OK has the code 0. The cause is valid as long as the status. */
  uint32_t (*code)(hy_status status);
  const char* (*cause)(hy_status status);

  /* Both take NULL. retain returns its argument. */
  hy_object* (*retain)(hy_object* object);
  void (*release)(hy_object* object);

  /* An object of a type in the module's array. It owns `data` unless this fails. */
  hy_status (*wrap)(const hy_call* call, const struct hy_type* type, void* data,
                    hy_object** object);
  /* That data, or NULL if the object is not of that type. */
  void* (*unwrap)(hy_object* object, const struct hy_type* type);

  /* On the device that holds the program's results, and not cleared. Not for use in `finish`. */
  hy_status (*create_tensor)(const hy_call* call, uint32_t element, uint32_t rank,
                             const uint64_t* shape, hy_object** tensor);
  /* A copy of the data, or zeros if that is NULL. */
  hy_status (*create_bytes)(const void* data, uint64_t length, hy_object** bytes);

  /* These take a tensor, a buffer or bytes; the layout of anything else is all zeros. The others
   * act at once, so an asynchronous function uses them only after its wait, and they may block.
   * Write only to what you made, or were given as storage. Strings are bytes, with no 0 at their
   * end. */
  hy_layout (*layout)(hy_object* object);
  /* All of its bytes, until `unmap` or until this `call` or `finish` returns. Only then is the
   * device sure to see what was written. With HY_MAP_WRITE alone, write every byte. */
  hy_status (*map)(const hy_call* call, hy_object* object, uint32_t access, void** data);
  /* Ends all of this call's mappings. Do it before you signal that their bytes are written. */
  hy_status (*unmap)(const hy_call* call);
  hy_status (*read)(hy_object* object, uint64_t offset, void* target, uint64_t length);
  hy_status (*write)(hy_object* object, uint64_t offset, const void* source, uint64_t length);

  /* A NULL fence is one that is reached. */
  hy_status (*create_fence)(hy_object** fence);
  /* Gives the fence's failure, or HY_DEADLINE_EXCEEDED. A timeout of UINT64_MAX is none. */
  hy_status (*wait)(hy_object* fence, uint64_t timeout_ns);
  /* Signals the fence if the outcome is HY_OK, and otherwise fails it with that cause. */
  hy_status (*signal)(hy_object* fence, hy_status outcome);
} hy_module_host;

/* ---- The module ---------------------------------------------------------------------------- */

/* Programs know it as !MODULE.NAME. An object may outlive the state that made it. */
typedef struct hy_type {
  uint32_t size;
  uint32_t reserved;
  const char* name;
  void (*destroy)(void* data); /* on any thread, or NULL */
} hy_type;

/* Its last two arguments are a fence to wait for and one to signal, which fails if `call` does. */
enum { HY_FUNCTION_ASYNCHRONOUS = 1 };

/* Programs import it as @MODULE.NAME.
 *
 * `arguments` and `results` are NULL or lists such as "tensor, i64", of: i32, i64, f32, f64,
 * tensor, buffer, bytes, fence, object (a reference of any type) and the names of the module's
 * types. Only a fence, and a reference with ? after its type, can be NULL. */
typedef struct hy_function {
  uint32_t size;
  uint32_t flags;
  const char* name;
  const char* arguments;
  const char* results;
  hy_status (*call)(const hy_call* call);
  /* Optional, and implies that flag. Once `call` has made the results and the wait is reached, this
   * gets the same state and values, and its outcome goes to the signal. It runs on a thread of the
   * host's, where it may block, at the same time as other calls of `call` and `finish`. If the wait
   * fails, it does not run. */
  hy_status (*finish)(const hy_call* call);
} hy_function;

typedef struct hy_module {
  uint32_t size;
  uint32_t abi_version;
  const char* name; /* with no dot */
  uint32_t version; /* a program may ask for a minimum */
  uint32_t reserved;
  const char* const* options; /* the keys it reads, ending with NULL; or NULL */
  const hy_function* functions;
  const hy_type* types;
  uint32_t function_count;
  uint32_t type_count;
  /* Both are optional. Each program has a state, which is destroyed after its last `finish`. A
   * program whose module has `create` cannot be forked. */
  hy_status (*create)(const hy_options* options, void** state);
  void (*destroy)(void* state);
} hy_module;

/* A library of several modules exports a function of this type for each, under any names. It is
 * called each time the module is opened, always with the same services. Keep them, return a table
 * that lives for good, and do nothing else: the host compares versions before any other call. */
__attribute__((visibility("default"))) const hy_module* halyard_module_entry(
    const hy_module_host* services);

#ifdef __cplusplus
}
#endif

#endif /* HALYARD_MODULE_H */
