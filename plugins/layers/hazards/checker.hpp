// Compares each event's memory accesses with earlier accesses to the same bytes, and reports the
// conflicting pairs in which neither access happens before the other.
#pragma once

#include <array>
#include <set>

#include "hazards/shadow.hpp"

namespace halyard::hazards {

class Checker {
 public:
  struct Options {
    bool strict;     // whether a binding with no declared access counts as written
    uint64_t limit;  // the most hazards to log
  };

  Checker(const plugin::Names& names, Options options) : names_(names), options_(options) {}

  // These two ignore every object that is not a buffer or a file.
  void introduce(const hy_layer_object& object);
  void forget(uint64_t object);

  // `expect` notes a queue-ordered allocation when it is submitted, so that a use which is not
  // ordered after it can be reported. `withdraw` undoes that if the operation fails.
  void expect(const std::shared_ptr<Event>& event);
  void withdraw(const Event& event);
  // Checks and records the event's accesses. `clock` covers the events that happen before this one,
  // and they must all have been checked already.
  void check(const std::shared_ptr<Event>& event, const VectorClock& clock, bool succeeded);

  // Whether enough accesses have been recorded since the last `prune` to make another worthwhile.
  bool needs_pruning() const { return recorded_ > 2 * kept_by_pruning_ + 1024; }
  // Forgets the accesses that `horizon` covers. Every event still to be checked must happen after
  // those.
  void prune(const VectorClock& horizon);

  uint64_t hazard_count() const { return hazard_count_; }
  uint64_t dispatch_count() const { return dispatch_count_; }
  // The dispatches with a binding for which it is not known which bytes the kernel writes.
  uint64_t partly_checked_count() const { return partly_checked_count_; }

 private:
  struct Memory {
    std::shared_ptr<Shadow> shadow;  // shared by the objects that can have the same bytes
    uint64_t base = 0;               // the object's offset in the shadow
    uint64_t length = 0;
    bool constant = false;
    WrittenBytes written{};
    Access allocation{};
    Access free{};
  };

  std::shared_ptr<Shadow> shadow_of_file(int fd);
  Memory* memory_of(const Use& use);
  void count_dispatch(std::span<const Use> uses);
  void decide_effect(Use& use, const Memory& memory) const;
  bool is_alive_for(const Access& access, const Memory& memory, const VectorClock& clock);
  void compare(const Access& earlier, const Access& later, const VectorClock& clock);
  void record(const Access& access, Memory& memory, const VectorClock& clock, bool succeeded);
  void report(const char* problem, const Access& earlier, const Access& later);
  void warn_of_undeclared(const Use& use);

  const plugin::Names& names_;
  Options options_;
  std::unordered_map<uint64_t, Memory> memories_;
  std::shared_ptr<Shadow> host_memory_ = std::make_shared<Shadow>();  // by address
  Coverage imported_;  // the addresses that imported buffers cover
  // The shadow of each file, by the file's identity. A shadow stays until its accesses are pruned,
  // since the application may open the same file again.
  std::map<std::array<uint64_t, 6>, std::shared_ptr<Shadow>> files_;
  // The earlier commands that have already been reported against the command being checked.
  std::set<std::pair<const Event*, uint32_t>> reported_;
  std::set<std::string> warned_kernels_;
  uint64_t hazard_count_ = 0;
  uint64_t dispatch_count_ = 0;
  uint64_t partly_checked_count_ = 0;
  size_t recorded_ = 0;
  size_t kept_by_pruning_ = 0;
};

}  // namespace halyard::hazards
