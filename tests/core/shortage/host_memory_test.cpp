// Fails each host allocation of some calls in turn. Nothing may abort, hang or throw, a success
// must have the right result, and the device must work again afterwards.
#include "core/shortage/shortage.hpp"
#include "halyard/async.hpp"
#include "halyard/extend.hpp"
#include "halyard/interop.hpp"
#include "halyard/io.hpp"
#include "halyard/layer.h"

namespace halyard::testing {
namespace {

// What a trial makes before allocations start to fail.
struct Bench {
  explicit Bench(const char* uri) : device(open_device(uri).value()) {}

  Status finish(uint64_t step, const Status& submitted) const {
    HALYARD_TRY(submitted);
    return steps.wait(step);
  }

  Status expect_word(uint32_t expected) const {
    uint32_t word = 0;
    HALYARD_TRY(buffer.read(std::as_writable_bytes(std::span(&word, 1))));
    return word == expected ? Status() : wrong_result;
  }

  Device device;
  Queue queue = device.queue();
  Buffer buffer = device.allocate(256 << 10).value();
  Semaphore steps = Semaphore::create();
  Status wrong_result = {Code::internal, "the result is wrong"};
};

using Trial = std::function<Status()>;

void expect_to_work(const char* uri) {
  const Bench bench(uri);
  EXPECT_OK(bench.finish(1, bench.queue.fill({}, bench.steps.at(1), bench.buffer, 9U)));
  EXPECT_OK(bench.expect_word(9));
}

// `prepare` runs with memory to spare, and the trial that it returns without. In the first round
// one allocation fails, and the same device must go on. In the second, so do all later ones, until
// the device has closed.
void sweep(const std::function<Trial(Bench&)>& prepare, const char* uri = "local-task",
           int64_t stride = 1) {
  enum { ran_out = 10, had_enough };
  for (const int64_t failures : {int64_t{1}, INT64_MAX}) {
    int64_t allowed = 0;
    for (int answer = ran_out; answer == ran_out; allowed += stride) {
      answer = run_in_new_process([&] {
        set_log_sink([](LogLevel, std::string_view, std::string_view) {});
        std::optional<Bench> bench(std::in_place, uri);
        Trial trial = prepare(*bench);
        fail_allocations(allowed, failures);
        const Status outcome = trial();
        trial = nullptr;
        if (failures > 1) {
          bench.reset();
        }
        const bool failed = restore_allocations();
        if (!failed || outcome.code() != Code::out_of_memory) {
          EXPECT_OK(outcome);
        }
        if (bench) {
          bench->steps = Semaphore::create();
          EXPECT_OK(bench->finish(1, bench->queue.fill({}, bench->steps.at(1), bench->buffer, 8U)));
          EXPECT_OK(bench->expect_word(8));
        } else {
          expect_to_work(uri);
        }
        return failed ? ran_out : had_enough;
      });
      ASSERT_TRUE(answer == ran_out || answer == had_enough)
          << "with " << failures << " failing after " << allowed;
    }
    EXPECT_GT(allowed, stride) << "the trial allocates nothing";
  }
}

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
      const Status outcome = bench.finish(2, steps.signal(1));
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
