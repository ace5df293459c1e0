// How a device was opened, so that another process can open the same one.
#pragma once

#include "halyard/device.hpp"

namespace halyard {

// The arguments for open_device.
struct DeviceOrigin {
  std::string uri;  // as it was given, with its options
  // The driver's file. The list is empty if the process has loaded several drivers of that name.
  DriverPath driver_path;
};

HALYARD_API Result<DeviceOrigin> device_origin(const Device& device);

}  // namespace halyard
