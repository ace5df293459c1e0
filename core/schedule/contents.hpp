// What an operation does, in the form that layers, hang reports and the allocator read.
#pragma once

#include "commands/recording.hpp"
#include "commands/timing.hpp"
#include "io/file.hpp"
#include "schedule/ref.hpp"

namespace halyard::detail {

struct Contents {
  uint32_t kind;  // an HY_OPERATION_ value
  std::span<const BoundSlot> slots;
  std::span<const hy_command> commands;
  CommandOrigin origin;
  const Timing* timing = nullptr;  // if the device times the commands for a layer
  const FileState* file = nullptr;
  uint64_t file_offset = 0;
};

// What the scheduler and the diagnostics need to know about a collective.
class CollectiveView {
 public:
  virtual std::string description() const = 0;
  // Whether the driver's transport carries it, so that the host never sees its bytes.
  virtual bool is_by_driver() const = 0;
  // A rank that the transport is waiting for, or no_rank. Hold no lock.
  virtual uint32_t awaited_rank() const = 0;
  // An earlier collective on the same channel that has to start first, although no semaphore says
  // so. It is empty if there is none.
  virtual Ref<> held_up_by() const = 0;

 protected:
  ~CollectiveView() = default;
};

}  // namespace halyard::detail
