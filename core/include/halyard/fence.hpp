// Semaphores and fences: the only things that order work. They work with any device of any driver.
#pragma once

#include <functional>

#include "halyard/status.hpp"

namespace halyard {

namespace detail {
class SemaphoreState;
class Watch;
class DescriptorWatch;
struct TimepointSet;
}  // namespace detail

struct Timepoint;

// A rising 64-bit value. It can fail, once: values already reached stay reached, and every other
// wait ends with the first cause.
class HALYARD_API Semaphore : public detail::Handle<detail::SemaphoreState> {
 public:
  static Semaphore create(uint64_t initial = 0);

  Timepoint at(uint64_t value) const;
  // The current value, or the failure.
  Result<uint64_t> query() const;
  // An error if the value would not rise, or if the semaphore has failed.
  Status signal(uint64_t value) const;
  // Does nothing if it has failed already. An ok cause counts as Code::cancelled.
  void fail(const Status& cause) const;
  Status wait(uint64_t value, Deadline deadline = {}) const;
  // For traces, captures and hang reports.
  void set_name(std::string_view name) const;
};

// Reached once the semaphore's value is at least `value`.
struct Timepoint {
  Semaphore semaphore;
  uint64_t value = 0;
};

// A callback that may not have run yet. Dropping the handle does not cancel it.
class HALYARD_API Subscription : public detail::Handle<detail::Watch> {
 public:
  // True if this call prevented the callback, false if it runs, ran or was cancelled before.
  bool cancel() const;
};

// A descriptor for poll that turns readable, and stays so, once its fence is reached or has failed.
// Do not read or close it: it is closed with the last copy of this handle.
class HALYARD_API FenceDescriptor : public detail::Handle<detail::DescriptorWatch> {
 public:
  int fd() const;
};

// A set of timepoints with one entry for each semaphore, the highest, in order of first insertion.
// It is a plain value, like a vector: a copy is independent. An empty fence is reached.
class HALYARD_API Fence {
 public:
  Fence() = default;
  Fence(Timepoint timepoint);
  Fence(std::initializer_list<Timepoint> timepoints);
  Fence(const Fence& other);
  Fence(Fence&& other) noexcept;
  Fence& operator=(Fence other) noexcept;
  ~Fence();

  static Fence join(List<Fence> fences);
  // A timepoint of an empty Semaphore handle becomes an entry that has failed.
  void insert(Timepoint timepoint);
  void extend(const Fence& other);

  // Valid until the fence changes.
  std::span<const Timepoint> timepoints() const;
  size_t size() const { return timepoints().size(); }
  bool empty() const { return timepoints().empty(); }

  // Whether all entries are reached, or the failure of one, even while others are pending.
  Result<bool> query() const;
  // Signals every entry that it can, and returns the first error.
  Status signal() const;
  void fail(const Status& cause) const;

  // Returns when all entries are reached, or as soon as one fails. Running out of time is
  // Code::deadline_exceeded, which explains the delay and harms nothing. With no deadline, the
  // thread may help to run the CPU work that it waits for, and notices a failure elsewhere only
  // between batches of that work.
  Status wait(Deadline deadline = {}) const;
  // Returns the index of a reached entry, or else the failure of one. An empty fence gives 0.
  Result<size_t> wait_any(Deadline deadline = {}) const;

  // Calls back once with what wait would return, on a core thread, never from inside this call.
  // The callback may block, and may use all of Halyard. If the process has no thread for callbacks
  // yet and cannot start one, this throws Exception with the cause.
  Subscription on_done(std::function<void(const Status&)> callback) const;
  Result<FenceDescriptor> export_descriptor() const;

 private:
  Timepoint only_;                       // unused once there is a set
  detail::TimepointSet* set_ = nullptr;  // owned; made for the second entry
};

}  // namespace halyard
