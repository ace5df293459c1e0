// Compiles a model (ONNX, PyTorch or MLIR) for a device, and keeps the result in the user's cache.
// Link Halyard::runtime. docs/run-your-own-model.md describes the step and its cache.
//
// A compilation runs in a child process: HALYARD_PYTHON, or else CompileOptions::default_python, or
// else the python3 on PATH. A model that is in the cache starts no process. Any number of threads
// and processes may call these functions at once.
//
//   Result<Program> program = load_program("model.onnx", {.device_uris = {"vulkan"}});
#pragma once

#include "halyard/program.hpp"

namespace halyard {

namespace detail {
struct CompiledModelState;
}  // namespace detail

// Whether the path stands for a model that has to be compiled, and not for a compiled program. The
// file's first bytes decide, and then its extension. A file named .vmfb is not opened.
HALYARD_API bool is_model_source(const std::filesystem::path& path);

struct ModelSource {
  std::filesystem::path path;

  // These two are for a model that is not in a file yet, and `path` then only gives it a name and
  // an extension. `key` must change whenever the model does. `write` saves the model as the file
  // that it is given. It runs on the calling thread, and only if the model is not in the cache.
  std::string key{};
  std::function<Status(const std::filesystem::path& file)> write{};
};

struct CompileOptions {
  // Fixes each dynamic size to which the model gives that name, such as {{"batch_size", 1}}.
  std::map<std::string, int64_t> sizes{};
  // Fixes the extents of an input, by its name or its position. dynamic_extent leaves one as it is.
  std::map<std::string, std::vector<int64_t>> shapes{};
  std::vector<std::string> flags{};  // for iree-compile; they override Halyard's own
  std::vector<Tensor> examples{};    // the inputs for the check and for tuning; none means seeded
  bool tune = false;                 // times the candidates on the device, and keeps the fastest
  bool check = true;                 // compares a new program's results with the CPU's
  bool portable = false;  // uses none of the device's own operations, so IREE's runtime can run it
  bool allow_tf32 = false;
  bool separate_weights = false;  // keeps the weights out of the program, for CompiledModel::save

  bool use_cache = true;       // if false, the cache is neither read nor written
  bool show_progress = false;  // of a long compilation, if standard error is a terminal
  std::filesystem::path default_python{};
  ModuleMode module_mode = ModuleMode::mmap;
  // Runs on the calling thread several times a second. An error stops the compilation.
  std::function<Status()> interrupt_check{};

  // What an MLIR source needs in order to run, as in ProgramOptions. The check uses these.
  std::vector<Module> dependencies{};
  std::vector<std::filesystem::path> executable_plugins{};
  std::vector<ScopedParameters> parameters{};
};

struct CompileReport {
  std::string recipe;    // the name of the set of flags that was used
  bool checked = false;  // whether the program's results were compared with the CPU's
  bool from_cache = false;
  std::vector<std::string> explanation{};  // lines that say where each part runs, and why
  std::vector<std::string> notes{};        // these have also been logged as warnings
  // The source, its external weights, and the compiler's and the compile step's own files.
  std::vector<std::filesystem::path> files_read{};
};

// A compiled model. It stays usable even if it is then removed from the cache.
class HALYARD_API CompiledModel : public detail::Handle<const detail::CompiledModelState> {
 public:
  Module module() const;
  // The reference is valid as long as the handle.
  const CompileReport& report() const;

  // Writes the .vmfb file. `weights` names the .safetensors file of a model that was compiled with
  // `separate_weights`, and is otherwise empty. No file is replaced until both are complete, and
  // it is an error to name a file that the model was compiled from.
  Status save(const std::filesystem::path& program,
              const std::filesystem::path& weights = {}) const;
};

// The check and tuning run in a process of their own, which opens the device again. They run on
// this thread if the device cannot be opened twice, or if the options hold dependencies, plugins or
// parameters.
HALYARD_API Result<CompiledModel> compile_model(const ModelSource& source, const Device& device,
                                                const CompileOptions& options = {});
// Compiles for a device that is not at hand, given the JSON that describe_device made of it. The
// program is unchecked, and cannot be tuned.
HALYARD_API Result<CompiledModel> compile_model_for(const ModelSource& source,
                                                    std::string_view description,
                                                    const CompileOptions& options = {});

// Compiles a model for the lead device of `options`, and loads it. The load_program of program.hpp
// does the same with the default CompileOptions, when its path is a model's.
HALYARD_API Result<Program> load_model(const ModelSource& source, const ProgramOptions& options,
                                       const CompileOptions& compile_options);

struct CacheEntry {
  std::string source;  // the path from which the model was first compiled
  std::string device;  // the device's name
  std::string recipe;
  bool checked = false;
  bool tuned = false;
  uint64_t bytes = 0;
  std::chrono::system_clock::time_point last_used{};
};

struct CacheInfo {
  std::filesystem::path folder;
  uint64_t limit = 0;                 // in bytes
  std::vector<CacheEntry> entries{};  // the most recently used comes first
};

HALYARD_API Result<CacheInfo> describe_cache();
// Removes every compiled model from the cache. Loaded programs and running compilations go on.
HALYARD_API Status clear_cache();

}  // namespace halyard
