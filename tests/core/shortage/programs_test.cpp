// Loading and calling a compiled program, with each host allocation failing in turn.
#include "core/shortage/sweep.hpp"
#include "halyard/program.hpp"

namespace halyard::testing {
namespace {

Status check_doubled(const Bench& bench, const Result<std::vector<Value>>& results) {
  HALYARD_TRY(results.status());
  HALYARD_ASSIGN(const Tensor tensor, results->front().tensor());
  HALYARD_ASSIGN(const std::vector<float> values, tensor.read<float>());
  return std::ranges::equal(values, std::array{2.F, 4.F}) ? Status() : bench.wrong_result;
}

ProgramOptions options_for(const Bench& bench) { return {.devices = {bench.device}}; }

Function load_twice(const Bench& bench) {
  return load_program(HALYARD_TWICE_PROGRAM, options_for(bench))->function().value();
}

Value one_and_two(const Bench& bench) {
  return Tensor::upload<float>(bench.device, {2}, {1.F, 2.F}).value();
}

TEST(NoHostMemory, CallingAProgram) {
  sweep(
      [](Bench& bench) -> Trial {
        return [&bench, twice = load_twice(bench), input = one_and_two(bench)] {
          return check_doubled(bench, twice.call({input}));
        };
      },
      "local-task", 1);
}

TEST(NoHostMemory, CallingAProgramAsynchronously) {
  sweep(
      [](Bench& bench) -> Trial {
        return [&bench, twice = load_twice(bench), input = one_and_two(bench)] {
          HALYARD_ASSIGN(const Call call, twice.call_async({input}));
          return check_doubled(bench, call.wait());
        };
      },
      "local-task", 1);
}

TEST(NoHostMemory, LoadingAProgram) {
  sweep(
      [](Bench& bench) -> Trial {
        return [options = options_for(bench), path = std::filesystem::path(HALYARD_TWICE_PROGRAM)] {
          return load_program(path, options).status();
        };
      },
      "local-task", 7);
}

}  // namespace
}  // namespace halyard::testing
