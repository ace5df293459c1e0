// Bytes that work must leave alone: a later owner's, constant ones, and a neighbour's.
#include <numeric>
#include <thread>

#include "core/mock_driver.hpp"

namespace halyard::testing {
namespace {

class Protection : public ::testing::Test {
 protected:
  using Contents = std::vector<uint8_t>;
  static constexpr uint64_t size = 1 << 20;

  void TearDown() override { mock.finish_all(); }

  static Fence new_fence() { return Semaphore::create().at(1); }
  static Contents contents_of(const Buffer& buffer) {
    Contents bytes(buffer.size());
    EXPECT_OK(buffer.read(std::as_writable_bytes(std::span(bytes))));
    return bytes;
  }

  Fence fill(const Fence& wait, const Range& target, uint8_t value) const {
    Fence filled = new_fence();
    EXPECT_OK(device.queue().fill(wait, filled, target, value));
    return filled;
  }

  void free_and_allocate(const Buffer& buffer, const Fence& wait) {
    const Fence freed = new_fence();
    EXPECT_OK(device.queue().free(wait, freed, buffer));
    next_ready = new_fence();
    next = *device.queue().allocate(freed, next_ready, size);
  }

  // On the mock: whether the allocation that follows the buffer's free gets its storage.
  bool is_handed_on(const Buffer& buffer, const Fence& wait) {
    const std::byte* address = buffer.map()->bytes().data();
    free_and_allocate(buffer, wait);
    return next.map()->bytes().data() == address;
  }

  MockDriver mock;
  Device device;
  Buffer next;
  Fence next_ready;
};

TEST_F(Protection, StorageIsHandedOnAfterAllOfItsUsers) {
  device = mock.open();
  const Buffer buffer = *device.allocate(size);
  const Fence both = Fence::join({fill(fill({}, buffer, 1), buffer, 2), fill({}, buffer, 3)});
  EXPECT_TRUE(is_handed_on(buffer, fill(both, *device.allocate(4), 4)));
  const Buffer second = next;
  EXPECT_TRUE(is_handed_on(second, fill(next_ready, second, 5)));
}

TEST_F(Protection, StorageIsNotHandedOnUnderUnorderedCommands) {
  device = mock.open();
  const Buffer buffer = *device.allocate(size);
  ASSERT_OK(device.queue().execute(
      {}, {}, *CommandRecorder(device).fill(Range::of_slot(0, 0, 4), 1U).finish(), {buffer}));
  EXPECT_FALSE(is_handed_on(buffer, fill({}, buffer.range(4, 4), 2)));
}

TEST_F(Protection, NorUnderUnorderedCommandsOfItsSecondOwner) {
  device = mock.open();
  const Buffer first = *device.allocate(size);
  ASSERT_TRUE(is_handed_on(first, fill({}, first, 1)));
  const Buffer second = next;
  fill(next_ready, second, 2);
  EXPECT_FALSE(is_handed_on(second, fill(next_ready, *device.allocate(4), 3)));
}

TEST_F(Protection, NorUnderTheCommandsOfAnotherDevice) {
  mock.can_import = true;
  const Device other = mock.open();
  device = open_device("local-task?workers=1").value();
  const Buffer buffer = *device.allocate(size);
  ASSERT_OK(other.queue().fill({}, {}, buffer, uint8_t{0xAA}));
  const Buffer busy = *device.allocate(16 * size);
  Fence last;
  for (int i = 0; i < 8; ++i) {
    last = fill(last, busy, 1);
  }
  free_and_allocate(buffer, last);
  ASSERT_OK(fill(next_ready, next, 0x55).wait(patience));
  mock.finish_all();
  EXPECT_EQ(contents_of(next), Contents(size, 0x55));
}

TEST_F(Protection, NoCommandWritesToConstantMemory) {
  device = open_device().value();
  const Queue queue = device.queue();
  alignas(64) static const std::array<std::byte, 64> bytes{};  // on a read-only page
  const Buffer fixed = *device.import_constant_memory(bytes);
  const Buffer plain = *device.allocate(bytes.size());
  const auto expect_refused = [](const Status& status) {
    EXPECT_ERROR(status, Code::failed_precondition, "imported as constant");
  };
  expect_refused(queue.fill({}, {}, fixed, 1U));
  expect_refused(queue.update({}, {}, fixed, bytes));
  expect_refused(queue.copy({}, {}, plain, fixed));
  expect_refused(open_device()->queue().copy({}, {}, plain, fixed));
  expect_refused(queue.read({}, {}, File::from_constant_memory(bytes), 0, fixed));
  expect_refused(fixed.write_changes(bytes, std::vector(bytes.size(), std::byte{1})));

  const std::vector<std::function<void(CommandRecorder&, const Range&)>> writes = {
      [](auto& recorder, auto& target) { recorder.fill(target, 1U); },
      [](auto& recorder, auto& target) { recorder.update(target, bytes); },
      [&](auto& recorder, auto& target) { recorder.copy(plain, target); },
      [](auto& recorder, auto& target) { recorder.timestamp(target); }};
  for (const auto& write : writes) {
    CommandRecorder direct(device);
    write(direct, fixed);
    expect_refused(direct.finish().status());
    CommandRecorder late(device);
    write(late, Range::of_slot(0, 0, bytes.size()));
    expect_refused(queue.execute({}, {}, *late.finish(), {fixed}));
  }

  const Fence copied = new_fence();
  ASSERT_OK(plain.write(std::vector(bytes.size(), std::byte{1})));
  ASSERT_OK(queue.execute({}, copied,
                          *CommandRecorder(device).copy(Range::of_slot(0, 0, 64), plain).finish(),
                          {fixed}));
  ASSERT_OK(copied.wait(patience));
  EXPECT_EQ(contents_of(plain), Contents(bytes.size()));
}

TEST_F(Protection, NorDoesAKernelThatSaysWhatItWrites) {
  mock.can_import = true;
  mock.info.max_bindings = 4;
  std::ranges::fill(mock.info.max_workgroups, 1U);
  mock.info.max_binding_length = size;
  mock.entries = {{.size = sizeof(hy_entry), .binding_count = 4, .name = "k", .access = "rwa?"}};
  device = mock.open();
  const Kernel kernel = *device.load_executable(std::as_bytes(std::span("code")))->kernel();
  alignas(64) static const std::array<std::byte, 64> bytes{};
  const Buffer fixed = *device.import_constant_memory(bytes);
  const Buffer plain = *device.allocate(64);
  const Queue queue = device.queue();
  EXPECT_OK(queue.dispatch({}, {}, kernel, {}, {fixed, plain, plain, fixed}));
  EXPECT_ERROR(queue.dispatch({}, {}, kernel, {}, {plain, plain, fixed, plain}),
               Code::failed_precondition, "binding 2: the buffer was imported as constant");
  const CommandBuffer late =
      *CommandRecorder(device)
           .dispatch(kernel, {}, {Range::of_slot(0), Range::of_slot(1), plain, plain})
           .finish();
  EXPECT_OK(queue.execute({}, {}, late, {fixed, plain}));
  EXPECT_ERROR(queue.execute({}, {}, late, {plain, fixed}), Code::failed_precondition,
               "declare the binding read-only");
}

TEST_F(Protection, WritingChangesCopiesNoByteBetweenThem) {
  mock.heaps.insert(mock.heaps.begin(), {sizeof(hy_heap_info), HY_HEAP_DEVICE_LOCAL, size, size});
  device = mock.open();
  const Buffer buffer = *device.allocate(64);
  const std::array<std::byte, 8> before{};
  std::array<std::byte, 8> after{};
  after[1] = after[2] = after[6] = std::byte{9};
  std::jthread writer([&] { EXPECT_OK(buffer.write_changes(before, after, 3)); });
  const hy_submission& submission = mock.await(0, 1);
  std::vector<std::pair<uint64_t, uint64_t>> written;
  for (const hy_command& command : std::span(submission.commands, submission.command_count)) {
    const hy_span target = hy_resolve(&submission, command.as.copy.target);
    written.emplace_back(target.offset, target.length);
  }
  mock.finish(0, 1);
  EXPECT_EQ(written, (decltype(written){{4, 2}, {9, 1}}));
}

TEST_F(Protection, CommandsWaitWhileManyChangesAreMergedIn) {
  mock.heaps.insert(mock.heaps.begin(), {sizeof(hy_heap_info), HY_HEAP_DEVICE_LOCAL, size, size});
  device = mock.open();
  const Buffer buffer = *device.allocate(128);
  fill({}, buffer, 1);
  mock.finish(0, 1);
  const Contents before(128, 1);
  Contents after = before;
  for (size_t i = 0; i < after.size(); i += 2) {
    after[i] = 2;
  }
  std::jthread writer([&] {
    EXPECT_OK(
        buffer.write_changes(std::as_bytes(std::span(before)), std::as_bytes(std::span(after))));
  });
  mock.await(0, 2);  // it reads the lines
  const Fence filled = fill({}, buffer.range(5, 1), 3);
  mock.finish(0, 2);
  EXPECT_EQ(mock.await(0, 3).command_count, 1U);
  EXPECT_EQ(mock.in_flight(), (Serials{{0, 3}}));
  mock.finish(0, 3);
  writer.join();
  mock.await(0, 4);
  mock.finish(0, 4);
  ASSERT_OK(filled.wait(patience));

  const Buffer seen = *device.allocate(128, Memory::mappable);
  ASSERT_OK(device.queue().copy({}, {}, buffer, seen));
  mock.finish_all();
  after[5] = 3;
  EXPECT_EQ(contents_of(seen), after);
}

TEST_F(Protection, ARefusedImportFallsBackToACopyThatSparesOtherBytes) {
  mock.can_import = mock.refuses_imports = true;
  device = mock.open();
  Contents expected(16);
  std::iota(expected.begin(), expected.end(), 1);
  const Device owner = open_device().value();
  const Buffer foreign = *owner.upload(std::as_bytes(std::span(expected)));
  const Buffer own = *device.allocate(2);
  const Fence earlier = fill({}, own, 77);
  const Fence done = new_fence();
  ASSERT_OK(device.queue().execute(earlier, done,
                                   *CommandRecorder(device)
                                        .copy(own, Range::of_slot(0, 0, 2))
                                        .copy(foreign.range(0, 2), Range::of_slot(0, 4, 2))
                                        .finish(),
                                   {foreign.range(8)}));
  mock.finish(0, 1);
  mock.await(0, 2);
  foreign.map()->as<uint8_t>()[10] = expected[10] = 99;  // the owner's own write, meanwhile
  mock.finish(0, 2);
  ASSERT_OK(done.wait(patience));
  expected[8] = expected[9] = 77;
  expected[12] = 1;
  expected[13] = 2;
  EXPECT_EQ(contents_of(foreign), expected);
}

}  // namespace
}  // namespace halyard::testing
