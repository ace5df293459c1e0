// Keeps each device open for as long as Python can reach the device or its memory.
//
// A C++ Buffer does not keep its device open, but a Python buffer does, so that objects can be
// deleted in any order. Closing a device blocks, so the last handle must also go without the GIL
// and in a way that Ctrl-C can interrupt. One OpenDevice for each device does both jobs.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "halyard/device.hpp"

namespace halyard::python {

// Made only by keep_open. Its destructor needs the GIL.
struct OpenDevice : std::enable_shared_from_this<OpenDevice> {
  explicit OpenDevice(Device opened);
  OpenDevice(const OpenDevice&) = delete;
  OpenDevice& operator=(const OpenDevice&) = delete;
  ~OpenDevice();

  Device device;
  std::optional<uint64_t> cuda_ordinal;  // set if the device offers a CUdevice handle
  // Exported buffers that another library may still use. They are released with the device.
  mutable std::vector<Buffer> exported_buffers;
};

using DeviceRef = std::shared_ptr<const OpenDevice>;

// The same OpenDevice for every handle of one device, or null for an empty handle. It needs the
// GIL.
DeviceRef keep_open(const Device& device);

// Whether a device that Python holds has unfinished submissions. It needs no GIL.
bool any_device_has_work();

}  // namespace halyard::python
