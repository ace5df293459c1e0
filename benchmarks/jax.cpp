// JAX on local-task beside its own CPU backend. Each sample is a run of jax_sample.py.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <sstream>

#include "harness/commands.hpp"
#include "harness/folders.hpp"
#include "subjects.hpp"

namespace halyard::bench {
namespace {

struct JaxSample {
  double seconds = 0;
  double summary = 0;  // of the results
};

JaxSample run_jax(const std::string& platform, const std::string& work,
                  const std::filesystem::path& cache) {
  JaxSample sample;
  std::istringstream(
      run_to_success({"env", "PYTHONPATH=" + (program_folder().parent_path() / "python").string(),
                      "JAX_PLATFORMS=" + platform, "HALYARD_DEVICE=local-task",
                      "HALYARD_CACHE_DIR=" + cache.string(), python_command(), "-B",
                      source_folder() / "benchmarks/jax_sample.py", work})
          .output) >>
      sample.seconds >> sample.summary;
  return sample;
}

Measurement beside_cpu_backend(const std::string& work) {
  if (!std::filesystem::exists(program_folder().parent_path() / "lib/libhalyard_pjrt.so")) {
    throw Skipped("the JAX plugin has not been built");
  }
  const std::filesystem::path cache = program_folder().parent_path() / "jax-cache";
  std::filesystem::remove_all(cache);
  const JaxSample first = run_jax("halyard", work, cache);
  const auto side = [&](const std::string& platform) {
    return Side{platform, [&, platform](const Stopwatch& /*unused*/) {
                  const JaxSample sample = run_jax(platform, work, cache);
                  verify(std::abs(sample.summary - first.summary) <= 1e-4 * std::abs(first.summary),
                         "the two platforms' results differ");
                  return Cost{sample.seconds};
                }};
  };
  Measurement measured = compare_in_rounds(side("halyard"), side("cpu"), 3);
  if (work == "eager_script") {
    const auto is_program = [](const std::filesystem::path& file) {
      return file.extension() == ".vmfb";
    };
    measured.details.push_back(fmt::format(
        "with an empty cache: {:.1f} s, and {} compilations", first.seconds,
        std::ranges::count_if(std::filesystem::recursive_directory_iterator(cache), is_program)));
  }
  return measured;
}

}  // namespace

Rows jax_rows() {
  const auto row = [](const std::string& name, const std::string& work) -> Rows::value_type {
    return {"jax: " + name, 1, [work] { return beside_cpu_backend(work); }};
  };
  return {row("a tiny jitted call, to its result", "tiny_call"),
          row("a training step of a perceptron", "perceptron_step"),
          row("a training step of a small transformer", "transformer_step"),
          row("200 eager operations, with a warm cache", "eager_script")};
}

}  // namespace halyard::bench
