// Finds the files libhalyard_KIND_NAME.so, where KIND is "driver", "layer" or "provider".
#pragma once

#include <functional>

#include "halyard/device_info.hpp"

namespace halyard::detail {

// One file can be several plugins, through links with other names.
using PluginIdentity = std::pair<std::string, std::filesystem::path>;

struct PluginFile {
  PluginIdentity identity() const;

  std::string name;
  std::filesystem::path path;
  Status status;  // why it cannot be a plugin, as far as its path tells
};

// Lists the files in order of precedence, and loads none of them.
std::vector<PluginFile> find_plugin_files(std::string_view kind, const DriverPath& driver_path);

// Tries the files of that name in turn, until `load` takes one.
Status load_first(std::string_view kind, std::string_view name, const DriverPath& driver_path,
                  const std::function<Status(const PluginFile&)>& load);

// Loads the file, and gives the table of its halyard_KIND_entry.
Result<const void*> enter_plugin(std::string_view kind, const PluginFile& file);

// Gives the error for a plugin that does not load. Whatever is wrong with the file, the caller has
// made no mistake, so the code is `unavailable`.
Status as_unavailable(const Status& failure);

}  // namespace halyard::detail
