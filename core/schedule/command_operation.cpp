#include "schedule/command_operation.hpp"

#include "channels/stages.hpp"
#include "commands/lowering.hpp"
#include "commands/recording.hpp"
#include "commands/stand_ins.hpp"
#include "debug/timing.hpp"
#include "device/device_state.hpp"
#include "memory/staging.hpp"
#include "schedule/host_operation.hpp"
#include "sync/watch.hpp"

namespace halyard::detail {
namespace {

Status check_queue_suits(const Order& order, uint32_t needs) {
  if (needs & ~order.device.description().queues[order.queue].flags & HY_QUEUE_DISPATCH) {
    return error(Code::unsupported, "queue {} of {} cannot run kernels", order.queue,
                 order.device.uri());
  }
  return {};
}

class CommandOperation : public Operation {
 public:
  static size_t room_for_slots(size_t count) {
    return Arena::room_for<BoundSlot>(count) + Arena::room_for<hy_span>(count);
  }

  // `rest` receives the arena, for what the caller takes from it.
  CommandOperation(const Order& order, Arena& arena, size_t slot_count, Arena& rest)
      : Operation(order, arena),
        slots_(arena.take<BoundSlot>(slot_count)),
        spans_(arena.take<hy_span>(slot_count).data()) {
    submission_.slots = spans_;
    submission_.slot_count = slot_count;
    rest = arena;
  }

  std::span<BoundSlot> bound_slots() { return slots_; }
  void keep(std::shared_ptr<const void> code) { code_ = std::move(code); }
  void set_commands(std::span<const hy_command> commands) {
    commands_ = commands;
    submission_.commands = commands.data();
    submission_.command_count = commands.size();
  }
  void set_origin(CommandOrigin origin) { origin_ = origin; }
  void set_prepared(void** cell) { submission_.prepared = cell; }
  void set_company(Company company) { company_ = company; }

  // `needs` is Encoder::needs.
  Status check_and_submit(const Order& order, uint32_t needs) {
    HALYARD_TRY(check_queue_suits(order, needs));
    split_ = needs_splitting(device(), order.queue, needs, commands_, slots_);
    if (layers::active() && (needs & HY_QUEUE_DISPATCH)) {
      timed_on_host_ = Timing::falls_to_host(device());
      split_ = split_ || timed_on_host_;
    }
    waits_on_host_ = waits_on_host_ || split_;
    return submit(order);
  }

 protected:
  ~CommandOperation() override { std::ranges::destroy(slots_); }

  void start() override {
    const Status ready = split_ ? Status() : prepare();
    if (split_ || obstacle_ != Obstacle::none) {
      start_in_parts();
    } else if (ready.ok()) {
      run_prepared();
    } else {
      executed(ready);
    }
  }

  Status prepare() {
    for (size_t i = 0; i < slots_.size(); ++i) {
      BoundSlot& slot = slots_[i];
      HALYARD_ASSIGN(slot.storage, slot.buffer->storage_for_commands());
      if (!slot.storage) [[unlikely]] {
        obstacle_ = Obstacle::rewrite;
        return {Code::unavailable, "the buffer is being rewritten"};
      }
      const Result<hy_span> span = slot.storage->span_on(device());
      if (!span.ok()) {
        obstacle_ = device().has_failed() ? Obstacle::none : Obstacle::refused_import;
        return span.status();
      }
      spans_[i] = subspan(*span, slot.offset, slot.length);
    }
    if (layer_id() != 0) {
      timing_ = Timing::add_to(device(), submission_, layer_id());
    }
    if (needs_lowering(device().description().limits, submission_)) {
      HALYARD_ASSIGN(lowered_, lower(device(), submission_));
    }
    return {};
  }

  void run_prepared() {
    if (submission_.command_count == 0 && !has_native_waits()) {
      executed({});
    } else if (device().description().limits.copy_alignment > 1 && company_ == Company::any) {
      in_gate_ = true;
      try {
        device().gate().enter([this] { enqueue(); });
      } catch (const std::bad_alloc&) {
        in_gate_ = false;
        throw;
      }
    } else {
      enqueue();
    }
  }

  std::span<const BoundSlot> slots() const { return slots_; }

  bool split_ = false;

 private:
  // What hand-over found that a core thread can get round.
  enum class Obstacle : uint8_t { none, refused_import, rewrite };

  void start_in_parts() {
    // A part that is abandoned on hung hardware outlives this operation, but reads its arguments.
    auto owner =
        std::make_shared<std::pair<Ref<>, std::shared_ptr<const void>>>(Ref<>(*this), code_);
    execute_on_host(*this, [this, owner = std::move(owner)] {
      const BoundCommands work = {commands_, slots_, owner, origin_};
      if (obstacle_ != Obstacle::none) {
        return run_past_obstacle(work);
      }
      return timed_on_host_ ? Timing::run_one_by_one(device(), queue(), work, layer_id())
                            : run_in_parts(device(), queue(), work);
    });
  }

  Status run_past_obstacle(const BoundCommands& work) const {
    // Some of the waits were to be left to the device.
    Fence fence;
    for (const Wait& wait : waits()) {
      fence.insert(Access::wrap<Semaphore>(wait.semaphore).at(wait.value));
    }
    HALYARD_TRY(wait_for_core(fence));
    if (obstacle_ == Obstacle::refused_import) {
      return run_on_stand_ins(device(), queue(), work);
    }
    for (const BoundSlot& slot : slots_) {
      slot.buffer->wait_for_rewrite();
    }
    return run_in_parts(device(), queue(), work);
  }

  void drop_resources() override {
    if (in_gate_) {
      device().gate().leave();
    }
    for (BoundSlot& slot : slots_) {
      slot = {};
    }
    lowered_ = nullptr;
    timing_ = nullptr;
    code_ = nullptr;
  }

  Contents contents() const override { return {HY_OPERATION_COMMANDS, slots_, commands_, origin_}; }

  void report_times() const override {
    if (timing_) {
      timing_->report(layer_id());
    }
  }

  bool in_gate_ = false;
  bool timed_on_host_ = false;
  Obstacle obstacle_ = Obstacle::none;
  Company company_ = Company::any;
  std::span<BoundSlot> slots_;
  hy_span* spans_;
  std::span<const hy_command> commands_;  // as they were given; the submission's may be rewritten
  CommandOrigin origin_;
  std::shared_ptr<const void> code_;  // what keeps the commands and their kernels valid
  std::unique_ptr<Lowered> lowered_;
  std::unique_ptr<Timing> timing_;
};

// A copy with another device's buffer. It is staged through the host where importing fails.
class ForeignCopy final : public CommandOperation {
 public:
  ForeignCopy(const Order& order, Arena& arena, size_t slot_count, Arena& rest)
      : CommandOperation(order, arena, slot_count, rest) {
    waits_on_host_ = true;
  }

 private:
  void start() override {
    if (submission_.command_count == 0) {
      executed({});
      return;
    }
    const auto importable = [this](const BoundSlot& slot) {
      return slot.buffer->usable_on(device());
    };
    const hy_copy& copy = submission_.commands->as.copy;
    if (!split_ && std::ranges::all_of(slots(), importable) && prepare().ok()) {
      run_prepared();
      return;
    }
    execute_on_host(*this, [source = range_of(copy.source), target = range_of(copy.target)] {
      return copy_through_host(source, target);
    });
  }

  Range range_of(hy_range range) const {
    return {Access::wrap<Buffer>(slots()[range.slot].buffer), range.offset, range.length};
  }
};

// Encodes one command into a new operation, with a slot for each of its ranges.
template <class Kind = CommandOperation>
class SingleCommand final : public Encoder {
 public:
  SingleCommand(const Order& order, size_t ranges, size_t argument_bytes = 0)
      : Encoder(order.device),
        order_(order),
        operation_(Operation::make<Kind>(
            order, Kind::room_for_slots(ranges) + Arena::room_for<hy_command>(1) + argument_bytes,
            ranges, arena_)) {}

  Status submit(const Status& encoded) {
    HALYARD_TRY(encoded);
    return operation_->check_and_submit(order_, needs());
  }

 private:
  Result<uint32_t> slot_for(const std::shared_ptr<BufferState>& buffer) override {
    HALYARD_TRY(std::is_same_v<Kind, ForeignCopy> ? buffer->device().check_process()
                                                  : check_usable(device_, *buffer));
    BoundSlot& slot = operation_->bound_slots()[slots_used_];
    slot.buffer = buffer;
    slot.length = buffer->size();
    return slots_used_++;
  }

  Result<uint32_t> slot_for(const Range& range, Use /*use*/) override {
    return error(Code::invalid_argument,
                 "slot {} names no buffer, as only a command buffer has a binding table",
                 range.slot);
  }

  void* reserve(size_t bytes) override { return arena_.take<std::byte>(bytes).data(); }

  void keep(const std::shared_ptr<const KernelState>& kernel) override {
    operation_->keep(kernel);
    operation_->set_origin({.kernel = kernel.get()});
  }

  void emit(const hy_command& command) override {
    const std::span<hy_command> stored = arena_.take<hy_command>(1);
    stored[0] = command;
    operation_->set_commands(stored);
  }

  const Order& order_;
  Arena arena_{nullptr};
  Ref<Kind> operation_;
  uint32_t slots_used_ = 0;
};

// For commands that `owner` keeps elsewhere.
Ref<CommandOperation> make_operation(const Order& order, std::span<const hy_command> commands,
                                     size_t slot_count, std::shared_ptr<const void> owner) {
  Arena unused(nullptr);
  auto operation = Operation::make<CommandOperation>(
      order, CommandOperation::room_for_slots(slot_count), slot_count, unused);
  operation->set_commands(commands);
  operation->keep(std::move(owner));
  return operation;
}

size_t room_for_call(List<Range> bindings, List<Constant> constants) {
  return Arena::room_for<hy_range>(bindings.size()) +
         Arena::room_for<uint32_t>(2 * constants.size());
}

// The encoder drops the ranges of binding numbers that the kernel does not use.
size_t used_count(const Kernel& kernel, List<Range> bindings) {
  const bool numbered = kernel && has_binding_numbers(Access::state(kernel)->entry);
  return numbered ? Access::state(kernel)->entry.binding_count : bindings.size();
}

bool is_foreign(const Order& order, const Range& range) {
  return range.buffer && &Access::state(range.buffer)->device() != &order.device;
}

}  // namespace

Status submit_recording(const Order& order, const CommandBuffer& commands, List<Range> table) {
  const std::shared_ptr<const Recording>& recording = Access::state(commands);
  if (!recording) {
    return empty_handle("CommandBuffer");
  }
  if (recording->device.get() != &order.device) {
    return error(Code::invalid_argument, "the commands were recorded for another device, {}",
                 recording->device->uri());
  }
  return recording->stages.empty() ? submit_unstaged(order, recording, table)
                                   : submit_stages(order, *recording, table);
}

Status submit_unstaged(const Order& order, const std::shared_ptr<const Recording>& recording,
                       List<Range> table) {
  const auto operation =
      make_operation(order, recording->commands, recording->slots.size(), recording);
  HALYARD_TRY(recording->bind(table, operation->bound_slots()));
  operation->set_origin({.recording = recording.get()});
  operation->set_prepared(recording->cell_for_submission(order.queue));
  return operation->check_and_submit(order, recording->needs);
}

Status check_recording(const Order& order, const Recording& recording, List<Range> table) {
  std::vector<BoundSlot> slots(recording.slots.size());
  HALYARD_TRY(recording.bind(table, slots));
  return check_queue_suits(order, recording.needs);
}

Status submit_barrier(const Order& order) { return SingleCommand(order, 0).submit({}); }

Status submit_fill(const Order& order, const Range& target, Pattern pattern) {
  SingleCommand command(order, 1);
  return command.submit(command.fill(target, pattern));
}

Status submit_update(const Order& order, const Range& target, std::span<const std::byte> data) {
  return detail::guarded([&] {
    SingleCommand command(order, 1, Arena::room_for<std::byte>(data.size()));
    return command.submit(command.update(target, data));
  });
}

Status submit_copy(const Order& order, const Range& source, const Range& target) {
  if (is_foreign(order, source) || is_foreign(order, target)) {
    SingleCommand<ForeignCopy> command(order, 2);
    return command.submit(command.copy(source, target));
  }
  SingleCommand command(order, 2);
  return command.submit(command.copy(source, target));
}

Status submit_dispatch(const Order& order, const Kernel& kernel, Grid grid, List<Range> bindings,
                       List<Constant> constants) {
  SingleCommand command(order, used_count(kernel, bindings), room_for_call(bindings, constants));
  return command.submit(command.dispatch(kernel, grid, bindings, constants));
}

Status submit_dispatch_indirect(const Order& order, const Kernel& kernel, const Range& grid,
                                List<Range> bindings, List<Constant> constants) {
  SingleCommand command(order, used_count(kernel, bindings) + 1,
                        room_for_call(bindings, constants));
  return command.submit(command.dispatch_indirect(kernel, grid, bindings, constants));
}

Status submit_await(const Order& order, std::shared_ptr<void> token) {
  const hy_command command = {.kind = HY_COMMAND_AWAIT, .as = {.await = token.get()}};
  const auto owner =
      std::make_shared<std::pair<hy_command, std::shared_ptr<void>>>(command, std::move(token));
  return make_operation(order, {&owner->first, 1}, 0, owner)->submit(order);
}

Status run_for_core(DeviceState& device, uint32_t queue, const BoundCommands& work,
                    Company company) {
  const Fence nothing;
  const Fence done = Semaphore::create().at(1);
  const Order order = {device, queue, nothing, done, Order::From::core};
  const auto operation = make_operation(order, work.commands, work.slots.size(), work.owner);
  std::ranges::copy(work.slots, operation->bound_slots().begin());
  operation->set_company(company);
  operation->set_origin(work.origin);
  HALYARD_TRY(operation->submit(order));
  return wait_for_core(done);
}

}  // namespace halyard::detail
