// The weights that a program keeps outside its own file.
#include "parameters.hpp"

#include "host_array.hpp"

namespace halyard::python {

ProgressSink to_progress_sink(const Progress& progress) {
  if (progress.object.is_none()) {
    return {};
  }
  return [callback = Callback(progress.object)](uint64_t done, uint64_t total) {
    return callback([&] { return nb::make_tuple(done, total); });
  };
}

void bind_parameters(nb::module_& module) {
  nb::class_<Parameter>(module, "Parameter",
                        "Named bytes, which numpy.asarray reads. It keeps its file open.")
      .def_prop_ro(
          "name", [](const Parameter& self) { return to_text(self.name()); },
          "As a program asks for it.")
      .def_prop_ro("size", &Parameter::size, "In bytes.")
      .def_prop_ro(
          "type", [](const Parameter& self) { return to_text(self.type()); },
          "As its format spells it, such as 'BF16'. Empty if the format has no types.")
      .def_prop_ro(
          "shape", [](const Parameter& self) -> Typed<"tuple[int, ...]"> {
            return {to_shape(self.shape())};
          },
          "In elements, outermost first.")
      .def_prop_ro("_element",
                   [](const Parameter& self) {
                     const std::optional<Element> element = self.element();
                     return element ? std::optional(static_cast<uint32_t>(*element)) : std::nullopt;
                   })
      .def(
          "read_into",
          [](const Parameter& self, const ArrayLike& target, uint64_t offset) {
            auto array = std::make_unique<HostArray>(target.object, HostArray::Use::write_in_place);
            const std::span<std::byte> bytes = array->bytes();
            run_interruptibly([self, bytes, offset, owner = share(std::move(array))] {
              return self.read(bytes, offset);
            });
          },
          "target"_a, "offset"_a = 0, "Fills a dense array with its bytes from the offset on.")
      .def(
          "__array__",
          [](nb::handle self, const Typed<"numpy.typing.DTypeLike">& dtype,
             std::optional<bool> copy) -> Typed<"numpy.typing.NDArray[typing.Any]"> {
            return {
                call_package("_parameters", "to_numpy", nb::make_tuple(self, dtype.object, copy))};
          },
          "dtype"_a = nb::none(), "copy"_a = nb::none());

  nb::class_<Parameters>(module, "ParameterSet")
      .def_static(
          "open",
          [](const std::filesystem::path& path, const std::string& mode, const Progress& progress) {
            const ParameterMode chosen{choose(mode, {"file", "preload", "mmap", "update"})};
            // NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDeleteLeaks): std::function owns it
            return make_interruptibly<Parameters>(
                [path, chosen, sink = to_progress_sink(progress)] {
                  return Parameters::open(path, chosen, sink);
                });
          },
          "path"_a, "mode"_a, "progress"_a.none())
      .def_static(
          "from_arrays",
          [](const std::vector<std::string>& names, const std::vector<ArrayLike>& arrays,
             bool writable) {
            std::vector<MemoryParameter> parameters;
            for (size_t i = 0; i < names.size(); ++i) {
              auto array = std::make_unique<HostArray>(
                  arrays.at(i).object,
                  writable ? HostArray::Use::write_in_place : HostArray::Use::read);
              const std::span<std::byte> bytes = array->bytes();
              const std::optional<Element> element = array->element();
              const std::vector<uint64_t> shape = array->shape();
              parameters.push_back(
                  {names[i], bytes, share(std::move(array)), writable, element, shape});
            }
            return Parameters::from_memory(parameters).value();
          },
          "names"_a, "arrays"_a, "writable"_a)
      .def_prop_ro("format", [](const Parameters& self) { return to_text(self.format()); })
      .def("unchecked", [](const Parameters& self) { return self.unchecked().value(); })
      .def("entries", &Parameters::entries)
      .def(
          "find",
          [](const Parameters& self, const std::string& name) { return self.find(name).value(); },
          "name"_a);
}

}  // namespace halyard::python
