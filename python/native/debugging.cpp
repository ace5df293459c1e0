// Layers and scopes.
#include "halyard/debug.hpp"
#include "halyard/extend.hpp"
#include "process_end.hpp"

namespace halyard::python {
namespace {

struct ScopeObject {
  std::string name;
  Scope scope{};
};

void detach_layer(const Layer& layer) {
  unlocked([&] { return layer.detach(); }).check();
}

// A capture or a trace of a run that failed does not replace an earlier file.
void tell_layers_of_failure() { const Scope failed("run failed"); }

void end_block(const Layer& layer, const nb::args& exception) {
  if (exception.size() > 1 &&
      nb::cast<bool>(call_package("_errors", "is_failure", nb::make_tuple(exception[1])))) {
    tell_layers_of_failure();
  }
  detach_layer(layer);
}

// Python deletes its layers before the process has an exit status for them to see.
void note_uncaught_exception() {
  const nb::module_ sys = nb::module_::import_("sys");
  if (nb::hasattr(sys, "last_value") && !nb::hasattr(sys, "ps1")) {
    tell_layers_of_failure();
  }
}

}  // namespace

void bind_debugging(nb::module_& module) {
  nb::module_::import_("atexit").attr("register")(nb::cpp_function(note_uncaught_exception));
  module.def("tell_layers_of_failure", tell_layers_of_failure,
             "Makes captures and traces keep the files that they would replace.");
  nb::class_<Layer>(
      module, "Layer",
      "An attached layer. It ends with detach(), with a `with` block, or when deleted.")
      .def("detach", detach_layer, "Ends it, and raises if it could not finish its job.")
      .def(
          "__enter__", [](const Layer* self) { return self; }, nb::rv_policy::none)
      .def("__exit__", end_block);
  module.def(
      "load_layer",
      [](const std::string& uri, const DriverPath& driver_path) {
        watch_for_worker_end();
        return unlocked([&] { return load_layer(uri, driver_path); }).value();
      },
      "uri"_a, nb::kw_only(), "driver_path"_a = nb::tuple(),
      "Puts a layer, such as 'trace?file=run.trace', over every device in the process.");

  nb::class_<ScopeObject>(module, "Scope", "Names a `with` block in traces and captures.")
      .def(
          "__init__",
          [](ScopeObject* self, const std::string& name) { new (self) ScopeObject{name}; },
          "name"_a)
      .def("__enter__", [](ScopeObject& self) { self.scope = Scope(self.name); })
      .def("__exit__", [](ScopeObject& self, const nb::args& /*exception*/) { self.scope = {}; });
}

}  // namespace halyard::python
