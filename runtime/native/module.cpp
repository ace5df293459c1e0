#include "native/module.hpp"

#include <algorithm>

#include "hal/objects.hpp"
#include "native/services.hpp"
#include "program/state.hpp"
#include "support/error.hpp"
#include "support/file.hpp"
#include "support/shared_object.hpp"
#include "vm/native.hpp"

namespace halyard::native {
namespace {

constexpr std::string_view default_entry = "halyard_module_entry";

static_assert(sizeof(hy_value) == sizeof(vm::Cell));

Status check_objects(std::span<const Parameter> parameters, const hy_value* values,
                     std::string_view noun) {
  for (size_t i = 0; i < parameters.size(); ++i) {
    const auto [letter, type, nullable] = parameters[i];
    if (letter != 'r') {
      continue;
    }
    const vm::Object* object = object_of(values[i].object);
    if (object == nullptr ? !nullable : type != nullptr && &object->type() != type) {
      return vm::binding::wrong_object(object, type != nullptr ? type->name : "reference")
          .with_context(fmt::format("{} {}", noun, i));
    }
  }
  return {};
}

// A copy of some values that keeps their objects alive.
struct KeptValues {
  KeptValues(std::span<const Parameter> parameters, const hy_value* first)
      : values(first, first + parameters.size()) {
    for (size_t i = 0; i < parameters.size(); ++i) {
      if (parameters[i].letter == 'r') {
        objects.emplace_back(object_of(values[i].object));
      }
    }
  }

  std::vector<hy_value> values;
  std::vector<vm::Ref<vm::Object>> objects;
};

// A native module in one program.
class Instance final : public vm::ModuleState {
 public:
  Instance(const Definition& module, void* state, const Device& device)
      : module_(module),
        state_(
            state, module.table.destroy != nullptr ? module.table.destroy : +[](void*) {}),
        device_(device) {}

  Status call(size_t index, const vm::Cell* arguments, vm::Cell* results) {
    const Function& function = module_.functions[index];
    hy_object* context = nullptr;
    Frame frame{{.size = sizeof(hy_call),
                 .state = state_.get(),
                 .arguments = reinterpret_cast<const hy_value*>(arguments),
                 .results = reinterpret_cast<hy_value*>(results),
                 .context = &context},
                module_,
                &device_};
    HALYARD_TRY(check_objects(function.arguments, frame.arguments, "argument"));
    std::fill_n(frame.results, function.results.size(), hy_value{.i64 = 0});
    const Status outcome = detail::guarded("the function", [&] { return run(function, frame); });
    module_services().release(context);
    if (!outcome.ok()) {
      give_up(function, frame, outcome);
    }
    return outcome;
  }

 private:
  // 1 is the last argument.
  static const Fence& fence_from_end(const Function& function, const Frame& frame, size_t place) {
    const hy_value value = frame.arguments[function.arguments.size() - place];
    return hal::fence_of(vm::cast<hal::FenceObject>(object_of(value.object)));
  }

  Status run(const Function& function, Frame& frame) {
    HALYARD_TRY(frame.run(function.table.call));
    HALYARD_TRY(check_objects(function.results, frame.results, "result"));
    if (function.table.finish == nullptr) {
      return {};
    }
    // On a queue, so that the core knows that the signal will come.
    HALYARD_ASSIGN(const Device device, device_.get());
    return device.queue().host_call(
        fence_from_end(function, frame, 2), fence_from_end(function, frame, 1),
        [&module = module_, &function, state = state_, context = vm::Ref(object_of(*frame.context)),
         arguments = KeptValues(function.arguments, frame.arguments),
         results = KeptValues(function.results, frame.results)]() mutable {
          auto* borrowed = reinterpret_cast<hy_object*>(context.get());
          Frame later{{sizeof(hy_call), 0, state.get(), arguments.values.data(),
                       results.values.data(), &borrowed},
                      module,
                      nullptr};
          return later.run(function.table.finish)
              .with_context(fmt::format("finishing {}.{}", module.table.name, function.table.name));
        });
  }

  static void give_up(const Function& function, const Frame& frame, const Status& cause) {
    for (size_t i = 0; i < function.results.size(); ++i) {
      if (function.results[i].letter == 'r') {
        module_services().release(frame.results[i].object);
      }
    }
    if (function.asynchronous) {
      fence_from_end(function, frame, 1).fail(cause);
    }
  }

  const Definition& module_;
  std::shared_ptr<void> state_;  // shared with each `finish` that has yet to run
  LazyDevice device_;
};

Status enter(vm::ModuleState* state, const vm::Cell* arguments, vm::Cell* results,
             const vm::Export& info) {
  return static_cast<Instance*>(state)->call(info.function, arguments, results);
}

struct Starter {
  const Definition* module;
  hy_options options;
  Device device{};

  Result<std::unique_ptr<vm::ModuleState>> operator()() const {
    void* state = nullptr;
    if (const auto create = module->table.create) {
      HALYARD_TRY(
          detail::guarded("its `create`", [&] { return detail::adopt(create(&options, &state)); }));
    }
    return {std::make_unique<Instance>(*module, state, device)};
  }
};

vm::ModulePtr make_vm_module(const Starter& starter) {
  const Definition& definition = *starter.module;
  const auto module = std::make_shared<vm::Module>();
  module->name = definition.table.name;
  module->version = definition.table.version;
  module->create_state = starter;
  module->sharing =
      definition.table.create != nullptr ? vm::StateSharing::unique : vm::StateSharing::recreated;
  for (const Type& type : definition.types) {
    module->types.push_back(&type);
  }
  for (const Function& function : definition.functions) {
    vm::Export info{function.table.name,
                    function.signature(),
                    {},
                    enter,
                    static_cast<uint32_t>(module->exports.size())};
    if (function.asynchronous) {
      info.attributes["iree.abi.model"] = "coarse-fences";
    }
    module->exports.push_back(std::move(info));
  }
  return module;
}

Result<vm::ModulePtr> open_library(const std::filesystem::path& path, const std::string& entry,
                                   const std::map<std::string, std::string>& options) {
  // So that a missing file is not_found, as a missing program is.
  HALYARD_TRY(detail::read_file(path, 1).status());
  HALYARD_ASSIGN(const auto library, detail::SharedObject::open(path));
  auto* const function = library->find<decltype(halyard_module_entry)>(entry.c_str());
  // Its entry has another type, and its library holds a copy of IREE's runtime.
  constexpr char foreign_entry[] = "iree_vm_dynamic_module_create";
  if (library->find<void()>(foreign_entry) != nullptr && (!function || entry != default_entry)) {
    return detail::error(Code::unsupported,
                         "it is a module for IREE's runtime, so port it to halyard/module.h");
  }
  if (function == nullptr) {
    return detail::error(Code::not_found, "the library does not export {}", entry);
  }
  const hy_module* table = function(&module_services());
  if (table == nullptr) {
    return detail::error(Code::unsupported, "{} gave no module for version {} of halyard/module.h",
                         entry, HY_MODULE_ABI_VERSION);
  }
  Starter starter{};
  HALYARD_ASSIGN(starter.module, define(table));
  starter.options.options.insert(options.begin(), options.end());
  HALYARD_TRY(starter.options.check_keys(starter.module->option_keys));
  return make_vm_module(starter);
}

}  // namespace

void give_device(std::span<vm::ModulePtr> modules, const Device& device) {
  for (vm::ModulePtr& module : modules) {
    if (const auto* starter = module->create_state.target<Starter>()) {
      module = make_vm_module({starter->module, starter->options, device});
    }
  }
}

}  // namespace halyard::native

halyard::Result<halyard::Module> halyard::Module::open_native(
    const std::filesystem::path& path, std::string_view entry,
    const std::map<std::string, std::string>& options) try {
  const std::string symbol(entry.empty() ? native::default_entry : entry);
  const Result<vm::ModulePtr> module = native::open_library(path, symbol, options);
  HALYARD_TRY(module.status().with_context("loading " + path.string()));
  return detail::RuntimeAccess::wrap<Module>(
      std::make_shared<const detail::ModuleState>(detail::ModuleState{*module, path.string()}));
} catch (const std::bad_alloc&) {
  return Status::out_of_host_memory();
}
