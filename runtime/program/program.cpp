// Assembles a program from its modules and the built-in ones that they need.
#include <fmt/ranges.h>

#include <algorithm>

#include "hal/module.hpp"
#include "parameters/module.hpp"
#include "program/devices.hpp"
#include "program/state.hpp"
#include "tensor/text.hpp"

namespace halyard {
namespace detail {
namespace {

bool any_needs(std::span<const vm::ModulePtr> modules, std::string_view name) {
  return std::ranges::any_of(modules, [&](const vm::ModulePtr& module) {
    return std::ranges::count(module->dependencies, name, &vm::Dependency::name) > 0;
  });
}

// An application's sink may throw, and nothing else here does.
template <class Sink>
Status guarded(std::string_view name, const Sink& sink) {
  try {
    return sink();
  } catch (const Exception& exception) {
    return exception.status();
  } catch (const std::exception& exception) {
    return {Code::aborted, fmt::format("the {} sink threw: {}", name, exception.what())};
  } catch (...) {
    return {Code::aborted, fmt::format("the {} sink threw", name)};
  }
}

TraceSink guard(const TraceSink& sink) {
  if (!sink) {
    return {};
  }
  return [sink](std::string_view key, std::span<const Tensor> tensors) {
    return guarded("trace", [&] { return sink(key, tensors); });
  };
}

vm::ContextOptions context_options(const InstructionSink& sink) {
  if (!sink) {
    return {};
  }
  return {.trace = [sink](const vm::Step& step) {
    return guarded("instruction", [&] { return sink(step.text); });
  }};
}

std::vector<std::string_view> public_names(const vm::Module& module) {
  std::vector<std::string_view> names;
  for (const vm::Export& info : module.exports) {
    if (!info.name.starts_with("__") && info.name.find('$') == std::string::npos) {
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

Result<Program> load_program_with(const Module& module, const ProgramOptions& options,
                                  std::span<const vm::ModulePtr> native_modules) {
  if (options.size != sizeof(ProgramOptions)) {
    return Status(Code::unsupported,
                  fmt::format("the options are those of a Halyard newer than {}", version()));
  }
  HALYARD_TRY(check_device_options(options));
  std::vector<vm::ModulePtr> modules(native_modules.begin(), native_modules.end());
  std::vector<Module> files = options.dependencies;
  files.push_back(module);
  for (const Module& file : files) {
    const auto& state = RuntimeAccess::state(file);
    if (!state) {
      return empty_runtime_handle("Module");
    }
    HALYARD_TRY(hal::check_version(*state->module).with_context("loading " + state->name));
    modules.push_back(state->module);
  }

  const auto program = std::make_shared<ProgramState>();
  program->module = modules.back();
  program->devices = options.devices;
  program->lead_device = options.lead_device;
  if (any_needs(modules, parameters::module_name)) {
    HALYARD_ASSIGN(vm::ModulePtr provider,
                   parameters::create_module(options.parameters, options.progress_sink));
    modules.insert(modules.begin(), std::move(provider));
  }
  if (any_needs(modules, hal::module_name)) {
    HALYARD_ASSIGN(program->devices, open_devices(options));
    modules.insert(modules.begin(),
                   hal::create_module(program->devices, guard(options.trace_sink)));
  }
  auto context = vm::Context::create(modules, context_options(options.instruction_sink));
  if (!context.ok()) {
    return hal::explain_start_failure(context.status(), program->devices)
        .with_context("starting " + RuntimeAccess::state(module)->name);
  }
  program->context = *std::move(context);
  return RuntimeAccess::wrap<Program>(program);
}

}  // namespace detail

using detail::RuntimeAccess;

Result<Program> load_program(const Module& module, const ProgramOptions& options) {
  return detail::load_program_with(module, options, {});
}

Result<Program> load_program(const std::filesystem::path& path, const ProgramOptions& options) {
  HALYARD_ASSIGN(const Module module, Module::open(path));
  return load_program(module, options);
}

std::span<const Device> Program::devices() const {
  return *this ? RuntimeAccess::state(*this)->devices : std::span<const Device>();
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

Result<Function> Program::function(std::string_view name) const {
  const auto& program = RuntimeAccess::state(*this);
  if (!program) {
    return detail::empty_runtime_handle("Program");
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
                                               runtime::quote(name), detail::list_names(names)));
  }
  if (names.size() > 1) {
    return runtime::invalid("the program has {} functions, so name one of {}", names.size(),
                            detail::list_names(names));
  }
  return detail::make_function(program, names.front());
}

}  // namespace halyard
