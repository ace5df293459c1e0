// `halyard bench` with no module: measures a driver and its device.
#pragma once

#include <nlohmann/json.hpp>

#include "halyard/device.hpp"

namespace halyard::tools {

// Prints each figure as it is measured, and returns them all. Each takes about `seconds`.
Result<nlohmann::ordered_json> bench_device(const std::string& uri, const DriverPath& driver_path,
                                            double seconds);

}  // namespace halyard::tools
