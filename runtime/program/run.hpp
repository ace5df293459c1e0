// Runs a function on the calling thread, in either of the compiler's calling models.
#pragma once

#include "program/arguments.hpp"

namespace halyard::detail {

// Marks this thread as inside a call of a program. A sink that called back would wait for itself.
class RunningCall {
 public:
  explicit RunningCall(const ProgramState& program);
  RunningCall(const RunningCall&) = delete;
  RunningCall& operator=(const RunningCall&) = delete;
  ~RunningCall() { innermost_ = outer_; }

  // Refuses if this thread is inside a call of the program, or of a fork of it.
  static Status check_outside(const ProgramState& program);

 private:
  static const RunningCall*& of_thread();

  const RunningCall*& innermost_;
  const RunningCall* const outer_;
  const ProgramAnalysis* const family_;
};

// A semaphore for the end of one call, named for hang reports.
Semaphore end_of_call(const FunctionState& function);

// False for a fence that is reached or has failed.
bool is_pending(const Fence& fence);

struct RunRequest {
  std::span<const Value> inputs;  // the caller's, from which the arguments were made
  bool takes_turn;
  const Fence& wait;
  const Fence& signal;  // only for a function that takes fences, which may return before it
  bool is_synchronous = false;
};

// The call's predecessors in the CallOrder must have returned.
Result<std::vector<Value>> run_function(const FunctionState& function, Arguments& arguments,
                                        const RunRequest& request);

}  // namespace halyard::detail
