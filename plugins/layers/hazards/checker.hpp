// Compares each event's accesses with the earlier ones, and reports those that nothing orders.
#pragma once

#include <array>
#include <set>

#include "hazards/shadow.hpp"

namespace halyard::hazards {

class Checker {
 public:
  struct Options {
    bool strict;     // an undeclared binding counts as written
    uint64_t limit;  // of the hazards that are logged
  };

  Checker(const plugin::Names& names, Options options) : names_(names), options_(options) {}

  // These ignore all but buffers and files.
  void introduce(const hy_layer_object& object);
  void forget(uint64_t object);

  // For an operation that has been submitted, and for one that then never ran.
  void expect(const std::shared_ptr<Event>& event);
  void withdraw(const Event& event);
  // `clock` covers what precedes the event, all of which has been checked.
  void check(const std::shared_ptr<Event>& event, const Clock& clock, bool succeeded);

  // Whether enough has gathered to pay for `settle`.
  bool is_crowded() const { return recorded_ > 2 * survivors_ + 1024; }
  // Forgets the accesses that precede everything still to be checked.
  void settle(const Clock& horizon);

  uint64_t hazard_count() const { return hazard_count_; }
  uint64_t dispatch_count() const { return dispatch_count_; }
  // Those with a binding of which it is not known what they write.
  uint64_t vague_dispatch_count() const { return vague_dispatch_count_; }

 private:
  struct Memory {
    std::shared_ptr<Shadow> shadow;  // shared by the objects that can have the same bytes
    uint64_t base = 0;               // where it starts in that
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
  bool is_alive_for(const Access& access, const Memory& memory, const Clock& clock);
  void compare(const Access& earlier, const Access& later, const Clock& clock);
  void record(const Access& access, Memory& memory, const Clock& clock, bool succeeded);
  void report(const char* problem, const Access& earlier, const Access& later);
  void doubt(const Use& use);

  const plugin::Names& names_;
  Options options_;
  std::unordered_map<uint64_t, Memory> memories_;
  std::shared_ptr<Shadow> host_memory_ = std::make_shared<Shadow>();  // by address
  Coverage imported_;  // the part of that which buffers hold
  // By identity. Each stays until its accesses are settled, as another handle may yet come.
  std::map<std::array<uint64_t, 6>, std::shared_ptr<Shadow>> files_;
  std::set<std::pair<const Event*, uint32_t>> reported_;  // commands, against the current one
  std::set<std::string> doubted_kernels_;
  uint64_t hazard_count_ = 0;
  uint64_t dispatch_count_ = 0;
  uint64_t vague_dispatch_count_ = 0;
  size_t recorded_ = 0;
  size_t survivors_ = 0;
};

}  // namespace halyard::hazards
