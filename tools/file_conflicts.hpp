// Keeps a command from writing over a file that it reads, or writing one file in two ways.
#pragma once

#include <filesystem>
#include <vector>

#include "command.hpp"

namespace halyard::tools {

class FileConflicts {
 public:
  // Notes the files that a valid value of a flag names, if it names any.
  void add_flag(std::string_view name, std::string_view value);
  // Notes the files that a model turned out to be made of, such as its external weights.
  void add_model(std::span<const std::filesystem::path> files);
  // Notes the files of the layers in HALYARD_LAYERS.
  void add_environment();

  // Links of both kinds are seen through. Pipes and devices may be named any number of times.
  Status check() const;

 private:
  struct Use {
    std::string flag;
    std::filesystem::path path;
    bool has_shards = false;  // perhaps
  };

  void add_layer(const std::string& flag, std::string_view uri);

  std::vector<Use> read_;
  std::vector<Use> written_;
};

// The files of this process's command line.
FileConflicts& command_files();

}  // namespace halyard::tools
