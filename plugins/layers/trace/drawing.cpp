#include "trace/drawing.hpp"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>

#include "formats/layer_output/printable.hpp"

namespace halyard::trace {
namespace {

constexpr size_t most_listed = 4;

// Converts the device's times to the host's clock by adding an offset. The offset changes only as
// far as is needed to put the times within the bounds. So it stays 0 if both use the same clock,
// and follows the drift if they do not.
hy_layer_interval align(std::span<hy_layer_interval> intervals, hy_layer_interval bounds,
                        uint64_t& offset) {
  const auto is_before = [](uint64_t one, uint64_t other) {
    return static_cast<int64_t>(one - other) < 0;
  };
  if (is_before(intervals.front().begin + offset, bounds.begin)) {
    offset = bounds.begin - intervals.front().begin;
  }
  if (is_before(bounds.end, intervals.back().end + offset)) {
    offset = bounds.end - intervals.back().end;
  }
  for (hy_layer_interval& interval : intervals) {
    interval.begin = std::clamp(interval.begin + offset, bounds.begin, bounds.end);
    interval.end = std::clamp(interval.end + offset, interval.begin, bounds.end);
  }
  return {intervals.front().begin, std::max(intervals.front().begin, intervals.back().end)};
}

}  // namespace

uint64_t now() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

Drawing::Drawing(std::string path, const plugin::Names& names)
    : names_(names), output_(std::move(path)), scope_row_(process_track, "scopes") {
  packets_.declare_clock(now());
  packets_.declare_process(process_track, ::getpid(),
                           formats::printable(program_invocation_short_name));
}

void Drawing::introduce(const hy_layer_object& object) {
  if (object.kind == HY_OBJECT_SEMAPHORE) {
    semaphores_.emplace(object.id, Semaphore{plugin::Timeline<Signal, Signal*>(object.value)});
  } else if (object.kind == HY_OBJECT_EXECUTABLE) {
    threads_.add_kernels(object);
  }
}

void Drawing::renamed(uint64_t object) {
  if (const auto found = semaphores_.find(object); found != semaphores_.end()) {
    found->second.name.clear();
  }
}

void Drawing::forget(uint64_t object) {
  if (semaphores_.erase(object) == 0 && devices_.erase(object) == 0) {
    threads_.remove_kernels(object);
  }
}

// A device's track is declared at its first use, so that it gets a name set after opening.
Drawing::Device& Drawing::device(uint64_t id) {
  Device& device = devices_[id];
  if (device.track == 0) {
    device.track = new_id();
    // Perfetto would merge two devices that have the same name.
    packets_.declare_track(device.track, process_track,
                           fmt::format("{} (device {}){}", names_.of(id), id, device.versions));
  }
  return device;
}

std::string Drawing::name_of(hy_layer_timepoint timepoint) {
  const auto found = semaphores_.find(timepoint.semaphore);
  std::string name_if_destroyed;
  std::string& name = found == semaphores_.end() ? name_if_destroyed : found->second.name;
  if (name.empty()) {
    name = names_.of(timepoint.semaphore) + " = ";
  }
  const fmt::format_int value(timepoint.value);
  std::string text;
  text.reserve(name.size() + value.size());
  text.append(name).append(value.data(), value.size());
  return text;
}

std::string Drawing::list_of(std::span<const hy_layer_timepoint> timepoints) {
  if (timepoints.size() == 1) {
    return name_of(timepoints.front());
  }
  std::string list;
  for (const auto& timepoint : timepoints.first(std::min(timepoints.size(), most_listed))) {
    list += (list.empty() ? "" : ", ") + name_of(timepoint);
  }
  return timepoints.size() > most_listed
             ? fmt::format("{} and {} more", list, timepoints.size() - most_listed)
             : list;
}

Signal Drawing::signal_for(hy_layer_timepoint timepoint) {
  auto& timeline = semaphores_.at(timepoint.semaphore).timeline;
  const Signal* signal = timeline.find(timepoint.value);
  return signal && !timeline.is_forgotten(timepoint.value) ? *signal : Signal();
}

// Perfetto chains the slices that share an arrow's id, so each waiter needs a start of its own.
uint64_t Drawing::start_arrow(Signal signal, const std::string& name) {
  const uint64_t arrow = new_id();
  packets_.instant(signal.track, signal.time, name, {.arrow_out = arrow});
  return arrow;
}

void Drawing::signal(hy_layer_timepoint timepoint, bool failed, Signal source) {
  auto& timeline = semaphores_.at(timepoint.semaphore).timeline;
  const auto tell = [&](Signal* waiter) { *waiter = source; };
  if (failed) {
    timeline.fail(source, tell);
  } else {
    timeline.reach(timepoint.value, source, tell);
  }
}

void Drawing::expect(Operation& operation) {
  for (Operation::Wait& wait : operation.waits) {
    wait.name = name_of(wait.timepoint);
    wait.signal = signal_for(wait.timepoint);
    auto& timeline = semaphores_.at(wait.timepoint.semaphore).timeline;
    if (!timeline.is_reached(wait.timepoint.value)) {
      timeline.add_waiter(wait.timepoint.value, &wait.signal);
    }
  }
}

void Drawing::draw(Operation& operation, uint64_t ended, const std::string& problem) {
  hy_layer_interval time = {operation.started != 0 ? operation.started : ended, ended};
  std::vector<hy_layer_timepoint> unmet;
  for (Operation::Wait& wait : operation.waits) {
    // A semaphore that was already reached at submission may have been destroyed since.
    if (const auto found = semaphores_.find(wait.timepoint.semaphore); found != semaphores_.end()) {
      found->second.timeline.remove_waiter(wait.timepoint.value, &wait.signal);
      if (!found->second.timeline.is_reached(wait.timepoint.value)) {
        unmet.push_back(wait.timepoint);
      }
    }
    if (wait.signal.track != 0) {
      // The operation may have been handed to the device long before its producer ended.
      time.begin = std::max(time.begin, wait.signal.earliest + 1);
    }
  }
  time.end = std::max(time.begin, time.end);
  Device& owner = device(operation.device);
  if (!operation.intervals.empty()) {
    time = align(operation.intervals, time, owner.clock_offset);
  }
  time.end = std::max(time.begin + 1, time.end);
  std::vector<uint64_t> arrows;
  for (const Operation::Wait& wait : operation.waits) {
    if (const Signal source = wait.signal; source.track != 0) {
      const uint64_t sent = std::clamp(time.begin - 1, source.earliest, source.time);
      arrows.push_back(start_arrow({source.track, sent}, wait.name));
    }
  }

  if (!owner.queues.contains(operation.queue)) {
    owner.queues.try_emplace(operation.queue, owner.track,
                             fmt::format("queue {}", operation.queue));
  }
  Row& queue = owner.queues.at(operation.queue);
  const Track track = queue.acquire(packets_, time.begin);
  packets_.begin(track, time.begin, operation.name,
                 {.notes = {{"operation", operation.id},
                            {"clock", operation.intervals.empty() ? "host" : "device"},
                            {"queued_ns", time.begin - std::min(time.begin, operation.submitted)},
                            {"signals", list_of(operation.signals)},
                            {"unmet_waits", list_of(unmet)},
                            {"subject", operation.subject},
                            {"made_by", operation.by_core ? "core" : ""},
                            {"problem", problem}},
                  .arrows_in = arrows});
  if (operation.commands.size() > 1) {
    draw_commands(operation, track);
  }
  packets_.end(track, time.end);
  queue.release(track, time.end);
  const Signal source = {track, time.end - 1,
                         operation.commands.empty() ? time.begin : time.end - 1};
  for (const hy_layer_timepoint& timepoint : operation.signals) {
    signal(timepoint, !problem.empty(), source);
  }
}

// Commands that were timed together share a slice.
void Drawing::draw_commands(const Operation& operation, Track track) {
  const std::vector<hy_layer_interval>& intervals = operation.intervals;
  uint64_t drawn_until = 0;
  std::string name;
  for (size_t first = 0, next = 0; first < intervals.size(); first = next) {
    const hy_layer_interval time = intervals[first];
    uint64_t count = 0;
    name.clear();
    for (; next < intervals.size() && intervals[next].begin == time.begin &&
           intervals[next].end == time.end;
         ++next) {
      const Operation::Command& command = operation.commands[next];
      if (command.kind != HY_COMMAND_BARRIER && ++count <= most_listed) {
        name += count > 1 ? " + " : "";
        name += command.kernel ? command.kernel->c_str() : plugin::command_word(command.kind);
      }
    }
    if (count > most_listed) {
      name += fmt::format(" + {} more", count - most_listed);
    }
    // A faulty clock must not break the nesting.
    const uint64_t begin = std::max({time.begin, drawn_until, intervals.front().begin});
    const uint64_t end = std::min(time.end, intervals.back().end);
    if (count > 0 && begin <= end) {
      packets_.begin(track, begin, name, {{{"command", first}}});
      packets_.end(track, end);
      drawn_until = end;
    }
  }
}

void Drawing::declare_thread(Track track, uint32_t thread, const char* name) {
  packets_.declare_thread(track, ::getpid(), thread, formats::printable(name));
}

void Drawing::host_signal(Moment at, hy_layer_timepoint timepoint, bool failed) {
  packets_.instant(
      at.track, at.time,
      failed ? "fail " + names_.of(timepoint.semaphore) : "signal " + name_of(timepoint));
  signal(timepoint, failed, {at.track, at.time});
}

void Drawing::wait_begin(Moment at, std::span<const hy_layer_timepoint> timepoints, bool any) {
  waiting_threads_.insert(at.track);
  packets_.begin(at.track, at.time, any ? "wait for any" : "wait",
                 {{{"for", list_of(timepoints)}}});
}

void Drawing::wait_end(Moment at, const std::string& problem) {
  if (waiting_threads_.erase(at.track) > 0) {
    packets_.end(at.track, at.time, {{{"problem", problem}}});
  }
}

void Drawing::observed(Moment at, std::span<const hy_layer_timepoint> timepoints) {
  for (const hy_layer_timepoint& timepoint : timepoints) {
    const Signal source = signal_for(timepoint);
    // A loop that polls gets one arrow for each value.
    const bool is_new_value = std::exchange(semaphores_.at(timepoint.semaphore).last_observed,
                                            timepoint.value) != timepoint.value;
    if (source.track != 0 && (is_new_value || waiting_threads_.contains(at.track))) {
      const std::string name = name_of(timepoint);
      const uint64_t arrow = start_arrow(source, name);
      packets_.instant(at.track, std::max(at.time, source.time + 1), "saw " + name,
                       {.arrows_in = {&arrow, 1}});
    }
  }
}

void Drawing::scope_begin(uint64_t scope, const char* name, uint64_t time) {
  const Track track = scopes_[scope] = scope_row_.acquire(packets_, time);
  packets_.begin(track, time, formats::printable(name));
}

void Drawing::scope_end(uint64_t scope, uint64_t time) {
  if (const auto ended = scopes_.extract(scope)) {
    packets_.end(ended.mapped(), time);
    scope_row_.release(ended.mapped(), time);
  }
}

void Drawing::memory(const hy_layer_memory& memory, uint64_t time) {
  Device& owner = device(memory.device);
  auto& [used, reserved] = owner.counters[memory.staging != 0 ? 1 : 0];
  if (used.track == 0) {
    const std::string pool = memory.staging != 0 ? "staging" : "memory";
    packets_.declare_byte_counter(used.track = new_id(), owner.track, pool + " used");
    packets_.declare_byte_counter(reserved.track = new_id(), owner.track, pool + " reserved");
  }
  count(used, time, memory.used);
  count(reserved, time, memory.reserved);
}

void Drawing::measured(uint64_t id, hy_counter counter, uint64_t time) {
  Device& owner = device(id);
  const std::string name = formats::printable(
      *counter.unit != '\0' ? fmt::format("{} ({})", counter.name, counter.unit) : counter.name);
  Track& track = owner.measured[name];
  if (track == 0) {
    packets_.declare_counter(track = new_id(), owner.track, name);
  }
  packets_.measure(track, time, counter.value);
}

void Drawing::set_versions(uint64_t id, const char* driver, const char* firmware) {
  for (const auto& [label, text] : {std::pair("driver", driver), std::pair("firmware", firmware)}) {
    if (*text != '\0') {
      devices_[id].versions += fmt::format(", {} {}", label, formats::printable(text));
    }
  }
}

void Drawing::count(Counter& counter, uint64_t time, uint64_t value) {
  if (std::exchange(counter.value, value) != value) {
    packets_.count(counter.track, time, value);
  }
}

void Drawing::activity(const hy_layer_activity& activity, Track track) {
  threads_.add(packets_, activity, track);
}

void Drawing::finish(const plugin::RunOutcome& run) {
  flush();
  output_.finish(run);
}

}  // namespace halyard::trace
