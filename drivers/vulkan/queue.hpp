// One of the core's queues: a timeline semaphore that counts its serials, and the work in flight.
#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>

#include "encoder.hpp"

namespace halyard::vulkan {

inline constexpr uint32_t max_queues = 2;

// A serial of each queue, or 0.
using Serials = std::array<uint64_t, max_queues>;
Serials latest(std::span<const hy_timepoint> timepoints);

class Queue;

// What the queues of one device share.
struct QueueSet {
  hy_core* core = nullptr;
  std::array<std::unique_ptr<Queue>, max_queues> queues;
  std::array<std::mutex, max_queues> submit_mutexes;  // one for each VkQueue
  std::atomic<bool> lost = false;

  // Tells the core, once. Hold no lock.
  void lose_device(const Error& cause);
};

// What the cell of the prepared extension points to. Its address marks the queue's recordings.
struct Prepared {
  Queue& queue;
};

class Queue {
 public:
  Queue(const Context& context, QueueSet& set, uint32_t index);

  // Takes a prefix of the batch, and returns its length. Calls never overlap.
  uint32_t submit(std::span<const hy_submission* const> batch);
  // Sleeps until the oldest work ends or the time is up, and completes what has ended. Any number
  // of threads may be in here.
  void advance(std::chrono::nanoseconds timeout);
  // Every serial up to this one has ended.
  uint64_t retired() const { return retired_; }
  // Its recordings become free for other work.
  void forget(const Prepared& prepared);
  // Frees the idle command buffers and all that they hold, unless work is being recorded.
  void trim();

  const Engine& engine() const { return engines_.back(); }
  VkSemaphore timeline() const { return timeline_.get(); }
  // Signals a binary semaphore after accepted submissions. `reset` first takes an unused signal.
  void signal_after(Serials serials, VkSemaphore binary, bool reset);

 private:
  // All that a recording depends on. One that is not prepared is never submitted again.
  struct Key {
    const Prepared* prepared = nullptr;
    bool starts_with_barrier = false;
    std::vector<std::array<uint64_t, 3>> slots;  // block id, offset and length

    bool operator==(const Key&) const = default;
  };
  // Consecutive submissions that share a command buffer and one signal.
  struct Run {
    Encoder encoder;
    Key key;
    uint64_t first_serial = 0;
    uint64_t last_serial = 0;
    bool ends_batch = false;
    uint32_t wait_count = 0;
    std::array<VkSemaphore, max_queues> wait_semaphores{};
    std::array<uint64_t, max_queues> wait_serials{};
    VkTimelineSemaphoreSubmitInfo values{};
  };

  uint32_t record_and_launch(std::span<const hy_submission* const> batch);
  Serials unfinished_waits(const hy_submission& submission) const;
  uint64_t signal_for(uint64_t serial);
  const Engine& engine_for(const hy_submission& submission) const;
  void set_key(const hy_submission& submission, bool starts_with_barrier);
  Run& idle_run(const Engine& engine);
  size_t add_run(const Engine& engine, std::span<const hy_submission* const> batch);
  size_t record(Encoder& encoder, std::span<const hy_submission* const> batch,
                Serials ordered_after);
  void launch(const Engine& engine);
  bool complete_oldest(uint64_t reached);

  const Context& context_;
  QueueSet& set_;
  const uint32_t index_;
  // Its own is the last. A copy engine's queue borrows the first for what it cannot do.
  std::vector<Engine> engines_;
  Owned<VkSemaphore> timeline_;

  // These and the command pools belong to submit while `recording_` is set, and otherwise to trim.
  Builtins builtins_;
  const Engine* last_engine_ = nullptr;
  Key key_;  // of the run being added
  std::vector<std::unique_ptr<Run>> runs_;
  std::vector<Run*> recorded_;
  std::vector<VkSubmitInfo> submit_infos_;

  // Debian 12's validation layer corrupts its records if two threads wait for one semaphore.
  std::mutex validated_wait_mutex_;

  std::mutex mutex_;  // guards the rest, though the atomics may be read without it
  std::condition_variable launched_;
  bool recording_ = false;
  std::vector<Run*> idle_;       // longest idle first
  std::vector<Run*> in_flight_;  // oldest first
  std::atomic<uint32_t> batches_in_flight_ = 0;
  std::atomic<uint64_t> retired_ = 0;
};

}  // namespace halyard::vulkan
