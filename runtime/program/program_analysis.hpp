// The analyses of one loaded program, worked out on first use and shared with its forks.
#pragma once

#include <atomic>
#include <mutex>

#include "program/mutable_state.hpp"

namespace halyard::detail {

// Any thread may use it. The references that it gives stay valid as long as it lives.
class ProgramAnalysis {
 public:
  // `devices` are all that may run the program's kernels.
  ProgramAnalysis(const vm::Context& context, const vm::Module& main, std::vector<Device> devices);

  // `context` is the program's, or a fork's. A program asks for this before its first call.
  const MutableState& mutable_state(const vm::Context& context);
  const FunctionUses& uses_of(const vm::Export& function);

  // Whether some function may write to its caller's memory, so that calls need the InputLocks. The
  // first lookup of any function finds that out.
  std::atomic<bool> has_input_writers = false;
  std::atomic<bool> has_sought_input_writers = false;

 private:
  std::unique_ptr<Analysis> take_analysis();

  // The modules as they are linked, with no state, so that no instance has to outlive its program.
  const std::vector<std::unique_ptr<vm::Instance>> links_;
  vm::Instance& main_;
  const std::vector<Device> devices_;

  std::mutex mutex_;
  std::unique_ptr<Analysis> analysis_;
  std::optional<MutableState> mutable_state_;
  std::map<const vm::Export*, FunctionUses> uses_;
};

}  // namespace halyard::detail
