// Halyard's descriptions as the dataclasses of _info.py, whose fields are in the same order.
#pragma once

#include "objects.hpp"

namespace halyard::python {

Typed<"halyard._info.DeviceInfo"> describe(const DeviceInfo& info);
Typed<"halyard._info.Counter"> describe(const Counter& counter);
Typed<"halyard._info.MemoryStatistics"> describe(const MemoryStatistics& statistics);
Typed<"halyard._info.QueueStatistics"> describe(const QueueStatistics& statistics);

// Adds the drivers that pip has installed, unless an earlier place has one of the same name.
DriverPath with_installed_drivers(DriverPath driver_path);

}  // namespace halyard::python
