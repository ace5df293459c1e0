// The work on a queue for one request of a program, between its two fences.
#pragma once

#include <map>

#include "hal/objects.hpp"
#include "parameters/catalogue.hpp"
#include "parameters/progress.hpp"

namespace halyard::parameters {

// Transfers go down a few lanes, each in order. That keeps a disk busy, and yet bounds the requests
// in flight and the size of the last fence, however many parameters there are.
class Batch {
 public:
  // `progress` is null if nobody watches.
  Batch(const hal::DeviceObject& device, uint64_t affinity, const Fence& wait,
        std::shared_ptr<Progress> progress)
      : device_(device),
        queue_(device.queue(affinity)),
        wait_(wait),
        progress_(std::move(progress)) {}

  // Every later transfer waits for it.
  Result<Buffer> allocate(uint64_t size, Memory memory);
  // These move all of the range, which is known to fit the entry from `offset` on.
  Status read(const Entry& entry, uint64_t offset, const Range& target);
  Status write(const Range& source, const Entry& entry, uint64_t offset);
  // The signal fails if a file that was read has changed by the end.
  Status finish(const Fence& signal) const;

 private:
  struct Lane {
    Timepoint last = {Semaphore::create(), 0};
    uint64_t load = 0;
  };
  using Operation = std::function<Status(const Fence& wait, const Fence& signal)>;

  Lane& lightest_lane(uint64_t bytes);
  Status append(Lane& lane, const Operation& operation);
  Status fill(Lane& lane, const Entry& entry, uint64_t offset, const Range& target);

  const hal::DeviceObject& device_;
  const Queue& queue_;
  const Fence& wait_;
  std::shared_ptr<Progress> progress_;
  // For each file that is read, the name of an entry, for errors.
  std::map<std::shared_ptr<const Source>, std::string> files_;
  Lane allocations_;
  std::array<Lane, 8> lanes_;
};

}  // namespace halyard::parameters
