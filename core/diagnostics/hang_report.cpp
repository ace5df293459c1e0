#include "diagnostics/hang_report.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "halyard/debug.hpp"
#include "schedule/scheduler.hpp"
#include "support/text.hpp"
#include "sync/watch.hpp"

namespace halyard {
namespace detail {
namespace {

// A report shows only the two ends of a longer chain of waits.
constexpr size_t steps_at_each_end = 6;
constexpr size_t most_kernels_named = 3;

std::string in_quotes(std::string_view name) { return fmt::format("{:?}", name); }

std::string label(const Identity& identity, std::string_view kind) {
  const std::string name = identity.name();
  return name.empty() ? fmt::format("{} {}", kind, identity.id()) : in_quotes(name);
}

std::string label(const SemaphoreState& semaphore) {
  return label(semaphore.identity(), "semaphore");
}

std::string label(const Scheduler& scheduler) {
  const Backend& device = scheduler.backend();
  const std::string name = device.identity().name();
  return name.empty() ? device.uri() : fmt::format("{} ({})", in_quotes(name), device.uri());
}

std::string describe_command_buffer(const Contents& contents) {
  std::vector<std::string> names;
  for (const hy_command& command : contents.commands) {
    const KernelState* kernel = contents.origin.kernel_of(command);
    if (kernel && std::ranges::count(names, in_quotes(kernel->name)) == 0) {
      names.push_back(in_quotes(kernel->name));
      if (names.size() > most_kernels_named) {
        names.back() = "...";
        break;
      }
    }
  }
  const Recording* recording = contents.origin.recording;
  return fmt::format("{} ({})",
                     recording ? label(recording->identity, "command buffer") : "a transfer",
                     names.empty() ? counted(contents.commands.size(), "command") : listed(names));
}

std::string describe_contents(const Operation& operation) {
  const Contents contents = operation.contents();
  const auto buffer = [&](uint32_t slot) {
    return label(contents.slots[slot].buffer->identity(), "buffer");
  };
  switch (contents.kind) {
    case HY_OPERATION_ALLOCATE:
      return fmt::format("the allocation of {} ({} bytes)", buffer(0), contents.slots[0].length);
    case HY_OPERATION_FREE:
      return "the free of " + buffer(0);
    case HY_OPERATION_HOST_CALL:
      return "a host call";
    case HY_OPERATION_COLLECTIVE:
      return operation.as_collective()->description();
    case HY_OPERATION_FILE_READ:
      return fmt::format("a read of {} into {}", in_quotes(contents.file->name()), buffer(0));
    case HY_OPERATION_FILE_WRITE:
      return fmt::format("a write of {} to {}", buffer(0), in_quotes(contents.file->name()));
    default:
      break;
  }
  if (contents.origin.recording || contents.commands.size() > 1) {
    return describe_command_buffer(contents);
  }
  if (contents.commands.empty()) {
    return "a barrier";
  }
  const hy_command& command = contents.commands.front();
  if (const KernelState* kernel = contents.origin.kernel_of(command)) {
    return "a dispatch of " + in_quotes(kernel->name);
  }
  switch (command.kind) {
    case HY_COMMAND_FILL:
      return "a fill of " + buffer(command.as.fill.target.slot);
    case HY_COMMAND_UPDATE:
      return "an update of " + buffer(command.as.update.target.slot);
    case HY_COMMAND_COPY:
      return fmt::format("a copy from {} to {}", buffer(command.as.copy.source.slot),
                         buffer(command.as.copy.target.slot));
    default:
      return "a wait for imported work";
  }
}

std::string describe_operation(Operation& operation) {
  const Operation::Pin pin(operation);
  if (!pin) {
    return "work that has just ended";
  }
  return fmt::format("{} on queue {} of {}", describe_contents(operation), operation.queue(),
                     label(operation.scheduler()));
}

// Why a chain of waits ends where it does.
struct Ending {
  std::string verdict;
  std::string detail;  // a last line, or empty
};

Ending on_the_device(Operation& operation) {
  const std::string device = label(operation.scheduler());
  if (!operation.is_accepted()) {
    return {fmt::format("work is stuck or still running on {}", device),
            "the driver has not taken it: it is busy, or its submit has not returned"};
  }
  const uint64_t serial = operation.timepoint().serial;
  std::string detail =
      fmt::format("the driver has it as serial {}, and has not completed it", serial);
  const Ref<> oldest = operation.scheduler().queue(operation.queue()).oldest();
  if (oldest && oldest->timepoint().serial < serial) {
    detail += fmt::format(", nor serial {}, which is {}", oldest->timepoint().serial,
                          describe_operation(*oldest));
  }
  return {fmt::format("work is stuck or still running on {}", device), detail};
}

Ending on_its_channel(const CollectiveView& collective) {
  if (const Ref<> earlier = collective.held_up_by()) {
    return {
        "a collective waits for its turn",
        "an earlier one on its channel has not started, which is " + describe_operation(*earlier)};
  }
  const uint32_t rank = collective.awaited_rank();
  return {rank == no_rank ? "a collective has not ended"
                          : fmt::format("a collective waits for rank {}", rank),
          {}};
}

// Explains an operation that waits for no semaphore, and yet has not finished.
Ending why_unfinished(Operation& operation) {
  const Operation::Pin pin(operation);
  if (!pin) {
    return {"the work has just ended", {}};
  }
  if (operation.waits_for_memory()) {
    return {fmt::format("{} is out of memory", label(operation.scheduler())),
            "it waits for submitted frees to make room"};
  }
  if (operation.is_queued()) {
    return on_the_device(operation);
  }
  switch (operation.contents().kind) {
    case HY_OPERATION_HOST_CALL:
      return {"a host call has not returned", {}};
    case HY_OPERATION_COLLECTIVE:
      return on_its_channel(*operation.as_collective());
    case HY_OPERATION_FILE_READ:
    case HY_OPERATION_FILE_WRITE:
      return {"a file transfer has not ended", {}};
    default:
      return {"work is still running in the core", {}};
  }
}

// Follows a chain from each wait to the operation that should signal it, until it finds the cause.
class ChainFollower {
 public:
  using Need = WaitGraph::Need;

  explicit ChainFollower(const WaitGraph& graph) : graph_(graph) {}

  // Chooses the need to follow. If all are awaited, one that can never be met is preferred. If any
  // would do, one that will be met is preferred.
  const Need& choose(std::span<const Need> needs, bool any = false) const {
    const auto found = std::ranges::find_if(
        needs, [&](const Need& need) { return graph_.will_be_met(need) == any; });
    return found == needs.end() ? needs.front() : *found;
  }

  void explain(const Need& start, Explanation& explanation) {
    const Ending ending = follow(&start);
    explanation.cause = ending.verdict;
    for (size_t i = 0; i < steps_.size(); ++i) {
      const WaitGraph::Node* node = steps_[i].source.node;
      explanation.blamed.insert(node ? &*node->operation : nullptr);
      if (i < steps_at_each_end || i + steps_at_each_end >= steps_.size()) {
        explanation.cause += "\n  " + describe_step(i);
      } else if (i == steps_at_each_end) {
        explanation.cause += fmt::format(
            "\n  ... {} ...", counted(steps_.size() - 2 * steps_at_each_end, "more step"));
      }
    }
    if (!ending.detail.empty()) {
      explanation.cause += "\n  " + ending.detail;
    }
  }

 private:
  struct Hop {
    const Need* need;
    WaitGraph::Source source;
  };

  Ending follow(const Need* need) {
    std::unordered_map<const WaitGraph::Node*, size_t> seen;
    for (;;) {
      const WaitGraph::Source source = graph_.source_of(*need);
      steps_.push_back({need, source});
      if (!source.node) {
        return unsignalled({});
      }
      if (const auto [first, is_new] = seen.emplace(source.node, steps_.size() - 1); !is_new) {
        return close_cycle(first->second);
      }
      if (source.node->needs.empty()) {
        return why_unfinished(*source.node->operation);
      }
      need = &choose(source.node->needs);
    }
  }

  // Explains a chain that has returned to an earlier step. If the cycle passes through a higher
  // value than the one awaited, the real cause is a missing signal. One example is a timeline whose
  // first value the host has not signalled yet.
  Ending close_cycle(size_t first) {
    const Need& into = *steps_[first].need;
    const Need& back = *steps_.back().need;
    const bool enters_as_it_closes = into.semaphore == back.semaphore && into.value == back.value;
    for (size_t i = enters_as_it_closes ? first : first + 1; i < steps_.size(); ++i) {
      if (const WaitGraph::Source higher = steps_[i].source; higher.value > steps_[i].need->value) {
        steps_.resize(i + 1);
        steps_.back().source = {};
        return unsignalled(
            fmt::format("the signal of {} would do, but it waits for this itself", higher.value));
      }
    }
    return {fmt::format("a cycle of {} can never finish",
                        counted(steps_.size() - 1 - first, "operation")),
            fmt::format("that is the operation of step {} again", first + 1)};
  }

  Ending unsignalled(std::string detail) const {
    const Need& need = *steps_.back().need;
    if (need.semaphore->is_over(need.value)) {
      return {"the work has just ended", {}};
    }
    if (need.semaphore->stands_for_ranks()) {
      return {"another rank has not made the same call", {}};
    }
    return {fmt::format("nobody will signal {} to {}, unless the host does", label(*need.semaphore),
                        need.value),
            std::move(detail)};
  }

  std::string describe_step(size_t index) const {
    const auto& [need, source] = steps_[index];
    std::string line = fmt::format("{}. ", index + 1);
    if (index > 0) {
      line += need->in_call ? "it has started, and waits for " : "it waits for ";
    }
    line += fmt::format("{} = {} (now {}), which ", label(*need->semaphore), need->value,
                        need->semaphore->value());
    if (!source.node) {
      return line + "no submitted operation signals";
    }
    if (source.value > need->value) {
      line += fmt::format("as {} ", source.value);
    }
    return line + "should come from " + describe_operation(*source.node->operation);
  }

  const WaitGraph& graph_;
  std::vector<Hop> steps_;
};

std::string rise_to(const SemaphoreState& semaphore, uint64_t value) {
  const std::string name = semaphore.identity().name();
  return fmt::format("{} to go from {} to {}", name.empty() ? "a semaphore" : in_quotes(name),
                     semaphore.value(), value);
}

// A token bucket that limits how many operations one thread's timeouts may examine. Examining an
// operation takes about a third of a microsecond.
class WalkBudget {
 public:
  size_t limit() {
    asked_ = Clock::now();
    spent_until_ = std::clamp(spent_until_, asked_ - 2 * most * interval, asked_);
    return std::clamp((asked_ - spent_until_) / interval, least, most);
  }

  // The time that was spent examining the operations earns no new budget.
  void spend(size_t operations) {
    spent_until_ += static_cast<int64_t>(operations) * interval + (Clock::now() - asked_);
  }

 private:
  static constexpr int64_t least = 16;
  // The budget can save up twice this, because the last slice of a long wait may be short.
  static constexpr int64_t most = 1000;
  static constexpr std::chrono::microseconds interval{10};  // the time that earns one operation

  Clock::time_point asked_;
  Clock::time_point spent_until_ = Clock::time_point::min();
};

Explanation explain_within(std::span<const Timepoint> entries, bool any, WalkBudget* budget) {
  const std::vector<WaitGraph::Need> needs = pending_needs(entries);
  if (needs.empty()) {
    return {};
  }
  const size_t limit = budget ? budget->limit() : SIZE_MAX;
  const WaitGraph graph(needs, nullptr, limit);
  if (budget) {
    budget->spend(graph.size());
  }
  if (!graph.is_whole()) {
    return {rise_to(*needs.front().semaphore, needs.front().value),
            fmt::format("more than {} operations are pending, and a hang timeout would follow them",
                        limit)};
  }
  ChainFollower follower(graph);
  const WaitGraph::Need& need = follower.choose(needs, any);
  Explanation explanation = {rise_to(*need.semaphore, need.value)};
  follower.explain(need, explanation);
  return explanation;
}

}  // namespace

std::string describe_rise(const Timepoint& entry) {
  return rise_to(semaphore_of(entry), entry.value);
}

Explanation explain_wait(std::span<const Timepoint> entries, bool any) {
  return explain_within(entries, any, nullptr);
}

Explanation explain_timeout(std::span<const Timepoint> entries, bool any) {
  thread_local WalkBudget budget;
  return explain_within(entries, any, &budget);
}

Explanation explain_operation(Operation& operation) {
  const WaitGraph graph({}, &operation, SIZE_MAX);
  Explanation explanation = {describe_operation(operation), {}, {&operation}};
  if (const std::vector<WaitGraph::Need>& needs = graph.node_of(operation).needs; !needs.empty()) {
    ChainFollower follower(graph);
    follower.explain(follower.choose(needs), explanation);
  } else {
    const Ending ending = why_unfinished(operation);
    explanation.cause = ending.verdict + (ending.detail.empty() ? "" : "\n  ") + ending.detail;
  }
  return explanation;
}

}  // namespace detail

bool any_will_be_reached(List<Timepoint> timepoints) {
  if (!detail::check_process(timepoints).ok()) {
    return false;
  }
  const std::vector<detail::WaitGraph::Need> needs = detail::pending_needs(timepoints);
  const detail::WaitGraph graph(needs, nullptr, SIZE_MAX);
  return std::ranges::any_of(needs, [&](const auto& need) { return graph.will_be_met(need); });
}

std::string explain(const Fence& fence) {
  if (const Status usable = detail::check_process(fence.timepoints()); !usable.ok()) {
    return usable.message();
  }
  for (const Timepoint& entry : fence.timepoints()) {
    if (const auto& semaphore = detail::semaphore_of(entry); semaphore.failed_before(entry.value)) {
      return fmt::format("{} has failed: {}", detail::label(semaphore),
                         semaphore.failure().message());
    }
  }
  const detail::Explanation explanation = detail::explain_wait(fence.timepoints(), false);
  return explanation.subject.empty() ? "the fence is reached" : explanation.cause;
}

}  // namespace halyard
