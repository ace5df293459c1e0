// Compiled files and native modules, before they are loaded as a program.
#include "halyard/program.hpp"
#include "host_array.hpp"

namespace halyard::python {

void bind_program_modules(nb::module_& module) {
  nb::class_<Module>(
      module, "Module",
      "A compiled file that has been read and verified. Any number of programs can share it.")
      .def_static(
          "open",
          [](const std::filesystem::path& path, const std::string& mode) {
            const ModuleMode chosen{choose(mode, {"preload", "mmap"})};
            return make_interruptibly<Module>([=] { return Module::open(path, chosen); });
          },
          "path"_a, "mode"_a = "preload",
          "The mode 'preload' reads the file. With 'mmap', it must not change while it is in use.")
      .def_static(
          "from_bytes",
          [](const ArrayLike& given) {
            const HostArray array(given.object);
            return unlocked([&] { return Module::from_bytes(array.bytes()); }).value();
          },
          "data"_a, "The bytes are copied.")
      .def_static(
          "open_native",
          [](const std::filesystem::path& path, const std::string& entry,
             const Typed<"collections.abc.Mapping[str, str]">& given) {
            std::map<std::string, std::string> options;
            if (!given.object.is_none()) {
              for (const nb::handle item : given.object.attr("items")()) {
                options[nb::str(nb::object(item[0])).c_str()] =
                    nb::str(nb::object(item[1])).c_str();
              }
            }
            return unlocked([&] { return Module::open_native(path, entry, options); }).value();
          },
          "path"_a, "entry"_a = "", "options"_a = nb::none(),
          "A library that was written against halyard/module.h, for the dependencies of load().");
}

}  // namespace halyard::python
