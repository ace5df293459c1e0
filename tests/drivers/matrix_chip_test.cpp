// What the core does for a chip with operations and DMA: how few bytes cross, and what it refuses.
#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "conformance/operations/cases.hpp"
#include "halyard/extend.hpp"
#include "halyard/halyard.hpp"
#include "halyard/operations_reference.h"
#include "support/scratch.hpp"

namespace halyard::testing {
namespace {

using conformance::constants_of;
using conformance::table_of;

class MatrixChip : public ::testing::Test {
 protected:
  using Traffic = std::array<uint64_t, 4>;  // uploads and their bytes, then the same for downloads

  static Result<Device> open(const std::string& uri) {
    return open_device(uri, {HALYARD_SIMULATED_DIR});
  }

  uint64_t counter(const char* name) const { return *native_handle(chip, name); }

  Traffic traffic_since_last_asked() {
    const Traffic now = {counter("uploads"), counter("uploaded_bytes"), counter("downloads"),
                         counter("downloaded_bytes")};
    Traffic change{};
    std::ranges::transform(now, std::exchange(earlier_, now), change.begin(), std::minus());
    return change;
  }

  template <class Submit>
  static Status finish(const Submit& submit) {
    const Fence done = Semaphore::create().at(1);
    HALYARD_TRY(submit(done));
    return done.wait(patience);
  }

  static std::vector<std::byte> counting(size_t size) {
    std::vector<std::byte> bytes(size);
    for (size_t i = 0; i < size; i += 97) {
      bytes[i] = static_cast<std::byte>(i % 251);
    }
    return bytes;
  }

  const Device chip = *open("matrix-chip?max_extent=100");

 private:
  Traffic earlier_{};
};

using Dma = MatrixChip;

TEST_F(Dma, AnUploadOrADownloadIsOneTransferOfJustItsBytes) {
  const std::vector<std::byte> bytes = counting((9 << 20) + 3);
  for (const Memory memory : {Memory::device, Memory::mappable}) {
    const Buffer buffer = *chip.upload(bytes, memory);
    EXPECT_EQ(traffic_since_last_asked(), (Traffic{1, bytes.size(), 0, 0}));
    std::vector<std::byte> back(bytes.size() - 5);
    ASSERT_OK(buffer.read(back, 5));
    EXPECT_EQ(traffic_since_last_asked(), (Traffic{0, 0, 1, back.size()}));
    EXPECT_EQ(std::memcmp(back.data(), &bytes[5], back.size()), 0);
  }
  EXPECT_EQ(chip.memory_statistics().staging, 0U);
}

TEST_F(Dma, ACopyBetweenDevicesIsOneTransferOnEitherQueue) {
  const Device cpu = *open("local-task");
  const Buffer here = *cpu.upload(counting(1000));
  for (const Memory memory : {Memory::device, Memory::mappable}) {
    const Buffer there = *chip.allocate(1000, memory);
    for (const Queue& queue : {cpu.queue(), chip.queue()}) {
      ASSERT_OK(finish([&](const Fence& done) { return queue.copy({}, done, here, there); }));
      EXPECT_EQ(traffic_since_last_asked(), (Traffic{1, 1000, 0, 0}));
      ASSERT_OK(finish([&](const Fence& done) { return queue.copy({}, done, there, here); }));
      EXPECT_EQ(traffic_since_last_asked(), (Traffic{0, 0, 1, 1000}));
    }
  }
}

TEST_F(Dma, AFileTransferMovesEachByteOnce) {
  const std::vector<std::byte> bytes = counting((3 << 20) + 1);
  for (const Memory memory : {Memory::device, Memory::mappable}) {
    const Buffer buffer = *chip.allocate(bytes.size(), memory);
    std::vector<std::byte> back(bytes.size());
    ASSERT_OK(finish([&](const Fence& done) {
      return chip.queue().read({}, done, File::from_constant_memory(bytes), 0, buffer);
    }));
    ASSERT_OK(finish([&](const Fence& done) {
      return chip.queue().write({}, done, buffer, File::from_memory(back), 0);
    }));
    const Traffic traffic = traffic_since_last_asked();
    EXPECT_EQ(traffic[1], bytes.size());
    EXPECT_EQ(traffic[3], bytes.size());
    EXPECT_TRUE(back == bytes);
  }
}

TEST_F(Dma, TransfersGoOnWhileTheDeviceDrains) {
  const Buffer buffer = *chip.upload(counting(1000));
  std::vector<std::byte> back(1000);
  const Semaphore steps = Semaphore::create();
  ASSERT_OK(chip.queue().host_call(steps.at(1), steps.at(2), [&] { return chip.close(); }));
  ASSERT_OK(chip.queue().write(steps.at(2), steps.at(3), buffer, File::from_memory(back), 0));
  ASSERT_OK(steps.signal(1));
  ASSERT_OK(Fence(steps.at(3)).wait(patience));
  EXPECT_TRUE(back == counting(1000));
}

TEST_F(Dma, AHeapForDmaNeedsTheExtension) {
  EXPECT_ERROR(open("described?dma_heap=1"), Code::internal, "no dma extension");
}

// A multiply of 2 x 3 by 3 x 2, with each operand in 64 bytes of one buffer.
class DeviceOperations : public MatrixChip {
 protected:
  static constexpr hy_operand rows = {HY_TYPE_F32, HY_LAYOUT_ROWS};

  Result<Kernel> load(std::span<const std::byte> table) const {
    HALYARD_ASSIGN(const Executable executable, chip.load_executable(table));
    return executable.kernel();
  }

  Status dispatch(const hy_operation_call& changed, List<Range> bindings, Grid grid = {1}) const {
    return finish([&](const Fence& done) {
      return chip.queue().dispatch({}, done, kernel, grid, bindings, constants_of(changed));
    });
  }

  const hy_operation operation = {.size = sizeof(operation),
                                  .kind = HY_OPERATION_MATMUL,
                                  .operands = {rows, rows, rows},
                                  .scale = 1};
  const hy_operation_call call = {
      .result = {1, 1, 2, 2},
      .input = {1, 1, 2, 3},
      .views = {{0, {0, 0, 2, 1}}, {0, {0, 0, 3, 1}}, {0, {0, 0, 2, 1}}}};
  const Kernel kernel = *load(table_of(operation));
  const Buffer buffer = *chip.upload(std::vector<std::byte>(192));
  const std::vector<Range> operands = {buffer.range(0, 64), buffer.range(64, 64),
                                       buffer.range(128, 64)};
};

TEST_F(DeviceOperations, EveryCutOfATableIsRefused) {
  const std::vector<std::byte> table = table_of(operation);
  for (size_t length = 0; length < table.size(); ++length) {
    const std::vector<std::byte> start(table.data(), table.data() + length);
    EXPECT_EQ(load(start).status().code(), Code::invalid_argument) << length;
  }
}

TEST_F(DeviceOperations, ADamagedTableIsRefusedOrStillSafeToDispatch) {
  for (size_t bit = 0; bit < 8 * table_of(operation).size(); ++bit) {
    std::vector<std::byte> table = table_of(operation);
    table[bit / 8] ^= std::byte{1} << bit % 8;
    if (const Result<Kernel> loaded = load(table); loaded.ok()) {
      EXPECT_OK(finish([&](const Fence& done) {
        return chip.queue().dispatch({}, done, *loaded, {1}, operands, constants_of(call));
      })) << bit;
    }
  }
}

TEST_F(DeviceOperations, WhatALaterReleaseWroteIsUnsupported) {
  std::vector<std::byte> table = table_of(operation);
  table[table.size() - sizeof(operation)] = std::byte{sizeof(operation) + 4};
  table.resize(table.size() + 4);
  EXPECT_OK(load(table));
  table.back() = std::byte{1};
  EXPECT_ERROR(load(table), Code::unsupported, "a field that this release");
  table[4] = std::byte{2};
  EXPECT_ERROR(load(table), Code::unsupported, "version 2");
}

TEST_F(DeviceOperations, OneThatIsNotOfferedIsRefusedByName) {
  hy_operation other = operation;
  other.operands[HY_OPERAND_WEIGHT].type = HY_TYPE_BF16;
  other.activation = HY_ACTIVATION_GELU;
  EXPECT_ERROR(load(table_of(other)), Code::unsupported,
               "matrix-chip://0 does not offer the operation matmul (result f32 rows, input f32 "
               "rows, weight bf16 rows; gelu)");
  EXPECT_ERROR(open("simulated")->load_executable(table_of(operation), {HY_OPERATIONS_FORMAT}),
               Code::unsupported, "does not offer the operation matmul");
}

TEST_F(DeviceOperations, AFlawedOfferIsRefusedAndAnUnknownKindIsIgnored) {
  EXPECT_ERROR(open("described?offer=1,1,2,1,2"), Code::internal, "lacks its weight");
  EXPECT_ERROR(open("described?offer=1,1,2,1,2,1,16"), Code::internal, "panels with no width");
  EXPECT_ERROR(open("described?offer=4,1,2,1,2,1,2"), Code::internal, "has a weight");
  EXPECT_ERROR(open("described?offer=4,1,2,1,0"), Code::internal,
               "only one of a type and a layout");
  EXPECT_ERROR(open("described?offer=3,1,2,1,2,1,2,1,2,1,2"), Code::internal, "max_bindings of 5");
  EXPECT_OK(open("described?offer=99,1,2"));
}

TEST_F(DeviceOperations, SizesAndViewsAreChecked) {
  const auto dispatch_with = [&](const auto& change) {
    hy_operation_call changed = call;
    change(changed);
    return dispatch(changed, operands);
  };
  constexpr Code invalid = Code::invalid_argument;
  EXPECT_ERROR(dispatch_with([](auto& c) { c.result[2] = 3; }), invalid,
               "cannot make a result of 1x1x3x2");
  EXPECT_ERROR(dispatch_with([](auto& c) { c.result[0] = c.input[0] = 2; }), invalid,
               "cannot make");
  EXPECT_ERROR(dispatch_with([](auto& c) { c.input[3] = 101; }), Code::out_of_range, "up to 100");
  EXPECT_ERROR(dispatch_with([](auto& c) { c.views[1].strides[3] = 2; }), invalid,
               "not the layout rows");
  EXPECT_ERROR(dispatch_with([](auto& c) { c.views[0].strides[2] = 1; }), invalid,
               "overlaps itself");
  EXPECT_ERROR(dispatch_with([](auto& c) { c.views[2].offset = 11; }), Code::out_of_range,
               "its weight takes 68 bytes, but the binding has 64");
  EXPECT_ERROR(dispatch_with([](auto& c) { c.views[1].strides[2] = UINT32_MAX; }),
               Code::out_of_range, "its input");
  EXPECT_ERROR(dispatch(call, operands, {2}), invalid, "grid of 1,1,1");
  EXPECT_ERROR(dispatch(call, {operands[0], operands[1]}), invalid, "takes 3 bindings");
  EXPECT_ERROR(dispatch(call, {operands[0], operands[0], operands[2]}), invalid,
               "overlaps another operand");
  EXPECT_OK(dispatch_with([](auto& c) { c.result[2] = c.input[2] = 0; }));
  EXPECT_EQ(counter("multiplies"), 0U);
  EXPECT_OK(dispatch_with([](auto& c) { c.views[2].offset = 10; }));
  EXPECT_EQ(counter("multiplies"), 1U);
}

TEST_F(DeviceOperations, ABindingTableIsCheckedWhenItIsGiven) {
  const CommandBuffer commands =
      *CommandRecorder(chip)
           .dispatch(kernel, {1}, {Range::of_slot(0), Range::of_slot(1), operands[2]},
                     constants_of(call))
           .finish();
  const auto execute = [&](List<Range> table) {
    return finish(
        [&](const Fence& done) { return chip.queue().execute({}, done, commands, table); });
  };
  EXPECT_ERROR(execute({operands[0], buffer.range(64, 20)}), Code::out_of_range, "reach 24 bytes");
  EXPECT_ERROR(execute({operands[1], operands[1]}), Code::invalid_argument, "overlaps");
  EXPECT_ERROR(execute({operands[2], operands[1]}), Code::invalid_argument, "overlaps");
  EXPECT_OK(execute({operands[0], operands[1]}));
}

TEST_F(DeviceOperations, TheHazardCheckKnowsWhichOperandIsWritten) {
  const Buffer second = *chip.allocate(64);
  const auto detach_after = [&](const Range& result, const Range& input) {
    const Layer layer = *load_layer("hazards");
    CommandRecorder recorder(chip);
    recorder.dispatch(kernel, {1}, operands, constants_of(call));
    recorder.dispatch(kernel, {1}, {result, input, operands[2]}, constants_of(call));
    EXPECT_OK(finish(
        [&](const Fence& done) { return chip.queue().execute({}, done, *recorder.finish()); }));
    return layer.detach();
  };
  EXPECT_OK(detach_after(second, operands[1]));
  EXPECT_NE(detach_after(second, operands[0]).message().find("1 hazard"), std::string::npos);
}

TEST(OperationsReference, RoundsTo16BitsAsIeeeDoes) {
  const auto stored = [](uint32_t type, double value) {
    uint16_t bits = 0;
    hy_reference_store(type, &bits, 0, value);
    return bits;
  };
  for (const uint32_t type : {HY_TYPE_F16, HY_TYPE_BF16}) {
    for (uint32_t each = 0; each <= UINT16_MAX; each += 7) {
      const auto bits = static_cast<uint16_t>(each);
      const double value = hy_reference_load(type, &bits, 0);
      ASSERT_TRUE(std::isnan(value) || stored(type, value) == bits) << each;
    }
  }
  EXPECT_EQ(stored(HY_TYPE_F16, 1 + 0x1p-11), 0x3c00);
  EXPECT_EQ(stored(HY_TYPE_F16, 1 + 0x3p-11), 0x3c02);
  EXPECT_EQ(stored(HY_TYPE_F16, 65520), 0x7c00);
  EXPECT_EQ(stored(HY_TYPE_BF16, -3), 0xc040);
}

}  // namespace
}  // namespace halyard::testing
