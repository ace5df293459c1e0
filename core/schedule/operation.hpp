// One submitted operation, from its waits to its signals.
//
//   held      some wait is neither reached nor covered by a producer on a native queue
//   started   the subclass runs it in the core, or puts it on its native queue
//   executed  it has stopped running, but a covered wait may not have an answer yet
//   finished  its resources are dropped, and then its signals change
//
// Waits stay registered even when covered. That is how a failure reaches work on the device.
#pragma once

#include "base/arena.hpp"
#include "base/chain.hpp"
#include "base/recycler.hpp"
#include "halyard/layer.h"
#include "plugins/layers.hpp"
#include "schedule/frontier.hpp"
#include "sync/semaphore.hpp"
#include "threads/cascade.hpp"

namespace halyard::detail {

class DeviceState;
class Operation;
class Progress;
struct Contents;

// Where an operation goes, and what orders it.
struct Order {
  // A closing device still takes the core's own transfers, which earlier work may need.
  enum class From { application, core };

  DeviceState& device;
  uint32_t queue;
  const Fence& wait;
  const Fence& signal;
  From from = From::application;
};

// Keeps an operation's memory valid. Once it has finished, its device may be gone.
template <class T = Operation>
class Ref {
 public:
  Ref() = default;
  explicit Ref(T& operation) : operation_(&operation) { operation.retain(); }
  Ref(Ref&& other) noexcept : operation_(std::exchange(other.operation_, nullptr)) {}
  Ref& operator=(Ref other) noexcept {
    std::swap(operation_, other.operation_);
    return *this;
  }
  ~Ref() {
    if (operation_) {
      operation_->release();
    }
  }

  explicit operator bool() const { return operation_ != nullptr; }
  T* operator->() const { return operation_; }
  T& operator*() const { return *operation_; }

 private:
  T* operation_ = nullptr;
};

class Operation : public Link<Operation>, private Step {
 public:
  struct Wait final : Waiter {
    void resolve(const Status& outcome) override { operation->wait_resolved(*this, outcome); }
    void producer_queued(Operation& queued) override { operation->cover(*this, queued); }
    Operation* waiting_operation() const override { return operation; }

    Operation* operation = nullptr;
    std::shared_ptr<SemaphoreState> semaphore;
    Ref<> producer;  // set under the semaphore's lock, once the wait is covered
  };

  // Keeps an operation from finishing, so that its contents and its device can be looked at. It is
  // false if that is too late. Its end may finish the operation, so hold no lock.
  class Pin {
   public:
    explicit Pin(Operation& operation);
    Pin(const Pin&) = delete;
    Pin& operator=(const Pin&) = delete;
    ~Pin();

    explicit operator bool() const { return operation_ != nullptr; }

   private:
    Operation* operation_ = nullptr;
  };

  // One allocation holds the operation and its arrays, `extra` bytes of which are the subclass's.
  template <class Kind, class... Arguments>
  static Ref<Kind> make(const Order& order, size_t extra, Arguments&&... arguments) {
    const size_t size = sizeof(Kind) + room_for(order) + extra;
    void* memory = take_block(size);
    Arena arena(static_cast<std::byte*>(memory) + sizeof(Kind));
    auto* operation = new (memory) Kind(order, arena, std::forward<Arguments>(arguments)...);
    operation->block_size_ = size;
    return Ref<Kind>(*operation);
  }

  Operation(const Operation&) = delete;
  Operation& operator=(const Operation&) = delete;
  void retain() { references_.fetch_add(1, std::memory_order_relaxed); }
  void release();

  // With the order that it was made with. After an error, nothing has changed.
  Status submit(const Order& order);

  DeviceState& device() const { return device_; }
  uint32_t queue() const { return submission_.queue; }
  // Until it finishes.
  virtual Contents contents() const = 0;
  // What layers know it by, or 0.
  uint64_t layer_id() const { return layers::built_in ? layer_id_ : 0; }
  // Those that were not reached when it was made.
  std::span<const Wait> waits() const { return waits_; }
  bool is_doomed() const { return wait_failure_.has_value(); }
  // Another that has to start first, although no semaphore says so.
  virtual Ref<> held_up_by() const { return {}; }
  // It has started, and waits for room in a pool.
  bool is_starved() const { return starved_; }
  void set_starved(bool starved) { starved_ = starved; }
  // It is an allocation that waits so as not to run ahead. See demand.hpp.
  bool is_throttled() const { return throttled_; }
  // From now on, the end of each of its waits may give a throttled allocation a reason to pass.
  void set_concerns_throttle() { concerns_throttle_.store(true, std::memory_order_relaxed); }
  // Until it finishes: gives `inspect` each Waiter of its signals, under the semaphore's lock.
  template <class Inspect>
  void inspect_waiters(const Inspect& inspect) const {
    for (const Signal& signal : signals_) {
      signal.semaphore->inspect_waiters(signal, inspect);
    }
  }

  // A mark for a device that closes with no host memory to analyse its work in.
  bool known_to_end() const { return known_to_end_; }
  void set_known_to_end() { known_to_end_ = true; }

  bool is_queued() const { return queued_.load(std::memory_order_acquire); }
  // Once the driver has it: its place on the native queue.
  bool is_accepted() const;
  hy_timepoint timepoint() const { return {submission_.serial, submission_.queue}; }
  // Says that something waits for it, which will not collect the completion itself.
  virtual void expedite() const;
  // What a waiter can poll to end it sooner, if it is a provider's collective that has started.
  virtual Progress* progress() const { return nullptr; }

  // The rest needs an open cascade.

  // Ends its waits with this cause. If it has not started, it never will.
  void cancel(const Status& cause);
  // Fails its signals now, although it may be running.
  void abandon(const Status& cause);
  // Reports, once, that it has stopped running or will never run.
  void executed(const Status& outcome);
  // Has a throttled allocation look at its demand again, later in the cascade. It takes no lock.
  virtual void reconsider(bool /*polled*/) {}

 protected:
  Operation(const Order& order, Arena& arena);
  virtual ~Operation();

  // Its waits allow it to run. It must lead to `executed`, perhaps through `enqueue`. It may throw
  // std::bad_alloc while it has set nothing going, and then `skip` follows.
  virtual void start() = 0;
  // In place of start. Neither this nor drop_resources may throw.
  virtual void skip(const Status& cause) { executed(cause); }
  virtual void drop_resources() = 0;
  // It has succeeded, and layers know it.
  virtual void report_times() const {}
  virtual void submitted() {}
  // It has been cancelled, so if it is running on the host it may stop early. From any thread.
  virtual void interrupt(const Status& /*cause*/) {}
  Status doom() const { return wait_failure_.get(); }

  // Whether it has to wait on the device for this submission, directly or not.
  bool follows(hy_timepoint earlier) const;
  // There is room for one such wait, which passes on no failure.
  void add_native_wait(hy_timepoint earlier);
  bool has_native_waits() const { return submission_.wait_count > 0; }
  void enqueue();
  // If it is queued, lets those that wait for it do so on the device. This follows `start` anyway.
  void announce();
  bool has_waiters() const;
  void set_throttled(bool throttled);

  hy_submission submission_;
  bool waits_on_host_;  // a subclass sets it if the device cannot order its work

 private:
  friend class NativeQueue;
  friend class SerialWindow;

  struct Signal : Producer {
    std::shared_ptr<SemaphoreState> semaphore;
  };

  static size_t room_for(const Order& order);
  Status check_signals() const;
  void register_waits();
  void cancel_waits();
  void cover(Wait& wait, Operation& producer);
  void wait_resolved(Wait& wait, const Status& outcome);
  void end_wait(const Wait& wait);
  void drop_hold();
  void drop_pending();
  void run() override;
  void hand_over();
  void gather_native_waits();
  Status failure_ahead() const;
  // It will fail, so the driver gets its serial with no commands.
  void drop_commands(const Status& cause);
  void finish();

  DeviceState& device_;
  std::span<Wait> waits_;
  std::span<Signal> signals_;
  hy_timepoint* native_waits_;
  Operation* next_outside_window_ = nullptr;
  Frontier frontier_;
  FirstError wait_failure_;  // outranks the other, which may be only its consequence
  FirstError own_failure_;
  uint64_t layer_id_ = 0;
  size_t block_size_ = 0;
  std::atomic<uint32_t> references_ = 0;
  std::atomic<uint32_t> holds_;    // uncovered waits, and submit itself
  std::atomic<uint32_t> pending_;  // unanswered waits, and the execution
  std::atomic<bool> starved_ = false;
  std::atomic<bool> throttled_ = false;
  std::atomic<bool> concerns_throttle_ = false;
  std::atomic<bool> known_to_end_ = false;
  std::atomic<bool> queued_ = false;
  std::atomic<bool> executed_ = false;
  bool handed_over_ = false;
  bool refused_ = false;  // the driver has answered its submission with an error
};

}  // namespace halyard::detail
