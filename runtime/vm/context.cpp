#include "vm/context.hpp"

#include <fmt/core.h>

#include <algorithm>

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
      HALYARD_ASSIGN(std::vector<Routine> routines, verify_and_translate(module, true));
      instance.traced_routines = std::make_shared<std::vector<Routine>>(std::move(routines));
    }
    instance.routines = (traced ? *instance.traced_routines : module.bytecode->routines).data();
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

Status fork_instance(const Instance& original, Instance& copy) {
  const Module& module = *original.module;
  if (std::ranges::count(module.exports, "__deinit", &Export::name) > 0) {
    return {Code::unsupported,
            fmt::format("module {} has a __deinit, which must run once for each time that the "
                        "module is initialised; load the program again instead",
                        module.name)};
  }
  if (module.sharing == StateSharing::concurrent) {
    copy.state = original.state;
  } else if (module.create_state && module.sharing == StateSharing::recreated) {
    HALYARD_ASSIGN(copy.state, module.create_state());
  } else if (module.create_state) {
    return {
        Code::unsupported,
        fmt::format(
            "the native module {} has state that cannot be copied; load the program again instead",
            module.name)};
  }
  copy.global_bytes = original.global_bytes;
  copy.global_refs = original.global_refs;
  copy.routines = original.routines;
  copy.traced_routines = original.traced_routines;
  return {};
}

}  // namespace

Context::Context(ContextOptions options) : options_(std::move(options)) {}

Result<std::unique_ptr<Context>> Context::create(const std::vector<ModulePtr>& modules,
                                                 ContextOptions options) {
  std::unique_ptr<Context> context(new Context(std::move(options)));
  HALYARD_ASSIGN(context->instances_, link(modules));
  for (const auto& instance : context->instances_) {
    Status status = create_state(*instance, context->options_.trace != nullptr);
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
  for (auto& instances = instances_; !instances.empty(); instances.pop_back()) {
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

Result<std::unique_ptr<Context>> Context::fork() const {
  std::unique_ptr<Context> forked(new Context(options_));
  forked->instances_ = copy_links(instances_);
  for (const auto& instance : instances_) {
    HALYARD_TRY(fork_instance(*instance, *forked->instances_[instance->position]));
  }
  return forked;
}

Result<Function> Context::find(std::string_view module, std::string_view name) const {
  for (const auto& instance : instances_) {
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
  return Machine::run(options_, function, arguments, results);
}

Result<std::vector<Value>> Context::call(Function function, std::span<const Value> arguments) {
  std::vector<Value> results(function.info->results().size());
  HALYARD_TRY(call(function, arguments, results));
  return results;
}

}  // namespace halyard::vm
