// The flags that give a program its parameters.
#pragma once

#include "command.hpp"
#include "halyard/program.hpp"

namespace halyard::tools {

struct ParameterFile {
  std::string scope;
  std::filesystem::path path;
  bool unchecked = false;
};

struct ParameterFlags {
  std::vector<ParameterFile> files;
  ParameterMode mode = ParameterMode::file;
};

// "[SCOPE=]FILE".
Result<ParameterFile> parse_parameter_file(std::string_view text);

// The options must outlive the flags.
Flag parameters_flag(ParameterFlags& options);
Flag unchecked_parameters_flag(ParameterFlags& options);
Flag parameter_mode_flag(ParameterFlags& options);

// Opens the files. If standard error is a terminal, long loads will show their progress there.
Status open_parameters(const ParameterFlags& flags, ProgramOptions& options);

}  // namespace halyard::tools
