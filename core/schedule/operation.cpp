#include "schedule/operation.hpp"

#include "base/log.hpp"
#include "schedule/demand.hpp"
#include "schedule/layer_events.hpp"
#include "schedule/scheduler.hpp"

namespace halyard::detail {

size_t Operation::room_for(const SubmitArgs& args) {
  const size_t waits = args.wait.size();
  return Arena::room_for<Wait>(waits) + Arena::room_for<Signal>(args.signal.size()) +
         Arena::room_for<hy_timepoint>(waits + 1);
}

Operation::Operation(const SubmitArgs& args, Arena& arena)
    : entry_{.submission = {.size = sizeof(hy_submission), .queue = args.queue}},
      scheduler_(args.scheduler),
      waits_on_host_(!args.scheduler.backend().abilities().semaphore.submit) {
  const std::span<const Timepoint> waits = args.wait.timepoints();
  // A reached entry needs no node. Values only rise, so this count is enough for the loop below.
  const auto is_pending = [](const Timepoint& entry) {
    return !semaphore_of(entry).reached(entry.value);
  };
  const std::span<Wait> nodes = arena.take<Wait>(std::ranges::count_if(waits, is_pending));
  size_t count = 0;
  for (const Timepoint& entry : waits) {
    if (is_pending(entry)) {
      Wait& wait = nodes[count++];
      wait.value = entry.value;
      wait.operation = this;
      wait.semaphore = Access::state(entry.semaphore);
    }
  }
  waits_ = nodes.first(count);
  native_waits_ = arena.take<hy_timepoint>(count + 1).data();
  entry_.submission.waits = native_waits_;
  holds_.store(count + 1, std::memory_order_relaxed);
  pending_.store(count + 1, std::memory_order_relaxed);

  const std::span<const Timepoint> signals = args.signal.timepoints();
  signals_ = arena.take<Signal>(signals.size());
  for (size_t i = 0; i < signals.size(); ++i) {
    signals_[i].value = signals[i].value;
    signals_[i].work = this;
    signals_[i].semaphore = Access::state(signals[i].semaphore);
  }
}

Operation::~Operation() {
  HALYARD_ASSERT(!linked(), "an operation finishes before it is destroyed");
  std::ranges::destroy(waits_);
  std::ranges::destroy(signals_);
}

void Operation::release() {
  if (references_.fetch_sub(1, std::memory_order_acq_rel) == 1) {
    void* memory = dynamic_cast<void*>(this);
    const size_t size = block_size_;
    this->~Operation();
    ThreadSpares::give_back(memory, size);
  }
}

Operation::Pin::Pin(Operation& operation) {
  for (uint32_t pending = operation.pending_; pending != 0 && !operation_;) {
    if (operation.pending_.compare_exchange_weak(pending, pending + 1)) {
      operation_ = &operation;
    }
  }
}

Operation::Pin::~Pin() {
  if (operation_) {
    // As on a driver's thread, what this releases must not run kernels here.
    const Cascade cascade(Cascade::Origin::driver);
    operation_->drop_pending();
  }
}

Status Operation::check_signals() const {
  for (const Wait& wait : waits_) {
    HALYARD_TRY(wait.semaphore->check_process());
  }
  for (const Signal& signal : signals_) {
    HALYARD_TRY(signal.semaphore->check_signal(signal.value));
  }
  return {};
}

Status Operation::submit(const SubmitArgs& args) {
  HALYARD_ASSERT(!linked() && !handed_over_ && &args.scheduler == &scheduler_,
                 "an operation is submitted once, to the scheduler that it was made for");
  HALYARD_TRY(check_signals());
  if (layers::active()) {
    HALYARD_ASSIGN(layer_id_, layers::submit(args, *this));
  }
  const Cascade cascade;
  if (const Status admitted = scheduler_.admit(*this, args.from); !admitted.ok()) {
    if (layer_id() != 0) {
      layers::complete(layer_id_, admitted, HY_OUTCOME_REFUSED);
    }
    return admitted;
  }
  retain();  // until it finishes
  for (Signal& signal : signals_) {
    signal.semaphore->add_producer(signal);
  }
  submitted();
  register_waits();
  drop_hold();
  return {};
}

void Operation::register_waits() {
  for (Wait& wait : waits_) {
    const bool registered = wait.semaphore->add_waiter(wait, [&](const Producer* producer) {
      if (producer && producer->value == wait.value) {
        cover(wait, of(*producer));
      }
      if (producer && !wait.producer) {
        producer->work->expedite();
        if (of(*producer).is_deferred()) [[unlikely]] {
          producer->work->reconsider(Interest::waits);
        }
      }
    });
    if (!registered) {
      wait_resolved(wait,
                    wait.semaphore->reached(wait.value) ? Status() : wait.semaphore->failure());
    }
  }
  // A thread that cancelled the operation meanwhile could not remove the waits that were added
  // later.
  if (has_failed_wait()) {
    cancel_waits();
  }
}

void Operation::cover(Wait& wait, Operation& producer) {
  if (wait.producer || waits_on_host_ || &producer.scheduler_ != &scheduler_ ||
      !producer.is_queued()) {
    return;
  }
  // One queue's submissions reach the driver in order. Another queue's must be there already.
  if (producer.queue() == queue() || producer.is_accepted()) {
    wait.producer = Ref<>(producer);
    drop_hold();
  }
}

void Operation::wait_resolved(Wait& wait, const Status& outcome) {
  if (!outcome.ok()) {
    cancel(outcome);
  }
  if (watches_for_demand_.load(std::memory_order_relaxed)) [[unlikely]] {
    review_demand(*this);
  }
  end_wait(wait);
}

void Operation::end_wait(const Wait& wait) {
  if (!wait.producer) {
    drop_hold();
  }
  drop_pending();
}

void Operation::cancel(const Status& cause) {
  Cascade::assert_open();
  if (wait_failure_.set(cause)) {
    try {
      interrupt(cause);
    } catch (const std::bad_alloc&) {
      log(LogLevel::warning, "cancelled work runs on, as the host is out of memory");
    }
    cancel_waits();
  }
}

void Operation::cancel_waits() {
  for (Wait& wait : waits_) {
    if (wait.semaphore->remove_waiter(wait)) {
      end_wait(wait);
    }
  }
}

void Operation::abandon(const Status& cause) {
  cancel(cause);
  for (const Signal& signal : signals_) {
    if (!signal.semaphore->reached(signal.value)) {
      signal.semaphore->fail(cause);
    }
  }
}

void Operation::drop_hold() {
  if (holds_.fetch_sub(1, std::memory_order_acq_rel) == 1) {
    Cascade::schedule(*this);
  }
}

void Operation::drop_pending() {
  if (pending_.fetch_sub(1, std::memory_order_acq_rel) == 1) {
    Cascade::schedule(*this);
  }
}

void Operation::run() {
  if (std::exchange(handed_over_, true)) {
    finish();
  } else {
    hand_over();
  }
}

void Operation::hand_over() {
  HALYARD_ASSERT(holds_ == 0, "an operation starts after its waits are reached or covered");
  // Once it is queued or posted, another thread may finish it.
  const Ref<> self(*this);
  gather_native_waits();
  Status obstacle = failure_ahead();
  if (layer_id() != 0 && obstacle.ok()) {
    obstacle = layers::hand_over(layer_id_);
    if (obstacle.code() == Code::device_lost) {
      scheduler_.backend().fail(obstacle, Backend::Hardware::running);
    }
  }
  if (!obstacle.ok()) {
    skip(obstacle);
    return;
  }
  try {
    start();
  } catch (const std::bad_alloc&) {
    skip(Status::out_of_host_memory());
    return;
  }
  announce();
}

Status Operation::failure_ahead() const {
  if (has_failed_wait()) {
    return wait_failure_.get();
  }
  for (const Wait& wait : waits_) {
    if (wait.producer && wait.producer->own_failure_.has_value()) {
      return wait.producer->own_failure_.get();
    }
  }
  return {};
}

void Operation::gather_native_waits() {
  const bool cumulative = backend().abilities().semaphore.flags & HY_SEMAPHORE_CUMULATIVE;
  hy_timepoint* end = native_waits_;
  uint32_t dependencies = 0;
  for (const Wait& wait : waits_) {
    if (!wait.producer || wait.producer->executed_.load(std::memory_order_acquire)) {
      continue;
    }
    ++dependencies;
    const hy_timepoint producer = wait.producer->timepoint();
    frontier_.merge(wait.producer->frontier_);
    hy_timepoint* same_queue =
        cumulative ? std::ranges::find(native_waits_, end, producer.queue, &hy_timepoint::queue)
                   : end;
    if (same_queue == end) {
      *end++ = producer;
    } else {
      same_queue->serial = std::max(same_queue->serial, producer.serial);
    }
  }
  if (dependencies == 0) {
    return;
  }
  // So far the frontier holds what precedes the producers, and not the producers themselves.
  end = std::remove_if(native_waits_, end, [this](hy_timepoint wait) {
    return scheduler_.tracker().implies(frontier_, scheduler_.queue(wait.queue).axis(),
                                        wait.serial);
  });
  entry_.submission.wait_count = end - native_waits_;
  for (const hy_timepoint& wait : std::span(native_waits_, cumulative ? end : native_waits_)) {
    frontier_.add(scheduler_.queue(wait.queue).axis(), wait.serial);
  }
  scheduler_.queue(queue()).count_implied(dependencies - entry_.submission.wait_count);
}

bool Operation::follows(hy_timepoint earlier) const {
  return scheduler_.tracker().implies(frontier_, scheduler_.queue(earlier.queue).axis(),
                                      earlier.serial) ||
         std::ranges::any_of(std::span(native_waits_, entry_.submission.wait_count),
                             [&](hy_timepoint wait) {
                               return wait.queue == earlier.queue && wait.serial == earlier.serial;
                             });
}

void Operation::add_native_wait(hy_timepoint earlier) {
  HALYARD_ASSERT(!is_queued() && entry_.submission.wait_count <= waits_.size(),
                 "an operation gets at most one added wait, before it is queued");
  native_waits_[entry_.submission.wait_count++] = {earlier.serial, earlier.queue,
                                                   HY_TIMEPOINT_ORDER_ONLY};
  if (backend().abilities().semaphore.flags & HY_SEMAPHORE_CUMULATIVE) {
    frontier_.add(scheduler_.queue(earlier.queue).axis(), earlier.serial);
  }
}

void Operation::enqueue() {
  HALYARD_ASSERT(handed_over_ && !is_queued() && !executed_,
                 "an operation is queued once, after its hand-over");
  scheduler_.queue(queue()).enqueue(*this);
}

void Operation::announce() {
  if (!is_queued()) {
    return;
  }
  // Missing a waiter that is just arriving is harmless: it waits on the host instead.
  for (Signal& signal : signals_) {
    if (signal.semaphore->has_waiters()) {
      signal.semaphore->announce(signal);
    }
  }
}

bool Operation::has_waiters() const {
  return std::ranges::any_of(signals_,
                             [](const Signal& signal) { return signal.semaphore->has_waiters(); });
}

void Operation::set_deferred(bool deferred) {
  HALYARD_ASSERT(deferred != deferred_, "a deferral begins once, and ends once");
  deferred_ = deferred;
  if (deferred) {
    ++deferred_work_count;
  } else {
    --deferred_work_count;
  }
}

bool Operation::is_accepted() const {
  return is_queued() && scheduler_.queue(queue()).accepted() >= entry_.submission.serial;
}

const Backend& Operation::backend() const { return scheduler_.backend(); }

void Operation::expedite() const { scheduler_.queue(queue()).poll_thread().expedite(); }

void Operation::offer_shortcut(WaitShortcuts& shortcuts) const {
  const Abilities& abilities = backend().abilities();
  if (!(abilities.fence.wait || abilities.waiters_poll) || !is_accepted()) {
    return;
  }
  if (!shortcuts.device) {
    shortcuts.device = backend().share<DeviceWait>(scheduler_);
  }
  if (shortcuts.device.get() == &scheduler_) {
    shortcuts.timepoints[shortcuts.timepoint_count++] = timepoint();
  }
}

void Operation::executed(const Status& outcome) {
  Cascade::assert_open();
  HALYARD_ASSERT(handed_over_ && !executed_, "an operation is executed once, after its hand-over");
  record_failure(outcome);
  executed_.store(true, std::memory_order_release);
  drop_pending();
}

void Operation::report_to_layers(const Status& outcome) const {
  if (const Timing* timing = outcome.ok() ? contents().timing : nullptr) {
    try {
      timing->report(layer_id_);
    } catch (const std::bad_alloc&) {
      log(LogLevel::warning, "an operation's times were lost, as the host is out of memory");
    }
  }
  layers::complete(layer_id_, outcome);
}

void Operation::finish() {
  HALYARD_ASSERT(executed_ && pending_ == 0,
                 "an operation finishes after it has executed and all its waits have ended");
  const Status outcome = has_failed_wait() ? wait_failure_.get() : own_failure_.get();
  if (layer_id() != 0) {
    report_to_layers(outcome);
  }
  drop_resources();
  for (Wait& wait : waits_) {
    wait.producer = {};
  }
  for (Signal& signal : signals_) {
    signal.semaphore->finish(signal, outcome);
  }
  scheduler_.live_operations().remove(*this);
  release();
}

}  // namespace halyard::detail
