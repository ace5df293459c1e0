#include "vm/context.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <mutex>
#include <thread>

#include "halyard/log.hpp"
#include "vm/linker.hpp"
#include "vm/machine.hpp"
#include "vm/verifier.hpp"

namespace halyard::vm {
namespace {

Function find_export(Instance& instance, std::string_view name) {
  const std::vector<Export>& exports = instance.module->exports;
  const auto found = std::ranges::find(exports, name, &Export::name);
  return found == exports.end() ? Function{} : Function{&instance, &*found};
}

Status create_state(Instance& instance, bool traced) {
  const Module& module = *instance.module;
  if (module.create_state) {
    HALYARD_ASSIGN(instance.state, module.create_state());
  }
  if (module.bytecode != nullptr) {
    instance.global_bytes.resize(module.bytecode->global_bytes);
    instance.global_refs.resize(module.bytecode->global_refs);
    if (traced) {
      HALYARD_ASSIGN(instance.traced_routines, verify_and_translate(module, true));
    }
    instance.routines = (traced ? instance.traced_routines : module.bytecode->routines).data();
  }
  return {};
}

Status wrong_call(Function function, std::span<const Value> arguments, size_t results) {
  std::string given = "0";
  std::ranges::transform(arguments, std::back_inserter(given), kind_of);
  given = describe_signature(given);
  return {Code::invalid_argument,
          fmt::format("{}.{} is {}, but it was called with {}{}", function.instance->module->name,
                      function.info->name, describe_signature(function.info->signature),
                      given.substr(0, given.find(" ->")),
                      results == function.info->results().size()
                          ? ""
                          : fmt::format(" and room for {} results", results))};
}

}  // namespace

struct Context::State {
  explicit State(ContextOptions options) : machine(std::move(options)) {}

  std::vector<std::unique_ptr<Instance>> instances;
  Machine machine;
  std::mutex turn;
  std::atomic<std::thread::id> caller;
};

Context::Context(std::unique_ptr<State> state) : state_(std::move(state)) {}

Result<std::unique_ptr<Context>> Context::create(const std::vector<ModulePtr>& modules,
                                                 ContextOptions options) {
  std::unique_ptr<Context> context(new Context(std::make_unique<State>(std::move(options))));
  State& state = *context->state_;
  HALYARD_ASSIGN(state.instances, link(modules));
  for (const auto& instance : state.instances) {
    Status status = create_state(*instance, state.machine.traces());
    if (instance->state) {
      instance->state->machine = &state.machine;
    }
    if (const Function init = find_export(*instance, "__init"); status.ok() && init.info) {
      status = context->call(init, {}, {});
    }
    if (!status.ok()) {
      return status.with_context("initialising module " + instance->module->name);
    }
    instance->initialised = true;
  }
  return context;
}

Context::~Context() {
  for (auto& instances = state_->instances; !instances.empty(); instances.pop_back()) {
    const Function deinit = find_export(*instances.back(), "__deinit");
    if (deinit.info != nullptr && instances.back()->initialised) {
      // There is no caller to tell, and the rest must still be released.
      if (const Status ended = call(deinit, {}, {}); !ended.ok()) {
        log_message(
            LogLevel::error, "runtime",
            ended.with_context("ending module " + instances.back()->module->name).message());
      }
    }
  }
}

Result<Function> Context::find(std::string_view module, std::string_view name) const {
  for (const auto& instance : state_->instances) {
    if (instance->module->name == module) {
      if (const Function function = find_export(*instance, name); function.info != nullptr) {
        return function;
      }
      return Status(Code::not_found, fmt::format("module {} exports no function {}", module, name));
    }
  }
  return Status(Code::not_found, fmt::format("no module is named {}", module));
}

Status Context::call(Function function, std::span<const Value> arguments,
                     std::span<Value> results) {
  if (!std::ranges::equal(function.info->arguments(), arguments, {}, {}, kind_of) ||
      results.size() != function.info->results().size()) {
    return wrong_call(function, arguments, results.size());
  }
  if (state_->caller.load(std::memory_order_relaxed) == std::this_thread::get_id()) {
    return {Code::failed_precondition, "a program cannot be called from inside one of its calls"};
  }
  struct Turn {
    State& state;
    std::lock_guard<std::mutex> lock{state.turn};
    ~Turn() { state.caller.store({}, std::memory_order_relaxed); }
  } turn{*state_};
  state_->caller.store(std::this_thread::get_id(), std::memory_order_relaxed);
  return state_->machine.run(function, arguments, results);
}

Result<std::vector<Value>> Context::call(Function function, std::span<const Value> arguments) {
  std::vector<Value> results(function.info->results().size());
  HALYARD_TRY(call(function, arguments, results));
  return results;
}

}  // namespace halyard::vm
