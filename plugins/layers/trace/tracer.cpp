#include "trace/tracer.hpp"

#include <algorithm>
#include <cstdio>

namespace halyard::trace {

std::string problem_of(hy_layer_outcome outcome) {
  return outcome.code == 0 ? "" : formats::printable(*outcome.message ? outcome.message : "failed");
}

Tracer::Tracer(const char* file, bool profiles) {
  if (profiles) {
    profile_.emplace();
  }
  if (file) {
    drawing_.emplace(file, names_);
  }
}

void Tracer::finish(const plugin::RunOutcome& run) {
  if (profile_) {
    std::fputs(profile_->text().c_str(), stderr);
  }
  if (drawing_) {
    for (auto& [id, operation] : operations_) {
      // An unfinished operation signals nothing. If it never started, its slice shows how long it
      // has been held.
      operation.signals.clear();
      const bool started = operation.started != 0;
      operation.started = started ? operation.started : operation.submitted;
      drawing_->draw(operation, now(), started ? "still running" : "still held");
    }
    drawing_->finish(run);
  }
}

void Tracer::introduce(const hy_layer_object& object) {
  names_.introduce(object);
  if (drawing_) {
    drawing_->introduce(object);
  }
}

void Tracer::renamed(uint64_t object, const char* text) {
  names_.rename(object, text);
  if (drawing_) {
    drawing_->renamed(object);
  }
}

void Tracer::destroyed(uint64_t object) {
  names_.forget(object);
  if (drawing_) {
    drawing_->forget(object);
  }
}

void Tracer::submit(const hy_layer_operation& submitted, uint64_t time, bool in_start_up) {
  Operation& operation = operations_[submitted.id];
  operation.id = submitted.id;
  operation.device = submitted.device;
  operation.queue = submitted.queue;
  operation.by_core = (submitted.flags & HY_OPERATION_BY_CORE) != 0;
  operation.in_start_up = in_start_up;
  operation.submitted = time;
  operation.commands.reserve(submitted.command_count);
  for (uint32_t index = 0; index < submitted.command_count; ++index) {
    operation.commands.push_back({submitted.commands[index].kind, names_.kernel(submitted, index)});
  }
  if (!drawing_) {
    return;
  }
  operation.name = name_of(submitted, operation);
  if (submitted.description) {
    operation.subject = submitted.description;
  } else if (submitted.kind != HY_OPERATION_COMMANDS && submitted.slot_count > 0) {
    operation.subject = std::to_string(submitted.slots->length)
                            .append(" bytes of ")
                            .append(names_.of(submitted.slots->buffer));
    if (submitted.file != 0) {
      operation.subject.append(", ").append(names_.of(submitted.file));
    }
  }
  for (const hy_layer_timepoint& wait : std::span(submitted.waits, submitted.wait_count)) {
    operation.waits.push_back({wait});
  }
  operation.signals.assign(submitted.signals, submitted.signals + submitted.signal_count);
  drawing_->expect(operation);
}

std::string Tracer::name_of(const hy_layer_operation& submitted, const Operation& operation) const {
  if (names_.is_named(submitted.command_buffer)) {
    return names_.of(submitted.command_buffer);
  }
  if (operation.commands.size() != 1) {
    return plugin::operation_word(submitted);
  }
  const Operation::Command& only = operation.commands.front();
  return only.kernel ? *only.kernel : plugin::command_word(only.kind);
}

void Tracer::start(uint64_t id, uint64_t time, bool in_core) {
  if (const auto found = operations_.find(id); found != operations_.end()) {
    found->second.started = time;
    found->second.runs_in_core |= in_core;
  }
}

void Tracer::timed(uint64_t id, std::span<const hy_layer_interval> intervals) {
  if (const auto found = operations_.find(id); found != operations_.end()) {
    found->second.intervals.assign(intervals.begin(), intervals.end());
  }
}

void Tracer::ran_job(const hy_layer_activity& job) {
  if (const auto found = operations_.find(job.operation); found != operations_.end()) {
    found->second.thread_times.add(job.time);
  }
}

void Tracer::complete(uint64_t id, hy_layer_outcome outcome, uint64_t time) {
  const auto ended = operations_.extract(id);
  if (!ended) {
    return;
  }
  if (profile_ && outcome.code == 0) {
    add_to_profile(ended.mapped(), time);
  }
  if (outcome.flags & HY_OUTCOME_REFUSED) {
    ended.mapped().signals.clear();
  }
  if (drawing_) {
    drawing_->draw(ended.mapped(), time, problem_of(outcome));
  }
}

void Tracer::add_to_profile(const Operation& operation, uint64_t ended) {
  const Profile::Device device = {operation.in_start_up, names_.of(operation.device),
                                  operation.device};
  const bool on_device_clock = !operation.intervals.empty();
  // For an emulated command, either the whole or the core's parts are timed. Only the timed one is
  // counted, so that the command counts once.
  if (!on_device_clock && (operation.by_core || operation.runs_in_core)) {
    return;
  }
  if (!on_device_clock && operation.commands.size() > 1) {
    profile_->add(device, "(command buffer)", ended - operation.started, false);
    return;
  }
  for (size_t index = 0; index < operation.commands.size(); ++index) {
    const Operation::Command& command = operation.commands[index];
    const hy_layer_interval time =
        on_device_clock ? operation.intervals[index] : hy_layer_interval{operation.started, ended};
    if (command.kind == HY_COMMAND_BARRIER) {
      continue;
    }
    const std::optional<uint64_t> worked =
        on_device_clock ? operation.thread_times.within(time) : std::nullopt;
    profile_->add(
        device,
        command.kernel ? *command.kernel : fmt::format("({})", plugin::command_word(command.kind)),
        worked.value_or(time.end - std::min(time.begin, time.end)), on_device_clock);
  }
}

}  // namespace halyard::trace
