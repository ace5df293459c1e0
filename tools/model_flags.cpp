#include "model_flags.hpp"

#include "call_flags.hpp"
#include "common_flags.hpp"
#include "formats/tensor/reader.hpp"
#include "support/file.hpp"
#include "support/text.hpp"

namespace halyard::tools {
namespace {

Result<CompiledModel> compile_for_absent_device(const std::filesystem::path& model,
                                                const std::filesystem::path& file,
                                                const CompileOptions& options) {
  constexpr size_t longest_description = 16 << 20;
  const Result<std::string> description = detail::read_file(file, longest_description);
  HALYARD_TRY(description.status().with_context("reading " + file.string()));
  return compile_model_for({model}, *description, options);
}

}  // namespace

void add_model_flags(std::vector<Flag>& flags, ModelFlags& options) {
  flags.insert(flags.end(),
               {
                   {"device", "URI", "The device to compile for (default local-task)",
                    append(options.devices.uris, as_text)},
                   {"device_description", "FILE",
                    "In place of --device, the saved description of one that is elsewhere",
                    store(options.description, as_path)},
                   driver_path_flag(options.devices.driver_path),
                   {"input", "VALUE", "The next example input, for the check and for tuning",
                    append(options.inputs, parse_input), Flag::Use::repeated},
               });
  add_compile_flags(flags, options.compiling);
}

Outcome with_compiled_model(const std::filesystem::path& model, const ModelFlags& flags,
                            const std::function<Outcome(const CompiledModel&)>& job) {
  const bool is_absent = !flags.description.empty();
  if (is_absent && !flags.devices.uris.empty()) {
    return {Exit::wrong_call, invalid("give either --device or --device_description")};
  }
  if (is_absent && flags.compiling.options.tune) {
    return {Exit::wrong_call, invalid("--tune times programs on the device, so it needs --device")};
  }
  const auto values = formats::parse_values(flags.inputs, {});
  if (!values.ok()) {
    return {Exit::wrong_call, values.status().with_context("--input")};
  }
  ProgramOptions opened;
  if (Outcome chosen = choose_devices(flags.devices, !is_absent, opened);
      chosen.exit != Exit::success) {
    return chosen;
  }
  CompileOptions options = flags.compiling.options;
  if (!values->empty()) {
    HALYARD_ASSIGN(const Device host, open_host_device());
    HALYARD_ASSIGN(const ReadInputs read, formats::read_values(host, *values));
    HALYARD_ASSIGN(options.examples, to_examples(read));
  }
  HALYARD_ASSIGN(const CompiledModel compiled,
                 is_absent ? compile_for_absent_device(model, flags.description, options)
                           : compile_model({model}, opened.devices.front(), options));
  return job(compiled);
}

}  // namespace halyard::tools
