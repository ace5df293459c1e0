// What the compile step itself costs: a hit in its cache, a first compilation, and its choice of
// flags.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <fstream>
#include <nlohmann/json.hpp>
#include <optional>

#include "onnx_model.hpp"
#include "subjects.hpp"

namespace halyard::bench {
namespace {

// MiniLM takes one sentence of 32 tokens, and ResNet-18 one image.
const std::vector<int> usual_extents = {1, 32};

Measurement measure_cache_hit(const std::string& name) {
  constexpr double factor = 1.1;
  constexpr double allowance = 0.005;
  const OnnxModel model(name, usual_extents);
  run_to_success(model.compile());
  std::vector<double> file_times;
  const auto run_file = [&](const Stopwatch&) {
    const Cost cost = run_to_success(model.run("step.vmfb")).cost;
    file_times.insert(std::ranges::lower_bound(file_times, cost.wall), cost.wall);
    return cost;
  };
  Measurement measured =
      compare_in_rounds({"model.onnx, from the cache", whole_run(model.run("model.onnx")).sample},
                        {"its .vmfb file", run_file}, 21);
  const double file = file_times[file_times.size() / 2];
  measured.details.push_back(fmt::format(
      "{:.2f} times the file; the row's ratio is to 1.1 times the file plus 5 ms, or {}",
      measured.ratio, format_time(factor * file + allowance)));
  measured.ratio *= file / (factor * file + allowance);
  return measured;
}

Measurement measure_first_compilation(const std::string& name) {
  const OnnxModel model(name, usual_extents);
  const auto with_step = [&](const Stopwatch&) {
    std::filesystem::remove_all(model / "cache");
    const Cost cost = run_to_success(model.compile()).cost;
    run_to_success(model.run("step.vmfb"));
    return cost;
  };
  const auto by_hand = [&](const Stopwatch&) {
    const std::filesystem::path tools = std::filesystem::path(python_command()).parent_path();
    const Cost imported = run_to_success({tools / "iree-import-onnx", model / "model.onnx",
                                          "--opset-version=17", "-o", model / "hand.mlir"})
                              .cost;
    const Cost compiled = run_to_success({tools / "iree-compile", model / "hand.mlir", "-o",
                                          model / "hand.vmfb", "--iree-hal-target-device=local",
                                          "--iree-hal-local-target-device-backends=llvm-cpu",
                                          "--iree-llvmcpu-target-cpu=host"})
                              .cost;
    run_to_success(model.run("hand.vmfb"));
    return Cost{imported.wall + compiled.wall, imported.cpu + compiled.cpu};
  };
  return compare_in_rounds({"halyard compile", with_step},
                           {"iree-import-onnx and iree-compile", by_hand}, 3);
}

// The time of one call, after a first call whose results are verified.
Cost time_calls(const OnnxModel& model, const std::string& module) {
  Command command = model.run(module) + Command{"--seconds=0.5", "--json=" + model / "times.json"};
  std::ranges::replace(command, std::string("run"), std::string("bench"));
  run_to_success(command);
  const nlohmann::json report = nlohmann::json::parse(std::ifstream(model / "times.json"));
  return {report.at("median_us").get<double>() / 1e6, report.at("mean_cpu_us").get<double>() / 1e6};
}

// Compiles with each promising set of flags, and leaves the fastest program as hand.vmfb.
Command compile_best_by_hand(const OnnxModel& model) {
  const std::filesystem::path tools = std::filesystem::path(python_command()).parent_path();
  run_to_success({tools / "iree-import-onnx", model / "model.onnx", "--opset-version=17", "-o",
                  model / "hand.mlir"});
  const Command compile{tools / "iree-compile",
                        model / "hand.mlir",
                        "-o=" + model / "candidate.vmfb",
                        "--iree-hal-target-device=local",
                        "--iree-hal-local-target-device-backends=llvm-cpu",
                        "--iree-llvmcpu-target-cpu=host",
                        "--iree-llvmcpu-stack-allocation-limit=262144"};
  const std::string o3 = "--iree-opt-level=O3";
  const std::string im2col = "--iree-global-opt-use-im2col-for-convs";
  const std::vector<Command> candidates{
      {},
      {o3, im2col},
      {im2col, "--iree-opt-data-tiling"},
      {o3, im2col, "--iree-opt-data-tiling"},
      {o3, im2col, "--iree-global-opt-data-tiling"},
      {o3,
       "--iree-preprocessing-pass-pipeline=builtin.module(iree-preprocessing-convert-conv-to-"
       "channels-last)"}};
  std::optional<std::pair<double, Command>> best;
  for (const Command& flags : candidates) {
    // No one set of flags compiles every model, or gets its results right.
    if (run_command(compile + flags).status != 0 ||
        run_command(model.run("candidate.vmfb")).status != 0) {
      continue;
    }
    if (const double time = time_calls(model, "candidate.vmfb").wall; !best || time < best->first) {
      best = {time, flags};
      std::filesystem::rename(model / "candidate.vmfb", model / "hand.vmfb");
    }
  }
  verify(best.has_value(), "no flags compiled the model by hand");
  return best.value_or(std::pair<double, Command>()).second;
}

Measurement measure_recipe(const std::string& name, const Command& options) {
  const OnnxModel model(name, usual_extents);
  run_to_success(model.compile() + options);
  const Command flags = compile_best_by_hand(model);
  Measurement measured = compare_in_rounds(
      {"halyard compile", [&](const Stopwatch&) { return time_calls(model, "step.vmfb"); }},
      {"the best flags", [&](const Stopwatch&) { return time_calls(model, "hand.vmfb"); }}, 7);
  measured.details.push_back(fmt::format("by hand: {}", fmt::join(flags, " ")));
  return measured;
}

}  // namespace

Rows compile_step_rows() {
  Rows rows;
  for (const std::string name : {"one layer", "MiniLM"}) {
    rows.push_back(
        {"compile step, " + name + ": a cache hit", 1, [=] { return measure_cache_hit(name); }});
    rows.push_back({"compile step, " + name + ": a first compilation", 1.5,
                    [=] { return measure_first_compilation(name); }});
  }
  for (const std::string name : {"MiniLM", "ResNet-18"}) {
    rows.push_back({"compile step, " + name + ": a call, against the best flags by hand", 1.05,
                    [=] { return measure_recipe(name, {}); }});
    rows.push_back({"compile step, " + name + ": a portable call, against the best flags by hand",
                    1.05, [=] { return measure_recipe(name, {"--portable"}); }});
  }
  return rows;
}

}  // namespace halyard::bench
