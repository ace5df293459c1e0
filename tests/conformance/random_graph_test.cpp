// Random programs must do what they do when run one step after another on the host.
#include "conformance/graphs/trial.hpp"

namespace halyard::conformance {
namespace {

using namespace graphs;
using enum Action;

class RandomGraphs : public DeviceCase {
 protected:
  void try_programs(List<Action> actions, List<Doom> dooms = {}) {
    constexpr uint64_t programs = 3;
    for (uint64_t i = 0; i < programs; ++i) {
      const uint64_t seed = configuration().seed * programs + i;
      const Program program = random_program(seed, 150, actions, dooms);
      Check outcome = try_on(device, program, seed, patience);
      if (!outcome) {
        const Program smallest = shrink_failure(program, seed, outcome);
        ASSERT_TRUE(outcome) << "shrunk from " << program.size() << " steps to " << smallest.size()
                             << ':' << failed_steps_;
      }
    }
  }

 private:
  Check try_on(const Device& used, const Program& program, uint64_t seed,
               std::chrono::milliseconds time_allowed) {
    Trial trial(used, second_, seed);
    Check outcome = trial.run(program, time_allowed);
    if (!outcome) {
      failed_steps_ = trial.steps_as_text();
    }
    return outcome;
  }

  // Leaves the outcome of the program that it returns. It stops before the case's time is up.
  Program shrink_failure(const Program& program, uint64_t seed, Check& outcome) {
    const Deadline deadline = patience;
    return shrink(program, [&](const Program& shorter) {
      // A race may not show every time.
      for (int attempt = 0; attempt < 3 && Deadline::Clock::now() < deadline.time(); ++attempt) {
        if (Check tried = try_afresh(shorter, seed); !tried) {
          outcome = tried;
          return true;
        }
      }
      return false;
    });
  }

  // The failure may have left its device broken, and then every program would fail on it.
  Check try_afresh(const Program& program, uint64_t seed) {
    try {
      const Device fresh = configuration().one_client ? device : open_tested_device();
      Check outcome = try_on(fresh, program, seed, patience / 4);
      for (const QueueStatistics& each : fresh.queue_statistics()) {
        if (!outcome && each.retired != each.submitted) {
          hung_.push_back(fresh);
        }
      }
      return outcome;
    } catch (const Exception&) {
      return Check(true);  // it failed in some other way, which shows nothing about this failure
    }
  }

  const Device second_ = open_uri(reference_uri);
  std::string failed_steps_;  // of the last program that failed
  std::vector<Device> hung_;  // closing these would use up the time
};

CASE(RandomGraphs, OfTransfersMatchTheModel, "graph-model") {
  try_programs({fill, update, copy, detour, host_call});
}

CASE(RandomGraphs, OfTransfersWithFailuresMatchTheModel, "graph-model") {
  try_programs({fill, update, copy, detour, host_call},
               {Doom::failed_fence, Doom::failed_host_call, Doom::previous_doom});
}

KERNEL_CASE(RandomGraphs, OfEveryOperationMatchTheModel, "graph-model") {
  try_programs({fill, update, copy, detour, host_call, dispatch, indirect, execute});
}

KERNEL_CASE(RandomGraphs, WithInjectedFailuresMatchTheModel, "graph-model") {
  std::vector<Doom> dooms{Doom::failed_fence, Doom::failed_host_call, Doom::previous_doom};
  if (!grids_past_limit(device).empty()) {
    dooms.push_back(Doom::failed_dispatch);
  }
  try_programs({fill, update, copy, detour, host_call, dispatch, indirect, execute}, dooms);
}

}  // namespace
}  // namespace halyard::conformance
