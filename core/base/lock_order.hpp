// The order of all the core's locks. Debug and sanitizer builds check it at every lock.
//
// A thread may take a lock only if the lock comes later in the list than every lock that the thread
// holds. No lock is held during a call into a driver, or while a cascade runs its steps. The only
// application code that runs under a lock is a layer's hook or the log's sink.
#pragma once

#include <cstdint>

#include "base/assert.hpp"

namespace halyard::detail {

// The outermost lock is first.
#define HALYARD_LOCK_RANKS(RANK)                                                            \
  /* These guard set-up that happens once, and are held while a plugin's file is loaded. */ \
  RANK(environment_layers)                                                                  \
  RANK(environment_watchdog)                                                                \
  RANK(job_membership)                                                                      \
  RANK(loaded_plugins)                                                                      \
  /* These are held while another part of the core is called. */                            \
  RANK(allocator)                                                                           \
  RANK(pool)                                                                                \
  RANK(native_queue)                                                                        \
  RANK(file_transfer)                                                                       \
  RANK(staging_budget)                                                                      \
  /* Each of these guards one object's own fields. */                                       \
  RANK(semaphore)                                                                           \
  RANK(buffer)                                                                              \
  RANK(storage_imports)                                                                     \
  RANK(import_table)                                                                        \
  RANK(live_operations)                                                                     \
  RANK(device_gate)                                                                         \
  RANK(device_close)                                                                        \
  RANK(device_list)                                                                         \
  RANK(file_operation)                                                                      \
  RANK(channel)                                                                             \
  RANK(solo_provider)                                                                       \
  RANK(blocked_waits)                                                                       \
  RANK(driver_calls)                                                                        \
  RANK(watchdog)                                                                            \
  RANK(task_queue)                                                                          \
  /* These belong to threads, which any of the parts above may start or wake. */            \
  RANK(thread_start)                                                                        \
  RANK(proactor_inbox)                                                                      \
  RANK(io_threads)                                                                          \
  RANK(step_forwarder)                                                                      \
  RANK(worker_pool)                                                                         \
  RANK(callback_pool)                                                                       \
  /* Any part may tell the layers of an event, and a layer may log. */                      \
  RANK(layer_list_writer)                                                                   \
  RANK(layer_list)                                                                          \
  RANK(identities)                                                                          \
  RANK(log_sink)

enum class LockRank : uint8_t {
#define HALYARD_ENUMERATOR(name) name,
  HALYARD_LOCK_RANKS(HALYARD_ENUMERATOR)
#undef HALYARD_ENUMERATOR
};

// Tracks the ranks of the locks that the calling thread holds.
class HeldLocks {
 public:
  // Call this before waiting for the lock, so that a wrong order aborts instead of deadlocking.
  static void add(LockRank rank) {
    if constexpr (checks_enabled) {
      check_and_add(rank);
    }
  }
  static void remove(LockRank rank) {
    if constexpr (checks_enabled) {
      check_and_remove(rank);
    }
  }
  // `during` completes the sentence "a lock is held during ...".
  static void assert_none(const char* during) {
    if constexpr (checks_enabled) {
      check_none(during);
    }
  }

 private:
  static void check_and_add(LockRank rank);
  static void check_and_remove(LockRank rank);
  static void check_none(const char* during);
};

}  // namespace halyard::detail
