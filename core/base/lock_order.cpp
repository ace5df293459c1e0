#include "base/lock_order.hpp"

#include <array>
#include <bit>

namespace halyard::detail {
namespace {

#define HALYARD_RANK_NAME(name) #name,
constexpr std::array lock_names = {HALYARD_LOCK_RANKS(HALYARD_RANK_NAME)};
#undef HALYARD_RANK_NAME
static_assert(lock_names.size() <= 64);

thread_local uint64_t held_ranks = 0;  // one bit for each rank

uint64_t bit_of(LockRank rank) { return uint64_t{1} << static_cast<int>(rank); }

const char* innermost_held_lock() { return lock_names[std::bit_width(held_ranks) - 1]; }

}  // namespace

void HeldLocks::check_and_add(LockRank rank) {
  if (held_ranks >= bit_of(rank)) {
    abort_with("the lock '%s' is taken under the lock '%s', against the lock order",
               lock_names[static_cast<size_t>(rank)], innermost_held_lock());
  }
  held_ranks |= bit_of(rank);
}

void HeldLocks::check_and_remove(LockRank rank) {
  if ((held_ranks & bit_of(rank)) == 0) {
    abort_with("the lock '%s' is released by a thread that does not hold it",
               lock_names[static_cast<size_t>(rank)]);
  }
  held_ranks &= ~bit_of(rank);
}

void HeldLocks::check_none(const char* during) {
  if (held_ranks != 0) {
    abort_with("the lock '%s' is held during %s", innermost_held_lock(), during);
  }
}

}  // namespace halyard::detail
