// Programs for several devices, through the C++ API. A CPU device that may not import memory stands
// for any that cannot bind another's buffers.
#include <gmock/gmock.h>
#include <sys/mman.h>

#include <atomic>
#include <numeric>

#include "halyard/program.hpp"
#include "support/expect.hpp"

namespace halyard {
namespace {

using ::testing::ElementsAre;
using testing::patience;

constexpr const char* isolated = "local-task?disable=host_import";

Result<Program> load_on(const std::string& name, std::vector<std::string> uris,
                        std::optional<uint32_t> lead = {}) {
  return load_program(HALYARD_PROGRAM_DIR "/" + name + ".vmfb",
                      {.device_uris = std::move(uris), .lead_device = lead});
}

std::vector<int32_t> words_of(const Value& value) { return *value.tensor()->read<int32_t>(); }

// An isolated device can fill only its own buffers.
bool lies_on(const Device& device, const Value& value) {
  return CommandRecorder(device).fill(value.tensor()->range(), 0).finish().ok();
}

// The parameter names the same program with and without fences and binding tables.
class TwoDevices : public ::testing::TestWithParam<std::string> {};

INSTANTIATE_TEST_SUITE_P(Each, TwoDevices, ::testing::Values("two_cpus", "two_cpus_direct"),
                         [](const auto& test) { return test.param; });

TEST_P(TwoDevices, TakeInputsFromEitherAndKeepTheirGlobals) {
  const Program program = *load_on(GetParam(), {isolated, isolated});
  const Function accumulate = *program.function("accumulate");
  int32_t calls = 0;
  for (const Device& device : program.devices()) {
    const Tensor x = *Tensor::upload<int32_t>(device, {4}, {1, 2, 3, 4});
    EXPECT_THAT(words_of(program.function("round_trip")->call({x})->at(0)),
                ElementsAre(4, 16, 36, 64));
    EXPECT_EQ(words_of(accumulate.call({x})->at(0))[3], 400 + 4 * ++calls);
  }
}

TEST_P(TwoDevices, BringResultsOnlyToALeadThatIsNamed) {
  for (const std::optional<uint32_t> lead : {std::optional<uint32_t>(), {0}, {1}}) {
    const Program program = *load_on(GetParam(), {isolated, isolated}, lead);
    EXPECT_EQ(program.lead_device(), program.devices()[lead.value_or(0)]);
    const Tensor x = *Tensor::upload<int32_t>(program.lead_device(), {3}, {1, 2, 3});
    const auto results = *program.function("side_by_side")->call_async({x})->wait(patience);
    EXPECT_THAT(words_of(results[0]), ElementsAre(2, 4, 6));
    EXPECT_THAT(words_of(results[1]), ElementsAre(1, 4, 9));
    EXPECT_TRUE(lies_on(program.devices()[lead.value_or(0)], results[0]));
    EXPECT_TRUE(lies_on(program.devices()[lead.value_or(1)], results[1]));
  }
}

TEST_P(TwoDevices, NeverWriteToAnInputThatTheyOnlyRead) {
  constexpr size_t size = 4096;
  void* page = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  const std::shared_ptr<void> owner(page, [](void* start) { ::munmap(start, size); });
  std::iota(static_cast<int32_t*>(page), static_cast<int32_t*>(page) + 32, 0);
  ASSERT_EQ(::mprotect(page, size, PROT_READ), 0);

  const Program program = *load_on(GetParam(), {"local-task", isolated});
  const Buffer buffer =
      *program.lead_device().import_host_memory({static_cast<std::byte*>(page), size}, owner);
  const Tensor x = *Tensor::wrap(buffer.range(64), Element::i32, {4});
  EXPECT_THAT(words_of(program.function("accumulate")->call({x})->at(0)),
              ElementsAre(116, 217, 318, 419));
}

TEST_P(TwoDevices, PassAFailureOnThroughTheirCopies) {
  const Program program = *load_on(GetParam(), {isolated, isolated}, 1);
  const Tensor x = *Tensor::upload<int32_t>(program.lead_device(), {4}, {1, 2, 3, 4});
  const Semaphore ready = Semaphore::create();
  const Call call = *program.function("round_trip")->call_async({x}, ready.at(1));
  ready.fail({Code::io_error, "the input never came"});
  EXPECT_ERROR(call.wait(patience), Code::io_error, "the input never came");
}

TEST(DeviceOptions, AreCheckedBeforeAnyIsOpened) {
  EXPECT_ERROR(load_on("two_cpus", {"absent", "absent"}, 2), Code::out_of_range,
               "the lead device 2 is out of range: with 2 devices, the highest index is 1");
  EXPECT_ERROR(load_on("two_cpus", {"local-task", "absent"}), Code::not_found, "absent");
  EXPECT_ERROR(load_program(HALYARD_PROGRAM_DIR "/two_cpus.vmfb",
                            {.devices = {*open_device()}, .device_uris = {"local-task"}}),
               Code::invalid_argument, "both devices and device_uris");
}

TEST(Transfers, OverlapCompute) {
  // The two kernels each keep a worker, on a machine of any size.
  const std::string cpu = "local-task?workers=3";
  for (const std::string& receiver : {cpu, cpu + "&disable=host_import"}) {
    const Program program = *load_on("overlap", {cpu, cpu, receiver});
    const auto word = [&](size_t device, int32_t value) {
      return *Tensor::upload<int32_t>(program.devices()[device], {1}, {value});
    };
    const Tensor started = word(0, 0);
    const Tensor arrival = word(0, 0);
    const Call call =
        *program.function()->call_async({started, arrival, word(1, 41), started, arrival.range()});
    const Result<std::vector<Value>> results = call.wait(patience);
    if (!results.ok()) {
      for (const Tensor& awaited : {started, arrival}) {
        std::atomic_ref(awaited.range().buffer.map()->as<int32_t>()[0]) = 1;
      }
      FAIL() << "on " << receiver << ": " << results.status().message();
    }
    EXPECT_THAT(words_of(results->at(1)), ElementsAre(42));
  }
}

}  // namespace
}  // namespace halyard
