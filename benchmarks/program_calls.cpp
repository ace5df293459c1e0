#include "program_calls.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <fstream>
#include <map>
#include <nlohmann/json.hpp>
#include <sstream>

#include "harness/cores.hpp"
#include "harness/folders.hpp"

namespace halyard::bench {
namespace {

Command make_program(const ProgramCase& program) {
  const Finished made = run_command(
      {python_command(), "-B", source_folder() / "benchmarks/program_flags.py", program.name,
       program.system_library ? "system-library" : program.device, halyard_command()},
      std::chrono::minutes(20));
  if (made.status == 77) {
    throw Skipped(made.errors);
  }
  verify(made.status == 0, made.errors.c_str());

  Command call;
  std::istringstream lines(made.output);
  for (std::string line; std::getline(lines, line);) {
    call.push_back(line);
  }
  return call;
}

CallFlags prepare_call(const ProgramCase& program) {
  const DeviceInfo device = open_or_skip(program.device).info();
  if (program.name == "ResNet-18" && device.driver == "vulkan" && device.kind == DeviceKind::cpu) {
    throw Skipped("a software device takes minutes for its convolutions");
  }
  if (program.name == "DistilGPT-2" &&
      device.limits.max_binding_length < uint64_t{50257} * 768 * sizeof(float)) {
    throw Skipped("the device cannot bind the 147 MiB of its embeddings");
  }
  const std::string peer = iree_command("iree-run-module");
  const Command call = make_program(program);
  const std::string result = program_folder() / (program.name + "-" + program.device + ".npy");
  const Command check = {"--expected_output=@" + result};
  const Command on_device = Command{"--device=" + program.device} + call;
  // These also bring the files and the shaders into their caches, for both sides.
  run_to_success(Command{peer, "--output=@" + result} + on_device);
  run_to_success(Command{halyard_command(), "run"} + on_device + check);
  return {call, check};
}

// Each is a choice between flags, of which the first is where the search starts.
std::vector<std::vector<Command>> iree_choices(const std::string& device, int workers) {
  std::vector<std::vector<Command>> choices;
  if (device == "local-task") {
    choices.push_back({{fmt::format("--task_topology_group_count={}", workers)}});
    if (workers == core_count()) {
      choices.back().push_back({"--task_topology_nodes=all"});  // one on each core, and pinned
    }
    choices.push_back({{}, {"--task_worker_spin_us=50"}, {"--task_worker_spin_us=2000"}});
  }
  choices.push_back({{}, {"--device_allocator=caching"}});
  choices.push_back({{}, {"--module_mode=mmap"}});
  return choices;
}

Cost run_iree_benchmark(const ProgramCase& program, const Command& prefix, const Command& flags) {
  const Command tool = {iree_command("iree-benchmark-module"), "--benchmark_format=json",
                        "--time_unit=us"};
  const nlohmann::json report =
      nlohmann::json::parse(run_to_success(prefix + tool + flags + flags_of(program).call).output);
  const nlohmann::json& times = report.at("benchmarks").at(0);
  return Cost{times.at("real_time").get<double>(), times.at("cpu_time").get<double>()} / 1e6;
}

}  // namespace

std::string ProgramCase::row_name(std::string_view measure) const {
  return fmt::format("program {}, {}, {}", name, measure, device == "vulkan" ? "Vulkan" : device);
}

const CallFlags& flags_of(const ProgramCase& program) {
  static std::map<ProgramCase, CallFlags> prepared;
  if (!prepared.contains(program)) {
    prepared[program] = prepare_call(program);
  }
  return prepared[program];
}

std::filesystem::path module_of(const ProgramCase& program) {
  return make_program(program).at(0).substr(std::string_view("--module=").size());
}

Command best_iree_settings(const ProgramCase& program, const std::string& device, int workers,
                           const std::function<double(const Command&)>& cost) {
  const std::vector<std::vector<Command>> choices = iree_choices(device, workers);
  const auto settings_for = [&](const std::vector<size_t>& picks) {
    Command settings = {"--device=" + device};
    for (size_t choice = 0; choice < choices.size(); ++choice) {
      settings = settings + choices[choice][picks[choice]];
    }
    return settings;
  };
  // Noise only adds, so the lower of two samples is the truer.
  const auto cost_of = [&](const std::vector<size_t>& picks) {
    const double first = cost(settings_for(picks));
    return program.is_slow() ? first : std::min(first, cost(settings_for(picks)));
  };
  std::vector<size_t> best(choices.size());
  double least = cost_of(best);
  for (size_t choice = 0; choice < choices.size(); ++choice) {
    std::vector<size_t> trial = best;
    while (++trial[choice] < choices[choice].size()) {
      try {
        if (const double found = cost_of(trial); found < least) {
          least = found;
          best = trial;
        }
      } catch (const std::runtime_error&) {
        continue;  // as with its caching allocator on Vulkan
      }
    }
  }
  return settings_for(best);
}

Command halyard_settings(const std::string& device, int workers) {
  return {"--device=" + device, fmt::format("--task_topology_group_count={}", workers)};
}

std::string describe_settings(std::string_view tool, const Command& settings) {
  return fmt::format("{} did best with {}", tool, fmt::join(settings, " "));
}

nlohmann::json halyard_bench_report(const ProgramCase& program, const Command& settings,
                                    const Command& prefix) {
  const CallFlags& flags = flags_of(program);
  const std::string file = program_folder() / "calls.json";
  run_to_success(prefix + Command{halyard_command(), "bench", "--json=" + file} + settings +
                 flags.call + flags.check);
  return nlohmann::json::parse(std::ifstream(file));
}

Cost halyard_call(const ProgramCase& program, const Command& settings, double seconds,
                  const Command& prefix) {
  const nlohmann::json report = halyard_bench_report(
      program, settings + Command{fmt::format("--seconds={}", seconds)}, prefix);
  return {1 / report.at("calls_per_second").get<double>(),
          report.at("mean_cpu_us").get<double>() / 1e6};
}

Cost iree_call(const ProgramCase& program, const Command& settings) {
  return run_iree_benchmark(
      program, {},
      settings + Command{"--benchmark_min_warmup_time=0.001", "--benchmark_min_time=0.3s"});
}

Cost iree_calls(const ProgramCase& program, const Command& settings, int calls,
                const Command& prefix) {
  return run_iree_benchmark(program, prefix,
                            settings + Command{fmt::format("--benchmark_min_time={}x", calls)});
}

}  // namespace halyard::bench
