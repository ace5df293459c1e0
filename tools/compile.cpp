// `halyard compile`: compiles a model to a file that runs with no Python.
#include "common_flags.hpp"
#include "console.hpp"
#include "formats/tensor/atomic_file.hpp"
#include "model_flags.hpp"
#include "support/text.hpp"

namespace halyard::tools {
namespace {

constexpr std::string_view compile_notes =
    R"(The result is kept in the cache as well, so without -o this prepares a later `halyard run`.

Examples:
  halyard compile model.onnx --device=vulkan -o model.vmfb
  halyard compile model.pt2 --shape=0=1x3x224x224 --tune --explain)";

struct CompileCommand {
  std::filesystem::path model;
  std::filesystem::path output;
  std::filesystem::path weights;
  ModelFlags flags;
};

// This comes first, since a compilation can take minutes.
Status check_output_file(const std::filesystem::path& path) {
  if (path.empty()) {
    return {};
  }
  std::error_code error;
  if (std::filesystem::is_directory(path, error)) {
    return invalid("{} is a folder, so add a file's name", path.string());
  }
  if (std::filesystem::file_size(path, error) > 0 && !error && is_model_source(path)) {
    return invalid("{} is a model, which the output would replace; choose another file",
                   path.string());
  }
  // It is dropped unwritten, which leaves the target as it was.
  const Result<std::filesystem::path> target = formats::AtomicFile::find_target(path);
  const bool is_file = target.ok() && !target->empty();
  return (is_file ? formats::AtomicFile::open(path).status() : target.status())
      .with_context("writing " + path.string());
}

Status check_compile_call(const CompileCommand& command) {
  if (!command.weights.empty() && command.output.empty()) {
    return invalid("--weights_file needs -o as well");
  }
  const std::filesystem::path kind = command.weights.extension();
  if (kind == ".irpa" || kind == ".gguf" || kind == ".json") {
    return invalid("--weights_file is written as .safetensors, so give it that extension");
  }
  if (command.output.empty() && !command.flags.compiling.explain &&
      (!command.flags.compiling.options.use_cache || !command.flags.description.empty())) {
    return invalid("nothing would be kept, so give -o FILE");
  }
  return {};
}

Outcome compile_to_file(CompileCommand& command) {
  if (const Status call = check_compile_call(command); !call.ok()) {
    return {Exit::wrong_call, call};
  }
  if (!is_model_source(command.model) && Module::open(command.model, ModuleMode::mmap).ok()) {
    return invalid("{} is compiled already; run it with `halyard run --module={}`",
                   command.model.string(), shell_word(command.model.native()));
  }
  HALYARD_TRY(check_output_file(command.output));
  HALYARD_TRY(check_output_file(command.weights));
  command.flags.compiling.options.separate_weights = !command.weights.empty();
  return with_compiled_model(command.model, command.flags, [&](const CompiledModel& compiled) {
    if (command.flags.compiling.explain) {
      HALYARD_TRY(print(explain(compiled.report())));
    }
    return command.output.empty() ? Status() : compiled.save(command.output, command.weights);
  });
}

}  // namespace

Command compile_command() {
  const auto command = std::make_shared<CompileCommand>();
  std::vector<Flag> flags{
      {"file", "MODEL", "An .onnx, .pt2 or MLIR file", store(command->model, as_path),
       Flag::Use::positional},
      {.name = "output",
       .value_name = "FILE",
       .help = "The .vmfb file to write",
       .take = store(command->output, as_path),
       .letter = 'o'},
      {"weights_file", "FILE", "Keep the weights in this .safetensors file, for --parameters",
       store(command->weights, as_path)},
  };
  add_model_flags(flags, command->flags);
  return {"compile", "Compile an ONNX, PyTorch or MLIR model for a device",
          std::string(compile_notes), std::move(flags),
          [command] { return compile_to_file(*command); }};
}

}  // namespace halyard::tools
