// Has the device time a submission's commands, for the layers that ask.
#pragma once

#include "halyard/layer.h"
#include "memory/storage.hpp"

namespace halyard::detail {

// Owns the commands, slots and memory that a submission with added timestamps points to.
class Timing {
 public:
  // Adds timestamps to the submission. Returns null, with nothing changed, if no layer wants times
  // or the submission cannot be timed.
  static std::unique_ptr<Timing> add_to(DeviceMemory& memory, hy_submission& submission,
                                        uint64_t operation);

  // Whether each command is to be timed, on a device that has no timestamps.
  static bool falls_to_host(const Backend& backend);

  // Gives the layers an interval for each of the original commands, once they have run.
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
