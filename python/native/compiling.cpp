// The compile step. _compile.py gives these their public form.
#include "compiling.hpp"

#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>

#include "halyard/compile.hpp"
#include "objects.hpp"

namespace halyard::python {
namespace {

using CompileAnswer = std::pair<Module, std::vector<std::string>>;

// This runs on the calling thread, so that Ctrl-C stops the compiler before it is raised.
CompileAnswer compile_for_device(
    const std::filesystem::path& path, const std::string& key, nb::handle write,
    const DeviceObject& device, const std::vector<TensorObject>& examples,
    const std::map<std::string, int64_t>& sizes,
    const std::map<std::string, std::vector<int64_t>>& shapes,
    const std::vector<std::string>& flags, bool tune, bool check, bool portable, bool allow_tf32,
    bool cache, const std::filesystem::path& python, const std::vector<Module>& dependencies,
    const std::vector<std::filesystem::path>& plugins,
    const std::vector<std::pair<std::string, Parameters>>& parameters) {
  ModelSource source{path, key};
  if (!write.is_none()) {
    source.write = [callback = Callback(write)](const std::filesystem::path& file) {
      return callback([&] { return nb::make_tuple(file); });
    };
  }
  CompileOptions options{.sizes = sizes,
                         .shapes = shapes,
                         .flags = flags,
                         .tune = tune,
                         .check = check,
                         .portable = portable,
                         .allow_tf32 = allow_tf32,
                         .use_cache = cache,
                         .show_progress = true,
                         .default_python = python,
                         .interrupt_check = check_signals,
                         .dependencies = dependencies,
                         .executable_plugins = plugins};
  for (const TensorObject& example : examples) {
    options.examples.push_back(example.ready());
  }
  for (const auto& [scope, set] : parameters) {
    options.parameters.push_back({scope, set});
  }
  const Result<CompiledModel> compiled =
      unlocked([&] { return compile_model(source, device.device(), options); });
  if (PyErr_Occurred() != nullptr) {
    throw nb::python_error();
  }
  return {compiled->module(), compiled->report().explanation};
}

}  // namespace

void bind_compiling(nb::module_& module) {
  module.def("is_model_source", is_model_source, "path"_a);
  module.def("compile_model", compile_for_device, "path"_a, "key"_a, "write"_a.none(), "device"_a,
             "examples"_a, "sizes"_a, "shapes"_a, "flags"_a, "tune"_a, "check"_a, "portable"_a,
             "allow_tf32"_a, "cache"_a, "python"_a, "dependencies"_a, "plugins"_a, "parameters"_a);
}

}  // namespace halyard::python
