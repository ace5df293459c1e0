// Has the device time a submission's commands, for the layers that ask.
#pragma once

#include "commands/splitting.hpp"
#include "halyard/layer.h"
#include "memory/storage.hpp"

namespace halyard::detail {

// What a submission with timestamps points to.
class Timing {
 public:
  // Rewrites the submission. Null, with nothing changed, if it is not to be timed, or cannot be.
  static std::unique_ptr<Timing> add_to(DeviceState& device, hy_submission& submission,
                                        uint64_t operation);

  // Whether each command is to be timed, on a device that has no timestamps.
  static bool falls_to_host(const DeviceState& device);
  // Blocks. For that case: waits for each command in turn, and reports the host's times.
  static Status run_one_by_one(DeviceState& device, uint32_t queue, const BoundCommands& work,
                               uint64_t operation);

  // Once it has run: gives the layers an interval for each of the original commands.
  void report(uint64_t operation) const;

 private:
  struct Stamps {
    uint32_t before;
    uint32_t after;
  };

  void rewrite(const hy_submission& submission, uint32_t fineness);
  void add_stamp(uint32_t slot);

  std::vector<hy_command> commands_;
  std::vector<hy_span> slots_;
  std::vector<Stamps> stamps_;  // for each of the original commands
  uint32_t stamp_count_ = 0;
  std::shared_ptr<Storage> times_;
};

}  // namespace halyard::detail
