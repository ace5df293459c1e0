// The interpreter's stack and loop. A call within a program adds a frame here and none in C++, and
// once the stack has grown a call allocates nothing.
#pragma once

#include <cstring>
#include <span>
#include <vector>

#include "vm/bytecode.hpp"
#include "vm/instance.hpp"

namespace halyard::vm {

template <class T>
T load(const void* place) {
  T value;
  std::memcpy(&value, place, sizeof(T));
  return value;
}

template <class T>
void store(void* place, T value) {
  std::memcpy(place, &value, sizeof(T));
}

inline const Instruction* run_next(const Instruction* at, uint32_t* values, Machine& machine) {
  return at[1].run(at + 1, values, machine);
}

// A call in a bytecode module.
struct CallSite {
  const Module* module;
  uint32_t function;
  uint32_t offset;
};

// Each thread keeps its own machines, one for each call that is nested in another, so calls on
// different threads share no interpreter state.
class Machine {
 public:
  // Runs the function on one of this thread's machines. The values must fit its signature.
  static Status run(const ContextOptions& options, Function function,
                    std::span<const Value> arguments, std::span<Value> results);
  // For a native function: the machine that is calling it.
  static Machine& current();

  // Working space that the hal module keeps here between calls, to save allocations.
  std::unique_ptr<ModuleState> scratch;

  // For a native function: the calls that led to it, from the innermost.
  std::vector<CallSite> call_stack() const;

  // For handlers, in the innermost frame.
  Instance& instance() const { return *top_.instance; }
  const Routine& routine() const { return *top_.routine; }
  Ref<Object>* refs() const { return refs_; }

  const Instruction* call(const Instruction* at, Instance& instance, uint32_t function);
  const Instruction* call_import(const Instruction* at);
  const Instruction* leave(const Instruction* at);
  bool trace(const Instruction* at);
  // Ends the call, and returns null.
  [[gnu::cold]] const Instruction* fail(const Instruction* at, const Status& error);

 private:
  class Lease;

  struct Frame {
    Instance* instance = nullptr;
    const Routine* routine = nullptr;
    const Instruction* at = nullptr;  // The call that it is making, or what failed.
    // Where its registers start and end in the two stacks.
    size_t first_value = 0;
    size_t first_ref = 0;
    size_t value_end = 0;
    size_t ref_end = 0;
  };

  Status run_bytecode(Function function, std::span<const Value> arguments);
  Status run_native(Function function, std::span<const Value> arguments);
  bool push(const Instruction* at, Instance& instance, uint32_t function);
  void pop();
  void point_at_registers();
  Cell* cells(size_t count);
  Value value_of(Slot slot) const;
  std::string describe_stack() const;

  const ContextOptions* options_ = nullptr;
  Machine* next_ = nullptr;  // the enclosing call's machine, or while idle the next idle one
  Frame top_;
  // The first is the host's, and has no routine.
  std::vector<Frame> callers_;
  uint32_t* values_ = nullptr;
  Ref<Object>* refs_ = nullptr;
  std::vector<uint32_t> value_stack_;
  std::vector<Ref<Object>> ref_stack_;  // Null beyond the innermost frame.
  std::vector<Cell> cells_;
  std::span<Value> results_;
  Status error_;
};

}  // namespace halyard::vm
