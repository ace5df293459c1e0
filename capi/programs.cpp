// Modules, and the programs that are loaded from them.
#include "capi/handles.hpp"

using namespace halyard;
using namespace halyard::capi;

namespace {

template <class Handle>
auto objects_of(Handle* const* first, uint32_t count, const char* what) {
  std::vector<decltype(Handle::object)> objects;
  for (Handle* handle : array_of(first, count, what)) {
    objects.push_back(object_of(handle));
  }
  return objects;
}

Status forward_trace(halyard_trace_fn trace, void* context, std::string_view key,
                     std::span<const Tensor> tensors) {
  std::vector<halyard_tensor> handles(tensors.size());
  std::vector<halyard_tensor*> pointers;
  for (size_t i = 0; i < tensors.size(); ++i) {
    handles[i].object = tensors[i];
    pointers.push_back(&handles[i]);
  }
  return take_error(trace(context, std::string(key).c_str(), pointers.data(), count_of(pointers)));
}

// Each sink holds the context, which so lasts as long as anything can call one.
void add_sinks(const halyard_program_options& from, const std::shared_ptr<Context>& context,
               ProgramOptions& options) {
  if (from.trace) {
    options.trace_sink = [trace = from.trace, context](std::string_view key,
                                                       std::span<const Tensor> tensors) {
      return forward_trace(trace, context->pointer(), key, tensors);
    };
  }
  if (from.progress) {
    options.progress_sink = [progress = from.progress, context](uint64_t done, uint64_t total) {
      return take_error(progress(context->pointer(), done, total));
    };
  }
  if (from.interrupt_check) {
    options.interrupt_check = [check = from.interrupt_check, context] {
      return take_error(check(context->pointer()));
    };
  }
}

ProgramOptions program_options_of(const halyard_program_options& from, Context& context) {
  using Path = std::filesystem::path;
  ProgramOptions options{
      .devices = objects_of(from.devices, from.device_count, "the devices"),
      .dependencies = objects_of(from.dependencies, from.dependency_count, "the dependencies"),
      .executable_plugins = texts_of<Path>(from.executable_plugins, from.executable_plugin_count,
                                           "the executable plugins"),
      .device_uris = texts_of<std::string>(from.device_uris, from.device_uri_count, "the URIs"),
      .driver_path = texts_of<Path>(from.driver_path, from.driver_path_count, "the driver path")};
  for (const auto& [scope, set] : array_of(from.parameters, from.parameter_count, "parameters")) {
    options.parameters.push_back({std::string(text_of(scope, "a scope")), object_of(set)});
  }
  if (from.lead_device) {
    options.lead_device = *from.lead_device;
  }
  add_sinks(from, context.share(), options);
  return options;
}

// `source` gives a Module or a path.
template <class Source>
halyard_error* load_from(const char* function, const Source& source,
                         const halyard_program_options* given, halyard_program** program) {
  // The options are read first, so that their context is released whatever else is wrong.
  halyard_program_options options{};
  const Status read = checked(function, [&] {
    if (given) {
      read_sized(given, std::as_writable_bytes(std::span(&options, 1)), "halyard_program_options");
    }
  });
  Context context(options.release, options.context);
  return give(function, program, [&]() -> Result<Program> {
    HALYARD_TRY(read);
    return load_program(source(), program_options_of(options, context));
  });
}

const std::vector<Function>& functions_of(halyard_program* program) {
  const Program& source = object_of(program);
  return program->functions.get([&](Storage&) { return source.functions(); });
}

}  // namespace

HALYARD_API halyard_error* halyard_module_open(const char* path, halyard_module_mode mode,
                                               halyard_module** module) {
  return give(__func__, module, [&] {
    return Module::open(
        text_of(path, "the path"),
        choice_of(mode, ModuleMode::preload, ModuleMode::mmap, "halyard_module_mode"));
  });
}

HALYARD_API halyard_error* halyard_module_from_bytes(const void* bytes, uint64_t length,
                                                     halyard_module** module) {
  return give(__func__, module, [&] { return Module::from_bytes(bytes_of(bytes, length)); });
}

HALYARD_API halyard_error* halyard_module_open_native(const char* path, const char* entry,
                                                      const halyard_property* options,
                                                      uint32_t option_count,
                                                      halyard_module** module) {
  return give(__func__, module, [&] {
    std::map<std::string, std::string> named;
    for (const auto& [name, value] : array_of(options, option_count, "the options")) {
      if (!named.emplace(text_of(name, "an option's name"), text_of(value, "an option's value"))
               .second) {
        refuse(Code::invalid_argument, "the option '{}' is given twice", name);
      }
    }
    return Module::open_native(text_of(path, "the path"), text_of(entry, "the entry"), named);
  });
}

HALYARD_API void halyard_module_release(halyard_module* module) { delete module; }

HALYARD_API halyard_error* halyard_program_load(halyard_module* module,
                                                const halyard_program_options* options,
                                                halyard_program** program) {
  return load_from(__func__, [&] { return object_of(module); }, options, program);
}

HALYARD_API halyard_error* halyard_program_open(const char* path,
                                                const halyard_program_options* options,
                                                halyard_program** program) {
  const auto source = [&] { return std::filesystem::path(text_of(path, "the path")); };
  return load_from(__func__, source, options, program);
}

HALYARD_API halyard_error* halyard_program_fork(halyard_program* program, halyard_program** fork) {
  return give(__func__, fork, [&] { return object_of(program).fork(); });
}

HALYARD_API halyard_error* halyard_program_get_info(halyard_program* program,
                                                    halyard_program_info* info) {
  return guard(__func__, [&] {
    const Program& source = object_of(program);
    write_struct(info,
                 {.flags = flag_if(source.is_stateless(), HALYARD_PROGRAM_STATELESS) |
                           flag_if(source.may_keep_inputs(), HALYARD_PROGRAM_MAY_KEEP_INPUTS),
                  .device_count = count_of(source.devices()),
                  .function_count = count_of(functions_of(program))},
                 "halyard_program_info");
  });
}

HALYARD_API halyard_error* halyard_program_get_device(halyard_program* program, uint32_t index,
                                                      halyard_device** device) {
  return give(__func__, device,
              [&] { return item_of(object_of(program).devices(), index, "device"); });
}

HALYARD_API halyard_error* halyard_program_get_lead_device(halyard_program* program,
                                                           halyard_device** device) {
  return give(__func__, device, [&] {
    Device lead = object_of(program).lead_device();
    if (!lead) {
      refuse(Code::not_found, "the program has no device; name one in its options");
    }
    return lead;
  });
}

HALYARD_API halyard_error* halyard_program_get_function(halyard_program* program, uint32_t index,
                                                        halyard_function** function) {
  return give(__func__, function,
              [&] { return item_of(functions_of(program), index, "function"); });
}

HALYARD_API halyard_error* halyard_program_find_function(halyard_program* program, const char* name,
                                                         halyard_function** function) {
  return give(__func__, function,
              [&] { return object_of(program).function(text_of(name, "the name")); });
}

HALYARD_API void halyard_program_release(halyard_program* program) { delete program; }
