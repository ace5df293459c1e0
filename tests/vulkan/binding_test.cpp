// How the ranges of a dispatch reach a shader: through descriptor sets, or through a table of
// addresses.
#include "shader_fixture.hpp"

namespace halyard::testing {
namespace {

using Bindings = ShaderTest;

TEST_F(Bindings, SeveralSetsAreBoundInTheOrderOfSetAndBinding) {
  const Device device = open("min_limits=1");
  const Kernel sets = kernel(device, "sets");
  EXPECT_EQ(sets.binding_count(), 4);
  EXPECT_THAT(sets.binding_numbers(), IsEmpty());
  const Buffer result = upload(device, {0});
  ASSERT_OK(
      run(device, sets, {upload(device, {1}), upload(device, {2}), upload(device, {3}), result}));
  EXPECT_THAT(words_of(result), ElementsAre(321));
  EXPECT_ERROR(run(device, sets, {result, result, result, result, result}), Code::invalid_argument,
               "takes 4 bindings");
}

TEST_F(Bindings, HighNumbersCountOnlyIfTheyAreUsed) {
  const Device device = open("min_limits=1");
  const Kernel high = kernel(device, "high_bindings");
  EXPECT_THAT(high.binding_numbers(), ElementsAre(300, 1000));
  EXPECT_EQ(high.binding_count(), 1002);
  const Buffer input = upload(device, {1, 2, 3, 40});
  const Buffer result = upload(device, {0});
  ASSERT_OK(run(device, high, {input, result}));
  EXPECT_THAT(words_of(result), ElementsAre(41));

  const Buffer spare = upload(device, {9});
  std::vector<Range> by_number(1002, spare);
  by_number[300] = upload(device, {5, 0, 0, 60});
  by_number[1000] = result;
  ASSERT_OK(run(device, high, by_number));
  EXPECT_THAT(words_of(result), ElementsAre(65));
  EXPECT_THAT(words_of(spare), ElementsAre(9));
  EXPECT_ERROR(run(device, high, {input, result, spare}), Code::invalid_argument,
               "takes 2 bindings, or 1002");
}

TEST_F(Bindings, OneRangeForEachUsedBindingWillDo) {
  const Device device = open();
  const Buffer sum = upload(device, {0});
  ASSERT_OK(run(device, kernel(device, "sparse"), {upload(device, {3, 4}), sum}, {0}));
  EXPECT_THAT(words_of(sum), ElementsAre(7));
}

// The double lowers only the storage alignment, so the validation layer would report a uniform
// buffer that was bound where the dispatch put it.
TEST_F(Bindings, AUniformBufferNeedsOnlyTheStorageAlignment) {
  const uint64_t real_alignment = open().info().limits.binding_alignment;
  pretend({{.storage_alignment = 4}});
  const Device device = open();
  ASSERT_EQ(device.info().limits.binding_alignment, 4);
  const Buffer input = upload(device, {0, 0, 0, 0, 0});
  const Buffer sums = device.allocate(4 * real_alignment).value();
  const Kernel sparse = kernel(device, "sparse");
  CommandRecorder recorder(device);
  recorder.fill(input.range(4, 4), 20U).barrier();
  for (uint64_t i = 0; i < 4; ++i) {
    recorder.dispatch(sparse, {}, {input.range(4 * i), sums.range(i * real_alignment, 4)}, {0});
  }
  const CommandBuffer commands = recorder.finish().value();
  // The later rounds submit a kept recording, which must see the new bytes.
  const Semaphore done = Semaphore::create();
  for (uint32_t round = 1; round <= 4; ++round) {
    const std::array<uint32_t, 5> words{1, 0, 300, 4000, 10000 * round};
    ASSERT_OK(input.write(std::as_bytes(std::span(words))));
    ASSERT_OK(device.queue().execute({}, done.at(round), commands));
    ASSERT_OK(done.wait(round, patience));
    const std::vector<uint32_t> found = words_of(sums);
    const uint64_t step = real_alignment / 4;
    EXPECT_THAT((std::array{found[0], found[step], found[2 * step], found[3 * step]}),
                ElementsAre(21, 320, 4300, 4000 + 10000 * round));
  }
}

class AddressTable : public ShaderTest {
 protected:
  void SetUp() override {
    device_ = open();
    if (!offers(device_, "bufferDeviceAddress")) {
      GTEST_SKIP() << "the device lacks bufferDeviceAddress";
    }
    kernel_ = load_by_address("address_table")->kernel().value();
  }

  Result<Executable> load_by_address(std::string_view shader) const {
    return device_.load_executable(shader_bytes(shader), {.format = "spirv-bda-v1"});
  }

  Device device_;
  Kernel kernel_;
};

TEST_F(AddressTable, TheDriverWritesTheTableAndTheRoot) {
  EXPECT_EQ(kernel_.binding_count(), std::nullopt);
  EXPECT_EQ(kernel_.constant_count(), 1);
  EXPECT_EQ(kernel_.constant_types(), "i");
  const uint32_t offset = device_.info().limits.binding_alignment;
  std::vector<uint32_t> words(offset / 4 + 1, 1);
  words.back() = 7;
  const Buffer input = upload(device_, words);
  const Buffer total = upload(device_, {100});
  ASSERT_OK(run(device_, kernel_, {input.range(offset), input.range(0, 0), total}, {3}));
  EXPECT_THAT(words_of(total), ElementsAre(121));
}

TEST_F(AddressTable, AKeptRecordingFollowsTheBindingTable) {
  const Buffer input = upload(device_, {1});
  const std::array totals{upload(device_, {0}), upload(device_, {0})};
  // Enough tables to outgrow the first block of scratch memory.
  constexpr uint32_t dispatches = 200;
  CommandRecorder recorder(device_);
  for (uint32_t i = 0; i < dispatches; ++i) {
    recorder.dispatch(kernel_, {}, {input, input, Range::of_slot(0)}, {2}).barrier();
  }
  const CommandBuffer commands = recorder.finish().value();
  const Semaphore done = Semaphore::create();
  for (uint64_t round = 1; round <= 7; ++round) {
    ASSERT_OK(device_.queue().execute({}, done.at(round), commands, {totals[round % 2]}));
    ASSERT_OK(done.wait(round, patience));
  }
  EXPECT_THAT(words_of(totals[0]), ElementsAre(3 * 2 * dispatches));
  EXPECT_THAT(words_of(totals[1]), ElementsAre(4 * 2 * dispatches));
}

TEST_F(AddressTable, AnIndirectDispatchAndADescriptorKernelShareACommandBuffer) {
  const Buffer input = upload(device_, {1, 2, 3});
  const Buffer total = upload(device_, {0, 0, 0});
  CommandRecorder recorder(device_);
  recorder.dispatch_indirect(kernel_, upload(device_, {2, 1, 1}), {input, input, total}, {10})
      .barrier()
      .dispatch(kernel(device_, "add"), {}, {total}, {5})
      .barrier()
      .dispatch(kernel_, {3}, {input, input, total}, {100});
  ASSERT_OK(run(device_, recorder));
  EXPECT_THAT(words_of(total), ElementsAre(115, 220, 300));
}

TEST_F(AddressTable, AShaderWithDescriptorsHasTheOtherFormat) {
  EXPECT_ERROR(load_by_address("add"), Code::invalid_argument, "its format is spirv and not");
}

}  // namespace
}  // namespace halyard::testing
