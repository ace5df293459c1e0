// The host's access to buffers: reading, writing, mapping and importing.
#include <algorithm>
#include <random>

#include "conformance/harness/fixture.hpp"
#include "conformance/harness/gauges.hpp"

namespace halyard::conformance {
namespace {

using Buffers = DeviceCase;

CASE(Buffers, KeepTheirExactSizeAndDoNotOverlap, "allocate-distinct") {
  std::vector<Buffer> buffers;
  for (const uint64_t size : {1, 2, 3, 63, 64, 65, 255, 257, 4095, 4097, 70'001}) {
    for (const Memory memory : {Memory::device, Memory::mappable}) {
      buffers.push_back(device.upload(noise(size, buffers.size()), memory).value());
      EXPECT_EQ(buffers.back().size(), size);
    }
  }
  for (size_t i = 0; i < buffers.size(); ++i) {
    EXPECT_TRUE(holds(buffers[i], noise(buffers[i].size(), i))) << "buffer " << i;
  }
}

CASE(Buffers, InDifferentBlocksDoNotOverlap, "allocate-distinct") {
  need_memory(16 * mib, 128 * mib);
  std::vector<Buffer> buffers;
  for (const uint64_t size : {1 * mib, 3 * mib, 9 * mib}) {
    for (const Memory memory : {Memory::device, Memory::mappable}) {
      buffers.push_back(device.upload(noise(size, buffers.size()), memory).value());
    }
  }
  EXPECT_GT(device.memory_statistics().blocks, 1U);
  for (size_t i = 0; i < buffers.size(); ++i) {
    EXPECT_TRUE(holds(buffers[i], noise(buffers[i].size(), i))) << "buffer " << i;
  }
}

CASE(Buffers, ABlockOfAnOddSizeHasItsLastBytes, "allocate-distinct") {
  need_memory(66 * mib, 66 * mib);
  const Bytes tail = noise(5001);
  for (const Memory memory : {Memory::device, Memory::mappable}) {
    // Above the largest size of a shared block.
    const Buffer buffer = device.allocate(64 * mib + tail.size(), memory).value();
    const Buffer copy = device.allocate(tail.size()).value();
    ASSERT_OK(run(CommandRecorder(device)
                      .update(buffer.range(64 * mib), tail)
                      .barrier()
                      .copy(buffer.range(64 * mib), copy)));
    EXPECT_TRUE(holds(copy, tail));
  }
}

CASE(Buffers, WritingChangesLeavesEveryOtherByte, "buffer-access") {
  for (const Memory memory : {Memory::device, Memory::mappable}) {
    for (const size_t stride : {3, 200, 1500}) {
      Bytes expected = noise(5001);
      const Buffer buffer = device.upload(expected, memory).value();
      // It differs from what the buffer holds, as if other work had written there since.
      const Bytes before = noise(4990, 2);
      Bytes after = before;
      for (size_t i = 0; i < after.size(); i += stride) {
        expected[11 + i] = after[i] = ~before[i];
      }
      ASSERT_OK(buffer.write_changes(before, after, 11));
      EXPECT_TRUE(holds(buffer, expected)) << "stride " << stride;
    }
  }
}

CASE(Buffers, OutliveTheBlocksThatAreFreedAroundThem, "allocate-distinct") {
  const Buffer kept = device.upload(noise(mib)).value();
  for (uint32_t round = 0; round < 4; ++round) {
    ASSERT_OK(run(CommandRecorder(device).fill(device.allocate(6 * mib).value(), round)));
    device.trim();
  }
  EXPECT_TRUE(holds(kept, noise(mib)));
}

// An allocator may hold freed memory back for a while, as AddressSanitizer does with 256 MiB. A
// leak is growth in every round.
CASE(Buffers, GiveTheirMemoryBackWhenTheirBlocksAreFreed, "free-releases") {
  constexpr int64_t size = 16 * mib;
  need_memory(size, size);
  for (const Memory memory : {Memory::mappable, Memory::device}) {
    bool grew = true;
    for (int round = 0; round < 24 && grew; ++round) {
      const int64_t before = process_memory("VmRSS:");
      ASSERT_OK(run(CommandRecorder(device).fill(device.allocate(size, memory).value(), 1U)));
      device.trim();
      grew = process_memory("VmRSS:") - before > size / 2;
    }
    EXPECT_TRUE(grew ? mismatch("the process stops growing",
                                "it grew with each of 24 blocks of 16 MiB that were freed")
                     : Check(true));
  }
}

CASE(Buffers, MayBeEmpty, "buffer-access") {
  const Buffer empty = device.upload({}, Memory::mappable).value();
  EXPECT_EQ(empty.size(), 0U);
  EXPECT_TRUE(empty.map()->bytes().empty());
  EXPECT_OK(empty.write({}));
  EXPECT_OK(empty.read({}));
}

CASE(Buffers, AreReadAndWrittenAtAnyOffset, "buffer-access") {
  for (const Memory memory : {Memory::device, Memory::mappable}) {
    Bytes expected = noise(600);
    const Buffer buffer = device.upload(expected, memory).value();
    for (const size_t offset : {0, 1, 62, 255, 589}) {
      const Bytes data = noise(11, offset + 2);
      ASSERT_OK(buffer.write(data, offset));
      model_write(expected, offset, data);
      Bytes seen(9);
      ASSERT_OK(buffer.read(seen, offset + 2));
      EXPECT_TRUE(same_bytes(seen, slice(data, 2, 9)));
    }
    EXPECT_TRUE(holds(buffer, expected));
  }
}

CASE(Buffers, LargeReadsAndWritesUseBoundedStaging, "buffer-access") {
  need_memory(50 * mib, 64 * mib);
  const Bytes bytes = noise(48 * mib + 3);
  const Buffer buffer = device.upload(bytes).value();
  EXPECT_TRUE(holds(buffer, bytes));
  EXPECT_LT(device.memory_statistics().staging, bytes.size());
}

// A link moves data in pieces, whose size is likely to be a power of two.
CASE(Buffers, AreReadAndWrittenInLengthsAroundEachPowerOfTwo, "host-visible") {
  constexpr size_t guard = 64;
  const Bytes data = noise(4 * mib + 4 * guard, 2);
  const Buffer buffer = *device.allocate(data.size());
  size_t shift = 0;
  for (size_t power = 4; power <= 4 * mib; power *= 2) {
    for (const size_t length : {power - 1, power, power + 1}) {
      const size_t offset = length == power ? guard : guard + 3;
      Bytes expected(length + 3 * guard, static_cast<std::byte>(++shift));
      ASSERT_OK(buffer.write(expected));
      ASSERT_OK(buffer.write(slice(data, shift, length), offset));
      Bytes seen = expected;
      model_write(expected, offset, slice(data, shift, length));
      ASSERT_OK(buffer.read(std::span(seen).subspan(offset, length), offset));
      ASSERT_TRUE(same_bytes(seen, expected)) << "after reading " << length << " bytes";
      ASSERT_OK(buffer.read(seen));
      ASSERT_TRUE(same_bytes(seen, expected)) << "after writing " << length << " bytes";
    }
  }
}

// What follows the target differs from what follows the source, so a read that runs on shows.
CASE(Buffers, AReadWritesOnlyItsOwnBytesOfTheHost, "host-visible") {
  const Bytes bytes = noise(80 * kib);
  const Buffer buffer = *device.upload(bytes);
  for (const size_t length : {1, 2, 3, 5, 61, 64, 4095, 4097, 65'537}) {
    Bytes expected(length + 8 * kib);
    Bytes seen = expected;
    ASSERT_OK(buffer.read(std::span(seen).subspan(4 * kib + 1, length), 4 * kib + 7));
    model_write(expected, 4 * kib + 1, slice(bytes, 4 * kib + 7, length));
    ASSERT_TRUE(same_bytes(seen, expected)) << "after reading " << length << " bytes";
  }
}

CASE(Buffers, AreReadAndWrittenBesideRunningWork, "host-visible") {
  constexpr uint64_t half = 256 * kib;
  const Buffer buffer = *device.upload(Bytes(2 * half));
  in_parallel(2, [&](uint32_t index) {
    Bytes seen(half);
    for (uint32_t round = 1; round <= 30; ++round) {
      Bytes expected = noise(half, round);
      if (index == 0) {
        ASSERT_OK(buffer.write(expected));
      } else {
        ASSERT_OK(run(CommandRecorder(device).fill(buffer.range(half), round)));
        model_fill(expected, 0, half, round);
      }
      ASSERT_OK(buffer.read(seen, index * half));
      ASSERT_TRUE(same_bytes(seen, expected));
    }
  });
}

// Each buffer gets a block of its own, so the driver's allocator splits and joins its free ranges.
CASE(Buffers, StayApartWhileBlocksOfManySizesComeAndGo, "allocate-distinct") {
  need_memory(128 * mib, 1024 * mib);
  constexpr uint64_t mark = 4 * kib;
  std::mt19937_64 random(configuration().seed);
  std::array<std::pair<Buffer, uint64_t>, 6> live;
  const auto for_each_mark = [&](const Buffer& buffer, uint64_t seed, const auto& visit) {
    for (const uint64_t offset : {uint64_t{0}, 32 * mib, 64 * mib, buffer.size() - mark}) {
      visit(offset, noise(mark, seed + offset));
    }
  };
  for (uint64_t round = 1; round <= 30; ++round) {
    auto& [buffer, seed] = live.at(round <= live.size() ? round - 1 : random() % live.size());
    buffer = {};
    device.trim();
    buffer = *device.allocate(65 * mib + random() % 4 * 16 * mib + random() % 2 * 4096);
    seed = round;
    for_each_mark(buffer, seed,
                  [&](uint64_t at, const Bytes& bytes) { buffer.write(bytes, at).check(); });
    for (const auto& [other, others_seed] : std::span(live).first(std::min(round, live.size()))) {
      for_each_mark(other, others_seed, [&](uint64_t at, const Bytes& bytes) {
        Bytes seen(mark);
        other.read(seen, at).check();
        EXPECT_TRUE(same_bytes(seen, bytes)) << "in round " << round;
      });
    }
  }
}

CASE(Buffers, AreReadAndWrittenByManyThreadsAtOnce, "buffer-access") {
  in_parallel(4, [&](uint32_t index) {
    const Buffer own = device.allocate(100 * kib + index).value();
    for (uint32_t round = 0; round < 10; ++round) {
      const Bytes bytes = noise(own.size(), 10 * index + round);
      ASSERT_OK(own.write(bytes));
      ASSERT_TRUE(holds(own, bytes));
    }
  });
}

CASE(Buffers, RefuseHostAccessOutsideTheirBytes, "calls-checked") {
  for (const Memory memory : {Memory::device, Memory::mappable}) {
    const Buffer buffer = device.upload(noise(16), memory).value();
    Bytes bytes(8);
    for (const uint64_t offset : {uint64_t{9}, UINT64_MAX - 3}) {
      EXPECT_CODE(buffer.write(bytes, offset), Code::out_of_range);
      EXPECT_CODE(buffer.read(bytes, offset), Code::out_of_range);
    }
    EXPECT_TRUE(holds(buffer, noise(16)));
  }
}

class Mappings : public DeviceCase {
 protected:
  // With no kernels, the host does the sums, but only the device's commands touch the buffer.
  Status add_one_to_each_word() const {
    if (has_test_kernels(device)) {
      return run(CommandRecorder(device).dispatch(kernel("affine"), {256}, {buffer}, {1, 1}));
    }
    const Buffer copy = *device.allocate(buffer.size());
    HALYARD_TRY(run(CommandRecorder(device).copy(buffer, copy)));
    Words words = words_of(copy);
    std::ranges::transform(words, words.begin(), [](uint32_t word) { return word + 1; });
    return run(CommandRecorder(device).copy(upload(words), buffer));
  }

  const Buffer buffer = upload_words(device, Words(256, 10), Memory::mappable);
};

CASE(Mappings, ExistExactlyForBuffersThatSaySo, "allocate-host") {
  EXPECT_TRUE(buffer.mappable());
  const Buffer fastest = device.allocate(64, Memory::device).value();
  EXPECT_EQ(fastest.map().ok(), fastest.mappable());
}

CASE(Mappings, StartOnSixtyFourBytesAndDoNotMove, "allocate-host") {
  const std::byte* address = buffer.map()->bytes().data();
  EXPECT_EQ(reinterpret_cast<uintptr_t>(address) % 64, 0U);
  ASSERT_OK(add_one_to_each_word());
  EXPECT_TRUE(buffer.map()->bytes().data() == address);
}

CASE(Mappings, DeepInsideABlockExchangeBytesWithTheDevice, "host-visible") {
  const Buffer large = device.upload(Bytes(mib), Memory::mappable).value();
  const Bytes bytes = noise(8 * kib);
  std::ranges::copy(bytes, large.map(MapAccess::write, 512 * kib, 8 * kib)->bytes().begin());
  ASSERT_OK(run(CommandRecorder(device).copy(large.range(512 * kib, 8 * kib),
                                             large.range(768 * kib, 8 * kib))));
  EXPECT_TRUE(same_bytes(large.map(MapAccess::read, 768 * kib, 8 * kib)->bytes(), bytes));
}

CASE(Mappings, ShowWhatTheDeviceWrote, "host-visible") {
  ASSERT_OK(add_one_to_each_word());
  const Mapping mapping = *buffer.map(MapAccess::read);
  const std::span<uint32_t> words = mapping.as<uint32_t>();
  EXPECT_EQ(Words(words.begin(), words.end()), Words(256, 11));
}

CASE(Mappings, HostWritesReachTheDeviceWithTheLastCopy, "host-visible") {
  Mapping first = *buffer.map(MapAccess::write);
  Mapping second = first;
  first = {};
  for (uint32_t& word : second.as<uint32_t>()) {
    word = 20;
  }
  second = {};
  ASSERT_OK(add_one_to_each_word());
  EXPECT_EQ(words_of(buffer), Words(256, 21));
}

CASE(Mappings, LastAcrossDeviceWorkWithFlushAndInvalidate, "host-visible") {
  const Mapping mapping = *buffer.map();
  const std::span<uint32_t> words = mapping.as<uint32_t>();
  for (const uint32_t value : {100, 200}) {
    words.back() = value;
    ASSERT_OK(mapping.flush());
    ASSERT_OK(add_one_to_each_word());
    ASSERT_OK(mapping.invalidate());
    EXPECT_EQ(words.back(), value + 1);
  }
  EXPECT_EQ(words.front(), 12U);
}

// Flushing is by whole atoms, which must not bring back stale bytes around the range.
CASE(Mappings, OfAnUnalignedPartSpareWhatTheDeviceWroteAroundIt, "host-visible") {
  ASSERT_OK(add_one_to_each_word());
  {
    const Mapping mapping = *buffer.map(MapAccess::write, 4 * 67, 4);
    ASSERT_EQ(mapping.bytes().size(), 4U);
    mapping.as<uint32_t>()[0] = 50;
  }
  ASSERT_OK(add_one_to_each_word());
  Words expected(256, 12);
  expected[67] = 51;
  EXPECT_EQ(words_of(buffer), expected);
}

CASE(Mappings, OfNeighbouringBuffersDoNotDisturbEachOther, "host-visible") {
  const Buffer left = upload_words(device, {1}, Memory::mappable);
  const Buffer right = upload_words(device, {2}, Memory::mappable);
  {
    const Mapping mapping = *left.map();
    mapping.as<uint32_t>()[0] = 3;
    ASSERT_OK(queue.fill({}, done, right, 4U));
    ASSERT_TRUE(completes(done));
    EXPECT_EQ(words_of(right), Words{4});
  }
  EXPECT_EQ(words_of(left), Words{3});
  EXPECT_EQ(words_of(right), Words{4});
}

CASE(Mappings, OutsideTheBufferAreRefused, "calls-checked") {
  EXPECT_CODE(buffer.map(MapAccess::read, 1020, 5), Code::out_of_range);
  EXPECT_CODE(buffer.map(MapAccess::read, 1025), Code::out_of_range);
  EXPECT_CODE(buffer.map(MapAccess::read, 8, UINT64_MAX - 3), Code::out_of_range);
}

struct alignas(64 * kib) HostPages {
  std::array<uint32_t, 16 * kib> words{};
};

class Imports : public DeviceCase {
 protected:
  Imports() { need_ability("host_import"); }

  Buffer imported_from(std::span<std::byte> range, std::shared_ptr<void> owner) const {
    const Result<Buffer> imported = device.import_host_memory(range, std::move(owner));
    if (imported.status().code() == Code::unsupported) {
      skip("needs a host_import ability that accepts the C library's heap");
    }
    return *imported;
  }

  const std::shared_ptr<HostPages> pages = std::make_shared<HostPages>();
  const std::span<std::byte> bytes = std::as_writable_bytes(std::span(pages->words));
};

KERNEL_CASE(Imports, LetAKernelWorkInPlace, "import-in-place") {
  const Buffer imported = imported_from(bytes, pages);
  EXPECT_TRUE(imported.map()->bytes().data() == bytes.data());
  pages->words[1] = 20;
  ASSERT_OK(queue.dispatch({}, done, kernel("affine"), {2}, {imported}, {2, 2}));
  ASSERT_TRUE(completes(done));
  EXPECT_EQ(Words(pages->words.begin(), pages->words.begin() + 3), (Words{2, 42, 0}));
}

CASE(Imports, NeedNotCoverWholePages, "import-in-place") {
  const uint64_t start = 4096 + binding_stride(4);
  const Buffer imported = imported_from(bytes.subspan(start, 5001), pages);
  ASSERT_OK(queue.fill({}, done, imported, uint8_t{9}));
  ASSERT_TRUE(completes(done));
  Bytes expected(bytes.size());
  model_fill(expected, start, 5001, uint8_t{9});
  EXPECT_TRUE(same_bytes(bytes, expected));
}

CASE(Imports, KeepTheirOwnerUntilTheWorkEnds, "import-in-place") {
  const Event released;
  ASSERT_OK(queue.fill(gate, done, imported_from(bytes, released.set_on_release()), 1U));
  EXPECT_TRUE(stays_pending(done));
  EXPECT_EQ(released.count(), 0);
  ASSERT_OK(gate.signal());
  ASSERT_TRUE(completes(done));
  EXPECT_OK(released.wait());
  EXPECT_EQ(pages->words.back(), 1U);
}

CASE(Imports, SeeLaterHostWritesWithNoFlush, "import-in-place") {
  const Buffer imported = imported_from(bytes, pages);
  const Buffer copy = device.allocate(256).value();
  for (const uint32_t value : {1, 2}) {
    pages->words.fill(value);
    ASSERT_OK(run(CommandRecorder(device).copy(imported.range(4096, 256), copy)));
    EXPECT_EQ(words_of(copy), Words(64, value));
  }
}

CASE(Imports, OneOutlivesAnotherOfTheSameBytes, "import-in-place") {
  Buffer first = imported_from(bytes, pages);
  const Buffer second = imported_from(bytes, pages);
  first = {};
  ASSERT_OK(run(CommandRecorder(device).fill(second, 5U)));
  EXPECT_EQ(pages->words.back(), 5U);
}

CASE(Imports, TakeNothingFromThePool, "import-in-place") {
  const Buffer imported = imported_from(bytes, pages);
  EXPECT_EQ(imported.size(), bytes.size());
  EXPECT_EQ(device.memory_statistics().reserved, 0U);
}

using ImportsSwitchedOff = Case;

CASE(ImportsSwitchedOff, AreUnsupportedAndKeepNoOwner, "calls-checked") {
  const Device device = open_tested_device("disable", "host_import");
  EXPECT_FALSE(has_ability(device, "host_import"));
  const Event released;
  Bytes bytes(64);
  EXPECT_CODE(device.import_host_memory(bytes, released.set_on_release()), Code::unsupported);
  EXPECT_EQ(released.count(), 1);
}

}  // namespace
}  // namespace halyard::conformance
