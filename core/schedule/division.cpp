#include "schedule/division.hpp"

#include "sync/watch.hpp"

namespace halyard::detail {
namespace {

// Enough that the device seldom waits for the next ones, and few enough to take little memory.
constexpr size_t parts_ahead = 32;

// Layers have seen the commands in the whole, so a part shows none.
class DividedPart final : public Operation {
 public:
  DividedPart(const SubmitArgs& args, Arena& arena, const hy_submission& whole,
              std::span<const hy_command> commands, std::shared_ptr<const void> owner)
      : Operation(args, arena), owner_(std::move(owner)) {
    submission().commands = commands.data();
    submission().command_count = commands.size();
    submission().slots = whole.slots;
    submission().slot_count = whole.slot_count;
  }

 private:
  void start() override { enqueue(); }
  void drop_resources() override { owner_ = nullptr; }
  Contents contents() const override { return {HY_OPERATION_COMMANDS}; }

  std::shared_ptr<const void> owner_;
};

// The wait between two parts does the work of a barrier at the edge of either.
std::span<const hy_command> take_part(std::span<const hy_command>& rest, size_t most) {
  while (!rest.empty() && rest.front().kind == HY_COMMAND_BARRIER) {
    rest = rest.subspan(1);
  }
  std::span part = rest.first(std::min(rest.size(), most));
  rest = rest.subspan(part.size());
  while (!part.empty() && part.back().kind == HY_COMMAND_BARRIER) {
    part = part.first(part.size() - 1);
  }
  return part;
}

// It deletes itself at the end.
class Division final : public CascadeStep {
 public:
  Division(Scheduler& scheduler, const hy_submission& whole, Fence wait,
           std::shared_ptr<const void> owner, std::function<void(const Status&)> ended)
      : scheduler_(scheduler),
        whole_(whole),
        rest_(whole.commands, whole.command_count),
        last_(std::move(wait)),
        owner_(std::move(owner)),
        ended_(std::move(ended)) {}

 private:
  void run() override {
    if (outcome_.ok() && !rest_.empty()) {
      outcome_ = catch_bad_alloc([this] { return submit_parts(); });
      try {
        continue_after(last_, [this](const Status& status) {
          outcome_ = status.ok() ? outcome_ : status;
          const Cascade cascade(Cascade::Origin::driver);
          Cascade::schedule(*this);
        });
        return;
      } catch (const std::bad_alloc&) {
        outcome_ = Status::out_of_host_memory();
      }
    }
    // The owner goes first, so that the operation's buffers are free once it signals.
    owner_ = nullptr;
    ended_(outcome_);
    delete this;
  }

  // Each part has a semaphore of its own, since a failure would fail all the values of a shared
  // one, even those of parts that are still running.
  Status submit_parts() {
    const uint32_t most = scheduler_.backend().description().limits.max_commands;
    for (size_t count = 0; count < parts_ahead && !rest_.empty(); ++count) {
      Fence done = Semaphore::create().at(1);
      const SubmitArgs args = {scheduler_, whole_.queue, last_, done, SubmitArgs::From::core};
      HALYARD_TRY(Operation::make<DividedPart>(args, 0, whole_, take_part(rest_, most), owner_)
                      ->submit(args));
      last_ = std::move(done);
    }
    return {};
  }

  Scheduler& scheduler_;
  const hy_submission& whole_;
  std::span<const hy_command> rest_;
  Fence last_;
  Status outcome_;
  std::shared_ptr<const void> owner_;
  std::function<void(const Status&)> ended_;
};

}  // namespace

void run_divided(Scheduler& scheduler, const hy_submission& whole, Fence wait,
                 std::shared_ptr<const void> owner, std::function<void(const Status&)> ended) {
  Cascade::schedule(
      *new Division(scheduler, whole, std::move(wait), std::move(owner), std::move(ended)));
}

}  // namespace halyard::detail
