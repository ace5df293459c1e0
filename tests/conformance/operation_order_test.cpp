// Operations among other work. Each step copies its operands into a workspace, runs there, and
// copies the workspace out, so a step that starts early or late spoils its neighbour's result.
#include <algorithm>
#include <random>

#include "conformance/harness/fixture.hpp"
#include "conformance/operations/loaded.hpp"
#include "halyard/target.hpp"

namespace halyard::conformance {
namespace {

class OperationOrder : public DeviceCase {
 protected:
  struct Step {
    LoadedOperation operation;
    Buffer before;
    Buffer after;
  };

  const Step& add_step(OperationCase trial) {
    LoadedOperation operation(device, std::move(trial));
    const Buffer before = *device.upload(operation.image);
    largest = std::max(largest, before.size());
    return steps.emplace_back(
        Step{std::move(operation), before, *device.upload(Bytes(before.size()))});
  }

  void add_steps(size_t count) {
    const std::span<const hy_offer> offers = offered_operations(device);
    for (size_t i = 0; i < count; ++i) {
      add_step(generate_case(offers[random() % offers.size()], CaseValues::finite, random()));
    }
  }

  static CommandRecorder& record(CommandRecorder& recorder, const Step& step,
                                 const Buffer& workspace) {
    const Range place = workspace.range(0, step.before.size());
    return step.operation.record(recorder.copy(step.before, place).barrier(), place)
        .barrier()
        .copy(place, step.after);
  }

  // Submits the step's three parts apart, the last first. They start when `wait` is reached.
  void submit(const Step& step, const Buffer& workspace, const Fence& wait,
              const Fence& signal) const {
    const Range place = workspace.range(0, step.before.size());
    const Semaphore parts = Semaphore::create();
    CommandRecorder recorder(device);
    all_queues().back().copy(parts.at(2), signal, place, step.after).check();
    queue.execute(parts.at(1), parts.at(2), *step.operation.record(recorder, place).finish())
        .check();
    all_queues().back().copy(wait, parts.at(1), step.before, place).check();
  }

  Check all_agree() const {
    for (size_t i = 0; i < steps.size(); ++i) {
      if (Check agrees = steps[i].operation.gave(bytes_of(steps[i].after)); !agrees) {
        return agrees << ", at step " << i;
      }
    }
    return Check(true);
  }

  std::mt19937_64 random{configuration().seed};
  std::vector<Step> steps;
  uint64_t largest = 0;
};

OPERATION_CASE(OperationOrder, BarriersOrderThemAmongCopies, "barrier-orders") {
  add_steps(12);
  const Buffer workspace = *device.allocate(largest);
  CommandRecorder recorder(device);
  for (const Step& step : steps) {
    record(recorder, step, workspace).barrier();
  }
  ASSERT_OK(run(recorder));
  EXPECT_TRUE(all_agree());
}

OPERATION_CASE(OperationOrder, InOneSubmissionOrManyEachKeepsItsOwnSizes, "commands-all") {
  add_steps(40);
  CommandRecorder together(device);
  Fence all = done;
  for (size_t i = 0; i < steps.size(); ++i) {
    Step& step = steps[i];
    step.after = step.before;
    CommandRecorder alone(device);
    step.operation.record(i % 2 == 0 ? together : alone, step.after);
    const Fence ran = new_fence();
    ASSERT_OK(queue.execute(gate, ran, *alone.finish()));
    all.extend(ran);
  }
  ASSERT_OK(queue.execute(gate, done, *together.finish()));
  ASSERT_OK(gate.signal());
  ASSERT_TRUE(completes(all));
  EXPECT_TRUE(all_agree());
}

// A driver that keeps a weight, or the addresses of a dispatch, must notice that they have changed.
OPERATION_CASE(OperationOrder, OneThatRunsAgainSeesNewValuesAndNewPlaces, "prepared-current") {
  for (const hy_offer& offer : offered_operations(device)) {
    const OperationCase trial = generate_case(offer, CaseValues::finite, random());
    const LoadedOperation first(device, trial);
    const uint64_t size = first.image.size();
    const Buffer places = *device.allocate(2 * size);
    CommandRecorder recorder(device);
    const CommandBuffer commands = *first.record(recorder, Range::of_slot(0)).finish();
    for (uint64_t round = 0; round < 6; ++round) {
      const LoadedOperation next(device, with_other_values(offer, trial, random()));
      const Range place = places.range(round == 4 ? size : 0, size);
      ASSERT_OK(round % 2 == 0
                    ? places.write(next.image, place.offset)
                    : run(CommandRecorder(device).copy(*device.upload(next.image), place)));
      ASSERT_OK(run(commands, {place}));
      ASSERT_TRUE(next.gave(slice(bytes_of(places), place.offset, size))) << "in round " << round;
    }
  }
}

// One entry serves every size of a model whose sizes are dynamic.
CASE(OperationOrder, OneEntryServesSeveralSizesAtOnce, "operation-result") {
  for (const hy_offer& offer : offered_operations(device)) {
    const uint64_t seed = random();
    Kernel shared;
    for (const uint32_t length : {5, 40, 3, 130}) {
      add_step(generate_long_case(offer, 2, length, seed));
      shared = shared ? shared : steps.back().operation.kernel;
      steps.back().operation.kernel = shared;
    }
  }
  CommandRecorder recorder(device);
  for (Step& step : steps) {
    step.operation.record(recorder, step.after = step.before);
  }
  ASSERT_OK(run(recorder));
  EXPECT_TRUE(all_agree());
}

// Steps that share a workspace are ordered by fences alone, and some wait for a fence that fails.
OPERATION_CASE(OperationOrder, RandomGraphsOfThemMatchTheReference, "graph-model") {
  add_steps(30);
  struct Node {
    const Step* step;
    Buffer workspace;
    Fence wait;
    Fence signal = new_fence();
  };
  std::array<Node, 3> latest;
  for (Node& node : latest) {
    node = {nullptr, *device.allocate(largest), {}, {}};
  }
  const Fence doom = new_fence();
  std::vector<Node> nodes;
  Fence all;
  std::vector<Fence> doomed;
  for (const Step& step : steps) {
    Node& earlier = latest.at(random() % latest.size());
    earlier = {&step, earlier.workspace, earlier.signal};
    all.extend(nodes.emplace_back(earlier).signal);
    if (random() % 4 == 0) {
      nodes.push_back({&steps[random() % steps.size()], latest[0].workspace,
                       Fence::join({earlier.signal, doom})});
      doomed.push_back(nodes.back().signal);
    }
  }
  std::ranges::shuffle(nodes, random);
  in_parallel(3, [&](uint32_t index) {
    for (size_t i = index; i < nodes.size(); i += 3) {
      submit(*nodes[i].step, nodes[i].workspace, nodes[i].wait, nodes[i].signal);
    }
  });
  doom.fail(planted_failure());
  ASSERT_TRUE(completes(all));
  for (const Fence& signal : doomed) {
    EXPECT_TRUE(fails_as_planted(signal));
  }
  EXPECT_TRUE(all_agree());
}

}  // namespace
}  // namespace halyard::conformance
