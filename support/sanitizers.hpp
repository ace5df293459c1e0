// Tells which sanitizer, if any, this build runs under.
#pragma once

#include <cstddef>

#ifdef __has_feature
#define HALYARD_HAS_FEATURE(name) __has_feature(name)
#else
#define HALYARD_HAS_FEATURE(name) 0
#endif

#if defined(__SANITIZE_ADDRESS__) || HALYARD_HAS_FEATURE(address_sanitizer)
#include <sanitizer/asan_interface.h>
#include <sanitizer/lsan_interface.h>
#define HALYARD_ADDRESS_SANITIZED
#define HALYARD_SANITIZED
#elif defined(__SANITIZE_THREAD__) || HALYARD_HAS_FEATURE(thread_sanitizer)
#define HALYARD_SANITIZED
#endif

namespace halyard::detail {

#ifdef HALYARD_SANITIZED
inline constexpr bool has_sanitizer = true;
#else
inline constexpr bool has_sanitizer = false;
#endif

#ifdef HALYARD_ADDRESS_SANITIZED
// AddressSanitizer reports any access to poisoned bytes.
inline void poison_memory(const void* start, size_t size) {
  __asan_poison_memory_region(start, size);
}
inline void unpoison_memory(const void* start, size_t size) {
  __asan_unpoison_memory_region(start, size);
}
// Makes the leak check count this heap object, and everything that it points to, as reachable.
inline void ignore_leak(const void* object) { __lsan_ignore_object(object); }
#else
inline void poison_memory(const void* /*start*/, size_t /*size*/) {}
inline void unpoison_memory(const void* /*start*/, size_t /*size*/) {}
inline void ignore_leak(const void* /*object*/) {}
#endif

}  // namespace halyard::detail
