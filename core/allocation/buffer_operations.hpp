// The operations behind Queue::allocate and Queue::free. They have no commands, and reach the
// driver only to carry native waits. The Allocator makes all their decisions.
#pragma once

#include "schedule/operation.hpp"

namespace halyard::detail {

class Allocator;

class BufferOperation : public Operation {
 public:
  BufferOperation(const SubmitArgs& args, Arena& arena, Allocator& allocator,
                  const std::shared_ptr<BufferState>& buffer)
      : Operation(args, arena), allocator_(allocator), slot_{buffer, 0, buffer->size()} {}

  BufferState& buffer() const { return *slot_.buffer; }

 protected:
  Allocator& allocator_;
  BoundSlot slot_;
};

// While it waits, it is linked into one of the allocator's lines. The allocator's lock guards its
// place there.
class AllocateOperation final : public BufferOperation, public Link<AllocateOperation> {
 public:
  using Line = Chain<AllocateOperation>;

  AllocateOperation(const SubmitArgs& args, Arena& arena, Allocator& allocator,
                    const std::shared_ptr<BufferState>& buffer, uint32_t heap)
      : BufferOperation(args, arena, allocator, buffer), heap_(heap) {}

  uint32_t heap() const { return heap_; }
  uint64_t size() const { return slot_.length; }
  using Operation::add_native_wait;
  using Operation::follows;

  // Waits in a line for room in the pool, or for a throttle.
  void wait_in(Line& line);
  void leave_line();
  // Waits in a throttle's line, until `end_deferral`. Demand can end that wait early.
  void defer_in(Line& line);
  void end_deferral();
  bool was_deferred() const { return deferred_at_ != Clock::time_point(); }
  // Returns true the first time that it is called.
  bool note_demand() { return !std::exchange(is_demanded_, true); }

  // Gives the buffer its storage, or fails the operation. The operation is in no line.
  void conclude(Result<std::shared_ptr<Storage>> storage);

 private:
  // Has the allocator look at the demand for this allocation, from a step that holds no lock.
  struct DemandReview final : detail::CascadeStep {
    explicit DemandReview(AllocateOperation& owner) : allocation(owner) {}
    void run() override;

    AllocateOperation& allocation;
    Ref<> kept;  // the allocation, while the step is due
    std::atomic<bool> due = false;
    std::atomic<bool> polled = false;
  };

  void start() override;
  void skip(const Status& cause) override;
  void reconsider(Interest interest) override;
  void drop_resources() override;
  Contents contents() const override { return {HY_OPERATION_ALLOCATE, {&slot_, 1}}; }

  uint32_t heap_;
  bool is_demanded_ = false;
  Clock::time_point deferred_at_;
  DemandReview review_{*this};
};

struct Reusable;  // tags the link of a free whose storage an allocation may take over

class FreeOperation final : public BufferOperation,
                            public Link<FreeOperation>,
                            public Link<Reusable> {
 public:
  using BufferOperation::BufferOperation;

  // The storage that the operation has taken from its buffer, once it has started.
  const std::shared_ptr<Storage>& storage() const { return slot_.storage; }
  using Operation::enqueue;
  // Destroying storage may call a driver. So hold no lock for either of these, unless
  // returns_to_pool_without_driver is true of the storage that they drop.
  void drop_storage() { slot_.storage = nullptr; }
  void drop_buffer_and_storage() { slot_ = {}; }

 private:
  void submitted() override;
  void start() override;
  void drop_resources() override;
  Contents contents() const override { return {HY_OPERATION_FREE, {&slot_, 1}}; }
};

}  // namespace halyard::detail
