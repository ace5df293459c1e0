// Operations on queues, of which each waits for the one before it.
#pragma once

#include <functional>
#include <utility>

#include "halyard/device.hpp"

namespace halyard::hal {

class Steps {
 public:
  explicit Steps(Fence start) : last_(std::move(start)) {}

  const Fence& last() const { return last_; }

  Status add(const auto& submit) {
    const Fence wait = std::exchange(last_, semaphore_.at(++count_));
    return submit(wait, last_);
  }

  Result<Buffer> allocate(const Queue& queue, uint64_t size) {
    const Fence wait = std::exchange(last_, semaphore_.at(++count_));
    return queue.allocate(wait, last_, size);
  }

  Status copy(const Queue& queue, const Range& source, const Range& target) {
    return add([&](const Fence& wait, const Fence& signal) {
      return queue.copy(wait, signal, source, target);
    });
  }

  Status execute(const Queue& queue, const CommandBuffer& commands, std::span<const Range> table) {
    return add([&](const Fence& wait, const Fence& signal) {
      return queue.execute(wait, signal, commands, table);
    });
  }

  Status call(const Queue& queue, const std::function<Status()>& function) {
    return add([&](const Fence& wait, const Fence& signal) {
      return queue.host_call(wait, signal, function);
    });
  }

 private:
  Semaphore semaphore_ = Semaphore::create();
  uint64_t count_ = 0;
  Fence last_;
};

}  // namespace halyard::hal
