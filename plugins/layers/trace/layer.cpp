// The trace layer. Its hooks only add each event to the backlog, and the tracer processes the
// events later, in batches.
#include <pthread.h>
#include <unistd.h>

#include <algorithm>

#include "common/adapter.hpp"
#include "trace/backlog.hpp"
#include "trace/tracer.hpp"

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
                    formats::quoted(text)));
  }
  if (profiles && level != HY_TIMING_COMMANDS) {
    throw plugin::Error(HY_INVALID_ARGUMENT, "a profile needs timing=commands");
  }
  return level;
}

struct Settings {
  explicit Settings(const hy_layer_options& options)
      : profiles(plugin::number_option(options, "profile", 1, 0) != 0),
        timing(timing_of(options, profiles)),
        file(options.text(&options, "file")) {
    if (!file && !profiles) {
      throw plugin::Error(HY_INVALID_ARGUMENT,
                          "no output is chosen: give file=PATH or profile=true");
    }
  }

  bool profiles;
  uint32_t timing;
  const char* file;
};

hy_layer_outcome keep_outcome(CallBatch& batch, hy_layer_outcome outcome) {
  outcome.message = outcome.code == 0 ? "" : batch.keep(outcome.message);
  return outcome;
}

class TraceLayer {
 public:
  static constexpr const char* name = "trace";

  explicit TraceLayer(const hy_layer_options& options) : TraceLayer(Settings(options)) {}

  hy_layer table() const {
    using Hooks = plugin::Adapter<TraceLayer>;
    hy_layer table = {};
    table.timing = timing_;
    table.introduce = Hooks::notify<&TraceLayer::introduce>;
    table.renamed = Hooks::notify<&TraceLayer::renamed>;
    table.destroyed = Hooks::notify<&TraceLayer::destroyed>;
    table.submit = Hooks::allow<&TraceLayer::submit>;
    table.hand_over = Hooks::allow<&TraceLayer::start<false>>;
    table.call_begin = Hooks::notify<&TraceLayer::start<true>>;
    table.timed = Hooks::notify<&TraceLayer::timed>;
    table.complete = Hooks::notify<&TraceLayer::complete>;
    table.scope_begin = Hooks::notify<&TraceLayer::scope_begin>;
    table.scope_end = Hooks::notify<&TraceLayer::scope_end>;
    table.activity = Hooks::notify_concurrently<&TraceLayer::activity>;
    if (drawing_) {
      table.host_signal = Hooks::notify<&TraceLayer::host_signal>;
      table.wait_begin = Hooks::notify<&TraceLayer::wait_begin>;
      table.wait_end = Hooks::notify<&TraceLayer::wait_end>;
      table.observed = Hooks::notify<&TraceLayer::observed>;
      table.memory = Hooks::notify<&TraceLayer::memory>;
      table.counters = Hooks::notify<&TraceLayer::counters>;
    }
    return table;
  }

  void finish() {
    backlog_.finish();
    tracer_.finish(run_);
  }

 private:
  explicit TraceLayer(const Settings& settings)
      : timing_(settings.timing),
        profiles_(settings.profiles),
        tracer_(settings.file, settings.profiles) {}

  // The calling thread's track and the current time. The track is declared at its first use.
  Moment here_and_now() {
    thread_local uint64_t declared_for = 0;
    thread_local Track track = 0;
    if (declared_for != id_) {
      declared_for = id_;
      const auto thread = static_cast<uint32_t>(::gettid());
      track = uint64_t{1} << 62 | thread;
      std::array<char, 16> text{};
      pthread_getname_np(pthread_self(), text.data(), text.size());
      backlog_.add([&](CallBatch&) {
        return [this, own = track, thread, text] {
          drawing_->declare_thread(own, thread, text.data());
        };
      });
    }
    return {track, now()};
  }

  void introduce(const hy_layer_object* object) {
    // An executable is processed at once, so that its kernels have names before a worker runs one.
    if (object->kind == HY_OBJECT_EXECUTABLE) {
      run_.note_work();
      backlog_.catch_up([&] { tracer_.introduce(*object); });
      return;
    }
    backlog_.add([&](CallBatch& batch) {
      return [this, kind = object->kind, id = object->id, value = object->value,
              text = batch.keep(object->name)] {
        tracer_.introduce({.kind = kind, .id = id, .name = text, .value = value});
      };
    });
    if (drawing_ && object->info && HY_HAS(hy_device_info, object->info, firmware_version)) {
      add_versions(object->id, *object->info);
    }
  }

  void add_versions(uint64_t device, const hy_device_info& info) {
    backlog_.add([&](CallBatch& batch) {
      return [this, device, driver = batch.keep(info.driver_version ? info.driver_version : ""),
              firmware = batch.keep(info.firmware_version ? info.firmware_version : "")] {
        drawing_->set_versions(device, driver, firmware);
      };
    });
  }

  void renamed(uint64_t object, const char* text) {
    backlog_.add([&](CallBatch& batch) {
      return [this, object, kept = batch.keep(text)] { tracer_.renamed(object, kept); };
    });
  }

  void destroyed(uint64_t object) {
    backlog_.add([&](CallBatch&) { return [this, object] { tracer_.destroyed(object); }; });
  }

  // Whether an operation belongs to the loading of a program. The core may submit the parts of an
  // operation from any thread, so its own operations count whenever a load is in progress.
  bool is_in_start_up(const hy_layer_operation& operation) const {
    return std::ranges::any_of(start_ups_, [&](const auto& scope) {
      return (operation.flags & HY_OPERATION_BY_CORE) != 0 ||
             scope.second == std::this_thread::get_id();
    });
  }

  void submit(const hy_layer_operation* submitted) {
    run_.note_work();
    backlog_.add([&](CallBatch& batch) {
      hy_layer_operation kept = *submitted;
      kept.commands = batch.keep(kept.commands, kept.command_count);
      kept.kernels = batch.keep(kept.kernels, kept.command_count);
      kept.slots = batch.keep(kept.slots, std::min(kept.slot_count, 1U));
      kept.waits = batch.keep(kept.waits, kept.wait_count);
      kept.signals = batch.keep(kept.signals, kept.signal_count);
      kept.description = kept.description ? batch.keep(kept.description) : nullptr;
      return [this, kept, time = now(), starting = is_in_start_up(kept)] {
        tracer_.submit(kept, time, starting);
      };
    });
  }

  template <bool in_core>
  void start(uint64_t id) {
    backlog_.add(
        [&](CallBatch&) { return [this, id, time = now()] { tracer_.start(id, time, in_core); }; });
  }

  void timed(uint64_t id, const hy_layer_interval* intervals, uint32_t count) {
    backlog_.add([&](CallBatch& batch) {
      return [this, id, kept = std::span(batch.keep(intervals, count), count)] {
        tracer_.timed(id, kept);
      };
    });
  }

  void complete(uint64_t id, hy_layer_outcome outcome) {
    backlog_.add([&](CallBatch& batch) {
      return [this, id, kept = keep_outcome(batch, outcome), time = now()] {
        tracer_.complete(id, kept, time);
      };
    });
  }

  void host_signal(hy_layer_timepoint timepoint, hy_layer_outcome outcome) {
    const Moment at = here_and_now();
    backlog_.add([&](CallBatch&) {
      return [this, at, timepoint, failed = outcome.code != 0] {
        drawing_->host_signal(at, timepoint, failed);
      };
    });
  }

  void wait_begin(const hy_layer_timepoint* timepoints, uint32_t count, bool any) {
    const Moment at = here_and_now();
    backlog_.add([&](CallBatch& batch) {
      return [this, at, any, kept = std::span(batch.keep(timepoints, count), count)] {
        drawing_->wait_begin(at, kept, any);
      };
    });
  }

  void wait_end(hy_layer_outcome outcome) {
    const Moment at = here_and_now();
    backlog_.add([&](CallBatch& batch) {
      return [this, at, kept = keep_outcome(batch, outcome)] {
        drawing_->wait_end(at, problem_of(kept));
      };
    });
  }

  void observed(const hy_layer_timepoint* timepoints, uint32_t count) {
    const Moment at = here_and_now();
    backlog_.add([&](CallBatch& batch) {
      return [this, at, kept = std::span(batch.keep(timepoints, count), count)] {
        drawing_->observed(at, kept);
      };
    });
  }

  void scope_begin(uint64_t scope, const char* text) {
    if (text == formats::start_up_scope) {
      start_ups_.emplace(scope, std::this_thread::get_id());
    } else if (text == formats::failure_scope) {
      run_.note_failure();
    }
    if (!drawing_) {
      return;
    }
    backlog_.add([&](CallBatch& batch) {
      return [this, scope, kept = batch.keep(text), time = now()] {
        drawing_->scope_begin(scope, kept, time);
      };
    });
  }

  void scope_end(uint64_t scope) {
    start_ups_.erase(scope);
    if (!drawing_) {
      return;
    }
    backlog_.add([&](CallBatch&) {
      return [this, scope, time = now()] { drawing_->scope_end(scope, time); };
    });
  }

  void memory(const hy_layer_memory* memory) {
    backlog_.add([&](CallBatch&) {
      return [this, kept = *memory, time = now()] { drawing_->memory(kept, time); };
    });
  }

  void counters(uint64_t device, const hy_counter* counters, uint32_t count) {
    for (const hy_counter& counter : std::span(counters, count)) {
      backlog_.add([&](CallBatch& batch) {
        const hy_counter kept = {batch.keep(counter.name), batch.keep(counter.unit), counter.value};
        return [this, device, kept, time = now()] { drawing_->measured(device, kept, time); };
      });
    }
  }

  void activity(const hy_layer_activity* activity) {
    if (profiles_ && activity->kind == HY_ACTIVITY_JOB) {
      backlog_.add([&](CallBatch&) { return [this, kept = *activity] { tracer_.ran_job(kept); }; });
    }
    if (!drawing_) {
      return;
    }
    if (Threads::has_row(*activity)) {
      backlog_.add_to_row(*activity);
      return;
    }
    // The activity goes among the thread's other events, so that its slice nests within the wait.
    const Track track = here_and_now().track;
    backlog_.add([&](CallBatch&) {
      return [this, track, kept = *activity] { drawing_->activity(kept, track); };
    });
  }

  uint64_t id_ = new_id();
  uint32_t timing_;
  bool profiles_;
  plugin::RunOutcome run_;
  std::map<uint64_t, std::thread::id> start_ups_;  // the thread of each open start-up scope
  Tracer tracer_;
  Drawing* drawing_ = tracer_.drawing();
  Backlog backlog_{drawing_};
};

}  // namespace
}  // namespace halyard::trace

const hy_layer_plugin* halyard_layer_entry(const hy_host* host, const char* /*name*/) {
  using namespace halyard;
  static constexpr const char* keys[] = {"file", "profile", "timing", nullptr};
  static constexpr hy_layer_plugin table = {sizeof(table), HY_LAYER_VERSION, keys,
                                            plugin::Adapter<trace::TraceLayer>::create};
  plugin::host = host;
  return &table;
}
