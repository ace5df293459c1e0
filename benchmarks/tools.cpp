// What the debugging tools cost a compiled program, and whether its memory grows with its calls.
#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "harness/folders.hpp"
#include "program_calls.hpp"
#include "subjects.hpp"

namespace halyard::bench {
namespace {

Measurement growth_over_calls(const std::function<double(const char* calls)>& peak_after) {
  const double before = peak_after("--calls=1000");
  const double after = peak_after("--calls=11000");
  return {after / before,
          {fmt::format("a peak of {:.2f} MiB with 1,000 calls, {:.2f} MiB with 11,000", before,
                       after)}};
}

Measurement measure_growth_over_calls(const ProgramCase& program, const Command& flags) {
  return growth_over_calls([&](const char* calls) {
    const nlohmann::json report =
        halyard_bench_report(program, Command{"--device=" + program.device, calls} + flags);
    return report.at("peak_memory_bytes").get<double>() / (1 << 20);
  });
}

Measurement measure_replay_growth(const ProgramCase& program) {
  const std::string capture = program_folder() / "calls.hycap";
  return growth_over_calls([&](const char* calls) {
    halyard_bench_report(program, {calls, "--device_replay_output=" + capture});
    return peak_mebibytes({halyard_command(), "replay", capture});
  });
}

// The calls with a debugging tool's flag, beside the same calls without.
Measurement measure_tool(const ProgramCase& program, const std::string& flag) {
  return compare_in_rounds(
      {"with it", [&](const Stopwatch&) { return halyard_call(program, {flag}); }},
      {"without", [&](const Stopwatch&) { return halyard_call(program, {}); }},
      2 * program.rounds() + 1);
}

}  // namespace

Rows tool_rows() {
  const ProgramCase cube = {"cube", "local-task"};
  const ProgramCase model = {"MiniLM", "local-task"};
  Rows rows;
  const auto add_growth = [&](const ProgramCase& program, const std::string& with,
                              const Command& flags) {
    rows.push_back({program.row_name("memory over 10,000 calls" + with), 1.05,
                    [=] { return measure_growth_over_calls(program, flags); }});
  };
  const auto add_tool = [&](const std::string& tool, const std::string& flag, double target) {
    rows.push_back(
        {model.row_name("a call with " + tool), target, [=] { return measure_tool(model, flag); }});
    add_growth(cube, " with " + tool, {flag});
  };
  add_growth(cube, "", {});
  add_growth({"cube", "vulkan"}, "", {});
  add_tool("a trace", "--trace=" + (program_folder() / "calls.pftrace").string(), 1.03);
  add_tool("a capture", "--device_replay_output=" + (program_folder() / "calls.hycap").string(),
           1.1);
  rows.push_back({cube.row_name("memory over 10,000 replayed calls"), 1.05,
                  [=] { return measure_replay_growth(cube); }});
  add_tool("the hazard check", "--check_hazards", 1.1);
  return rows;
}

}  // namespace halyard::bench
