// --flagfile, as IREE's tools read it.
#pragma once

#include <vector>

#include "halyard/status.hpp"

namespace halyard::tools {

struct Arguments {
  std::vector<std::string> words;
  std::vector<std::string> flag_files;
};

// Puts the flags of each --flagfile in its place. A file has one on each line, and may have blank
// lines, comments that start with # or //, and further flag files.
Result<Arguments> expand_flag_files(std::span<char* const> arguments);

}  // namespace halyard::tools
