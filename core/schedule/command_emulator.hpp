// Runs commands that a queue cannot take as they are. The transfers folder implements this.
#pragma once

#include "schedule/operation.hpp"

namespace halyard::detail {

// The scheduler calls these on a callback thread, once all of the operation's waits are reached.
// They block, and submit further operations of their own.
class CommandEmulator {
 public:
  enum class Reason : uint8_t {
    unsupported_command,  // see needs_splitting
    timed_on_host,        // a layer wants times, and the device has no timestamps
    refused_import,       // the driver has refused to import another device's buffer
    buffer_in_rewrite,    // see BufferState::begin_rewrite
  };

  virtual Status run(const Operation& operation, const BoundCommands& work,
                     Reason reason) const = 0;
  // Copies between buffers of any two devices. The ranges are valid, and have the same explicit
  // length.
  virtual Status copy_through_host(const Range& source, const Range& target) const = 0;

 protected:
  ~CommandEmulator() = default;
};

}  // namespace halyard::detail
