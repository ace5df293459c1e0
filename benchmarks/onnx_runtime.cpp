// Models on local-task beside ONNX Runtime. Each sample is a run of model_sample.py.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <sstream>

#include "harness/cores.hpp"
#include "harness/folders.hpp"
#include "onnx_model.hpp"
#include "subjects.hpp"

namespace halyard::bench {
namespace {

Measurement beside_onnx_runtime(const OnnxModel& model, const std::string& work) {
  const std::filesystem::path package = program_folder().parent_path() / "python";
  if (!std::filesystem::exists(package / "halyard")) {
    throw Skipped("the Python package has not been built");
  }
  std::map<std::string, double> peaks;
  const auto side = [&](const std::string& runtime) {
    const Command command =
        model.with_cache() + Command{"PYTHONPATH=" + package.string(),
                                     python_command(),
                                     "-B",
                                     source_folder() / "benchmarks/model_sample.py",
                                     runtime,
                                     work,
                                     model / "",
                                     std::to_string(core_count())};
    return Side{runtime, [command, &peak = peaks[runtime]](const Stopwatch& /*unused*/) {
                  Cost cost;
                  double mebibytes = 0;
                  std::istringstream(run_to_success(command).output) >> cost.wall >> cost.cpu >>
                      mebibytes;
                  peak = std::max(peak, mebibytes);
                  return cost;
                }};
  };
  Measurement measured = compare_in_rounds(side("halyard"), side("onnxruntime"), 5);
  const double ours = peaks["halyard"];
  const double theirs = peaks["onnxruntime"];
  measured.details.push_back(fmt::format("peak memory: {:.0f} MiB beside {:.0f} MiB, or {:.2f}",
                                         ours, theirs, ours / theirs));
  return measured;
}

}  // namespace

Rows onnx_runtime_rows() {
  const std::pair<std::string, std::vector<int>> cases[] = {
      {"MiniLM", {1, 8}},       {"MiniLM", {1, 32}},     {"MiniLM", {16, 128}},
      {"DistilGPT-2", {32}},    {"DistilGPT-2", {1000}}, {"an encoder", {2000}},
      {"ViT-Small", {1}},       {"ResNet-18", {1}},      {"ResNet-18", {16}},
      {"ResNet-50", {1}},       {"MobileNetV2", {1}},    {"MobileNetV2", {16}},
      {"EfficientNet-B0", {1}}, {"ConvNeXt-Atto", {1}}};
  Rows rows;
  for (const auto& each : cases) {
    rows.push_back(
        {fmt::format("beside ONNX Runtime: {}, {}", each.first, fmt::join(each.second, " x ")),
         1.25,
         [each] { return beside_onnx_runtime(OnnxModel(each.first, each.second), "calls"); }});
  }
  rows.push_back({"beside ONNX Runtime: SmolLM2, a prefill of 128 tokens", 1,
                  [] { return beside_onnx_runtime(OnnxModel("SmolLM2", {}), "prefill"); }});
  rows.push_back({"beside ONNX Runtime: SmolLM2, each further token", 0.555,
                  [] { return beside_onnx_runtime(OnnxModel("SmolLM2", {}), "tokens"); }});
  return rows;
}

}  // namespace halyard::bench
