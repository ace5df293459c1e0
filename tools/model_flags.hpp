// The flags of a command that compiles a model and does not run it.
#pragma once

#include "compile_flags.hpp"
#include "device_flags.hpp"

namespace halyard::tools {

struct ModelFlags {
  CompileFlags compiling;
  DeviceFlags devices;
  std::filesystem::path description;
  std::vector<std::string> inputs;
};

// The options must outlive the flags.
void add_model_flags(std::vector<Flag>& flags, ModelFlags& options);

Outcome with_compiled_model(const std::filesystem::path& model, const ModelFlags& flags,
                            const std::function<Outcome(const CompiledModel&)>& job);

}  // namespace halyard::tools
