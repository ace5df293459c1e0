// Loads driver plugins on demand. Each is loaded once, and stays until the process ends.
#pragma once

#include "backend/driver.hpp"
#include "loading/search.hpp"

namespace halyard::detail {

Result<const Driver*> load_driver(const PluginFile& file);
// Returns the first driver of that name on the search path that loads successfully.
Result<const Driver*> find_driver(std::string_view name, const DriverPath& driver_path);
// The files of the loaded drivers that have that name.
DriverPath loaded_driver_files(std::string_view name);

}  // namespace halyard::detail
