// The trace layer follows each operation to its end, and then draws it, profiles it, or both.
#include <algorithm>
#include <cstdio>

#include "common/adapter.hpp"
#include "trace/drawing.hpp"
#include "trace/profile.hpp"

namespace halyard::trace {
namespace {

uint32_t timing_of(const hy_layer_options& options, bool profiles) {
  static constexpr std::array<std::string_view, 4> levels = {"none", "operations", "stages",
                                                             "commands"};
  const char* text = options.text(&options, "timing");
  if (!text) {
    return profiles ? HY_TIMING_COMMANDS : HY_TIMING_STAGES;
  }
  const auto level = static_cast<uint32_t>(std::ranges::find(levels, text) - levels.begin());
  if (level == levels.size()) {
    throw plugin::Error(
        HY_INVALID_ARGUMENT,
        fmt::format("the option timing is {}, but must be none, operations, stages or commands",
                    plugin::quoted(text)));
  }
  if (profiles && level != HY_TIMING_COMMANDS) {
    throw plugin::Error(HY_INVALID_ARGUMENT, "a profile needs timing=commands");
  }
  return level;
}

std::string problem_of(hy_layer_outcome outcome) {
  return outcome.code == 0 ? "" : plugin::printable(*outcome.message ? outcome.message : "failed");
}

class Tracer {
 public:
  static constexpr const char* name = "trace";

  explicit Tracer(const hy_layer_options& options) {
    if (plugin::number_option(options, "profile", 1, 0) != 0) {
      profile_.emplace();
    }
    timing_ = timing_of(options, profile_.has_value());
    if (const char* file = options.text(&options, "file")) {
      drawing_.emplace(file, names_);
    } else if (!profile_) {
      throw plugin::Error(HY_INVALID_ARGUMENT,
                          "no output is chosen: give file=PATH or profile=true");
    }
  }

  hy_layer table() const {
    using Hooks = plugin::Adapter<Tracer>;
    hy_layer table = {};
    table.timing = timing_;
    table.introduce = Hooks::notify<&Tracer::introduce>;
    table.renamed = Hooks::notify<&Tracer::renamed>;
    table.destroyed = Hooks::notify<&Tracer::destroyed>;
    table.submit = Hooks::allow<&Tracer::submit>;
    table.hand_over = Hooks::allow<&Tracer::start>;
    table.call_begin = Hooks::notify<&Tracer::call_begin>;
    table.timed = Hooks::notify<&Tracer::timed>;
    table.complete = Hooks::notify<&Tracer::complete>;
    if (drawing_) {
      table.host_signal = Hooks::notify<&Tracer::host_signal>;
      table.wait_begin = Hooks::notify<&Tracer::wait_begin>;
      table.wait_end = Hooks::notify<&Tracer::wait_end>;
      table.observed = Hooks::notify<&Tracer::observed>;
      table.scope_begin = Hooks::notify<&Tracer::scope_begin>;
      table.scope_end = Hooks::notify<&Tracer::scope_end>;
      table.memory = Hooks::notify<&Tracer::memory>;
      table.activity = Hooks::notify_concurrently<&Tracer::activity>;
    }
    return table;
  }

  void finish() {
    if (profile_) {
      std::fputs(profile_->text().c_str(), stderr);
    }
    if (drawing_) {
      for (auto& [id, operation] : operations_) {
        // It signals nothing, and the time for which it was held is what matters.
        operation.signals.clear();
        const bool started = operation.started != 0;
        operation.started = started ? operation.started : operation.submitted;
        drawing_->draw(operation, now(), started ? "still running" : "still held");
      }
      drawing_->finish();
    }
  }

 private:
  void introduce(const hy_layer_object* object) {
    names_.introduce(*object);
    if (drawing_) {
      drawing_->introduce(*object);
    }
  }

  void renamed(uint64_t object, const char* text) { names_.rename(object, text); }

  void destroyed(uint64_t object) {
    names_.forget(object);
    if (drawing_) {
      drawing_->forget(object);
    }
  }

  void submit(const hy_layer_operation* submitted) {
    Operation& operation = operations_[submitted->id];
    operation.id = submitted->id;
    operation.device = submitted->device;
    operation.queue = submitted->queue;
    operation.by_core = (submitted->flags & HY_OPERATION_BY_CORE) != 0;
    operation.submitted = now();
    operation.commands.reserve(submitted->command_count);
    for (uint32_t index = 0; index < submitted->command_count; ++index) {
      operation.commands.push_back(
          {submitted->commands[index].kind, names_.kernel(*submitted, index)});
    }
    if (!drawing_) {
      return;
    }
    operation.name = name_of(*submitted, operation);
    if (submitted->description) {
      operation.subject = submitted->description;
    } else if (submitted->kind != HY_OPERATION_COMMANDS && submitted->slot_count > 0) {
      operation.subject = fmt::format(
          "{} bytes of {}{}", submitted->slots->length, names_.of(submitted->slots->buffer),
          submitted->file != 0 ? ", " + names_.of(submitted->file) : "");
    }
    for (const hy_layer_timepoint& wait : std::span(submitted->waits, submitted->wait_count)) {
      operation.waits.push_back({wait});
    }
    operation.signals.assign(submitted->signals, submitted->signals + submitted->signal_count);
    drawing_->expect(operation);
  }

  std::string name_of(const hy_layer_operation& submitted, const Operation& operation) const {
    if (names_.is_named(submitted.command_buffer)) {
      return names_.of(submitted.command_buffer);
    }
    if (operation.commands.size() != 1) {
      return plugin::operation_word(submitted);
    }
    const Operation::Command& only = operation.commands.front();
    return only.kernel ? *only.kernel : plugin::command_word(only.kind);
  }

  void start(uint64_t id) {
    if (const auto found = operations_.find(id); found != operations_.end()) {
      found->second.started = now();
    }
  }

  void call_begin(uint64_t id) {
    if (const auto found = operations_.find(id); found != operations_.end()) {
      found->second.started = now();
      found->second.runs_in_core = true;
    }
  }

  void timed(uint64_t id, const hy_layer_interval* intervals, uint32_t count) {
    if (const auto found = operations_.find(id); found != operations_.end()) {
      found->second.intervals.assign(intervals, intervals + count);
    }
  }

  void complete(uint64_t id, hy_layer_outcome outcome) {
    const auto ended = operations_.extract(id);
    if (!ended) {
      return;
    }
    const uint64_t time = now();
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

  void add_to_profile(const Operation& operation, uint64_t ended) {
    const Profile::Device device = {names_.of(operation.device), operation.device};
    const bool on_device_clock = !operation.intervals.empty();
    // Of emulated commands, either the whole or its parts are timed, and must count only once.
    if (!on_device_clock && (operation.by_core || operation.runs_in_core)) {
      return;
    }
    if (!on_device_clock && operation.commands.size() > 1) {
      profile_->add(device, "(command buffer)", ended - operation.started, false);
      return;
    }
    for (size_t index = 0; index < operation.commands.size(); ++index) {
      const auto& [kind, kernel] = operation.commands[index];
      const hy_layer_interval time = on_device_clock ? operation.intervals[index]
                                                     : hy_layer_interval{operation.started, ended};
      if (kind != HY_COMMAND_BARRIER) {
        profile_->add(device, kernel ? *kernel : fmt::format("({})", plugin::command_word(kind)),
                      time.end - std::min(time.begin, time.end), on_device_clock);
      }
    }
  }

  void host_signal(hy_layer_timepoint timepoint, hy_layer_outcome outcome) {
    drawing_->host_signal(timepoint, outcome.code != 0);
  }
  void wait_begin(const hy_layer_timepoint* timepoints, uint32_t count, bool any) {
    drawing_->wait_begin({timepoints, count}, any);
  }
  void wait_end(hy_layer_outcome outcome) { drawing_->wait_end(problem_of(outcome)); }
  void observed(const hy_layer_timepoint* timepoints, uint32_t count) {
    drawing_->observed({timepoints, count});
  }
  void scope_begin(uint64_t scope, const char* text) { drawing_->scope_begin(scope, text); }
  void scope_end(uint64_t scope) { drawing_->scope_end(scope); }
  void memory(const hy_layer_memory* memory) { drawing_->memory(*memory); }
  void activity(const hy_layer_activity* activity) { drawing_->threads().add(*activity); }

  uint32_t timing_ = HY_TIMING_NONE;
  plugin::Names names_;
  std::optional<Profile> profile_;
  std::optional<Drawing> drawing_;
  std::map<uint64_t, Operation> operations_;  // those that have not ended
};

}  // namespace
}  // namespace halyard::trace

const hy_layer_plugin* halyard_layer_entry(const hy_host* host, const char* /*name*/) {
  using namespace halyard;
  static constexpr const char* keys[] = {"file", "profile", "timing", nullptr};
  static constexpr hy_layer_plugin table = {sizeof(table), HY_LAYER_VERSION, keys,
                                            plugin::Adapter<trace::Tracer>::create};
  plugin::host = host;
  return &table;
}
