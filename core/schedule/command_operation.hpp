// An operation that has a driver run commands.
#pragma once

#include <optional>

#include "commands/lowering.hpp"
#include "schedule/scheduler.hpp"

namespace halyard::detail {

// Returns an error if the commands run kernels and the queue cannot. `needs` is Encoder::needs.
Status check_queue_suits(const SubmitArgs& args, uint32_t needs);

// At hand-over, the operation resolves its slots to storage, has its commands timed and lowered if
// that is needed, and goes to its native queue. Commands that the queue cannot take go to the
// scheduler's CommandEmulator instead.
class CommandOperation : public Operation {
 public:
  static size_t room_for_slots(size_t count) {
    return Arena::room_for<BoundSlot>(count) + Arena::room_for<hy_span>(count);
  }

  // `rest` receives what is left of the arena, for the caller's use.
  CommandOperation(const SubmitArgs& args, Arena& arena, size_t slot_count, Arena& rest);

  // The submitter fills in the operation with these.
  std::span<BoundSlot> bound_slots() { return slots_; }
  // `code` keeps the commands and their kernels valid.
  void keep(std::shared_ptr<const void> code) { code_ = std::move(code); }
  void set_commands(std::span<const hy_command> commands);
  void set_origin(CommandOrigin origin) { origin_ = origin; }
  void set_prepared(void** cell) { submission().prepared = cell; }
  void set_gate_mode(GateMode mode) { gate_mode_ = mode; }

  // As `submit`, for commands that the queue may not be able to take. `needs` is Encoder::needs.
  Status check_and_submit(const SubmitArgs& args, uint32_t needs);

 protected:
  ~CommandOperation() override;

  bool needs_emulation() const { return emulation_.has_value(); }
  // If this fails for a reason that emulation can get round, needs_emulation turns true.
  Status prepare_submission();
  void send_to_queue();

 private:
  using Reason = CommandEmulator::Reason;

  void start() override;
  void emulate();
  void enqueue_or_divide();
  Fence covered_waits() const;
  void drop_resources() override;
  Contents contents() const override;

  std::optional<Reason> emulation_;
  GateMode gate_mode_ = GateMode::shared;
  bool in_gate_ = false;
  std::atomic<bool> ran_divided_ = false;
  std::span<BoundSlot> slots_;
  hy_span* spans_;
  std::span<const hy_command> commands_;  // as they were given; the submission's may be rewritten
  CommandOrigin origin_;
  std::shared_ptr<const void> code_;
  std::shared_ptr<Lowered> lowered_;
  std::shared_ptr<Timing> timing_;
};

}  // namespace halyard::detail
