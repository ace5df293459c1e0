// Compiled programs under the halyard command, beside IREE's tools at their best settings.
#include <fmt/format.h>

#include <thread>

#include "harness/cores.hpp"
#include "program_calls.hpp"
#include "subjects.hpp"

namespace halyard::bench {
namespace {

// Threads that compute while it lives, wherever the system puts them.
class Neighbours {
 public:
  explicit Neighbours(int count) {
    while (std::ssize(threads_) < count) {
      threads_.emplace_back([](const std::stop_token& stop) {
        while (!stop.stop_requested()) {
        }
      });
    }
  }

 private:
  std::vector<std::jthread> threads_;
};

struct Conditions {
  std::string iree_device;  // if it is not the program's
  int workers_per_core = 1;
  bool busy_neighbour = false;
};

Measurement measure_calls(const ProgramCase& program, const Conditions& conditions) {
  const int workers = conditions.workers_per_core * core_count();
  const int neighbours = conditions.busy_neighbour ? (core_count() + 1) / 2 : 0;
  const auto with_halyard = [&](const Stopwatch&) {
    const Neighbours busy(neighbours);
    return halyard_call(program, halyard_settings(program.device, workers));
  };
  const auto with_iree = [&](const Command& settings) {
    const Neighbours busy(neighbours);
    return iree_call(program, settings);
  };
  flags_of(program);
  const Command best = best_iree_settings(
      program, conditions.iree_device.empty() ? program.device : conditions.iree_device, workers,
      [&](const Command& settings) { return with_iree(settings).wall; });
  Measurement measurement = compare_in_rounds(
      {"halyard bench", with_halyard},
      {"iree-benchmark-module", [&](const Stopwatch&) { return with_iree(best); }},
      program.rounds());
  measurement.details.push_back(describe_settings("IREE", best));
  return measurement;
}

// Compares whole runs of one call, each with the settings that make `cost` least.
Measurement compare_runs(const ProgramCase& program, double (*cost)(const Command&),
                         const std::function<Measurement(const Command&, const Command&)>& judge) {
  const Command call = flags_of(program).call + flags_of(program).check;
  const Command halyard = Command{halyard_command(), "run"} + call;
  const Command iree = Command{iree_command("iree-run-module")} + call;
  const Command for_iree =
      best_iree_settings(program, program.device, core_count(),
                         [&](const Command& settings) { return cost(iree + settings); });
  // IREE may map the module, so Halyard may too.
  const Command preloading = halyard_settings(program.device, core_count());
  const Command mapping = preloading + Command{"--module_mode=mmap"};
  const Command& for_halyard =
      cost(halyard + mapping) < cost(halyard + preloading) ? mapping : preloading;
  Measurement measurement = judge(halyard + for_halyard, iree + for_iree);
  measurement.details.push_back(describe_settings("Halyard", for_halyard));
  measurement.details.push_back(describe_settings("IREE", for_iree));
  return measurement;
}

Measurement measure_start(const ProgramCase& program) {
  return compare_runs(
      program, [](const Command& command) { return run_to_success(command).cost.wall; },
      [&](const Command& halyard, const Command& iree) {
        return compare_in_rounds(whole_run(halyard), whole_run(iree), program.rounds());
      });
}

Measurement measure_peak(const ProgramCase& program) {
  return compare_runs(program, peak_mebibytes, compare_peak_memory);
}

}  // namespace

Rows program_rows() {
  Rows rows;
  const auto add_calls = [&](const ProgramCase& program, const char* measure, double target,
                             const Conditions& conditions = {}) {
    rows.push_back(
        {program.row_name(measure), target, [=] { return measure_calls(program, conditions); }});
  };
  const auto add_runs = [&](const ProgramCase& program) {
    rows.push_back(
        {program.row_name("start to first result"), 0.7, [=] { return measure_start(program); }});
    rows.push_back({program.row_name("peak memory"), 1, [=] { return measure_peak(program); }});
  };
  add_calls({"tiny", "local-task"}, "a call", 0.2);
  add_calls({"tiny", "local-task"}, "a call beside local-sync", 1, {.iree_device = "local-sync"});
  add_calls({"loop", "local-task"}, "a million rounds in the VM", 1, {.iree_device = "local-sync"});
  for (const char* device : {"local-task", "vulkan"}) {
    add_calls({"chain", device}, "1,000 dispatches", 0.5);
    for (const char* model : {"MiniLM", "ResNet-18", "DistilGPT-2"}) {
      add_calls({model, device}, "a call", 1);
      add_runs({model, device});
    }
    add_runs({"tiny", device});
  }
  for (const char* name : {"chain", "MiniLM"}) {
    add_calls({name, "local-task"}, "4 workers to a core", 1, {.workers_per_core = 4});
    add_calls({name, "local-task"}, "a busy neighbour", 1, {.busy_neighbour = true});
  }
  return rows;
}

}  // namespace halyard::bench
