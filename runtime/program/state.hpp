// What stands behind the handles of halyard/program.hpp.
#pragma once

#include "executables/cpu_imports.hpp"
#include "hal/access.hpp"
#include "hal/interruption.hpp"
#include "parameters/usage.hpp"
#include "program/call_order.hpp"
#include "program/input_locks.hpp"
#include "program/inputs.hpp"
#include "program/program_analysis.hpp"
#include "program/signature.hpp"
#include "program/undo_log.hpp"
#include "vm/context.hpp"

namespace halyard::detail {

struct ModuleState {
  vm::ModulePtr module;
  std::string name;  // as errors call it
};

// What a program has in common with its forks. None of these members changes after loading.
struct ProgramParts {
  std::map<size_t, Device> accelerators;  // as pair_accelerators gives them
  std::vector<Device> devices;
  std::optional<uint32_t> lead_device;
  Device host_memory;  // only for the inline execution models
  vm::ModulePtr module;
  runtime::executables::Plugins plugins;
  bool may_keep_inputs = false;
  bool traces_instructions = false;
  hal::Interruption interruption;
  std::shared_ptr<parameters::Usage> parameter_usage;  // null if it takes no parameters
  std::shared_ptr<uint64_t> assertion_count = std::make_shared<uint64_t>();  // of the check module
  std::shared_ptr<std::mutex> sink_mutex = std::make_shared<std::mutex>();
  std::shared_ptr<ProgramAnalysis> analysis;
};

// One instance of a program: its globals, and the calls that use them.
class ProgramState : public ProgramParts {
 public:
  ProgramState(ProgramParts parts, std::unique_ptr<vm::Context> started)
      : ProgramParts(std::move(parts)), context(std::move(started)) {}
  ProgramState(const ProgramState&) = delete;
  ProgramState& operator=(const ProgramState&) = delete;
  // A callback may still hold the log, whose objects must go before their modules.
  ~ProgramState() { undo_log->clear(); }

  const std::unique_ptr<vm::Context> context;
  CallOrder order{module->name};
  InputLocks input_locks;

  // Only a call that holds the turn uses these two.
  const std::shared_ptr<UndoLog> undo_log = std::make_shared<UndoLog>(*context);
  // Reached once a copy that the program may have kept has been compared with its original. No
  // later call may write to that copy before then.
  Fence compared;
};

struct FunctionState {
  std::shared_ptr<ProgramState> program;
  vm::Function function{};
  Signature signature{};
  // The names of each call's scope, and of its two semaphores.
  std::string call_name{};
  std::string return_name{};
  std::string end_name{};
  std::vector<ValueKind> inputs{};
  std::vector<ValueKind> results{};
  const FunctionUses* uses = nullptr;  // the program's
  InputRules input_rules{};
  bool is_stateless = false;
  bool takes_turn = false;
  // Whether its calls are ordered, in the sense of call_order.hpp.
  bool orders_call = false;
  bool orders_call_async = false;
  bool updates_state = false;    // on a device, which may go on after the function has returned
  bool drops_wait = false;       // it takes a fence to wait for, but its code never uses that fence
  bool may_share_bytes = false;  // so that mark_shared_bytes has something to do
};

Result<Function> make_function(const std::shared_ptr<ProgramState>& program, std::string_view name);

}  // namespace halyard::detail
