// Layers and scopes.
#include "halyard/debug.hpp"
#include "halyard/extend.hpp"
#include "objects.hpp"

namespace halyard::python {
namespace {

struct ScopeObject {
  std::string name;
  Scope scope{};
};

void detach_layer(const Layer& layer) {
  unlocked([&] { return layer.detach(); }).check();
}

}  // namespace

void bind_debugging(nb::module_& module) {
  nb::class_<Layer>(
      module, "Layer",
      "An attached layer. It ends with detach(), with a `with` block, or when deleted.")
      .def("detach", detach_layer, "Ends it, and raises if it could not finish its job.")
      .def(
          "__enter__", [](const Layer* self) { return self; }, nb::rv_policy::none)
      .def("__exit__",
           [](const Layer& self, const nb::args& /*exception*/) { detach_layer(self); });
  module.def(
      "load_layer",
      [](const std::string& uri, const DriverPath& driver_path) {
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
