#include "schedule/allocator.hpp"

#include "base/thread_spares.hpp"
#include "commands/recording.hpp"
#include "device/device_state.hpp"
#include "schedule/host_operation.hpp"
#include "schedule/prospects.hpp"

namespace halyard::detail {
namespace {

// With this many frees on the device, an allocation waits for one rather than grow the pool. Fewer
// would tie independent streams of work together; no bound would let a deep pipeline take it all.
constexpr size_t max_unclaimed_frees = 8;
constexpr size_t max_frees_examined = 64;

uint32_t flags_for(Memory memory) { return memory == Memory::mappable ? HY_OBJECT_HOST_MEMORY : 0; }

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

  void start() override { allocator().start(*this); }

  void skip(const Status& cause) override {
    slot_.buffer->bind_failed(cause);
    executed(cause);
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

  void drop_resources() override { slot_ = {}; }
  Contents contents() const override { return {HY_OPERATION_ALLOCATE, {&slot_, 1}}; }

  uint32_t heap_;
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

Result<Buffer> Allocator::allocate_now(uint64_t size, Memory memory) {
  const uint32_t heap = device_.heap_for(memory);
  HALYARD_TRY(pool_.check_size(heap, size));
  for (;;) {
    const uint32_t frees_finished = frees_finished_;
    Result<std::shared_ptr<Storage>> storage = try_allocate_now(heap, size);
    if (!storage.ok()) {
      return storage.status();
    }
    if (*storage) {
      return make_buffer(device_, size, device_.description().heaps[heap].flags,
                         *std::move(storage), {flags_for(memory)});
    }
    const SleepingTask sleeping;
    ++blocked_threads_;
    futex_wait(frees_finished_, frees_finished);
    --blocked_threads_;
  }
}

// Null if the caller should wait for a free, and try again.
Result<std::shared_ptr<Storage>> Allocator::try_allocate_now(uint32_t heap, uint64_t size) {
  const Cascade cascade;
  const std::lock_guard lock(mutex_);
  Result<std::shared_ptr<Storage>> storage = Storage::allocate(device_, pool_, heap, size);
  const bool full = storage.status().code() == Code::out_of_memory;
  // No one, this thread included, may count on a free that follows a host call that is stuck here.
  Operation* host_call = current_host_operation();
  if (host_call) {
    host_call->set_starved(full);
  }
  if (full && expects_a_free()) {
    return std::shared_ptr<Storage>();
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
  Result<std::shared_ptr<Storage>> storage = find_storage(allocate);
  if (storage.status().code() != Code::out_of_memory) {
    allocate.conclude(std::move(storage));
    return;
  }
  allocate.set_starved(true);
  starved_.push_back(static_cast<Link<Allocate>&>(allocate));
  serve_starved();
}

Result<std::shared_ptr<Storage>> Allocator::find_storage(Allocate& allocate) {
  const uint64_t size = allocate.slot_.length;
  const uint64_t close_fit = 2 * size + 4096;
  if (auto storage = take_over(allocate, false, close_fit)) {
    return storage;
  }
  if (const Pool::Piece piece = pool_.take_existing(allocate.heap_, size); piece.block) {
    return make_shared_from_spares<Storage>(device_, pool_, piece);
  }
  if (reusable_count_ >= max_unclaimed_frees) {
    if (auto storage = take_over(allocate, true, close_fit)) {
      return storage;
    }
  }
  Result<std::shared_ptr<Storage>> fresh = Storage::allocate(device_, pool_, allocate.heap_, size);
  if (fresh.status().code() == Code::out_of_memory) {
    // Not a loose fit even now: waiting for the free lets the pool divide the storage instead.
    if (auto storage = take_over(allocate, true, close_fit)) {
      return storage;
    }
  }
  return fresh;
}

// Claims the storage of a free that is still on the device, and orders the allocation after it.
std::shared_ptr<Storage> Allocator::take_over(Allocate& allocate, bool may_add_wait,
                                              uint64_t max_length) {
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
    if (!allocate.follows(free.timepoint())) {
      const bool same_queue = free.timepoint().queue == allocate.timepoint().queue;
      if (!may_add_wait || !(same_queue || free.is_accepted())) {
        continue;
      }
      allocate.add_native_wait(free.timepoint());
    }
    free.Link<Reusable>::unlink();
    --reusable_count_;
    return free.slot_.storage;
  }
  return nullptr;
}

void Allocator::start(Free& free) {
  Result<std::shared_ptr<Storage>> storage = free.slot_.buffer->unbind();
  if (!storage.ok()) {
    free.executed(storage.status());
    return;
  }
  free.slot_.storage = *std::move(storage);
  if (!free.has_native_waits()) {
    free.executed({});
    return;
  }
  const std::lock_guard lock(mutex_);
  free.enqueue();
  reusable_.push_back(static_cast<Link<Reusable>&>(free));
  ++reusable_count_;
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
  serve_starved();
  ++frees_finished_;
  if (blocked_threads_ > 0) {
    futex_wake(&frees_finished_);
  }
}

void Allocator::serve_starved() {
  while (!starved_.empty()) {
    Allocate& allocate = starved_.front();
    Result<std::shared_ptr<Storage>> storage =
        Storage::allocate(device_, pool_, allocate.heap_, allocate.slot_.length);
    if (storage.status().code() == Code::out_of_memory && expects_a_free()) {
      return;
    }
    allocate.Link<Allocate>::unlink();
    allocate.set_starved(false);
    allocate.conclude(std::move(storage));
  }
}

bool Allocator::expects_a_free() {
  Prospects prospects(Prospects::Starved::never_finish);
  for (Free& free : frees_) {
    if (prospects.will_finish(free)) {
      free.expedite();
      return true;
    }
  }
  return false;
}

}  // namespace halyard::detail
