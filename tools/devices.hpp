// What `halyard devices` knows, in the forms that iree-run-module's flags ask for.
#pragma once

#include "halyard/device_info.hpp"

namespace halyard::tools {

struct ListingRequest {
  enum class Form { drivers, uris, details };

  Form form;
  std::string driver;  // empty for all
};

// Only the details need the devices to be opened.
Status print_listing(const ListingRequest& request, const DriverPath& driver_path);

}  // namespace halyard::tools
