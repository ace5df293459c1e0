// Weights in files: a program that has 2 GiB of them, and files that have very many.
#include "halyard/parameters.hpp"

#include <fmt/format.h>
#include <malloc.h>
#include <unistd.h>

#include "harness/commands.hpp"
#include "harness/cores.hpp"
#include "harness/folders.hpp"
#include "subjects.hpp"

namespace halyard::bench {
namespace {

// What one job of make_parameters.py writes. It is too large to leave behind.
class ParameterFiles {
 public:
  explicit ParameterFiles(const std::string& job)
      : folder_(program_folder() / ("parameters-" + job)) {
    const std::string python = python_command();
    std::filesystem::remove_all(folder_);
    std::filesystem::create_directory(folder_);
    run_to_success({python, "-B", source_folder() / "benchmarks/make_parameters.py", job, folder_});
    // Or the system would write them out during the first samples.
    sync();
  }
  ParameterFiles(const ParameterFiles&) = delete;
  ParameterFiles& operator=(const ParameterFiles&) = delete;
  ~ParameterFiles() {
    std::error_code ignored;
    std::filesystem::remove_all(folder_, ignored);
  }

  std::string operator/(const std::string& name) const { return folder_ / name; }

 private:
  std::filesystem::path folder_;
};

// Either tool checks its result against NumPy's. The weights are in the page cache.
Command run_chain(const Command& tool, const std::string& mode) {
  static const ParameterFiles files("chain");
  return tool + Command{"--device=local-task",
                        fmt::format("--task_topology_group_count={}", core_count()),
                        "--module=" + files / "chain.vmfb",
                        "--parameters=model=" + files / "chain.irpa",
                        "--parameter_mode=" + mode,
                        "--input=@" + files / "input.npy",
                        "--expected_output=@" + files / "output.npy",
                        "--expected_f32_threshold=0.001"};
}

// Each run follows an untimed one of its own. A virtual machine may hand idle memory back to its
// host, and the first process to touch it again would pay for that, at several times the load's
// cost.
Side second_run(const Command& command) {
  const Side once = whole_run(command);
  return {once.name, [once](const Stopwatch& stopwatch) {
            once.sample(stopwatch);
            return once.sample(stopwatch);
          }};
}

Measurement measure_first_result(const std::string& mode, const std::string& peer_mode) {
  const std::string peer = iree_command("iree-run-module");
  return compare_in_rounds(second_run(run_chain({halyard_command(), "run"}, mode)),
                           second_run(run_chain({peer}, peer_mode)), 5);
}

Measurement measure_peak_with_weights(const std::string& mode) {
  constexpr double weights = 2048;
  constexpr double allowance = 128;
  const double peak = peak_mebibytes(run_chain({halyard_command(), "run"}, mode));
  return {peak / (weights + allowance),
          {fmt::format("a peak of {:.0f} MiB, against {} of weights and {} more", peak, weights,
                       allowance)}};
}

// Without the start of a process to hide it, but from an empty heap, as in a new process.
Side opening(size_t count, const std::string& format) {
  static const ParameterFiles files("many");
  const std::string path = files / fmt::format("{}.{}", count, format);
  const auto sample = [=](const Stopwatch&) {
    malloc_trim(0);
    const Cost start = read_clocks();
    const Result<Parameters> opened = Parameters::open(path);
    const Cost cost = read_clocks() - start;
    verify(opened->entries().size() == count, "parameters are missing");
    return cost;
  };
  return {fmt::format("{} parameters", count), sample};
}

}  // namespace

Rows parameter_rows() {
  Rows rows = {
      {"parameters, 2 GiB to first result, file against IREE's file", 0.6,
       [] { return measure_first_result("file", "file"); }},
      {"parameters, 2 GiB to first result, mmap against IREE's file", 1,
       [] { return measure_first_result("mmap", "file"); }},
      {"parameters, 2 GiB to first result, mmap against IREE's preload", 1,
       [] { return measure_first_result("mmap", "preload"); }},
  };
  for (const std::string mode : {"file", "preload", "mmap"}) {
    rows.push_back({"parameters, peak memory with 2 GiB, " + mode, 1,
                    [=] { return measure_peak_with_weights(mode); }});
  }
  for (const std::string format : {"irpa", "safetensors", "gguf"}) {
    rows.push_back(
        {"parameters, opening 100,000 against 10,000, " + format, 15,
         [=] { return compare_in_rounds(opening(100'000, format), opening(10'000, format), 15); }});
  }
  return rows;
}

}  // namespace halyard::bench
