// Compiled programs under the halyard command, beside IREE's tools with the same flags.
#include <fmt/format.h>

#include <fstream>
#include <map>
#include <nlohmann/json.hpp>
#include <sstream>

#include "harness/commands.hpp"
#include "harness/cores.hpp"
#include "harness/folders.hpp"
#include "subjects.hpp"

namespace halyard::bench {
namespace {

struct ProgramCase {
  std::string name;  // as program_flags.py takes it
  std::string device;

  auto operator<=>(const ProgramCase&) const = default;
  // A software GPU takes seconds for a model.
  int rounds() const { return device == "vulkan" ? 3 : 9; }
};

// The flags of a call, and the one with which a command checks its result against IREE's.
struct CallFlags {
  Command call;
  Command check;
};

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
  const Finished made =
      run_command({python_command(), "-B", source_folder() / "benchmarks/program_flags.py",
                   program.name, program.device});
  if (made.status == 77) {
    throw Skipped(made.errors);
  }
  verify(made.status == 0, made.errors.c_str());

  Command call = {"--device=" + program.device,
                  fmt::format("--task_topology_group_count={}", core_count())};
  std::istringstream lines(made.output);
  for (std::string line; std::getline(lines, line);) {
    call.push_back(line);
  }
  const std::string result = program_folder() / (program.name + "-" + program.device + ".npy");
  const Command check = {"--expected_output=@" + result};
  // These also bring the files and the shaders into their caches, for both sides.
  run_to_success(Command{peer, "--output=@" + result} + call);
  run_to_success(Command{halyard_command(), "run"} + call + check);
  return {call, check};
}

const CallFlags& flags_of(const ProgramCase& program) {
  static std::map<ProgramCase, CallFlags> prepared;
  if (!prepared.contains(program)) {
    prepared[program] = prepare_call(program);
  }
  return prepared[program];
}

nlohmann::json halyard_bench_report(const ProgramCase& program, const Command& choices) {
  const CallFlags& flags = flags_of(program);
  const std::string file = program_folder() / "calls.json";
  run_to_success(Command{halyard_command(), "bench", "--json=" + file} + choices + flags.call +
                 flags.check);
  return nlohmann::json::parse(std::ifstream(file));
}

Cost time_of_a_call(const ProgramCase& program, const Command& choices = {}) {
  const nlohmann::json report = halyard_bench_report(program, Command{"--seconds=0.4"} + choices);
  return {1 / report.at("calls_per_second").get<double>()};
}

// Each side gives its own mean, after a call that is not timed.
Measurement measure_calls(const ProgramCase& program) {
  const Command peer =
      Command{iree_command("iree-benchmark-module"), "--benchmark_format=json", "--time_unit=us",
              "--benchmark_min_warmup_time=0.001", "--benchmark_min_time=0.3s"} +
      flags_of(program).call;
  const auto with_halyard = [&](const Stopwatch&) { return time_of_a_call(program); };
  const auto with_iree = [&](const Stopwatch&) {
    const nlohmann::json report = nlohmann::json::parse(run_to_success(peer).output);
    return Cost{report.at("benchmarks").at(0).at("real_time").get<double>() * 1e-6};
  };
  return compare_in_rounds({"halyard bench", with_halyard}, {"iree-benchmark-module", with_iree},
                           program.rounds());
}

Command one_call(const Command& tool, const ProgramCase& program) {
  return tool + flags_of(program).call + flags_of(program).check;
}

Measurement measure_start(const ProgramCase& program) {
  return compare_in_rounds(whole_run(one_call({halyard_command(), "run"}, program)),
                           whole_run(one_call({iree_command("iree-run-module")}, program)),
                           program.rounds());
}

Measurement measure_peak(const ProgramCase& program) {
  return compare_peak_memory(one_call({halyard_command(), "run"}, program),
                             one_call({iree_command("iree-run-module")}, program));
}

Measurement growth_of(double before, double after) {
  return {after / before,
          {fmt::format("a peak of {:.2f} MiB with 1,000 calls, {:.2f} MiB with 11,000", before,
                       after)}};
}

Measurement measure_growth_over_calls(const ProgramCase& program, const Command& choices) {
  const auto peak_after = [&](const char* calls) {
    const nlohmann::json report = halyard_bench_report(program, Command{calls} + choices);
    return report.at("peak_memory_bytes").get<double>() / (1 << 20);
  };
  const double before = peak_after("--calls=1000");
  const double after = peak_after("--calls=11000");
  return growth_of(before, after);
}

// The calls with a debugging tool's flag, beside the same calls without.
Measurement measure_tool(const ProgramCase& program, const std::string& flag) {
  return compare_in_rounds(
      {"with it", [&](const Stopwatch&) { return time_of_a_call(program, {flag}); }},
      {"without", [&](const Stopwatch&) { return time_of_a_call(program); }},
      2 * program.rounds() + 1);
}

Measurement measure_replay_growth(const ProgramCase& program) {
  const std::string capture = program_folder() / "calls.hycap";
  const auto peak_for = [&](const char* calls) {
    halyard_bench_report(program, {calls, "--device_replay_output=" + capture});
    return peak_mebibytes({halyard_command(), "replay", capture});
  };
  const double before = peak_for("--calls=1000");
  const double after = peak_for("--calls=11000");
  return growth_of(before, after);
}

}  // namespace

Rows program_rows() {
  Rows rows;
  const auto add = [&](const char* what, const ProgramCase& program, double target,
                       const auto& measure) {
    rows.push_back({fmt::format("program {}, {}, {}", program.name, what,
                                program.device == "vulkan" ? "Vulkan" : program.device),
                    target,
                    [program, measure = std::function(measure)] { return measure(program); }});
  };
  add("a call", {"tiny", "local-task"}, 0.25, measure_calls);
  for (const char* device : {"local-task", "vulkan"}) {
    for (const char* model : {"MiniLM", "ResNet-18", "DistilGPT-2"}) {
      add("a call", {model, device}, 1, measure_calls);
      add("start to first result", {model, device}, 1, measure_start);
      add("peak memory", {model, device}, 1, measure_peak);
    }
    add("start to first result", {"tiny", device}, 1, measure_start);
    add("peak memory", {"tiny", device}, 1, measure_peak);
    add("memory over 10,000 calls", {"cube", device}, 1.05,
        [](const ProgramCase& program) { return measure_growth_over_calls(program, {}); });
  }
  const auto add_tool = [&](const char* tool, const std::string& flag, double target) {
    add(fmt::format("a call with {}", tool).c_str(), {"MiniLM", "local-task"}, target,
        [=](const ProgramCase& program) { return measure_tool(program, flag); });
    add(fmt::format("memory over 10,000 calls with {}", tool).c_str(), {"cube", "local-task"}, 1.05,
        [=](const ProgramCase& program) { return measure_growth_over_calls(program, {flag}); });
  };
  add_tool("a trace", "--trace=" + (program_folder() / "calls.pftrace").string(), 1.03);
  add_tool("a capture", "--device_replay_output=" + (program_folder() / "calls.hycap").string(),
           1.1);
  add("memory over 10,000 replayed calls", {"cube", "local-task"}, 1.05, measure_replay_growth);
  add_tool("the hazard check", "--check_hazards", 1.1);
  return rows;
}

}  // namespace halyard::bench
