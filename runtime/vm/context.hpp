// A set of modules, linked to each other, with their state.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "vm/module.hpp"

namespace halyard::vm {

// A call that goes deeper, or needs more registers in all, is an error.
inline constexpr size_t max_call_depth = 10'000;
inline constexpr size_t max_stack_bytes = size_t{64} << 20;

// An instruction that is about to run.
struct Step {
  std::string_view opcode;  // "add.i32".
  std::string text;         // "[module.main+0x1c] %i2 = add.i32 %i0(1), %i1(2)".
};

struct ContextOptions {
  // Sees every instruction, those of __init too. An error ends the call.
  std::function<Status(const Step&)> trace;
};

struct Instance;

// An export in one context, valid as long as that context.
struct Function {
  Instance* instance = nullptr;
  const Export* info = nullptr;
};

// A context takes no lock. Its owner must keep a call that changes a global, or that uses a native
// module which is not StateSharing::concurrent, apart from every other call that uses the same.
class Context {
 public:
  // Links the modules, given in any order, and then initialises each after those it depends on.
  static Result<std::unique_ptr<Context>> create(const std::vector<ModulePtr>& modules,
                                                 ContextOptions options = {});
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  // Runs each module's __deinit and drops its state, in the reverse order.
  ~Context();

  // Each instance comes after those that it depends on.
  std::span<const std::unique_ptr<Instance>> instances() const { return instances_; }
  // Makes a context whose globals start with this one's values, without running an initialiser.
  // The two share the objects that the globals refer to. No call may change a global meanwhile.
  Result<std::unique_ptr<Context>> fork() const;

  Result<Function> find(std::string_view module, std::string_view name) const;

  // The values must be as many as the signature has, and the arguments of its kinds. An error
  // from the program has the call stack at the end of its cause, on further lines.
  Status call(Function function, std::span<const Value> arguments, std::span<Value> results);
  Result<std::vector<Value>> call(Function function, std::span<const Value> arguments = {});

 private:
  explicit Context(ContextOptions options);

  const ContextOptions options_;
  std::vector<std::unique_ptr<Instance>> instances_;
};

}  // namespace halyard::vm
