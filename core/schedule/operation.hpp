// One submitted operation, from its waits to its signals. It passes through these states in order:
//
//   held      Some wait is neither reached nor covered.
//   started   The subclass runs the operation in the core, or puts it on its native queue.
//   executed  The operation has stopped running, but a covered wait may not have an answer yet.
//   finished  Its resources are dropped, and then its semaphores are signalled or failed.
//
// A wait is *covered* when its producer is on a native queue of the same device, so that the device
// can do the waiting. A covered wait stays registered with its semaphore, which is how a failure
// reaches work that is already on the device.
#pragma once

#include "base/arena.hpp"
#include "base/chain.hpp"
#include "hooks/layers.hpp"
#include "schedule/contents.hpp"
#include "schedule/frontier.hpp"
#include "schedule/ref.hpp"
#include "support/thread_spares.hpp"
#include "sync/semaphore.hpp"
#include "threads/cascade.hpp"

namespace halyard::detail {

class Scheduler;

// Where an operation goes, and the fences that order it.
struct SubmitArgs {
  // A closing device still takes the core's own transfers, because earlier work may need them.
  enum class From { application, core };

  Scheduler& scheduler;
  uint32_t queue;
  const Fence& wait;
  const Fence& signal;
  From from = From::application;
};

// The part of an operation that its NativeQueue owns, from `enqueue` until the completion.
struct QueueEntry {
  hy_submission submission;
  Operation* next_outside_window = nullptr;  // see SerialWindow
  std::atomic<bool> queued = false;          // the submission has its serial
  bool refused = false;                      // the driver has answered it with an error once
};

class Operation : public SubmittedWork, public Link<Operation>, private CascadeStep {
 public:
  struct Wait final : Waiter {
    void resolve(const Status& outcome) override { operation->wait_resolved(*this, outcome); }
    void producer_queued(SubmittedWork& queued) override { operation->cover(*this, of(queued)); }
    SubmittedWork* waiting_work() const override { return operation; }

    Operation* operation = nullptr;
    std::shared_ptr<SemaphoreState> semaphore;
    Ref<> producer;  // set under the semaphore's lock, once the wait is covered
  };

  // Keeps an operation from finishing, so that its contents and its device can be looked at. A pin
  // is false if the operation has finished already. Destroying a pin may finish the operation, so a
  // caller that holds a lock must have a cascade open.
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

  // One allocation holds the operation and its arrays. `extra` bytes of it are for the subclass,
  // whose constructor must not throw.
  template <class Kind, class... Arguments>
  static Ref<Kind> make(const SubmitArgs& args, size_t extra, Arguments&&... arguments) {
    const size_t size = sizeof(Kind) + room_for(args) + extra;
    void* memory = ThreadSpares::take(size);
    Arena arena(static_cast<std::byte*>(memory) + sizeof(Kind));
    auto* operation = new (memory) Kind(args, arena, std::forward<Arguments>(arguments)...);
    operation->block_size_ = size;
    return Ref<Kind>(*operation);
  }

  // All submitted work is an Operation.
  static Operation& of(SubmittedWork& work) { return static_cast<Operation&>(work); }
  static Operation& of(const Producer& producer) { return of(*producer.work); }

  Operation(const Operation&) = delete;
  Operation& operator=(const Operation&) = delete;
  void retain() { references_.fetch_add(1, std::memory_order_relaxed); }
  void release();

  // Call this once, with the arguments that `make` was given. After an error, nothing has changed.
  Status submit(const SubmitArgs& args);

  // ---- Looking at an operation ----

  // The scheduler and the contents are valid only until the operation finishes.
  Scheduler& scheduler() const { return scheduler_; }
  virtual Contents contents() const = 0;
  virtual const CollectiveView* as_collective() const { return nullptr; }
  uint32_t queue() const { return entry_.submission.queue; }
  // The id by which layers know the operation, or 0.
  uint64_t layer_id() const { return layers::built_in ? layer_id_ : 0; }
  // The waits that had not been reached when the operation was made.
  std::span<const Wait> waits() const { return waits_; }
  // A wait has failed, or the operation was cancelled, so its signals will fail.
  bool has_failed_wait() const { return wait_failure_.has_value(); }
  bool has_waiters() const;
  // Gives `inspect` each Waiter of the operation's signals, under that semaphore's lock. The
  // operation must not have finished.
  template <class Inspect>
  void inspect_waiters(const Inspect& inspect) const {
    for (const Signal& signal : signals_) {
      signal.semaphore->inspect_waiters(signal, inspect);
    }
  }

  bool is_queued() const { return entry_.queued.load(std::memory_order_acquire); }
  // Whether the driver has taken the submission.
  bool is_accepted() const;
  // The operation's place on its native queue, once it is queued.
  hy_timepoint timepoint() const { return {entry_.submission.serial, entry_.submission.queue}; }

  void expedite() const override;
  void offer_shortcut(WaitShortcuts& shortcuts) const override;

  // ---- Marks that analyses of the wait graph read. Any thread may set them. ----

  // The operation has started, but cannot go on until the pool has room.
  bool waits_for_memory() const { return waits_for_memory_; }
  void set_waits_for_memory(bool waits) { waits_for_memory_ = waits; }
  // The operation has started, but holds itself back until something needs it. See demand.hpp.
  bool is_deferred() const { return deferred_; }
  // From now on, the end of each of this operation's waits may create demand for deferred work.
  void watch_for_demand() { watches_for_demand_.store(true, std::memory_order_relaxed); }
  // For a device that closes with no host memory for a ProgressAnalysis.
  bool known_to_end() const { return known_to_end_; }
  void set_known_to_end() { known_to_end_ = true; }

  // ---- Changing an operation's state. These need an open cascade. ----

  // Ends the waits with this cause. An operation that has not started never will.
  void cancel(const Status& cause);
  // Fails the signals now, although the operation may be running.
  void abandon(const Status& cause);
  // Reports, once, that the operation has stopped running or will never run.
  void executed(const Status& outcome);
  // If the operation is queued, lets those that wait for it do so on the device. This is called
  // after `start`, so only an operation that is queued later has to call it.
  void announce();

  // ---- For the native queue ----

  QueueEntry& queue_entry() { return entry_; }
  // The failure of a wait, or of the producer of a covered wait, that has not been passed on yet.
  Status failure_ahead() const;
  // Keeps the first failure for the operation's signals and its dependents. Success does nothing.
  void record_failure(const Status& outcome) { own_failure_.set(outcome); }

 protected:
  Operation(const SubmitArgs& args, Arena& arena);
  virtual ~Operation();

  // The device has admitted the operation, and none of its waits is registered yet.
  virtual void submitted() {}
  // The waits allow the operation to run. This must lead to `executed`, perhaps through `enqueue`.
  // It may throw std::bad_alloc as long as it has set nothing going, and then `skip` follows.
  virtual void start() = 0;
  // Called in place of `start`. It must lead to `executed`, and must not throw.
  virtual void skip(const Status& cause) { executed(cause); }
  // The operation has been cancelled, so if it is running on the host it may stop early. Any thread
  // may call this.
  virtual void interrupt(const Status& /*cause*/) {}
  // Called just before the signals change. It must not throw.
  virtual void drop_resources() = 0;

  const Backend& backend() const;
  hy_submission& submission() { return entry_.submission; }
  Status wait_failure() const { return wait_failure_.get(); }
  // Call this before `submit` if the device cannot order this operation's work. Then no wait is
  // ever covered, and the operation starts only once every wait is reached.
  void wait_on_host() { waits_on_host_ = true; }
  void set_deferred(bool deferred);

  // Whether that submission happens before this operation on the device.
  bool follows(hy_timepoint earlier) const;
  // Adds a wait on the device that only orders: if `earlier` fails, this operation still runs. Call
  // it at most once.
  void add_native_wait(hy_timepoint earlier);
  bool has_native_waits() const { return entry_.submission.wait_count > 0; }
  // Puts the operation on its native queue, which calls `executed` in the end.
  void enqueue();

 private:
  struct Signal : Producer {
    std::shared_ptr<SemaphoreState> semaphore;
  };

  static size_t room_for(const SubmitArgs& args);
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
  void report_to_layers(const Status& outcome) const;
  void finish();

  QueueEntry entry_;
  Scheduler& scheduler_;
  std::span<Wait> waits_;
  std::span<Signal> signals_;
  hy_timepoint* native_waits_;
  Frontier frontier_;
  FirstError wait_failure_;  // outranks own_failure_, which may be only its consequence
  FirstError own_failure_;
  uint64_t layer_id_ = 0;
  size_t block_size_ = 0;
  std::atomic<uint32_t> references_ = 0;
  // The operation starts when this reaches 0. It counts the uncovered waits, and `submit` itself.
  std::atomic<uint32_t> holds_;
  // The operation finishes when this reaches 0. It counts the unanswered waits, the execution and
  // the pins.
  std::atomic<uint32_t> pending_;
  std::atomic<bool> waits_for_memory_ = false;
  std::atomic<bool> deferred_ = false;
  std::atomic<bool> watches_for_demand_ = false;
  std::atomic<bool> known_to_end_ = false;
  std::atomic<bool> executed_ = false;
  bool handed_over_ = false;
  bool waits_on_host_;
};

}  // namespace halyard::detail
