// The flags that give a program its parameters.
#pragma once

#include "command.hpp"
#include "halyard/program.hpp"

namespace halyard::tools {

struct ParameterFile {
  std::string scope;
  std::filesystem::path path;
};

struct ParameterFlags {
  std::vector<ParameterFile> files;
  ParameterMode mode = ParameterMode::file;
};

// The options must outlive the flags.
Flag parameters_flag(ParameterFlags& options);
Flag parameter_mode_flag(ParameterFlags& options);

// Opens the files. If standard error is a terminal, long loads will show their progress there.
Status open_parameters(const ParameterFlags& flags, ProgramOptions& options);

}  // namespace halyard::tools
