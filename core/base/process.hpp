// State that belongs to one process, and that a forked child must not use.
#pragma once

#include <atomic>
#include <cstdint>

#include "halyard/status.hpp"

namespace halyard::detail {

// Each fork increments this in the child.
extern std::atomic<uint32_t> fork_generation;

// Remembers which process made an object. In a forked child, the object's locks may be held for
// ever, and the threads that serve the object no longer exist.
class ProcessTag {
 public:
  bool inherited() const { return generation_ != fork_generation.load(std::memory_order_relaxed); }
  Status check(std::string_view what) const { return inherited() ? refusal(what) : Status(); }

 private:
  static Status refusal(std::string_view what);

  uint32_t generation_ = fork_generation.load(std::memory_order_relaxed);
};

// Returns the process's one T. The T is made on first use, and again in a forked child. It is never
// destroyed, because threads outlive main. Racing threads may each construct a T, of which one is
// kept, so the constructor must have no lasting side effect.
template <class T>
T& per_process() {
  struct Instance {
    T value{};
    ProcessTag tag;
    Instance* of_parent = nullptr;  // keeps the parent's instance reachable for leak checkers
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

// Keeps an object alive until the process ends. This takes no lock, and cannot fail.
void keep_forever(std::shared_ptr<const void> object);

}  // namespace halyard::detail
