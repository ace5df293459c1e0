// Very large transfers, addresses past 32 bits, and running out of memory.
#include <sys/mman.h>
#include <sys/resource.h>

#include <algorithm>

#include "conformance/harness/fixture.hpp"
#include "conformance/harness/gauges.hpp"
#include "conformance/operations/loaded.hpp"
#include "halyard/target.hpp"
#include "support/sanitizers.hpp"

namespace halyard::conformance {
namespace {

constexpr uint64_t gib = 1024 * mib;

Bytes bytes_in(const Range& range) {
  Bytes bytes(range.length);
  range.buffer.read(bytes, range.offset).check();
  return bytes;
}

HeapInfo fastest_heap(const Device& device) {
  return *std::ranges::max_element(device.info().heaps, {}, &HeapInfo::device_local);
}

// A simulator's memory is the host's too, whatever kind of device it plays.
bool takes_host_memory(const Device& device) {
  const uint64_t size = std::min(128 * mib, fastest_heap(device).max_allocation / 2);
  const int64_t before = process_memory("VmData:");
  const Buffer probe = *device.allocate(size);
  return device.info().kind == DeviceKind::cpu || device.info().kind == DeviceKind::integrated ||
         process_memory("VmData:") - before >= static_cast<int64_t>(size);
}

class StressTransfers : public DeviceCase {
 protected:
  static constexpr uint64_t sample = 4 * kib;

  // Places on both sides of each boundary at which an engine may start again.
  static std::vector<uint64_t> samples_of(uint64_t length) {
    std::vector<uint64_t> offsets{0, length - sample};
    for (uint64_t boundary = 4 * mib; boundary + 2 * sample <= length;
         boundary += std::min(boundary, 64 * mib)) {
      offsets.insert(offsets.end(), {boundary - sample, boundary});
    }
    return offsets;
  }

  // Only the samples are compared, and the host's other pages are never written.
  void transfer(uint64_t length) const {
    const std::vector<uint64_t> samples = samples_of(length);
    void* mapped = ::mmap(nullptr, length, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    ASSERT_TRUE(mapped != MAP_FAILED);
    const std::shared_ptr<void> unmapping(mapped, [=](void* start) { ::munmap(start, length); });
    const std::span host(static_cast<std::byte*>(mapped), length);
    for (const uint64_t offset : samples) {
      std::ranges::copy(noise(sample, offset + length), &host[offset]);
    }
    const Buffer source = *device.upload(host);
    const Buffer target = *device.allocate(length);
    ASSERT_OK(run(CommandRecorder(device).fill(target, 0x01020304U)));
    for (const uint64_t offset : samples) {
      Bytes filled(sample);
      model_fill(filled, 0, sample, 0x01020304U);
      ASSERT_TRUE(same_bytes(bytes_in(target.range(offset, sample)), filled))
          << "at " << offset << " of a fill of " << length << " bytes";
      ASSERT_TRUE(same_bytes(bytes_in(source.range(offset, sample)), host.subspan(offset, sample)))
          << "at " << offset << " of a write of " << length << " bytes";
      std::ranges::fill(host.subspan(offset, sample), std::byte{});
    }
    ASSERT_OK(run(CommandRecorder(device).copy(source, target)));
    ASSERT_OK(target.read(host));
    for (const uint64_t offset : samples) {
      ASSERT_TRUE(
          same_bytes(bytes_in(target.range(offset, sample)), noise(sample, offset + length)))
          << "at " << offset << " of a copy of " << length << " bytes";
      ASSERT_TRUE(same_bytes(host.subspan(offset, sample), noise(sample, offset + length)))
          << "at " << offset << " of a read of " << length << " bytes";
    }
  }

  // The device's memory may be the host's, so the two buffers and the copy must all fit there.
  const uint64_t longest =
      std::min({fastest_heap(device).max_allocation, fastest_heap(device).capacity * 2 / 5,
                static_cast<uint64_t>(host_memory_available()) / 4, 4 * gib + 64 * mib}) /
      mib * mib;
};

CASE(StressTransfers, OfEachLargePowerOfTwoMoveEveryByte, "copy-exact") {
  need_memory(4 * mib, 16 * mib);
  for (uint64_t length = 4 * mib; length <= std::min(longest, 256 * mib); length *= 2) {
    const Bytes bytes = noise(length, length);
    const Buffer source = *device.upload(bytes);
    const Buffer target = *device.allocate(length);
    ASSERT_OK(
        run(CommandRecorder(device).copy(source, target).barrier().fill(source, 0x01020304U)));
    ASSERT_TRUE(holds(target, bytes)) << "after a copy";
    Bytes filled(length);
    model_fill(filled, 0, length, 0x01020304U);
    ASSERT_TRUE(holds(source, filled)) << "after a fill";
  }
}

CASE(StressTransfers, AsLongAsTheMemoryAllowsReachTheirEnds, "copy-exact") {
  need_memory(16 * mib, 64 * mib);
  transfer(longest);
}

// Places all over more than 4 GiB, any two of which may be the same to 32 bits.
class StressAddresses : public DeviceCase {
 protected:
  static constexpr uint64_t span = 4 * mib;

  StressAddresses() {
    const HeapInfo heap = fastest_heap(device);
    constexpr uint64_t total = 4 * gib + 512 * mib;
    if (heap.capacity < total + total / 16 || heap.max_allocation < 256 * mib) {
      skip("needs a heap of 5 GiB");
    }
    if (takes_host_memory(device) && host_memory_available() < static_cast<int64_t>(total + gib)) {
      skip_required("needs 6 GiB of the host's memory");
    }
    device.trim();  // so that the first block is likely to start near a round address
    const uint64_t block = std::min(total, heap.max_allocation / (256 * mib) * 256 * mib);
    for (uint64_t taken = 0; taken < total; taken += block) {
      const Buffer buffer = *device.allocate(std::min(block, total - taken));
      for (uint64_t offset = 0; offset < buffer.size(); offset += 256 * mib) {
        // Some lie across the boundary, where an address carries into its upper half.
        places.push_back(buffer.range(offset - std::min(offset, span / 2), span));
      }
      places.push_back(buffer.range(buffer.size() - span, span));
    }
  }

  std::vector<Range> places;
};

CASE(StressAddresses, PastFourGibibytesAreWrittenCopiedAndFilled, "addresses-whole") {
  for (size_t i = 0; i < places.size(); ++i) {
    ASSERT_OK(places[i].buffer.write(noise(span, i), places[i].offset));
  }
  const Buffer spare = *device.allocate(span);
  CommandRecorder recorder(device);
  recorder.copy(places[0], spare).barrier();
  for (size_t i = 0; i < places.size(); ++i) {
    ASSERT_TRUE(same_bytes(bytes_in(places[i]), noise(span, i))) << "after writing place " << i;
    recorder.copy(i + 1 < places.size() ? places[i + 1] : Range(spare), places[i]).barrier();
  }
  ASSERT_OK(run(recorder));
  CommandRecorder fills(device);
  for (uint32_t i = 0; i < places.size(); ++i) {
    ASSERT_TRUE(same_bytes(bytes_in(places[i]), noise(span, (i + 1) % places.size())))
        << "after copying to place " << i;
    fills.fill(places[i], i);
  }
  ASSERT_OK(run(fills));
  for (uint32_t i = 0; i < places.size(); ++i) {
    Bytes filled(span);
    model_fill(filled, 0, span, i);
    ASSERT_TRUE(same_bytes(bytes_in(places[i]), filled)) << "after filling place " << i;
  }
}

// A block rarely starts at a round address, so the carry may come some way before a round offset.
CASE(StressAddresses, CarryInsideEachKindOfTransfer, "addresses-whole") {
  constexpr uint64_t reach = 36 * mib;
  const Buffer spare = *device.allocate(reach);
  const std::array patterns{noise(reach, 1), noise(reach, 2)};
  Bytes filled(reach);
  model_fill(filled, 0, reach, 0x01020304U);
  for (const Range& place : places) {
    const uint64_t end = std::max(place.offset + span, reach);
    const Range range = place.buffer.range(end - reach, reach);
    SCOPED_TRACE(::testing::Message() << "in the " << reach << " bytes at " << range.offset);
    ASSERT_OK(range.buffer.write(patterns[0], range.offset));
    ASSERT_OK(run(CommandRecorder(device).copy(range, spare)));
    ASSERT_TRUE(holds(spare, patterns[0])) << "after a write, and a copy from there";
    ASSERT_OK(spare.write(patterns[1]));
    ASSERT_OK(run(CommandRecorder(device).copy(spare, range)));
    ASSERT_TRUE(same_bytes(bytes_in(range), patterns[1])) << "after a copy to there, and a read";
    ASSERT_OK(run(CommandRecorder(device).fill(range, 0x01020304U)));
    ASSERT_TRUE(same_bytes(bytes_in(range), filled)) << "after a fill";
  }
}

CASE(StressAddresses, PastFourGibibytesTakeUpdatesAndTimestamps, "addresses-whole") {
  const Bytes zeros(64), bytes = noise(64);
  for (const Range& place : places) {
    const Range range = place.buffer.range(place.offset + span / 2, zeros.size());
    ASSERT_OK(range.buffer.write(zeros, range.offset));
    ASSERT_OK(run(CommandRecorder(device).timestamp(range.buffer.range(range.offset, 8))));
    ASSERT_TRUE(bytes_in(range) != zeros) << "no timestamp reached " << range.offset;
    ASSERT_OK(run(CommandRecorder(device).update(range, bytes)));
    ASSERT_TRUE(same_bytes(bytes_in(range), bytes)) << "after an update at " << range.offset;
  }
}

KERNEL_CASE(StressAddresses, PastFourGibibytesAreBound, "addresses-whole") {
  for (uint32_t i = 0; i < places.size(); ++i) {
    const Range word = places[i].buffer.range(places[i].offset + span / 2, 4);
    ASSERT_OK(word.buffer.write(std::as_bytes(std::span(&i, 1)), word.offset));
    ASSERT_OK(run(CommandRecorder(device).dispatch(kernel("affine"), {1}, {word}, {1000, 7})));
    const uint32_t expected = 1000 * i + 7;
    ASSERT_TRUE(same_bytes(bytes_in(word), std::as_bytes(std::span(&expected, 1))))
        << "at place " << i;
  }
}

OPERATION_CASE(StressAddresses, PastFourGibibytesHoldOperands, "addresses-whole") {
  for (const hy_offer& offer : offered_operations(device)) {
    for (size_t i = 0; i < places.size(); ++i) {
      const LoadedOperation operation(device,
                                      generate_long_case(offer, 3, 20, configuration().seed + i));
      const Range place =
          places[i].buffer.range(places[i].offset + span / 2, operation.image.size());
      ASSERT_OK(place.buffer.write(operation.image, place.offset));
      CommandRecorder recorder(device);
      ASSERT_OK(run(operation.record(recorder, place)));
      ASSERT_TRUE(operation.gave(bytes_in(place))) << "at place " << i;
    }
  }
}

// Lets the process map only a little more, for as long as this lives.
class HostLimit {
 public:
  explicit HostLimit(bool applies) {
    ::getrlimit(RLIMIT_AS, &saved_);
    const rlimit lower = {std::min<rlim_t>(process_memory("VmSize:") + gib, saved_.rlim_cur),
                          saved_.rlim_max};
    ::setrlimit(RLIMIT_AS, applies ? &lower : &saved_);
  }
  HostLimit(const HostLimit&) = delete;
  HostLimit& operator=(const HostLimit&) = delete;
  ~HostLimit() { ::setrlimit(RLIMIT_AS, &saved_); }

 private:
  rlimit saved_{};
};

// The pool is told to ignore the capacity, so that it is the driver that refuses.
class StressMemory : public DeviceCase {
 protected:
  StressMemory() : DeviceCase(open_tested_device("overcommit", "1")) {
    if (is_hosts && detail::has_sanitizer) {
      skip("needs a build without a sanitizer, whose allocator cannot run out");
    }
    // A backend may start threads at its first work, and must not do so under the limit.
    run(CommandRecorder(device).fill(*device.upload(noise(64 * kib)), 1U)).check();
    device.trim();
  }

  // Returns the bytes that it got, which are free again afterwards.
  uint64_t run_out() const {
    const uint64_t piece = std::min(
        std::clamp(std::bit_floor(heap.capacity / 32), 64 * kib, is_hosts ? 128 * mib : gib),
        heap.max_allocation);
    std::vector<Buffer> buffers;
    buffers.reserve(1 << 12);
    uint64_t total = 0;
    const uint64_t most =
        std::min<uint64_t>(2 * heap.capacity + gib, is_hosts ? 4 * gib : UINT64_MAX);

    const int64_t available = host_memory_available();
    std::optional<HostLimit> limit(std::in_place, is_hosts);
    uint64_t size = piece;
    const uint64_t smallest = is_hosts ? piece : std::min(piece, 2 * mib);
    while (size >= smallest && total <= most && host_memory_available() > available / 2) {
      if (const Result<Buffer> buffer = device.allocate(size); buffer.ok()) {
        buffers.push_back(*buffer);
        total += size;
      } else {
        EXPECT_CODE(buffer, Code::out_of_memory) << "after " << total << " bytes";
        size /= 2;
      }
    }
    limit.reset();
    if (size >= smallest) {
      mark_and_check(buffers);  // in case the allocator hands out memory that it does not have
      EXPECT_TRUE(total <= most || is_hosts)
          << "the driver gave " << total << " bytes from a heap of " << heap.capacity
          << ", and never ran out";
      skip_required("needs a device that runs out of memory before the host does");
    }
    mark_and_check(buffers);
    buffers.clear();
    device.trim();
    return total;
  }

  const HeapInfo heap = fastest_heap(device);
  const bool is_hosts = takes_host_memory(device);

 private:
  // The core may need a little memory of the device's for the transfers, so one buffer goes first.
  void mark_and_check(std::vector<Buffer>& buffers) const {
    ASSERT_FALSE(buffers.empty());
    buffers.erase(buffers.begin() + std::ssize(buffers) / 2);
    device.trim();
    for (const bool checks : {false, true}) {
      for (size_t i = 0; i < buffers.size(); ++i) {
        for (const uint64_t offset : {uint64_t{0}, buffers[i].size() - 4 * kib}) {
          const Range mark = buffers[i].range(offset, 4 * kib);
          const Bytes bytes = noise(mark.length, i + offset);
          ASSERT_TRUE(checks ? same_bytes(bytes_in(mark), bytes)
                             : succeeds(buffers[i].write(bytes, offset)))
              << "in buffer " << i << " of the " << buffers.size() << " that filled the device";
        }
      }
    }
  }
};

// Other programs may use the device too, so only a loss in every round counts.
CASE(StressMemory, RunsOutCleanlyAndAllComesBack, "memory-runs-out") {
  const uint64_t first = run_out();
  EXPECT_TRUE(is_hosts || first >= heap.capacity / 2)
      << "only " << first << " bytes of a capacity of " << heap.capacity << " could be allocated";
  uint64_t before = first;
  bool shrinks = true;
  for (int round = 0; round < 4 && shrinks; ++round) {
    const Trail trail(device);
    const Fence appended = new_fence();
    ASSERT_OK(trail.append({}, appended, 7));
    ASSERT_TRUE(completes(appended));
    ASSERT_EQ(trail.number(), 7U);
    const uint64_t after = run_out();
    EXPECT_TRUE(is_hosts || after > first / 2)
        << "only " << after << " of " << first << " bytes came back";
    shrinks = round == 0 || after < before;
    before = after;
  }
  EXPECT_FALSE(shrinks) << "the device has less memory each time; it had " << first
                        << " bytes, and has " << before;
}

CASE(StressMemory, ThatIsLeftSurvivesTheRefusalOfMore, "memory-runs-out") {
  const uint64_t large =
      std::min({heap.max_allocation, heap.capacity / 2, is_hosts ? gib : heap.capacity});
  const uint64_t piece = std::bit_floor(large / 8);
  const HostLimit limit(is_hosts);
  std::vector<Buffer> held;
  const uint64_t most = is_hosts ? 2 * gib : heap.capacity;
  for (Result<Buffer> next = device.allocate(piece); next.ok() && held.size() * piece < most;
       next = device.allocate(piece)) {
    held.push_back(*next);
  }
  if (held.size() < 6) {
    skip("needs a device whose memory other programs have not taken");
  }
  // The room is first at the end of the heap, then at its start, and then in holes.
  for (const size_t first : {held.size() - 3, size_t{0}, held.size() / 2}) {
    const std::array chosen{first, first + 2, first == held.size() / 2 ? first - 2 : first + 1};
    for (const size_t index : chosen) {
      held[index] = {};
    }
    device.trim();
    if (const Status status = device.allocate(large).status(); !status.ok()) {
      EXPECT_CODE(status, Code::out_of_memory);
    }
    device.trim();
    // Other programs may use the device too, so one of the three may be gone.
    int regained = 0;
    for (const size_t index : chosen) {
      if (const Result<Buffer> again = device.allocate(piece); again.ok()) {
        held[index] = *again;
        ++regained;
      }
    }
    ASSERT_GE(regained, 2) << "of 3 free pieces of " << piece << " bytes, after a request for "
                           << large;
  }
}

// The holes together have room for a request that none of them can hold. It may succeed or not.
CASE(StressMemory, InHolesIsNeverJoinedOverLiveBlocks, "allocate-distinct") {
  constexpr uint64_t mark = 4 * kib;
  const uint64_t most = is_hosts ? std::min(heap.capacity, gib) : heap.capacity;
  const uint64_t piece = std::bit_floor(std::min(most / 32, heap.max_allocation / 4));
  for (const size_t period : {2, 3}) {
    std::vector<Buffer> held;
    while (held.size() * piece < most) {
      const Result<Buffer> next = device.allocate(piece);
      if (!next.ok()) {
        break;
      }
      held.push_back(*next);
    }
    if (held.size() < 8) {
      skip("needs a device whose memory other programs have not taken");
    }
    std::vector<Range> marks;
    for (size_t i = 0; i < held.size(); ++i) {
      if ((held.size() - 1 - i) % period == 0) {
        for (const uint64_t offset : {uint64_t{0}, piece / 2, piece - mark}) {
          marks.push_back(held[i].range(offset, mark));
        }
      }
    }
    held.clear();
    device.trim();
    for (size_t i = 0; i < marks.size(); ++i) {
      ASSERT_OK(marks[i].buffer.write(noise(mark, i), marks[i].offset));
    }
    for (const uint64_t size : {piece, (period - 1) * piece + mark, period * piece, 4 * piece}) {
      if (const Result<Buffer> buffer = device.allocate(size); buffer.ok()) {
        ASSERT_OK(run(CommandRecorder(device).fill(*buffer, 0x01020304U)));
      } else {
        EXPECT_CODE(buffer, Code::out_of_memory);
      }
      device.trim();
      for (size_t i = 0; i < marks.size(); ++i) {
        ASSERT_TRUE(same_bytes(bytes_in(marks[i]), noise(mark, i)))
            << "in live block " << i / 3 << " of " << piece << " bytes, after a request for "
            << size;
      }
    }
    marks.clear();
    device.trim();
  }
}

CASE(StressMemory, ComesBackInOnePieceAfterSmallBlocks, "memory-runs-out") {
  const uint64_t large =
      std::min({heap.max_allocation, heap.capacity / 2, is_hosts ? 512 * mib : heap.capacity});
  ASSERT_OK(device.allocate(large));
  device.trim();
  run_out();
  EXPECT_OK(device.allocate(large));
}

}  // namespace
}  // namespace halyard::conformance
