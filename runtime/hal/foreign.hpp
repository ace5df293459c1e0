// Work on the buffers of other devices. A compiled program binds those as it does its own, and the
// core allows that only where the memory can be imported. Here the rest is copied there and back.
#pragma once

#include <functional>

#include "hal/objects.hpp"

namespace halyard::hal {

// Submits one operation on the ranges that are given with it.
using Submit = std::function<Status(const Fence& wait, const Fence& signal)>;

// First points each range that the device cannot bind at a copy, which is made once `wait` is
// reached. What the operation changes there is back in place before `signal`. It never blocks.
Status submit_on_copies(const DeviceObject& device, const Queue& queue, const Fence& wait,
                        const Fence& signal, std::span<Range> ranges, const Submit& submit,
                        std::span<const Use> uses);

inline constexpr Use overwrites_its_range[] = {{0, 0, whole, Access::write}};

// The same, at no cost if the device can bind them all.
Status submit_anywhere(const DeviceObject& device, const Queue& queue, const Fence& wait,
                       const Fence& signal, std::span<Range> ranges, const auto& submit,
                       std::span<const Use> uses = overwrites_its_range) {
  Status status = submit(wait, signal);
  if (status.code() == Code::unsupported) [[unlikely]] {
    status = submit_on_copies(device, queue, wait, signal, ranges, submit, uses);
  }
  return status;
}

}  // namespace halyard::hal
