// Assembles a program from its modules and the built-in ones that they need.
#include <fmt/ranges.h>

#include <algorithm>
#include <atomic>

#include "check/module.hpp"
#include "hal/module.hpp"
#include "hal_inline/modules.hpp"
#include "halyard/debug.hpp"
#include "native/module.hpp"
#include "parameters/module.hpp"
#include "parameters/weight_record.hpp"
#include "program/devices.hpp"
#include "program/state.hpp"
#include "program/targets.hpp"
#include "support/error.hpp"
#include "support/text.hpp"
#include "vm/bytecode.hpp"
#include "vmvx/module.hpp"

namespace halyard {
namespace detail {
namespace {

// Calls may run at once, but their sinks do not have to be thread-safe.
TraceSink guard(const TraceSink& sink, const ProgramParts& program) {
  if (!sink) {
    return {};
  }
  return [sink, mutex = program.sink_mutex](std::string_view key, std::span<const Tensor> tensors) {
    const std::lock_guard lock(*mutex);
    return detail::guarded("the trace sink", [&] { return sink(key, tensors); });
  };
}

std::function<Status()> guard_check(const std::function<Status()>& check) {
  if (!check) {
    return {};
  }
  return [check] { return detail::guarded("the interrupt check", check); };
}

vm::ContextOptions context_options(const InstructionSink& sink, const ProgramParts& program) {
  if (!sink) {
    return {};
  }
  return {.trace = [sink, mutex = program.sink_mutex](const vm::Step& step) {
    const std::lock_guard lock(*mutex);
    return detail::guarded("the instruction sink", [&] { return sink(step.text); });
  }};
}

enum class Needs { nothing, host_memory, devices };

// A module that is added to a program only if another depends on it.
struct BuiltIn {
  std::string_view name;
  Needs needs;  // which `program` meets by the time of `create`
  Result<vm::ModulePtr> (*create)(const ProgramOptions& options, ProgramParts& program);
};

// Each comes after those that it may depend on.
constexpr BuiltIn built_ins[] = {
    {hal::module_name, Needs::devices,
     [](const ProgramOptions& options, ProgramParts& program) -> Result<vm::ModulePtr> {
       return hal::create_module(
           {program.devices, options.lead_device.value_or(0), guard(options.trace_sink, program),
            guard_check(options.interrupt_check), options.driver_path, program.accelerators});
     }},
    {hal_inline::module_name, Needs::host_memory,
     [](const ProgramOptions& options, ProgramParts& program) -> Result<vm::ModulePtr> {
       return hal_inline::create_module(program.host_memory, guard(options.trace_sink, program));
     }},
    {hal_inline::loader_module_name, Needs::host_memory,
     [](const ProgramOptions& options, ProgramParts& program) -> Result<vm::ModulePtr> {
       return hal_inline::create_loader_module(program.host_memory,
                                               guard_check(options.interrupt_check));
     }},
    {parameters::module_name, Needs::devices,
     [](const ProgramOptions& options, ProgramParts& program) {
       program.parameter_usage = std::make_shared<parameters::Usage>();
       return parameters::create_module(options.parameters, options.progress_sink,
                                        program.parameter_usage);
     }},
    {check::module_name, Needs::nothing,
     [](const ProgramOptions&, ProgramParts& program) -> Result<vm::ModulePtr> {
       return check::create_module(program.assertion_count);
     }},
    {vmvx::module_name, Needs::nothing,
     [](const ProgramOptions&, ProgramParts&) -> Result<vm::ModulePtr> {
       return vmvx::create_module();
     }},
};

bool any_depends_on(std::span<const vm::ModulePtr> modules, std::string_view name) {
  return std::ranges::any_of(modules, [&](const vm::ModulePtr& module) {
    return std::ranges::count(module->dependencies, name, &vm::Dependency::name) > 0;
  });
}

// A given module takes the place of the built-in one with its name.
bool is_wanted(const BuiltIn& built_in, std::span<const vm::ModulePtr> modules) {
  return any_depends_on(modules, built_in.name) &&
         std::ranges::count(modules, built_in.name, &vm::Module::name) == 0;
}

bool any_needs(std::span<const vm::ModulePtr> modules, Needs needs) {
  return std::ranges::any_of(built_ins, [&](const BuiltIn& built_in) {
    return built_in.needs == needs && is_wanted(built_in, modules);
  });
}

// From the last to the first, so that what a built-in module depends on is added too.
Status add_built_ins(const ProgramOptions& options, ProgramParts& program,
                     std::vector<vm::ModulePtr>& modules) {
  if (any_needs(modules, Needs::devices)) {
    HALYARD_ASSIGN(program.devices, open_devices(options));
    HALYARD_ASSIGN(program.accelerators,
                   pair_accelerators(modules, options.driver_path, program.devices));
  }
  if (any_needs(modules, Needs::host_memory)) {
    HALYARD_ASSIGN(program.host_memory, open_host_device());
    // Whatever was given, since inputs are best placed where the host can map them.
    if (!any_needs(modules, Needs::devices)) {
      program.devices = {program.host_memory};
      program.lead_device.reset();
    }
  }
  for (size_t i = std::size(built_ins); i-- > 0;) {
    if (is_wanted(built_ins[i], modules)) {
      HALYARD_ASSIGN(vm::ModulePtr module, built_ins[i].create(options, program));
      modules.insert(modules.begin(), std::move(module));
    }
  }
  return {};
}

// Without the empty handles.
std::vector<vm::ModulePtr> contents_of(std::span<const Module> files) {
  std::vector<vm::ModulePtr> modules;
  for (const Module& file : files) {
    if (file) {
      modules.push_back(RuntimeAccess::state(file)->module);
    }
  }
  return modules;
}

std::vector<std::string_view> public_names(const vm::Module& module) {
  std::vector<std::string_view> names;
  for (const vm::Export& info : module.exports) {
    if (is_public(info)) {
      names.push_back(info.name);
    }
  }
  return names;
}

std::string list_names(std::span<const std::string_view> names) {
  constexpr size_t most = 20;
  return fmt::format("{}{}", fmt::join(names.first(std::min(names.size(), most)), ", "),
                     names.size() > most ? ", ..." : "");
}

}  // namespace

}  // namespace detail

using detail::RuntimeAccess;

namespace {

// The initialiser runs before there is any input.
bool may_keep_refs(const vm::ModulePtr& module) {
  const auto& bytecode = module->bytecode;
  return !bytecode || std::ranges::any_of(bytecode->routines, [&](const vm::Routine& routine) {
    return routine.stores_refs && bytecode->functions[routine.function].name != "__init";
  });
}

Result<Program> assemble_program(const Module& module, const ProgramOptions& options) {
  HALYARD_TRY(check_device_options(options));
  const Scope start_up("start-up");
  std::vector<vm::ModulePtr> modules;
  std::vector<Module> files = options.dependencies;
  files.push_back(module);
  for (const Module& file : files) {
    const auto& state = RuntimeAccess::state(file);
    if (!state) {
      return detail::empty_handle("Module");
    }
    HALYARD_TRY(hal::check_version(*state->module).with_context("loading " + state->name));
    HALYARD_TRY(parameters::check_weight_record(*state->module, options.parameters)
                    .with_context("loading " + state->name));
    modules.push_back(state->module);
  }

  detail::ProgramParts program;
  program.module = modules.back();
  program.traces_instructions = options.instruction_sink != nullptr;
  program.may_keep_inputs = std::ranges::any_of(modules, may_keep_refs);
  program.devices = options.devices;
  program.lead_device = options.lead_device;
  HALYARD_TRY(detail::add_built_ins(options, program, modules));
  program.interruption = {detail::guard_check(options.interrupt_check), program.devices};
  for (const Module& file : files) {
    const detail::ModuleState& state = *RuntimeAccess::state(file);
    HALYARD_TRY(detail::check_processor(*state.module, program.devices)
                    .with_context("loading " + state.name));
  }
  if (!program.devices.empty()) {
    native::give_device(modules, program.devices[program.lead_device.value_or(0)]);
  }
  HALYARD_ASSIGN(program.plugins, runtime::executables::load_plugins(options.executable_plugins));
  const runtime::executables::PluginScope scope(program.plugins);
  auto context =
      vm::Context::create(modules, detail::context_options(options.instruction_sink, program));
  if (!context.ok()) {
    return hal::explain_start_failure(context.status(), modules, program.devices)
        .with_context("starting " + RuntimeAccess::state(module)->name);
  }
  if (program.parameter_usage) {
    HALYARD_TRY(program.parameter_usage->end_start_up().with_context(
        "starting " + RuntimeAccess::state(module)->name));
  }
  std::vector<Device> kernel_devices = program.devices;
  if (program.host_memory) {
    kernel_devices.push_back(program.host_memory);
  }
  // A native module has been replaced by one that knows its device.
  program.module = modules.back();
  program.analysis = std::make_shared<detail::ProgramAnalysis>(**context, *program.module,
                                                               std::move(kernel_devices));
  return RuntimeAccess::wrap<Program>(
      std::make_shared<detail::ProgramState>(program, *std::move(context)));
}

}  // namespace

bool needs_devices(List<Module> modules) {
  return detail::any_needs(detail::contents_of(modules), detail::Needs::devices);
}

Result<Program> load_program(const Module& module, const ProgramOptions& options) {
  return detail::guarded("loading", [&] { return assemble_program(module, options); });
}

std::span<const Device> Program::devices() const {
  return *this ? RuntimeAccess::state(*this)->devices : std::span<const Device>();
}

bool Program::may_keep_inputs() const {
  return *this && RuntimeAccess::state(*this)->may_keep_inputs;
}

uint64_t Program::assertion_count() const {
  return *this ? std::atomic_ref(*RuntimeAccess::state(*this)->assertion_count).load() : 0;
}

bool Program::is_stateless() const {
  const auto& program = RuntimeAccess::state(*this);
  return program && program->analysis->mutable_state(*program->context).is_empty();
}

std::vector<Function> Program::functions() const {
  std::vector<Function> functions;
  if (const auto& program = RuntimeAccess::state(*this)) {
    for (const std::string_view name : detail::public_names(*program->module)) {
      if (Result<Function> function = detail::make_function(program, name); function.ok()) {
        functions.push_back(*std::move(function));
      }
    }
  }
  return functions;
}

Result<Function> Program::function(std::string_view name) const try {
  const auto& program = RuntimeAccess::state(*this);
  if (!program) {
    return detail::empty_handle("Program");
  }
  if (std::ranges::count(program->module->exports, name, &vm::Export::name) > 0) {
    return detail::make_function(program, name);
  }
  const std::vector<std::string_view> names = detail::public_names(*program->module);
  if (names.empty()) {
    return Status(Code::not_found, "the program exports no function");
  }
  if (!name.empty()) {
    return Status(Code::not_found, fmt::format("the program has no function {}, only {}",
                                               quote(name), detail::list_names(names)));
  }
  if (names.size() > 1) {
    return invalid("the program has {} functions, so name one of {}", names.size(),
                   detail::list_names(names));
  }
  return detail::make_function(program, names.front());
} catch (const std::bad_alloc&) {
  return Status::out_of_host_memory();
}

}  // namespace halyard
