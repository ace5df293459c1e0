// Semaphores and fences, which are the only way to order work. They belong to no device, and work
// with any device of any driver.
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

// A timeline semaphore: a 64-bit value that only rises. Any thread may signal it or wait for it. A
// semaphore can also fail, once and permanently. Waits for values that were already reached still
// succeed, and every other wait ends with the cause of the first failure.
class HALYARD_API Semaphore : public detail::Handle<detail::SemaphoreState> {
 public:
  static Semaphore create(uint64_t initial = 0);

  // Returns the timepoint at which this semaphore reaches the value.
  Timepoint at(uint64_t value) const;
  // Returns the current value, or the cause if the semaphore has failed.
  Result<uint64_t> query() const;
  // Raises the semaphore to the value, and releases the work that waits for it. Returns
  // Code::invalid_argument if the value would not rise, or the cause if the semaphore has failed.
  Status signal(uint64_t value) const;
  // Fails the semaphore, unless it has failed already. An ok `cause` counts as Code::cancelled.
  void fail(const Status& cause) const;
  // Waits for the value, as Fence::wait does.
  Status wait(uint64_t value, Deadline deadline = {}) const;
  // Names the semaphore in traces, captures and hang reports.
  void set_name(std::string_view name) const;
};

// A timepoint is reached once the semaphore's value is at least `value`.
struct Timepoint {
  Semaphore semaphore;
  uint64_t value = 0;
};

// A callback from Fence::on_done that may not have run yet. Dropping the handle does not cancel the
// callback.
class HALYARD_API Subscription : public detail::Handle<detail::Watch> {
 public:
  // Returns true if this call prevented the callback. Returns false if the callback is about to
  // run, is running, has run, or was cancelled before. The call does not wait for the callback.
  bool cancel() const;
};

// A file descriptor for poll or epoll. It becomes readable, and stays readable, once its fence is
// reached or has failed. Do not read or close the descriptor: dropping the last copy of this handle
// closes it.
class HALYARD_API FenceDescriptor : public detail::Handle<detail::DescriptorWatch> {
 public:
  int fd() const;
};

// A set of timepoints, which is reached when all of them are. A fence keeps one entry for each
// semaphore, with the highest value, in the order of first insertion. An empty fence is reached.
//
// A fence is a plain value, like a vector. A copy is independent, and several threads may share one
// fence only while none of them inserts into it or assigns to it.
class HALYARD_API Fence {
 public:
  Fence() = default;
  Fence(Timepoint timepoint);
  Fence(std::initializer_list<Timepoint> timepoints);
  Fence(const Fence& other);
  Fence(Fence&& other) noexcept;
  Fence& operator=(Fence other) noexcept;
  ~Fence();

  // Returns a fence with the entries of all the given fences.
  static Fence join(List<Fence> fences);
  // If the timepoint's Semaphore handle is empty, this inserts an entry that has failed, so that no
  // work runs unordered by mistake.
  void insert(Timepoint timepoint);
  // Inserts every entry of the other fence.
  void extend(const Fence& other);

  // The span is valid until the fence is modified, moved or destroyed.
  std::span<const Timepoint> timepoints() const;
  size_t size() const { return timepoints().size(); }
  bool empty() const { return timepoints().empty(); }

  // Returns whether all entries are reached, without waiting. If an entry has failed, this returns
  // its cause, even while other entries are pending.
  Result<bool> query() const;
  // Signals every entry that can be signalled, and returns the first error.
  Status signal() const;
  // Fails the semaphore of every entry, as Semaphore::fail does.
  void fail(const Status& cause) const;

  // Blocks until all entries are reached, or returns the cause as soon as one fails. A timeout
  // returns Code::deadline_exceeded with an explanation of the delay, and does not affect the work.
  // With no deadline, the thread may help to run the CPU work that it waits for. It then notices
  // the failure of another entry only between batches of that work.
  Status wait(Deadline deadline = {}) const;
  // Blocks until any entry is reached or has failed. Returns the index of a reached entry if there
  // is one, and otherwise the cause of a failed entry. An empty fence returns 0.
  Result<size_t> wait_any(Deadline deadline = {}) const;

  // Calls `callback` once, with the status that `wait` would return. The callback runs on a core
  // thread, and never inside this call. It may block, and may use all of Halyard. If the process
  // has no callback thread yet and cannot start one, on_done throws Exception with the cause.
  Subscription on_done(std::function<void(const Status&)> callback) const;
  // Returns a descriptor with which an event loop can wait for the fence's current entries.
  Result<FenceDescriptor> export_descriptor() const;

 private:
  Timepoint only_;                       // unused once there is a set
  detail::TimepointSet* set_ = nullptr;  // owned; allocated when a second semaphore is inserted
};

}  // namespace halyard
