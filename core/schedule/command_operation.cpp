#include "schedule/command_operation.hpp"

#include "commands/queue_support.hpp"
#include "schedule/division.hpp"
#include "schedule/host_operation.hpp"
#include "sync/wait.hpp"

namespace halyard::detail {

Status check_queue_suits(const SubmitArgs& args, uint32_t needs) {
  const Backend& backend = args.scheduler.backend();
  if (needs & ~backend.description().queues[args.queue].flags & HY_QUEUE_DISPATCH) {
    return error(Code::unsupported, "queue {} of {} cannot run kernels", args.queue, backend.uri());
  }
  return {};
}

CommandOperation::CommandOperation(const SubmitArgs& args, Arena& arena, size_t slot_count,
                                   Arena& rest)
    : Operation(args, arena),
      slots_(arena.take<BoundSlot>(slot_count)),
      spans_(arena.take<hy_span>(slot_count).data()) {
  submission().slots = spans_;
  submission().slot_count = slot_count;
  rest = arena;
}

CommandOperation::~CommandOperation() { std::ranges::destroy(slots_); }

void CommandOperation::set_commands(std::span<const hy_command> commands) {
  commands_ = commands;
  submission().commands = commands.data();
  submission().command_count = commands.size();
}

Status CommandOperation::check_and_submit(const SubmitArgs& args, uint32_t needs) {
  HALYARD_TRY(check_queue_suits(args, needs));
  if (layers::active() && (needs & HY_QUEUE_DISPATCH) && Timing::falls_to_host(backend())) {
    emulation_ = Reason::timed_on_host;
  } else if (needs_splitting(backend(), args.queue, needs, commands_, slots_)) {
    emulation_ = Reason::unsupported_command;
  }
  if (needs_emulation()) {
    wait_on_host();
  }
  return submit(args);
}

void CommandOperation::start() {
  const Status prepared = needs_emulation() ? Status() : prepare_submission();
  if (needs_emulation()) {
    emulate();
  } else if (prepared.ok()) {
    send_to_queue();
  } else {
    executed(prepared);
  }
}

Status CommandOperation::prepare_submission() {
  DeviceMemory& memory = scheduler().memory();
  for (size_t i = 0; i < slots_.size(); ++i) {
    BoundSlot& slot = slots_[i];
    HALYARD_ASSIGN(slot.storage, slot.buffer->storage_for_commands());
    if (!slot.storage) [[unlikely]] {
      emulation_ = Reason::buffer_in_rewrite;
      return {Code::unavailable, "the buffer is being rewritten"};
    }
    const Result<hy_span> span = slot.storage->span_on(memory);
    if (!span.ok()) {
      if (!backend().has_failed()) {
        emulation_ = Reason::refused_import;
      }
      return span.status();
    }
    spans_[i] = subspan(*span, slot.offset, slot.length);
  }
  if (layer_id() != 0) {
    timing_ = Timing::add_to(memory, submission(), layer_id());
  }
  if (needs_lowering(backend().description().limits, submission())) {
    HALYARD_ASSIGN(lowered_, lower(memory, submission()));
  }
  return {};
}

void CommandOperation::send_to_queue() {
  if (submission().command_count == 0 && !has_native_waits()) {
    executed({});
  } else if (backend().description().limits.copy_alignment > 1 && gate_mode_ == GateMode::shared) {
    in_gate_ = true;
    try {
      scheduler().gate().enter([this] { enqueue_or_divide(); });
    } catch (const std::bad_alloc&) {
      in_gate_ = false;
      throw;
    }
  } else {
    enqueue_or_divide();
  }
}

void CommandOperation::enqueue_or_divide() {
  const uint32_t most = backend().description().limits.max_commands;
  if (most == 0 || submission().command_count <= most) {
    enqueue();
    return;
  }
  try {
    // A part that is abandoned on hung hardware outlives this operation, but uses its memory.
    auto owner = std::make_shared<std::tuple<Ref<>, std::vector<BoundSlot>, decltype(code_),
                                             decltype(lowered_), decltype(timing_)>>(
        Ref<>(*this), std::vector(slots_.begin(), slots_.end()), code_, lowered_, timing_);
    run_divided(scheduler(), submission(), covered_waits(), std::move(owner),
                [this](const Status& outcome) {
                  ran_divided_ = true;
                  executed(outcome);
                });
  } catch (const std::bad_alloc&) {
    executed(Status::out_of_host_memory());
  }
}

void CommandOperation::emulate() {
  // A part that is abandoned on hung hardware outlives this operation, but reads its arguments.
  auto owner = std::make_shared<std::pair<Ref<>, std::shared_ptr<const void>>>(Ref<>(*this), code_);
  execute_on_host(*this, [this, reason = *emulation_, owner = std::move(owner)] {
    HALYARD_TRY(wait_for_core(covered_waits()));
    return scheduler().emulator().run(*this, {commands_, slots_, owner, origin_}, reason);
  });
}

// If the need to emulate or to divide was found only at hand-over, some waits were left to the
// device.
Fence CommandOperation::covered_waits() const {
  Fence fence;
  for (const Wait& wait : waits()) {
    if (!wait.semaphore->reached(wait.value)) {
      fence.insert(Access::wrap<Semaphore>(wait.semaphore).at(wait.value));
    }
  }
  return fence;
}

void CommandOperation::drop_resources() {
  if (in_gate_) {
    scheduler().gate().leave();
  }
  for (BoundSlot& slot : slots_) {
    slot = {};
  }
  lowered_ = nullptr;
  timing_ = nullptr;
  code_ = nullptr;
}

Contents CommandOperation::contents() const {
  // The timing is written at hand-over, so it is safe to read only once the driver has had it.
  return {HY_OPERATION_COMMANDS, slots_, commands_, origin_,
          is_queued() || ran_divided_ ? timing_.get() : nullptr};
}

}  // namespace halyard::detail
