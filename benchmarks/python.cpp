// The Python package beside iree.runtime. Each sample is a run of python_sample.py.
#include "harness/commands.hpp"
#include "harness/folders.hpp"
#include "subjects.hpp"

namespace halyard::bench {
namespace {

std::filesystem::path python_folder() { return program_folder().parent_path() / "python"; }

Side python_side(const std::string& name, const Command& arguments) {
  if (!std::filesystem::exists(python_folder() / "halyard")) {
    throw Skipped("the Python package has not been built");
  }
  const Command sampler{"env", "PYTHONPATH=" + python_folder().string(), python_command(), "-B",
                        source_folder() / "benchmarks/python_sample.py"};
  return {name, [command = sampler + arguments](const Stopwatch& /*unused*/) {
            return Cost{std::stod(run_to_success(command).output)};
          }};
}

Measurement beside_iree_runtime(const Command& arguments, int rounds) {
  return compare_in_rounds(python_side("halyard", Command{"halyard"} + arguments),
                           python_side("iree.runtime", Command{"iree.runtime"} + arguments),
                           rounds);
}

Measurement measure_python_call() {
  const std::string program = python_folder() / "scale.vmfb";
  run_to_success({std::filesystem::path(python_command()).replace_filename("iree-compile"),
                  source_folder() / "examples/programs/scale.mlir",
                  "--iree-hal-target-device=local",
                  "--iree-hal-local-target-device-backends=llvm-cpu",
                  "--iree-llvmcpu-target-cpu=host", "-o", program});
  return beside_iree_runtime({"local-task", "--call", program}, 7);
}

Measurement measure_python_resolving() {
  return beside_iree_runtime({"local-task", "--resolve", "10000"}, 3);
}

Measurement measure_python_scaling() {
  const auto waits = [](const std::string& count) {
    return python_side("each of " + count, {"halyard", "local-task", "--wait", count});
  };
  return compare_in_rounds(waits("100000"), waits("1000"), 5);
}

}  // namespace

Rows python_rows() {
  return {
      {"python: call a tiny function", 0.25, measure_python_call},
      {"python: resolve 10,000 pending waits one by one", 0.2, measure_python_resolving},
      {"python: one of 100,000 pending waits, beside one of 1,000", 2, measure_python_scaling},
  };
}

}  // namespace halyard::bench
