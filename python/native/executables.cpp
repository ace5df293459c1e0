// Executables and their kernels.
#include "objects.hpp"

namespace halyard::python {

void bind_executables(nb::module_& module) {
  nb::class_<Kernel>(module, "Kernel", "One entry point. It keeps its executable loaded.")
      .def_prop_ro(
          "name", [](const Kernel& self) { return to_text(self.name()); }, "As it is exported.")
      .def_prop_ro("binding_count", &Kernel::binding_count,
                   "Where bindings have numbers, this counts every number up to the last. None if\n"
                   "the format does not say.")
      .def_prop_ro(
          "binding_numbers",
          [](const Kernel& self) {
            const std::span<const uint32_t> numbers = self.binding_numbers();
            return std::vector<uint32_t>(numbers.begin(), numbers.end());
          },
          "The numbers of the bindings that it uses. A dispatch may give a range for only these.")
      .def_prop_ro("constant_count", &Kernel::constant_count,
                   "In 32-bit words. None if the format does not say.")
      .def_prop_ro(
          "constant_types", [](const Kernel& self) { return to_text(self.constant_types()); },
          "A letter for each word: 'f' or 'i', 'F' or 'I' with 64 bits, '-' for the second word "
          "of\n"
          "those or for padding, and '?' if the format does not say.")
      .def_prop_ro("subgroup_size", &Kernel::subgroup_size,
                   "The size that its subgroups are sure to have, or 0 if it may vary.")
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
