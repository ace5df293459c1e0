// State that belongs to one process, and must not be used by a child that forked from it.
#pragma once

#include <atomic>
#include <cstdint>

#include "halyard/status.hpp"

namespace halyard::detail {

// Rises in the child at each fork.
extern std::atomic<uint32_t> fork_generation;

// Remembers which process made an object. In any other, its locks may be held for good and the
// threads that serve it are gone.
class ProcessTag {
 public:
  bool inherited() const { return generation_ != fork_generation.load(std::memory_order_relaxed); }
  Status check(std::string_view what) const { return inherited() ? refusal(what) : Status(); }

 private:
  static Status refusal(std::string_view what);

  uint32_t generation_ = fork_generation.load(std::memory_order_relaxed);
};

// The process's one T, made on first use and never destroyed, since threads outlive main. Racing
// threads may each make one, so the constructor must have no lasting effect.
template <class T>
T& per_process() {
  struct Instance {
    T value{};
    ProcessTag tag;
    Instance* of_parent = nullptr;  // stays reachable, for leak checkers
  };
  static std::atomic<Instance*> current = nullptr;

  Instance* instance = current.load(std::memory_order_acquire);
  if (!instance || instance->tag.inherited()) [[unlikely]] {
    auto* fresh = new Instance;
    fresh->of_parent = instance;
    if (current.compare_exchange_strong(instance, fresh)) {
      return fresh->value;
    }
    delete fresh;
  }
  return instance->value;
}

// Keeps an object alive until the process ends, without taking a lock. It cannot fail.
void keep_forever(std::shared_ptr<const void> object);

}  // namespace halyard::detail
