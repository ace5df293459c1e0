// What stands behind the handles of halyard/program.hpp.
#pragma once

#include <atomic>
#include <thread>

#include "executables/cpu_imports.hpp"
#include "hal/access.hpp"
#include "hal/interruption.hpp"
#include "parameters/usage.hpp"
#include "program/inputs.hpp"
#include "program/undo_log.hpp"
#include "vm/context.hpp"

namespace halyard::detail {

struct ModuleState {
  vm::ModulePtr module;
  std::string name;  // as errors call it
};

class ProgramState {
 public:
  // A callback may still hold the log, whose objects must go before their modules.
  ~ProgramState() { undo_log->clear(); }

  // The first use of a function works these out.
  const FunctionUses& uses_of(vm::Function function);

  std::vector<Device> devices;
  std::optional<uint32_t> lead_device;
  Device host_memory;  // only for the inline execution models
  vm::ModulePtr module;
  runtime::executables::Plugins plugins;
  bool may_keep_inputs = false;
  hal::Interruption interruption;
  std::shared_ptr<parameters::Usage> parameter_usage;  // null if it takes no parameters
  std::unique_ptr<vm::Context> context;
  std::shared_ptr<uint64_t> assertion_count = std::make_shared<uint64_t>();  // of the check module

  // Each call takes the next ticket, and runs once `turns` has reached it.
  std::atomic<uint64_t> next_ticket = 0;
  Semaphore turns = Semaphore::create();
  std::atomic<std::thread::id> running_on;
  // Reached once a copy that the program may have kept has been compared with its original, before
  // which no later call may write to it. Only the call whose turn it is uses this.
  Fence compared;
  const std::shared_ptr<UndoLog> undo_log = std::make_shared<UndoLog>();

 private:
  std::mutex analysis_mutex_;
  std::unique_ptr<Analysis> analysis_;
  std::map<const vm::Export*, FunctionUses> uses_;
};

struct FunctionState {
  std::shared_ptr<ProgramState> program;
  vm::Function function;
  bool takes_fences = false;
  std::string signature;
  std::string call_name;  // of the scope of each call
  std::vector<ValueKind> inputs;
  std::vector<ValueKind> results;
  const FunctionUses* uses = nullptr;  // the program's
  InputRules input_rules;
  bool updates_state = false;  // on a device, which may go on after the function has returned
};

// A module from the rest of an open file or stream, which stays open. Errors call it `name`.
Result<Module> read_module(int descriptor, ModuleMode mode, std::string name);

// False for the compiler's own exports.
inline bool is_public(const vm::Export& info) {
  return !info.name.starts_with("__") && info.name.find('$') == std::string::npos;
}
bool takes_fences(const vm::Export& info);
std::string signature_of(const vm::Export& info);

Result<Function> make_function(const std::shared_ptr<ProgramState>& program, std::string_view name);

// Whether a program of these modules sends work to devices.
bool needs_devices(std::span<const Module> files);

// Of at least one module in any order, the program: the last in bytecode that no other imports.
size_t find_main_module(std::span<const Module> files);

// Every buffer belongs to a device, so this stands in where a program needs none but has tensors.
// It has no thread, and whoever dispatches a kernel on it runs that kernel.
Result<Device> open_host_memory();

}  // namespace halyard::detail
