// A stream, and its timeline: an event for each submission that has not been reported.
#pragma once

#include <atomic>
#include <mutex>
#include <span>

#include "graph.hpp"

namespace halyard::cuda {

// Every call needs the context to be current.
class Queue {
 public:
  Queue(const Context& context, hy_core* core, uint32_t index, const Launches& launches);

  CUstream stream() const { return stream_.get(); }
  uint64_t retired() const { return retired_; }

  // False if the stream is so full that launching would block. `queues` are the device's.
  bool submit(const hy_submission& submission, std::span<const std::unique_ptr<Queue>> queues);
  // Makes another stream wait for an accepted submission.
  void order_before(uint64_t serial, CUstream other);

  // From any thread: reports the submissions that have ended, and says whether there were any.
  bool collect();
  // From one thread: sleeps until the oldest submission ends.
  void wait_for_oldest();

 private:
  // CUDA blocks a thread that adds to a stream with about 1,024 unfinished items.
  static constexpr uint32_t max_items = 896;
  static constexpr uint32_t max_submissions = 256;

  struct InFlight {
    Event event;
    uint32_t items = 0;
    std::unique_ptr<Graph> graph;  // one that serves only this submission
  };

  InFlight& at(uint64_t serial) { return ring_[serial % max_submissions]; }
  Event take_event();
  void enqueue(const hy_submission& submission, const hy_command& command);
  void copy(hy_span source, hy_span target) const;
  void launch_graph(const hy_submission& submission, std::unique_ptr<Graph>& temporary);

  const Context& context_;
  hy_core* core_;
  uint32_t index_;
  Launches launches_;
  Stream stream_;
  // An event that can wake a thread adds a microsecond to its submission, so theirs cannot. To
  // sleep, wait_for_oldest records this one behind them.
  Stream alarm_stream_;
  Event alarm_;

  std::mutex mutex_;
  std::array<InFlight, max_submissions> ring_;
  std::vector<Event> spare_events_;
  uint32_t items_ = 0;
  uint64_t submitted_ = 0;
  std::atomic<uint64_t> retired_ = 0;
};

}  // namespace halyard::cuda
