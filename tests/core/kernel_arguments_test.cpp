// What a driver is given for a kernel's bindings, constants and subgroup size.
#include "core/mock_driver.hpp"

namespace halyard::testing {
namespace {

class KernelArguments : public ::testing::Test {
 protected:
  KernelArguments() {
    mock.info.max_workgroups[0] = mock.info.max_workgroups[1] = mock.info.max_workgroups[2] = 1;
    mock.info.max_bindings = 2;
    mock.info.max_constants = 8;
    mock.info.max_binding_length = 1024;
    mock.entries = {{.size = sizeof(hy_entry), .name = "main"}};
  }
  ~KernelArguments() override { mock.finish_all(); }

  Result<Executable> load(const ExecutableOptions& options = {}) {
    mock.finish_all();
    device = mock.open();
    return device.load_executable(std::as_bytes(std::span("code")), options);
  }

  Status dispatch(const Executable& executable, List<Range> bindings, List<Constant> words = {}) {
    return device.queue().dispatch({}, {}, executable.kernel().value(), {}, bindings, words);
  }

  MockDriver mock;
  Device device;
};

TEST_F(KernelArguments, OnlyUsedBindingNumbersReachTheDriverAndItsLimit) {
  static constexpr uint32_t numbers[] = {1, 4};
  mock.entries[0].binding_count = 2;
  mock.entries[0].binding_numbers = numbers;
  mock.entries[0].numbered_binding_count = 5;
  const Executable executable = load().value();
  EXPECT_EQ(executable.kernel()->binding_count(), 5U);
  const Buffer buffer = device.allocate(64).value();
  const Range first = buffer.range(8, 4);
  const Range second = buffer.range(16, 4);

  dispatch(executable, {first, second}).check();
  dispatch(executable, {{}, first, buffer, {}, second}).check();
  for (const uint64_t serial : {1, 2}) {
    const hy_dispatch& given = mock.await(0, serial).commands->as.dispatch;
    ASSERT_EQ(given.binding_count, 2U);
    EXPECT_EQ(given.bindings[0].offset, 8U);
    EXPECT_EQ(given.bindings[1].offset, 16U);
  }
  EXPECT_ERROR(dispatch(executable, {first, first, first}), Code::invalid_argument,
               "takes 2 bindings, or 5 with those that it does not use, but was given 3");
}

TEST_F(KernelArguments, BindingNumbersThatDoNotRiseBreakARule) {
  static constexpr uint32_t numbers[] = {4, 4};
  mock.entries[0].binding_count = 2;
  mock.entries[0].binding_numbers = numbers;
  mock.entries[0].numbered_binding_count = 5;
  EXPECT_ERROR(load(), Code::internal, "entries-valid");
}

TEST_F(KernelArguments, AWideConstantStartsAtAMultipleOfEightBytes) {
  mock.entries[0].constant_count = 5;
  const Executable executable = load().value();
  dispatch(executable, {}, {7, uint64_t{0x1'0000'0002}, 9}).check();
  const hy_dispatch& given = mock.await(0, 1).commands->as.dispatch;
  EXPECT_EQ(std::vector(given.constants, given.constants + given.constant_count),
            (std::vector<uint32_t>{7, 0, 2, 1, 9}));
  EXPECT_ERROR(dispatch(executable, {}, {1.5}), Code::invalid_argument,
               "takes 5 32-bit constant words, but was given 2");
}

TEST_F(KernelArguments, AWideConstantDoesNotFillTwoNarrowOnes) {
  mock.entries[0].constant_count = 6;
  mock.entries[0].constant_types = "i-F-fi";
  const Executable executable = load().value();
  EXPECT_OK(dispatch(executable, {}, {7, 2.5, 1.0F, 3}));
  EXPECT_OK(dispatch(executable, {}, {7, 0, 0, 0, 1.0F, 3}));
  EXPECT_ERROR(dispatch(executable, {}, {7, 2.5, 2.5}), Code::invalid_argument,
               "constant 2 of the kernel 'main' has 32 bits, but was given 64");
}

TEST_F(KernelArguments, ThePaddingBeforeAWideConstantDoesNotStandForAMissingOne) {
  mock.entries[0].constant_count = 4;
  mock.entries[0].constant_types = "iiF-";
  const Executable executable = load().value();
  EXPECT_OK(dispatch(executable, {}, {7, 8, 2.5}));
  EXPECT_ERROR(dispatch(executable, {}, {7, 2.5}), Code::invalid_argument,
               "constant 1 of the kernel 'main' has 32 bits, but was given 64");
}

TEST_F(KernelArguments, AWideSpecializationNeedsADriverThatReadsIt) {
  const ExecutableOptions options = {.specializations = {{0, 1, 8}}};
  EXPECT_ERROR(load(options), Code::unsupported, "64 bits");
  mock.info.flags = HY_DEVICE_WIDE_SPECIALIZATIONS;
  EXPECT_TRUE(load(options).ok());
  EXPECT_ERROR(load({.specializations = {{0, uint64_t{1} << 32}}}), Code::invalid_argument,
               "needs 8");
}

TEST_F(KernelArguments, AKernelRunsOnlyAtTheSubgroupSizeThatWasAskedFor) {
  const ExecutableOptions options = {.launches = {{.subgroup_size = 32}}};
  EXPECT_ERROR(dispatch(load(options).value(), {}), Code::invalid_argument, "subgroups of 32");
  mock.entries[0].subgroup_size = 32;
  EXPECT_TRUE(dispatch(load(options).value(), {}).ok());
}

}  // namespace
}  // namespace halyard::testing
