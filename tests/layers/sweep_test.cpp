// Fails each allocation, load and operation of a whole job in turn. The environment names the
// device, and the file with its `affine` kernel.
#include <atomic>
#include <iostream>
#include <numeric>
#include <thread>

#include "core/fixtures.hpp"
#include "halyard/extend.hpp"

namespace halyard::testing {
namespace {

using Words = std::vector<uint32_t>;

constexpr uint32_t count = 1001;     // words, which no DMA engine moves in whole lines
constexpr uint64_t large = 5 << 20;  // bytes, enough to need another block from the driver

std::string setting(const char* name) {
  const char* value = std::getenv(name);
  if (!value) {
    throw std::runtime_error(std::string(name) + " is not set: run this through ctest");
  }
  return value;
}

ptrdiff_t open_descriptors() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
}

// A core thread may drop the last reference to something just after the wait for it has ended.
bool eventually(const std::function<bool()>& condition) {
  const auto give_up = std::chrono::steady_clock::now() + patience;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > give_up) {
      return false;
    }
    std::this_thread::yield();
  }
  return true;
}

// Doubles 0, 1, 2, ... and adds 1, four times over, with the second half coming from a file. Part
// of it is on the device while the rest is submitted, and part is held until the end.
Result<Words> run_job(const Device& device, const std::filesystem::path& second_half) {
  HALYARD_ASSIGN(const Executable executable,
                 device.load_executable_file(setting("HALYARD_TEST_EXECUTABLE"),
                                             {.launches = {{.workgroup_size = {1, 1, 1}}}}));
  HALYARD_ASSIGN(const Kernel affine,
                 executable.kernel(executable.kernels().size() > 1 ? "affine" : ""));
  Words words(count);
  std::iota(words.begin(), words.end(), 0);
  HALYARD_ASSIGN(const Buffer input, device.upload(std::as_bytes(std::span(words))));
  HALYARD_ASSIGN(const File file, File::open(second_half));

  const Queue queue = device.queue();
  const Semaphore steps = Semaphore::create();
  const Fence gate = Semaphore::create().at(1);
  const Fence copied = Semaphore::create().at(1);
  const Fence read = Semaphore::create().at(1);
  HALYARD_ASSIGN(const Buffer scratch, queue.allocate({}, steps.at(1), large));
  const Range data = scratch.range(0, 8 * count);
  const Range grid = scratch.range(large - 12);
  HALYARD_TRY(queue.copy(steps.at(1), copied, input, scratch));
  HALYARD_TRY(queue.read(steps.at(1), read, file, 0, scratch.range(4 * count, 4 * count)));

  // Three runs, so that a driver that prepares lists builds one and reuses it.
  HALYARD_ASSIGN(const CommandBuffer commands,
                 CommandRecorder(device)
                     .fill(grid, 1U)
                     .dispatch(affine, {2 * count}, {Range::of_slot(0)}, {2, 1})
                     .finish());
  HALYARD_TRY(queue.execute(Fence::join({copied, read}), steps.at(2), commands, {data}));
  HALYARD_TRY(
      queue.execute(Fence::join({gate, Fence(steps.at(2))}), steps.at(3), commands, {data}));
  HALYARD_TRY(queue.execute(steps.at(3), steps.at(4), commands, {data}));
  const Words width{2 * count};
  HALYARD_TRY(queue.update(steps.at(4), steps.at(5), scratch.range(grid.offset, 4),
                           std::as_bytes(std::span(width))));
  HALYARD_TRY(queue.dispatch_indirect(steps.at(5), steps.at(6), affine, grid, {data}, {2, 1}));
  HALYARD_ASSIGN(const Buffer output, device.allocate(4 * large));
  HALYARD_TRY(queue.copy(steps.at(6), steps.at(7), data, output));
  HALYARD_TRY(queue.host_call(steps.at(7), steps.at(8), [] { return Status(); }));
  HALYARD_TRY(queue.free(steps.at(8), steps.at(9), scratch));
  HALYARD_TRY(gate.signal());
  HALYARD_TRY(steps.wait(9, patience));

  words.resize(size_t{2} * count);
  HALYARD_TRY(output.read(std::as_writable_bytes(std::span(words))));
  return words;
}

struct Fault {
  std::string option;
  Code code;
  uint64_t least;  // of its events that the job causes on any device
  bool onward = false;
};

void PrintTo(const Fault& fault, std::ostream* out) {
  *out << fault.option << (fault.onward ? "_onward" : "");
}

class Sweep : public ::testing::TestWithParam<Fault> {
 protected:
  Sweep() {
    Words words(size_t{2} * count);
    std::iota(words.begin(), words.end(), 0);
    folder.write("half", {reinterpret_cast<const char*>(&words[count]), sizeof(uint32_t) * count});
    for (const uint32_t word : words) {
      expected.push_back(16 * word + 15);
    }
    set_log_level(LogLevel::info);
    set_log_sink([this](LogLevel level, std::string_view source, std::string_view message) {
      if (source == "faults") {
        ++(level == LogLevel::info ? hits : misses);
      } else if (level == LogLevel::error) {
        ADD_FAILURE() << source << " logged an error: " << message;
      }
    });
  }
  ~Sweep() override { set_log_sink({}); }

  Result<Words> open_run_and_close() const {
    HALYARD_ASSIGN(const Device device, open_device(setting("HALYARD_TEST_DEVICE")));
    Result<Words> result = run_job(device, folder.path() / "half");
    if (!GetParam().onward && hits > 0) {
      const Fence later = Semaphore::create().at(1);
      const Status submitted = device.queue().barrier({}, later);
      EXPECT_EQ((submitted.ok() ? later.wait(patience) : submitted).code(),
                GetParam().option == "lose" ? Code::device_lost : Code::ok);
    }
    EXPECT_OK(device.close(patience));
    EXPECT_TRUE(eventually([&] {
      const MemoryStatistics memory = device.memory_statistics();
      return memory.used + memory.reserved + memory.staging == 0;
    })) << "the closed device still holds memory";
    return result;
  }

  // Counts the operations that were submitted and have not ended.
  Layer watch_operations() {
    return attach_layer(
               {.size = sizeof(hy_layer),
                .version = HY_LAYER_VERSION,
                .self = &unfinished,
                .submit =
                    [](void* self, const hy_layer_operation*) {
                      ++*static_cast<std::atomic<int>*>(self);
                      return HY_OK;
                    },
                .complete = [](void* self, uint64_t,
                               hy_layer_outcome) { --*static_cast<std::atomic<int>*>(self); }})
        .value();
  }

  const ScratchFolder folder;
  Words expected;
  std::atomic<int> hits = 0;
  std::atomic<int> misses = 0;
  std::atomic<int> unfinished = 0;
};

TEST_P(Sweep, EachFaultReachesTheCallerAndLeavesNothingBehind) {
  const Fault& fault = GetParam();
  // A device that stays open keeps the backend loaded, and a first run starts the I/O threads.
  const Device bystander = open_device(setting("HALYARD_TEST_DEVICE")).value();
  ASSERT_EQ(open_run_and_close().value(), expected);
  const ptrdiff_t descriptors = open_descriptors();
  const Layer watcher = watch_operations();

  uint64_t met = 0;
  uint64_t reported = 0;
  while (!HasFailure()) {
    const std::string uri = "faults?" + fault.option + "=" + std::to_string(met + 1) +
                            (fault.onward ? "&onward=true" : "");
    SCOPED_TRACE(uri);
    ASSERT_LT(met, 1000U) << "the sweep does not end";
    hits = 0;
    const Layer faults = load_layer(uri).value();
    const Result<Words> result = open_run_and_close();
    ASSERT_OK(faults.detach());
    EXPECT_TRUE(eventually([&] { return unfinished == 0; })) << "an operation never ended";
    EXPECT_TRUE(eventually([&] { return open_descriptors() <= descriptors; }));

    if (result.ok()) {
      EXPECT_EQ(*result, expected);
      // When one allocation fails, the pool may get by with another.
      EXPECT_TRUE(hits == 0 || (fault.option == "allocate" && !fault.onward)) << "a fault was lost";
    } else {
      EXPECT_ERROR(result, fault.code, "the faults layer failed");
      ++reported;
    }
    if (hits == 0) {
      break;
    }
    ++met;
  }
  EXPECT_GE(met, fault.least);
  EXPECT_EQ(misses, 1) << "the layer must warn of the last run, and of no other";
  EXPECT_EQ(run_job(bystander, folder.path() / "half").value(), expected);
  std::cout << met << " runs met a fault, and " << reported << " of them failed\n";
}

INSTANTIATE_TEST_SUITE_P(Faults, Sweep,
                         ::testing::Values(Fault{"allocate", Code::out_of_memory, 3},
                                           Fault{"allocate", Code::out_of_memory, 3, true},
                                           Fault{"load", Code::out_of_memory, 1},
                                           Fault{"submit", Code::aborted, 11},
                                           Fault{"hand_over", Code::aborted, 11},
                                           Fault{"hand_over", Code::aborted, 11, true},
                                           Fault{"lose", Code::device_lost, 11}),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace halyard::testing
