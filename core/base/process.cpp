#include "base/process.hpp"

#include <pthread.h>

#include "support/error.hpp"

namespace halyard::detail {

std::atomic<uint32_t> fork_generation = 0;

namespace {

[[gnu::constructor]] void watch_for_forks() {
  pthread_atfork(nullptr, nullptr, [] { ++fork_generation; });
}

}  // namespace

Status ProcessTag::refusal(std::string_view what) {
  return error(Code::failed_precondition,
               "the {} was made before the process forked, so the child must make its own", what);
}

void keep_forever(std::shared_ptr<const void> object) {
  struct Kept {
    std::shared_ptr<const void> object;
    Kept* next = nullptr;
  };
  static std::atomic<Kept*> newest = nullptr;
  auto* kept = new (std::nothrow) Kept;
  if (!kept) {
    alignas(Kept) std::byte never_destroyed[sizeof(Kept)];
    new (never_destroyed) Kept{std::move(object)};
    return;
  }
  kept->object = std::move(object);
  kept->next = newest.exchange(kept);
}

}  // namespace halyard::detail
