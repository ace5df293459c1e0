// Loads the driver plugins that are asked for.
#pragma once

#include "backend/driver.hpp"
#include "loading/search.hpp"

namespace halyard::detail {

Result<const Driver*> load_driver(const PluginFile& file);
// Returns the first plugin of that name that loads.
Result<const Driver*> find_driver(std::string_view name, const DriverPath& driver_path);

}  // namespace halyard::detail
