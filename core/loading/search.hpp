// Finds the files libhalyard_KIND_NAME.so, where KIND is "driver", "layer" or "provider".
#pragma once

#include <functional>

#include "halyard/device_info.hpp"

namespace halyard::detail {

// A plugin's name and its real path. Links with other names can make one file several plugins.
using PluginIdentity = std::pair<std::string, std::filesystem::path>;

struct PluginFile {
  PluginIdentity identity() const;

  std::string name;
  std::filesystem::path path;
  Status status;  // an error if the path alone shows that this is no usable plugin
};

// Returns the files in order of precedence, without loading any.
std::vector<PluginFile> find_plugin_files(std::string_view kind, const DriverPath& driver_path);

// Calls `load` for each file of that name in turn, until one call succeeds. Otherwise this returns
// the last failure, or Code::not_found if there is no such file.
Status load_first(std::string_view kind, std::string_view name, const DriverPath& driver_path,
                  const std::function<Status(const PluginFile&)>& load);

// Loads the file, and returns the table from its halyard_KIND_entry function.
Result<const void*> enter_plugin(std::string_view kind, const PluginFile& file);

// Converts the error of a plugin that does not load. Whatever is wrong with the file, the caller
// has made no mistake, so every code but `out_of_memory` becomes `unavailable`.
Status as_unavailable(const Status& failure);

}  // namespace halyard::detail
