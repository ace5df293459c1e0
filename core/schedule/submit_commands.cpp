#include "schedule/submit_commands.hpp"

#include "commands/recorder.hpp"
#include "schedule/command_operation.hpp"
#include "schedule/foreign_copy.hpp"
#include "sync/wait.hpp"

namespace halyard::detail {
namespace {

Status no_binding_table(const Range& range) {
  return error(Code::invalid_argument,
               "slot {} names no buffer, as only a command buffer has a binding table", range.slot);
}

// Encodes one command into a new operation, with a slot for each of its ranges.
template <class Kind = CommandOperation>
class SingleCommand final : public Encoder {
 public:
  SingleCommand(const SubmitArgs& args, size_t ranges, size_t argument_bytes = 0)
      : Encoder(args.scheduler.backend()),
        args_(args),
        operation_(Operation::make<Kind>(
            args, Kind::room_for_slots(ranges) + Arena::room_for<hy_command>(1) + argument_bytes,
            ranges, arena_)) {}

  Status submit(const Status& encoded) {
    HALYARD_TRY(encoded);
    return operation_->check_and_submit(args_, needs());
  }

 private:
  Result<uint32_t> slot_for(const std::shared_ptr<BufferState>& buffer) override {
    HALYARD_TRY(std::is_same_v<Kind, ForeignCopy> ? buffer->backend().check_process()
                                                  : check_usable(backend_, *buffer));
    BoundSlot& slot = operation_->bound_slots()[slots_used_];
    slot.buffer = buffer;
    slot.length = buffer->size();
    return slots_used_++;
  }

  Result<uint32_t> slot_for(const Range& range, Use /*use*/, uint32_t /*alignment*/) override {
    return no_binding_table(range);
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

  const SubmitArgs& args_;
  Arena arena_{nullptr};
  Ref<Kind> operation_;
  uint32_t slots_used_ = 0;
};

// For commands that `owner` keeps elsewhere.
Ref<CommandOperation> make_operation(const SubmitArgs& args, std::span<const hy_command> commands,
                                     size_t slot_count, std::shared_ptr<const void> owner) {
  Arena unused(nullptr);
  auto operation = Operation::make<CommandOperation>(
      args, CommandOperation::room_for_slots(slot_count), slot_count, unused);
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

bool is_foreign(const SubmitArgs& args, const Range& range) {
  return range.buffer && &Access::state(range.buffer)->backend() != &args.scheduler.backend();
}

// A pattern that no driver can repeat takes several commands, and so a recording.
Status submit_fill_by_copies(const SubmitArgs& args, const Range& target, Pattern pattern) {
  if (!target.buffer && target.slot != Range::no_slot) {
    return no_binding_table(target);
  }
  Recorder recorder(args.scheduler.backend());
  HALYARD_TRY(recorder.fill_by_copies(target, pattern));
  HALYARD_ASSIGN(const CommandBuffer commands, recorder.finish());
  return submit_unstaged(args, Access::state(commands), {});
}

}  // namespace

Status submit_unstaged(const SubmitArgs& args, const std::shared_ptr<const Recording>& recording,
                       List<Range> table) {
  const auto operation =
      make_operation(args, recording->commands, recording->slots.size(), recording);
  HALYARD_TRY(recording->bind(table, operation->bound_slots()));
  operation->set_origin({.recording = recording.get()});
  operation->set_prepared(recording->cell_for_submission(args.queue));
  return operation->check_and_submit(args, recording->needs);
}

Status check_recording(const SubmitArgs& args, const Recording& recording, List<Range> table) {
  std::vector<BoundSlot> slots(recording.slots.size());
  HALYARD_TRY(recording.bind(table, slots));
  return check_queue_suits(args, recording.needs);
}

Status submit_barrier(const SubmitArgs& args) { return SingleCommand(args, 0).submit({}); }

Status submit_fill(const SubmitArgs& args, const Range& target, Pattern pattern) {
  if (needs_copies(pattern)) [[unlikely]] {
    return submit_fill_by_copies(args, target, pattern);
  }
  SingleCommand command(args, 1);
  return command.submit(command.fill(target, pattern));
}

Status submit_update(const SubmitArgs& args, const Range& target, std::span<const std::byte> data) {
  return detail::guarded([&] {
    SingleCommand command(args, 1, Arena::room_for<std::byte>(data.size()));
    return command.submit(command.update(target, data));
  });
}

Status submit_copy(const SubmitArgs& args, const Range& source, const Range& target) {
  if (is_foreign(args, source) || is_foreign(args, target)) {
    SingleCommand<ForeignCopy> command(args, 2);
    return command.submit(command.copy(source, target));
  }
  SingleCommand command(args, 2);
  return command.submit(command.copy(source, target));
}

Status submit_dispatch(const SubmitArgs& args, const Kernel& kernel, Grid grid,
                       List<Range> bindings, List<Constant> constants) {
  SingleCommand command(args, used_count(kernel, bindings), room_for_call(bindings, constants));
  return command.submit(command.dispatch(kernel, grid, bindings, constants));
}

Status submit_dispatch_indirect(const SubmitArgs& args, const Kernel& kernel, const Range& grid,
                                List<Range> bindings, List<Constant> constants) {
  SingleCommand command(args, used_count(kernel, bindings) + 1, room_for_call(bindings, constants));
  return command.submit(command.dispatch_indirect(kernel, grid, bindings, constants));
}

Status submit_await(const SubmitArgs& args, std::shared_ptr<void> token) {
  const hy_command command = {.kind = HY_COMMAND_AWAIT, .as = {.await = token.get()}};
  const auto owner =
      std::make_shared<std::pair<hy_command, std::shared_ptr<void>>>(command, std::move(token));
  return make_operation(args, {&owner->first, 1}, 0, owner)->submit(args);
}

Status run_for_core(Scheduler& scheduler, uint32_t queue, const BoundCommands& work,
                    GateMode gate_mode) {
  const Fence nothing;
  const Fence done = Semaphore::create().at(1);
  const SubmitArgs args = {scheduler, queue, nothing, done, SubmitArgs::From::core};
  const auto operation = make_operation(args, work.commands, work.slots.size(), work.owner);
  std::ranges::copy(work.slots, operation->bound_slots().begin());
  operation->set_gate_mode(gate_mode);
  operation->set_origin(work.origin);
  HALYARD_TRY(operation->submit(args));
  return wait_for_core(done);
}

}  // namespace halyard::detail
