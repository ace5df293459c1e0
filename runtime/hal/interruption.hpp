// Lets an application end a call that waits for a device.
#pragma once

#include <algorithm>
#include <functional>

#include "halyard/device.hpp"

namespace halyard::hal {

class Interruption {
 public:
  Interruption() = default;
  // The check may be empty, and may not throw.
  Interruption(std::function<Status()> check, std::span<const Device> devices)
      : check_(std::move(check)),
        // On the host's own devices, only a wait with no deadline runs the work that it waits for.
        in_slices_(check_ && !std::ranges::all_of(devices, [](const Device& device) {
                     return device.info().waiters_run_work;
                   })) {}

  Status check() const { return check_ ? check_() : Status(); }

  Status wait(const Fence& fence, Deadline deadline = {}) const {
    constexpr std::chrono::milliseconds slice(25);
    for (;;) {
      HALYARD_TRY(check());
      if (!in_slices_ || deadline.time() <= Deadline::Clock::now() + slice) {
        return fence.wait(deadline);
      }
      if (Status status = fence.wait(slice); status.code() != Code::deadline_exceeded) {
        return status;
      }
      // That code may be the fence's own failure.
      HALYARD_TRY(fence.query().status());
    }
  }

 private:
  std::function<Status()> check_;
  bool in_slices_ = false;
};

}  // namespace halyard::hal
