// Executables and their kernels.
#include "objects.hpp"

namespace halyard::python {

void bind_executables(nb::module_& module) {
  nb::class_<Kernel>(module, "Kernel", "One entry point. It keeps its executable loaded.")
      .def_prop_ro(
          "name", [](const Kernel& self) { return to_text(self.name()); }, "As it is exported.")
      .def_prop_ro("binding_count", &Kernel::binding_count, "None if the format does not say.")
      .def_prop_ro("constant_count", &Kernel::constant_count, "None if the format does not say.")
      .def_prop_ro(
          "constant_types", [](const Kernel& self) { return to_text(self.constant_types()); },
          "A letter for each constant, as far as the format says: 'f', 'i', or '?' if unknown.")
      .def_prop_ro(
          "workgroup_size", [](const Kernel& self) -> Typed<"tuple[int, int, int]"> {
            const std::array<uint32_t, 3> size = self.workgroup_size();
            return {nb::make_tuple(size[0], size[1], size[2])};
          },
          "The invocations in one workgroup.");

  nb::class_<Executable>(module, "Executable", "Kernels that are loaded on a device.")
      .def(
          "set_name", [](const Executable& self, const std::string& name) { self.set_name(name); },
          "name"_a, set_name_doc)
      .def_prop_ro("kernels", &Executable::kernels, "All that it exports.")
      .def(
          "kernel",
          [](const Executable& self, const std::string& name) { return self.kernel(name).value(); },
          "name"_a = "", "With no name, the only one there is.");
}

}  // namespace halyard::python
