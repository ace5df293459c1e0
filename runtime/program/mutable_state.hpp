// Works out what a program's calls can change once its initialiser has run. A wrong answer of
// "stateless" would be a data race, so whatever is not understood counts as state.
//
// A function uses the state if, on any path, it:
// - stores to a global, or loads a global that some function stores to;
// - loads a global that holds a changeable object, such as a list, or a buffer that is written;
// - calls a native module that is not built in, or reads parameters that some function writes.
// In a program with channels every function does, since all ranks must see one order of calls.
#pragma once

#include "program/analysis.hpp"
#include "vm/footprint.hpp"

namespace halyard::detail {

enum class Changeability {
  never,
  if_written,  // bytes that the program has not promised to leave alone
  always,      // a list, a channel, a native module's object, or commands that are not reusable
};

// Of the object itself, apart from the objects that it holds.
Changeability changeability_of(vm::Object& object);

// The roots that are not null, and all that they hold, once each.
std::vector<vm::Object*> objects_held_by(std::span<const vm::Ref<vm::Object>> roots);

// False for __init and __deinit, which only the runtime may call.
bool is_callable(const vm::Export& info);

class MutableState {
 public:
  // No call of `context` may have started. `main` is the linked instance that `analysis` is for.
  MutableState(const vm::Context& context, vm::Instance& main, Analysis& analysis);

  bool is_empty() const { return users_.empty(); }
  bool is_used_by(const vm::Export& function) const { return users_.contains(&function); }
  // Whether a call may change the global, or something that it holds.
  bool may_change(const vm::Instance& instance, uint32_t reference_global) const {
    return vm::includes_global(changing_, {instance.position, true, reference_global});
  }
  // An error if the program has state outside its globals that a fork could not copy.
  const Status& check_forkable() const { return forkable_; }

 private:
  void add_changeable_objects(const vm::Context& context,
                              const std::function<bool()>& writes_bytes);

  std::set<vm::GlobalId> changing_;
  std::set<const vm::Export*> users_;
  Status forkable_;
};

}  // namespace halyard::detail
