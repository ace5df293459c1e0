// The flags that say how a model is compiled.
#pragma once

#include "command.hpp"
#include "halyard/compile.hpp"

namespace halyard::tools {

struct CompileFlags {
  CompileOptions options{.show_progress = true};
  bool explain = false;
  std::string first_given;  // the name of the first of these flags that was given, if any
};

// The options must outlive the flags.
void add_compile_flags(std::vector<Flag>& flags, CompileFlags& options);

// For a command that has been given no model, to which none of these flags can apply.
Status check_none_given(const CompileFlags& flags);

// The lines of --explain.
std::string explain(const CompileReport& report);

// Compiles a model for a command whose standard output has other things on it.
Result<Module> compile_to_run(const std::filesystem::path& model, const Device& device,
                              const CompileOptions& options, bool explains);

}  // namespace halyard::tools
