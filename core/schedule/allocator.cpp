#include "schedule/allocator.hpp"

#include "commands/recording.hpp"
#include "device/device_state.hpp"
#include "schedule/demand.hpp"
#include "schedule/host_operation.hpp"
#include "support/thread_spares.hpp"

namespace halyard::detail {
namespace {

constexpr size_t max_frees_examined = 64;
// An allocation up to this size never makes an operation wait. The backlog bounds their number.
constexpr uint64_t small_allocation_size = 64 << 10;
// A poll is demand only after this long, as programs look once at a new fence when they join it.
constexpr std::chrono::milliseconds first_look_time{10};

uint32_t flags_for(Memory memory) { return memory == Memory::mappable ? HY_OBJECT_HOST_MEMORY : 0; }

// The same storage with a count of references of its own, which then tells the new owner's users
// from those of earlier owners.
std::shared_ptr<Storage> for_new_owner(const std::shared_ptr<Storage>& storage) {
  struct Release {
    std::shared_ptr<Storage> first_owner;
    void operator()(Storage* /*storage*/) { first_owner = nullptr; }
  };
  const Release* earlier = std::get_deleter<Release>(storage);
  return {storage.get(), Release{earlier ? earlier->first_owner : storage},
          SpareAllocator<Storage>()};
}

// Bookkeeping takes host memory, and the steps of a cascade have no caller to throw to.
template <class Answer, class Question>
Answer answer_or(Answer fallback, const Question& question) {
  try {
    return question();
  } catch (const std::bad_alloc&) {
    return fallback;
  }
}

bool throttle_admits(AllocationThrottle& throttle, const Operation* allocation, uint64_t size) {
  return answer_or(true, [&] { return throttle.admits(allocation, size); });
}

}  // namespace

// It reaches the driver only to carry native waits, and then has no commands.
class Allocator::BufferOperation : public Operation {
 public:
  BufferOperation(const Order& order, Arena& arena, const std::shared_ptr<BufferState>& buffer)
      : Operation(order, arena), slot_{buffer, 0, buffer->size()} {}

 protected:
  Allocator& allocator() const { return device().allocator(); }

  BoundSlot slot_;
};

class Allocator::Allocate final : public BufferOperation, public Link<Allocate> {
 public:
  Allocate(const Order& order, Arena& arena, const std::shared_ptr<BufferState>& buffer,
           uint32_t heap)
      : BufferOperation(order, arena, buffer), heap_(heap) {}

 private:
  friend class Allocator;

  struct Review final : detail::Step {
    explicit Review(Allocate& owner) : allocate(owner) {}

    void run() override {
      const Ref<Allocate> self = std::move(kept);
      // An exchange, to see all that those who found it due had done.
      due.exchange(false);
      if (const Pin pin(allocate); pin) {
        allocate.allocator().review(allocate, polled);
      }
    }

    Allocate& allocate;
    Ref<Allocate> kept;  // while it is due
    std::atomic<bool> due = false;
    std::atomic<bool> polled = false;
  };

  void start() override { allocator().start(*this); }

  void reconsider(bool polled) override {
    if (polled) {
      if (Clock::now() < throttled_at_ + first_look_time) {
        return;
      }
      review_.polled = true;
    }
    if (!review_.due.exchange(true)) {
      review_.kept = Ref<Allocate>(*this);
      Cascade::schedule(review_);
    }
  }

  void skip(const Status& cause) override {
    slot_.buffer->bind_failed(cause);
    executed(cause);
  }

  void wait_in(Chain<Allocate>& line) {
    set_starved(true);
    line.push_back(static_cast<Link<Allocate>&>(*this));
  }

  void leave_line() {
    Link<Allocate>::unlink();
    set_starved(false);
  }

  Result<std::shared_ptr<Storage>> take_from_pool() const {
    return catch_bad_alloc(
        [this] { return Storage::allocate(device(), allocator().pool_, heap_, slot_.length); });
  }

  // For one that has waited. Its dependents can then follow it to the device.
  void conclude_late(Result<std::shared_ptr<Storage>> storage) {
    const Ref<> self(*this);
    conclude(std::move(storage));
    announce();
  }

  void conclude(Result<std::shared_ptr<Storage>> storage) {
    if (!storage.ok()) {
      skip(storage.status());
      return;
    }
    slot_.buffer->bind(*std::move(storage));
    if (has_native_waits()) {
      enqueue();
    } else {
      executed({});
    }
  }

  void drop_resources() override {
    slot_.buffer->allocation_ended();
    slot_ = {};
  }
  Contents contents() const override { return {HY_OPERATION_ALLOCATE, {&slot_, 1}}; }

  uint32_t heap_;
  bool is_demanded_ = false;
  Clock::time_point throttled_at_;
  Review review_{*this};
};

class Allocator::Free final : public BufferOperation, public Link<Free>, public Link<Reusable> {
 public:
  using BufferOperation::BufferOperation;

 private:
  friend class Allocator;

  void submitted() override {
    const std::lock_guard lock(allocator().mutex_);
    allocator().frees_.push_back(static_cast<Link<Free>&>(*this));
  }

  void start() override { allocator().start(*this); }

  void drop_resources() override { allocator().finish(*this); }
  Contents contents() const override { return {HY_OPERATION_FREE, {&slot_, 1}}; }
};

struct Allocator::BlockedThread {
  EarlierWork earlier_work;
  Deadline deadline;  // set while only open-ended work could make room
};

Result<Buffer> Allocator::allocate_now(uint64_t size, Memory memory) {
  const uint32_t heap = device_.heap_for(memory);
  HALYARD_TRY(pool_.check_size(heap, size));
  for (BlockedThread thread = {EarlierWork(device_), {}};;) {
    const uint32_t chances = chances_;
    Result<std::shared_ptr<Storage>> storage = try_allocate_now(heap, size, thread);
    if (!storage.ok()) {
      return storage.status();
    }
    if (*storage) {
      return make_buffer(device_, size, device_.description().heaps[heap].flags,
                         *std::move(storage), {flags_for(memory)});
    }
    const SleepingTask sleeping;
    ++blocked_threads_;
    futex_wait(chances_, chances, thread.deadline);
    --blocked_threads_;
  }
}

// Null if the caller should wait, and try again.
Result<std::shared_ptr<Storage>> Allocator::try_allocate_now(uint32_t heap, uint64_t size,
                                                             BlockedThread& thread) {
  const Cascade cascade;
  const std::lock_guard lock(mutex_);
  // No one, this thread included, may count on work that follows a host call that is stuck here.
  Operation* host_call = current_host_operation();
  if (host_call) {
    host_call->set_starved(true);
  }
  if (!throttle_admits(thread_throttle_, nullptr, size)) {
    thread.deadline = {};
    return std::shared_ptr<Storage>();
  }
  Result<std::shared_ptr<Storage>> storage = Storage::allocate(device_, pool_, heap, size);
  bool may_get_room = false;
  if (storage.status().code() == Code::out_of_memory) {
    device_.roster().report_next_end();
    // Asked first, since what it counts on may meanwhile become running work, or end.
    may_get_room =
        expects_a_free(Prospects::OpenEnded::finish) || expects_dropped_buffers(nullptr, size);
    if (expects_room(thread.earlier_work)) {
      thread.deadline = {};
      return std::shared_ptr<Storage>();
    }
    // Work may have ended since the attempt.
    storage = Storage::allocate(device_, pool_, heap, size);
  }
  if (storage.status().code() == Code::out_of_memory && may_get_room) {
    if (thread.deadline.never()) {
      thread.deadline = patience_;
    }
    if (!has_passed(thread.deadline)) {
      return std::shared_ptr<Storage>();
    }
    storage =
        error(Code::out_of_memory,
              "{}. A freed or dropped buffer still waits for a host call, a collective, a pipe "
              "or an imported fence, which may need this thread: wait for that work first, "
              "or use Queue::allocate",
              storage.status().message());
  }
  if (host_call) {
    host_call->set_starved(false);
  }
  return storage;
}

Result<Buffer> Allocator::submit_allocate(const Order& order, uint64_t size, Memory memory) {
  const uint32_t heap = device_.heap_for(memory);
  Buffer buffer = make_buffer(device_, size, device_.description().heaps[heap].flags, nullptr,
                              {flags_for(memory) | HY_OBJECT_QUEUE_ORDERED});
  HALYARD_TRY(Operation::make<Allocate>(order, 0, Access::state(buffer), heap)->submit(order));
  return buffer;
}

Status Allocator::submit_free(const Order& order, const Buffer& buffer) {
  const std::shared_ptr<BufferState>& state = Access::state(buffer);
  if (!state) {
    return empty_handle("Buffer");
  }
  if (&state->device() != &device_) {
    return error(Code::invalid_argument,
                 "the buffer belongs to another device, {}, so free it there",
                 state->device().uri());
  }
  return Operation::make<Free>(order, 0, state)->submit(order);
}

void Allocator::start(Allocate& allocate) {
  if (const Status possible = pool_.check_size(allocate.heap_, allocate.slot_.length);
      !possible.ok()) {
    allocate.skip(possible);
    return;
  }
  const std::lock_guard lock(mutex_);
  // Storage that is handed on takes no more of the pool, so the throttle has no say in it.
  if (auto storage = take_over(allocate, false)) {
    allocate.conclude(std::move(storage));
  } else if (throttled_.empty() &&
             throttle_admits(queue_throttle_, &allocate, allocate.slot_.length)) {
    provide(allocate);
  } else {
    allocate.throttled_at_ = Clock::now();
    allocate.set_throttled(true);
    allocate.wait_in(throttled_);
    allocate.reconsider(false);
  }
  if (!starved_.empty()) {
    serve_starved();
  }
}

// Lets a throttled allocation pass the others, if something gains by that.
void Allocator::review(Allocate& allocate, bool polled) {
  const std::lock_guard lock(mutex_);
  if (!allocate.is_throttled()) {
    return;
  }
  const Demand demand =
      polled ? Demand::host : answer_or(Demand::host, [&] { return demand_for(allocate); });
  if (demand == Demand::none) {
    return;
  }
  if (demand == Demand::host || allocate.slot_.length <= small_allocation_size) {
    release(allocate);
  } else if (!std::exchange(allocate.is_demanded_, true)) {
    allocate.Link<Allocate>::unlink();
    allocate.wait_in(demanded_);
  }
  serve_waiting();
}

void Allocator::release_admitted(Chain<Allocate>& line, AllocationThrottle& throttle) {
  while (!line.empty() && throttle_admits(throttle, &line.front(), line.front().slot_.length)) {
    release(line.front());
  }
}

void Allocator::release(Allocate& allocate) {
  const Ref<> kept(allocate);
  allocate.set_throttled(false);
  allocate.leave_line();
  provide(allocate);
  allocate.announce();
}

// Gives it storage, or puts it in line for some.
void Allocator::provide(Allocate& allocate) {
  // The later steps of a loop must not take the room that an earlier one waits for.
  if (starved_.empty()) {
    Result<std::shared_ptr<Storage>> storage =
        catch_bad_alloc([&] { return find_storage(allocate); });
    if (storage.status().code() != Code::out_of_memory) {
      allocate.conclude(std::move(storage));
      return;
    }
  }
  allocate.wait_in(starved_);
}

Result<std::shared_ptr<Storage>> Allocator::find_storage(Allocate& allocate) {
  const uint64_t size = allocate.slot_.length;
  if (const Pool::Piece piece = pool_.take_existing(allocate.heap_, size); piece.block) {
    return Storage::of_piece(device_, pool_, piece);
  }
  if (reusable_count_ >= max_unclaimed_frees) {
    if (auto storage = take_over(allocate, true)) {
      return storage;
    }
  }
  Result<std::shared_ptr<Storage>> fresh = Storage::allocate(device_, pool_, allocate.heap_, size);
  if (fresh.status().code() == Code::out_of_memory) {
    if (auto storage = take_over(allocate, true)) {
      return storage;
    }
  }
  return fresh;
}

// Claims the storage of a free that is still on the device, and orders the allocation after it.
std::shared_ptr<Storage> Allocator::take_over(Allocate& allocate, bool may_add_wait) {
  // Not a loose fit even in a full pool: waiting for the free lets the pool divide the storage.
  const uint64_t max_length = 2 * allocate.slot_.length + 4096;
  // Those that are starved come first.
  size_t looks = starved_.empty() ? max_frees_examined : 0;
  for (Free& free : reusable_) {
    if (looks-- == 0) {
      break;
    }
    const Storage& storage = *free.slot_.storage;
    if (!storage.can_serve(allocate.heap_, allocate.slot_.length) ||
        storage.length() > max_length) {
      continue;
    }
    const bool adds_wait = !allocate.follows(free.timepoint());
    const bool same_queue = free.timepoint().queue == allocate.timepoint().queue;
    if (adds_wait && !(may_add_wait && (same_queue || free.is_accepted()))) {
      continue;
    }
    auto claimed = catch_bad_alloc(
        [&]() -> Result<std::shared_ptr<Storage>> { return for_new_owner(free.slot_.storage); });
    if (!claimed.ok()) {
      break;
    }
    if (adds_wait) {
      allocate.add_native_wait(free.timepoint());
    }
    free.Link<Reusable>::unlink();
    --reusable_count_;
    free.slot_.buffer->set_handed_on();
    return *std::move(claimed);
  }
  return nullptr;
}

void Allocator::start(Free& free) {
  Result<std::shared_ptr<Storage>> storage = free.slot_.buffer->unbind();
  if (!storage.ok()) {
    free.executed(storage.status());
    return;
  }
  if (!free.has_native_waits()) {
    free.slot_.storage = *std::move(storage);
    free.executed({});
    return;
  }
  // Otherwise the storage returns to the pool with its last user, whenever that ends.
  const bool reusable = answer_or(false, [&] { return follows_all_users(free, *storage); });
  // Copying changes the count of references, which synchronises with the users that have left.
  free.slot_.storage = *storage;
  *storage = nullptr;
  const std::lock_guard lock(mutex_);
  free.enqueue();
  if (reusable) {
    reusable_.push_back(static_cast<Link<Reusable>&>(free));
    ++reusable_count_;
  }
}

void Allocator::finish(Free& free) {
  const std::lock_guard lock(mutex_);
  free.Link<Free>::unlink();
  if (free.Link<Reusable>::linked()) {
    free.Link<Reusable>::unlink();
    --reusable_count_;
  }
  // Under the lock, so that no newcomer takes the room from one that has been waiting.
  free.slot_ = {};
  serve_waiting();
}

void Allocator::retry_waiting() {
  const std::lock_guard lock(mutex_);
  serve_waiting();
}

void Allocator::serve_waiting() {
  release_admitted(demanded_, ready_work_throttle_);
  release_admitted(throttled_, queue_throttle_);
  if (!starved_.empty()) {
    serve_starved();
  }
  ++chances_;
  if (blocked_threads_ > 0) {
    futex_wake(&chances_);
  }
}

void Allocator::serve_starved() {
  bool hopeless = false;  // one has failed, so the searches that it made need not be repeated
  while (!starved_.empty()) {
    Allocate& first = starved_.front();
    // Asked before the attempt, since work may release memory and end in between.
    const bool may_wait = !hopeless && expects_room(earlier_work_);
    Result<std::shared_ptr<Storage>> storage = first.take_from_pool();
    if (storage.status().code() == Code::out_of_memory) {
      if (may_wait) {
        return;
      }
      // The wait could now be long, or a free could depend on a later allocation.
      if (!hopeless && serve_any_that_fits()) {
        continue;
      }
      if (expects_a_free(Prospects::OpenEnded::finish)) {
        return;
      }
      if (!hopeless) {
        // What was behind open-ended work may have begun to run since, or have ended.
        if (expects_dropped_buffers(&first, first.slot_.length) || expects_room(earlier_work_)) {
          return;
        }
        storage = first.take_from_pool();
      }
      hopeless = !storage.ok();
    }
    first.leave_line();
    first.conclude_late(std::move(storage));
    earlier_work_.renew();
  }
  earlier_work_.clear();
}

// Only those that are smaller than all before them can fit.
bool Allocator::serve_any_that_fits() {
  const Allocate& first = starved_.front();
  uint64_t smallest = first.slot_.length;
  for (Allocate& allocate : starved_) {
    if (allocate.heap_ == first.heap_ && allocate.slot_.length >= smallest) {
      continue;
    }
    if (Result<std::shared_ptr<Storage>> storage = allocate.take_from_pool(); storage.ok()) {
      allocate.leave_line();
      allocate.conclude_late(std::move(storage));
      earlier_work_.renew();
      return true;
    }
    smallest = allocate.heap_ == first.heap_ ? allocate.slot_.length : smallest;
  }
  return false;
}

// Whether work that is sure to finish may make room. If so, the allocator hears when any ends.
bool Allocator::expects_room(EarlierWork& earlier_work) {
  device_.roster().report_next_end();
  return answer_or(false, [&] { return earlier_work.is_running(); }) ||
         expects_a_free(Prospects::OpenEnded::never_finish);
}

bool Allocator::expects_a_free(Prospects::OpenEnded open_ended) {
  return answer_or(false, [&] {
    Prospects prospects(Prospects::Starved::never_finish, open_ended);
    for (Free& free : frees_) {
      if (prospects.will_finish(free)) {
        free.expedite();
        return true;
      }
    }
    return false;
  });
}

// Whether enough of the pool is in dropped buffers whose work will finish, if open-ended work does.
bool Allocator::expects_dropped_buffers(const Operation* allocation, uint64_t size) {
  return answer_or(false, [&] {
    const DroppedBuffers dropped = find_dropped_buffers(device_, allocation, BufferSource::either);
    const MemoryStatistics memory = pool_.statistics();
    if (dropped.bytes == 0 ||
        memory.used - std::min(memory.used, dropped.bytes) + size > memory.limit) {
      return false;
    }
    dropped.first_user->expedite();
    return true;
  });
}

}  // namespace halyard::detail
