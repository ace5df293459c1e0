// An unbounded first-in, first-out queue of tasks. Each end has its own lock and cache lines, so a
// thread that posts tasks and a thread that runs them seldom touch the same memory.
#pragma once

#include "base/mutex.hpp"
#include "halyard/runner.hpp"

namespace halyard::detail {

class TaskQueue {
 public:
  TaskQueue() = default;
  TaskQueue(const TaskQueue&) = delete;
  TaskQueue& operator=(const TaskQueue&) = delete;

  // These two count all tasks since the queue was made.
  uint64_t pushed() const { return pushed_.load(); }
  uint64_t popped() const { return popped_.load(std::memory_order_relaxed); }
  bool empty() const { return popped() >= pushed(); }

  // The push is sequentially consistent with `empty`.
  void push(Task task) {
    const std::lock_guard lock(back_mutex_);
    const size_t slot = back_count_ % segment_length;
    Segment& segment = *back_;
    if (slot + 1 == segment_length) {
      segment.next = std::make_unique<Segment>();
      back_ = segment.next.get();
    }
    segment.tasks[slot] = std::move(task);
    pushed_.store(++back_count_);
  }

  // Returns an empty task if the queue is empty.
  Task pop() {
    const std::lock_guard lock(front_mutex_);
    const uint64_t index = popped();
    if (index == known_pushed_) {
      known_pushed_ = pushed();
      if (index == known_pushed_) {
        return {};
      }
    }
    Task task = std::move(front_->tasks[index % segment_length]);
    if ((index + 1) % segment_length == 0) {
      front_ = std::move(front_->next);
    }
    popped_.store(index + 1, std::memory_order_relaxed);
    return task;
  }

 private:
  // This keeps a segment under a kilobyte, because a larger allocation makes glibc flush its lists
  // of small free blocks.
  static constexpr size_t segment_length = 32;

  struct Segment {
    std::array<Task, segment_length> tasks;
    std::unique_ptr<Segment> next;
  };

  alignas(64) Mutex front_mutex_{LockRank::task_queue};
  std::unique_ptr<Segment> front_ = std::make_unique<Segment>();
  uint64_t known_pushed_ = 0;
  std::atomic<uint64_t> popped_ = 0;

  alignas(64) Mutex back_mutex_{LockRank::task_queue};
  Segment* back_ = front_.get();
  uint64_t back_count_ = 0;

  alignas(64) std::atomic<uint64_t> pushed_ = 0;
};

}  // namespace halyard::detail
