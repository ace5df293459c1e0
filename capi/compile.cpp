// The compile step.
#include "halyard/compile.hpp"

#include "capi/handles.hpp"

using namespace halyard;
using namespace halyard::capi;

namespace {

CompileOptions compile_options_of(const halyard_compile_options& from) {
  check_flags(from.flags, 2 * HALYARD_COMPILE_SHOW_PROGRESS - 1, "halyard_compile_options");
  const auto has = [&](uint32_t flag) { return (from.flags & flag) != 0; };
  CompileOptions options{.flags = texts_of<std::string>(
                             from.compiler_flags, from.compiler_flag_count, "the compiler's flags"),
                         .tune = has(HALYARD_COMPILE_TUNE),
                         .check = !has(HALYARD_COMPILE_NO_CHECK),
                         .portable = has(HALYARD_COMPILE_PORTABLE),
                         .allow_tf32 = has(HALYARD_COMPILE_ALLOW_TF32),
                         .use_cache = !has(HALYARD_COMPILE_NO_CACHE),
                         .show_progress = has(HALYARD_COMPILE_SHOW_PROGRESS),
                         .default_python = from.default_python ? from.default_python : ""};
  for (const auto& [name, value] : array_of(from.sizes, from.size_count, "the sizes")) {
    if (!options.sizes.emplace(text_of(name, "a size's name"), value).second) {
      refuse(Code::invalid_argument, "the size '{}' is given twice", name);
    }
  }
  for (const auto& [input, first, rank] : array_of(from.shapes, from.shape_count, "the shapes")) {
    const std::span<const int64_t> extents = array_of(first, rank, "the extents");
    std::vector shape(extents.begin(), extents.end());
    if (!options.shapes.emplace(text_of(input, "a shape's input"), std::move(shape)).second) {
      refuse(Code::invalid_argument, "the shape of '{}' is given twice", input);
    }
  }
  for (halyard_tensor* example : array_of(from.examples, from.example_count, "the examples")) {
    options.examples.push_back(object_of(example));
  }
  if (from.interrupt_check) {
    options.interrupt_check = [check = from.interrupt_check, context = from.context] {
      return take_error(check(context));
    };
  }
  return options;
}

}  // namespace

HALYARD_API halyard_error* halyard_module_compile(const char* path, halyard_device* device,
                                                  const halyard_compile_options* options,
                                                  halyard_module** module) {
  return give(__func__, module, [&]() -> Result<Module> {
    HALYARD_ASSIGN(
        const CompiledModel compiled,
        compile_model({text_of(path, "the path")}, object_of(device),
                      compile_options_of(read_struct(options, "halyard_compile_options"))));
    return compiled.module();
  });
}
