#include "channels/stages.hpp"

#include "channels/collective_operation.hpp"
#include "schedule/submit_commands.hpp"

namespace halyard::detail {
namespace {

Result<std::vector<CheckedCollective>> check_stages(const SubmitArgs& args,
                                                    const Recording& recording, List<Range> table) {
  std::vector<CheckedCollective> collectives;
  for (const Recording::Stage& stage : recording.stages) {
    if (stage.commands) {
      HALYARD_TRY(check_recording(args, *Access::state(stage.commands), table));
    }
    for (const auto& [channel, collective] : stage.collectives) {
      HALYARD_ASSIGN(collectives.emplace_back(),
                     check_collective(args.scheduler.backend(), channel, collective, table));
    }
  }
  return collectives;
}

// Returns a new fence with one entry for each operation of the stage.
Fence ends_of(const Recording::Stage& stage) {
  Fence ends;
  for (size_t i = stage.commands ? 0 : 1; i <= stage.collectives.size(); ++i) {
    ends.insert(Semaphore::create().at(1));
  }
  return ends;
}

}  // namespace

Status submit_stages(const SubmitArgs& args, const Recording& recording, List<Range> table) {
  HALYARD_ASSIGN(std::vector<CheckedCollective> collectives, check_stages(args, recording, table));
  // The barrier that gives the caller's signal is submitted first. After that, a closed device or a
  // layer that refuses a part can only make that signal fail.
  const Fence last = ends_of(recording.stages.back());
  // A device that is lost or closed refuses every part, and each collective breaks its channel.
  Status admitted = submit_barrier({args.scheduler, args.queue, last, args.signal});
  if (!admitted.ok() && args.scheduler.check_usable().ok()) {
    return admitted;
  }

  auto next_collective = collectives.begin();
  Fence wait = args.wait;
  for (const Recording::Stage& stage : recording.stages) {
    Fence ends = &stage == &recording.stages.back() ? last : ends_of(stage);
    auto next_end = ends.timepoints().begin();
    const auto submit_part = [&](const auto& submit) {
      const Fence end = *next_end++;
      Status submitted = submit(SubmitArgs{args.scheduler, args.queue, wait, end});
      if (!submitted.ok()) {
        end.fail(submitted);
      }
      return submitted;
    };
    for (const auto& recorded : stage.collectives) {
      const Channel& channel = recorded.first;
      const Status submitted = submit_part([&](const SubmitArgs& part) {
        return submit_collective(part, channel, std::move(*next_collective++));
      });
      if (!submitted.ok()) {
        Access::state(channel)->fail_next_position(submitted);
      }
    }
    if (stage.commands) {
      std::ignore = submit_part([&](const SubmitArgs& part) {
        return submit_unstaged(part, Access::state(stage.commands), table);
      });
    }
    wait = std::move(ends);
  }
  return admitted;
}

}  // namespace halyard::detail
