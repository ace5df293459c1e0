// One case of an operation, ready to be dispatched on a device.
#pragma once

#include "conformance/harness/contents.hpp"
#include "conformance/operations/cases.hpp"

namespace halyard::conformance {

// The bindings lie one after another in an image, with guard bytes around each.
struct LoadedOperation {
  LoadedOperation(const Device& device, OperationCase chosen);

  // `place` holds a copy of the image. It may be a slot.
  CommandRecorder& record(CommandRecorder& recorder, const Range& place) const;
  // Whether these bytes are the image after the operation has run once.
  Check gave(std::span<const std::byte> after) const;
  // Uploads the image, runs the operation and checks the result.
  Check agrees_with_reference(const Device& device) const;

  OperationCase trial;
  Kernel kernel;
  Bytes image;
  std::vector<uint64_t> offsets;
};

}  // namespace halyard::conformance
