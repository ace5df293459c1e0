// What stands behind the handles of halyard/program.hpp.
#pragma once

#include <atomic>
#include <thread>

#include "hal/access.hpp"
#include "vm/context.hpp"

namespace halyard::detail {

struct ModuleState {
  vm::ModulePtr module;
  std::string name;  // as errors call it
};

class ProgramState {
 public:
  std::vector<Device> devices;
  std::optional<uint32_t> lead_device;
  vm::ModulePtr module;
  std::unique_ptr<vm::Context> context;

  // Each call takes the next ticket, and runs once `turns` has reached it.
  std::atomic<uint64_t> next_ticket = 0;
  Semaphore turns = Semaphore::create();
  std::atomic<std::thread::id> running_on;
};

struct FunctionState {
  std::shared_ptr<ProgramState> program;
  vm::Function function;
  bool takes_fences = false;
  std::string signature;
  std::vector<ValueKind> inputs;
  std::vector<ValueKind> results;
};

Result<Function> make_function(const std::shared_ptr<ProgramState>& program, std::string_view name);

// As load_program, with native modules that the program may import besides the built-in ones.
Result<Program> load_program_with(const Module& module, const ProgramOptions& options,
                                  std::span<const vm::ModulePtr> native_modules);

}  // namespace halyard::detail
