// The core's calls, with each host allocation failing in turn.
#include "core/shortage/sweep.hpp"
#include "halyard/async.hpp"
#include "halyard/extend.hpp"
#include "halyard/interop.hpp"
#include "halyard/io.hpp"
#include "halyard/layer.h"

namespace halyard::testing {
namespace {

Trial chain_of_commands(Bench& bench) {
  const Kernel kernel = *bench.device.load_executable_file(kernel_file("store_two"))->kernel();
  return [&bench, kernel] {
    const Semaphore& steps = bench.steps;
    HALYARD_TRY(bench.queue.fill(steps.at(1), steps.at(2), bench.buffer, 7U));
    HALYARD_TRY(bench.queue.copy(steps.at(2), steps.at(3), bench.buffer.range(0, 64 << 10),
                                 bench.buffer.range(64 << 10, 64 << 10)));
    HALYARD_TRY(bench.queue.dispatch(steps.at(3), steps.at(4), kernel, {8}, {bench.buffer}));
    HALYARD_TRY(bench.finish(4, steps.signal(1)));
    return bench.expect_word(2);
  };
}

TEST(NoHostMemory, CommandsOnWorkers) { sweep(chain_of_commands); }

TEST(NoHostMemory, CommandsOnTheCallingThread) { sweep(chain_of_commands, "local-sync"); }

TEST(NoHostMemory, CommandsUnderALayer) {
  sweep([](Bench& bench) -> Trial {
    const hy_layer table = {.size = sizeof(hy_layer), .version = HY_LAYER_VERSION};
    const Result<Layer> layer = attach_layer(table);
    return [layer, commands = chain_of_commands(bench)] { return commands(); };
  });
}

TEST(NoHostMemory, ABacklogLongerThanTheQueuesWindow) {
  sweep(
      [](Bench& bench) -> Trial {
        constexpr uint64_t length = 150;
        for (uint64_t step = 1; step < length; ++step) {
          bench.queue.fill(bench.steps.at(step), bench.steps.at(step + 1), bench.buffer, 7U)
              .check();
        }
        return [&bench] {
          HALYARD_TRY(bench.finish(length, bench.steps.signal(1)));
          return bench.expect_word(7);
        };
      },
      "local-task", 53);
}

TEST(NoHostMemory, ClosingCancelsWorkThatCanNeverStart) {
  sweep([](Bench& bench) -> Trial {
    const Device other = open_device().value();
    for (uint64_t step = 1; step < 4; ++step) {
      other.queue().barrier(bench.steps.at(step), bench.steps.at(step + 1)).check();
    }
    return [&bench, other] {
      HALYARD_TRY(other.close());
      const Status ended = bench.steps.wait(4);
      HALYARD_TRY(ended.ok() ? bench.wrong_result : Status());
      return ended.code() == Code::cancelled ? Status() : ended;
    };
  });
}

TEST(NoHostMemory, HostCallsAndCallbacks) {
  sweep([](Bench& bench) -> Trial {
    const Semaphore called = Semaphore::create();
    Fence(bench.steps.at(2)).on_done([called](const Status&) { std::ignore = called.signal(1); });
    return [&bench, called] {
      const Semaphore& steps = bench.steps;
      HALYARD_TRY(bench.queue.host_call(steps.at(1), steps.at(2), [] { return Status(); }));
      Status outcome = bench.finish(2, steps.signal(1));
      HALYARD_TRY(called.wait(1));
      return outcome;
    };
  });
}

TEST(NoHostMemory, AllocatingAndFreeing) {
  sweep([](Bench& bench) -> Trial {
    return [&bench] {
      const Semaphore& steps = bench.steps;
      HALYARD_ASSIGN(Buffer first, bench.device.allocate(4096));
      HALYARD_ASSIGN(const Buffer second, bench.queue.allocate(steps.at(1), steps.at(2), 4096));
      HALYARD_TRY(bench.queue.fill(steps.at(2), steps.at(3), second, 5U));
      HALYARD_TRY(bench.queue.copy(steps.at(3), steps.at(4), second, bench.buffer.range(0, 4096)));
      HALYARD_TRY(bench.queue.free(steps.at(4), steps.at(5), second));
      HALYARD_TRY(bench.finish(2, steps.signal(1)));
      first = {};
      HALYARD_TRY(steps.wait(5));
      return bench.expect_word(5);
    };
  });
}

TEST(NoHostMemory, AnEightByteFill) {
  sweep([](Bench& bench) -> Trial {
    return [&bench] {
      const Range target = bench.buffer.range(0, 8192);
      HALYARD_TRY(bench.finish(1, bench.queue.fill({}, bench.steps.at(1), target, uint64_t{6})));
      return bench.expect_word(6);
    };
  });
}

TEST(NoHostMemory, RecordedCommands) {
  sweep([](Bench& bench) -> Trial {
    return [&bench, recorder = std::make_shared<CommandRecorder>(bench.device)] {
      recorder->fill(bench.buffer, 3U).barrier().fill(bench.buffer.range(0, 4), 4U);
      recorder->fill(bench.buffer.range(4), 5U);
      HALYARD_ASSIGN(const CommandBuffer commands, recorder->finish());
      HALYARD_TRY(bench.finish(1, bench.queue.execute({}, bench.steps.at(1), commands)));
      return bench.expect_word(4);
    };
  });
}

void sweep_file_reads(const char* backend) {
  sweep([backend](Bench& bench) -> Trial {
    setenv("HALYARD_IO", backend, 1);
    bench.finish(1, bench.queue.fill({}, bench.steps.at(1), bench.buffer, 1U)).check();
    return [&bench, path = std::filesystem::path("/dev/zero")] {
      HALYARD_ASSIGN(const File zeros, File::open(path));
      HALYARD_TRY(bench.finish(2, bench.queue.read({}, bench.steps.at(2), zeros, 0, bench.buffer)));
      return bench.expect_word(0);
    };
  });
}

TEST(NoHostMemory, FileReads) { sweep_file_reads(""); }

TEST(NoHostMemory, FileReadsOnThreads) { sweep_file_reads("threads"); }

TEST(NoHostMemory, LoadingAnExecutable) {
  sweep([](Bench& bench) -> Trial {
    return [&bench, path = kernel_file("store_two")] {
      HALYARD_ASSIGN(const Executable executable, bench.device.load_executable_file(path));
      return executable.kernel().status();
    };
  });
}

TEST(NoHostMemory, SharedMemory) {
  sweep(
      [](Bench& bench) -> Trial {
        return [&bench] { return allocate_shared(bench.device, "memfd", 64).status(); };
      },
      "local-task", 5);
}

TEST(NoHostMemory, OpeningADevice) {
  sweep([](Bench&) -> Trial { return [] { return open_device("local-sync").status(); }; },
        "local-task", 17);
}

TEST(NoHostMemory, TasksThatFollowEachOther) {
  sweep([](Bench&) -> Trial {
    const Token first = Token::create();
    Token last = first;
    for (int i = 0; i < 3; ++i) {
      last = last.then([](const Status& earlier) { return earlier; });
    }
    return [first, last] {
      HALYARD_TRY(first.set_available());
      return last.wait().code() == Code::cancelled ? Status::out_of_host_memory() : last.wait();
    };
  });
}

}  // namespace
}  // namespace halyard::testing
