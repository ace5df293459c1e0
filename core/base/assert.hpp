// Checks of the core's own invariants. They run in debug and sanitizer builds, and an optimised
// build compiles them away.
#pragma once

#include "support/sanitizers.hpp"

namespace halyard::detail {

#if !defined(NDEBUG) || defined(HALYARD_SANITIZED)
#define HALYARD_CHECKS
inline constexpr bool checks_enabled = true;
#else
inline constexpr bool checks_enabled = false;
#endif

// Prints the message to standard error and aborts. It takes no lock and allocates nothing.
[[noreturn, gnu::cold, gnu::format(printf, 1, 2)]] void abort_with(const char* format, ...);

}  // namespace halyard::detail

// `invariant` is a sentence that is true when the condition holds. The condition must have no side
// effect that the code relies on. Never assert on bad input: return a Status instead.
#define HALYARD_ASSERT(condition, invariant)         \
  (!::halyard::detail::checks_enabled || (condition) \
       ? static_cast<void>(0)                        \
       : ::halyard::detail::abort_with("%s:%d: %s", __FILE__, __LINE__, (invariant)))
