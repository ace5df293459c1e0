// Streams of work that outlast 16- and 17-bit counters, and two busy instances.
#include <algorithm>

#include "conformance/harness/fixture.hpp"
#include "conformance/operations/loaded.hpp"
#include "halyard/target.hpp"

namespace halyard::conformance {
namespace {

constexpr uint32_t past_17_bits = 140'000;

// Passes a value along a row of cells, with one submission for each hop, so that a lost, early or
// late one shows.
Check relay(const Device& device, uint32_t value, uint32_t hops, bool is_chained) {
  const uint64_t cell = aligned_length(device, 4);
  Words words((hops + 1) * cell / 4);
  std::fill_n(words.begin(), cell / 4, value);
  const Buffer row = upload_words(device, words);
  const std::vector<Fence> ran = new_fences(hops + 1);
  const auto queues = static_cast<uint32_t>(device.info().queues.size());
  for (uint32_t i = 0; i < hops; ++i) {
    device.queue(value % queues)
        .copy(ran[is_chained ? i : 0], ran[i + 1], row.range(is_chained ? i * cell : 0, cell),
              row.range((i + 1) * cell, cell))
        .check();
  }
  ran[0].signal().check();
  const Check ended = completes(Fence::join(ran));
  return ended ? check_equal("the row", "", words_of(row), Words(words.size(), value)) : ended;
}

using StressStreams = DeviceCase;

CASE(StressStreams, OfSubmissionsPassSeventeenBitsOnEveryQueue, "counts-unbounded") {
  const auto queues = static_cast<uint32_t>(device.info().queues.size());
  for (uint32_t round = 0; round < past_17_bits / 1000 * queues; ++round) {
    ASSERT_TRUE(relay(device, round + 1, 1000, round / queues % 3 != 0))
        << "after about " << round / queues << ",000 submissions";
  }
}

// With nothing behind it, a submission whose end is missed at the wrap is never found later.
CASE(StressStreams, OfOneSubmissionAtATimePassSeventeenBits, "counts-unbounded") {
  const Buffer cell = *device.allocate(binding_stride(4), Memory::mappable);
  const Semaphore steps = Semaphore::create();
  for (uint32_t i = 1; i <= past_17_bits; ++i) {
    ASSERT_OK(queue.fill({}, steps.at(i), cell, i));
    ASSERT_TRUE(completes(steps.at(i))) << "submission " << i;
    uint32_t seen = 0;
    ASSERT_OK(cell.read(std::as_writable_bytes(std::span(&seen, 1))));
    ASSERT_EQ(seen, i);
  }
}

CASE(StressStreams, OfCommandsInOneSubmissionPassSeventeenBits, "counts-unbounded") {
  const uint64_t cell = binding_stride(4);
  need_memory(past_17_bits * cell, 2 * cell * past_17_bits);
  Words words(past_17_bits * cell / 4);
  std::fill_n(words.begin(), cell / 4, 7);
  const Buffer row = upload(words);
  CommandRecorder recorder(device);
  for (uint64_t i = 1; i < past_17_bits; ++i) {
    const uint64_t source = i < 1000 ? 0 : i - 1000;
    if (i % 1000 == 0) {
      recorder.barrier();
    }
    recorder.copy(row.range(source * cell, cell), row.range(i * cell, cell));
  }
  ASSERT_OK(run(recorder));
  EXPECT_EQ(words_of(row), Words(words.size(), 7));
}

CASE(StressStreams, OfFillsAndUpdatesPassSeventeenBits, "counts-unbounded") {
  const uint64_t cell = binding_stride(16);
  Words expected(1000 * cell / 4);
  const Buffer row = upload(expected);
  for (uint32_t first = 0; first < 2 * past_17_bits; first += 1000) {
    CommandRecorder recorder(device);
    for (uint32_t i = 0; i < 1000; ++i) {
      const std::span words = std::span(expected).subspan(i * cell / 4, cell / 4);
      std::ranges::fill(words, first + i + 1);
      if (i % 2 == 0) {
        recorder.fill(row.range(i * cell, cell), words[0]);
      } else {
        recorder.update(row.range(i * cell, cell), std::as_bytes(words));
      }
    }
    ASSERT_OK(run(recorder));
    ASSERT_EQ(words_of(row), expected) << "after " << first + 1000 << " commands";
  }
}

CASE(StressStreams, OfWritesAndReadsPassSeventeenBits, "counts-unbounded") {
  const Buffer word = upload({0});
  for (uint32_t i = 1; i <= past_17_bits; ++i) {
    ASSERT_OK(word.write(std::as_bytes(std::span(&i, 1))));
    ASSERT_EQ(words_of(word), Words{i});
  }
}

KERNEL_CASE(StressStreams, OfDispatchesPassSeventeenBits, "counts-unbounded") {
  const Trail trail(device, 3);
  uint32_t expected = 0;
  for (uint32_t first = 0; first < past_17_bits; first += 1000) {
    CommandRecorder recorder(device);
    for (uint32_t i = first; i < first + 1000; ++i) {
      trail.record(recorder, i).barrier();
      expected = expected * 3 + i;
    }
    ASSERT_OK(run(recorder));
    ASSERT_EQ(trail.number(), expected) << "after " << first + 1000 << " dispatches";
  }
}

// Each dispatch has a place of its own, and all must give the bytes that the first is checked for.
// Each copy carries the last one's bytes on, so one that is cut short shows at the end of its
// round.
CASE(StressStreams, OfCopiedBytesPassThirtyTwoBitsOnEveryQueue, "counts-unbounded") {
  constexpr uint64_t length = 3 * mib + 4 * kib, hops = 16, total = 4200 * mib;
  need_memory(length, 4 * length);
  const std::array buffers{*device.allocate(length), *device.allocate(length)};
  const Bytes bytes = noise(length);
  ASSERT_OK(buffers[0].write(bytes));
  CommandRecorder recorder(device);
  for (uint64_t hop = 0; hop < hops; ++hop) {
    const Buffer& target = buffers.at(1 - hop % 2);
    recorder.fill(target, 0U).barrier().copy(buffers.at(hop % 2), target).barrier();
  }
  const CommandBuffer commands = *recorder.finish();
  for (const Queue& each : all_queues()) {
    for (uint64_t copied = 0; copied < total; copied += hops * length) {
      const Fence ran = new_fence();
      ASSERT_OK(each.execute({}, ran, commands));
      ASSERT_TRUE(completes(ran));
      ASSERT_TRUE(holds(buffers[0], bytes))
          << "after " << copied << " bytes on queue " << each.index();
    }
  }
}

// A driver may refuse one more, but must not give it another's place.
OPERATION_CASE(StressStreams, OfOperationsThatStayLoadedKeepTheirOwnState, "counts-unbounded") {
  const std::span offers = offered_operations(device);
  std::vector<LoadedOperation> loaded;
  try {
    for (uint64_t seed = 0; seed < 4200; ++seed) {
      loaded.emplace_back(device, generate_long_case(offers[seed % offers.size()], 3, 2, seed));
    }
  } catch (const Exception& refusal) {
    EXPECT_CODE(refusal.status(), Code::out_of_memory);
  }
  for (const LoadedOperation& operation : loaded) {
    ASSERT_TRUE(operation.agrees_with_reference(device))
        << "with " << loaded.size() << " operations loaded";
  }
}

OPERATION_CASE(StressStreams, OfOperationsPassSeventeenBits, "counts-unbounded") {
  const hy_offer& offer = offered_operations(device).front();
  LoadedOperation operation(device, generate_long_case(offer, 3, 2, 0));
  for (uint64_t seed = 1; operation.image.size() > 32 * binding_stride(256); ++seed) {
    operation = LoadedOperation(device, generate_long_case(offer, 3, 2, seed));
  }
  const uint64_t size = operation.image.size();
  Bytes images;
  const Buffer places = *device.allocate(500 * size);
  CommandRecorder recorder(device);
  for (uint64_t i = 0; i < 500; ++i) {
    images.insert(images.end(), operation.image.begin(), operation.image.end());
    operation.record(recorder, places.range(i * size));
  }
  const CommandBuffer commands = *recorder.finish();
  for (uint32_t count = 0; count < past_17_bits; count += 500) {
    ASSERT_OK(places.write(images));
    ASSERT_OK(run(commands));
    const Bytes after = bytes_of(places);
    ASSERT_TRUE(operation.gave(after)) << "after " << count << " operations";
    ASSERT_TRUE(same_bytes(slice(after, size, 499 * size), slice(after, 0, 499 * size)))
        << "after " << count << " operations";
  }
}

class StressInstances : public DeviceCase {
 protected:
  StressInstances() { need_second_client(); }

  // Two threads drive each instance, while a fifth opens and closes others.
  void keep_both_busy(const std::function<void(const Device&, uint32_t seed)>& work) const {
    const Device second = open_tested_device();
    std::atomic<int> working = 4;
    in_parallel(5, [&](uint32_t index) {
      for (uint32_t round = 0; index < 4 && round < 60; ++round) {
        work(index % 2 == 0 ? device : second, 1000 * index + round + 1);
      }
      working -= index < 4 ? 1 : 0;
      for (uint32_t round = 0; index == 4 && round < 20 && working > 0; ++round) {
        work(open_tested_device(), 5000 + round);
      }
    });
  }
};

CASE(StressInstances, TransferAtOnceWithoutMixingTheirBytes, "open-many") {
  keep_both_busy([](const Device& used, uint32_t seed) {
    const Bytes bytes = noise(seed % 5 * mib / 2 + seed, seed);
    const Buffer source = *used.upload(bytes);
    EXPECT_TRUE(relay(used, seed, 100, seed % 2 == 0));
    EXPECT_TRUE(holds(source, bytes));
    if (seed % 8 == 0) {
      used.trim();
    }
  });
}

KERNEL_CASE(StressInstances, LoadAndDispatchAtOnce, "open-many") {
  keep_both_busy([](const Device& used, uint32_t seed) {
    const Trail trail(used, 1);
    const Semaphore steps = Semaphore::create();
    for (uint64_t i = 0; i < 50; ++i) {
      ASSERT_OK(trail.append(steps.at(i), steps.at(i + 1), seed));
    }
    ASSERT_TRUE(completes(steps.at(50)));
    EXPECT_EQ(trail.number(), 50 * seed);
  });
}

OPERATION_CASE(StressInstances, RunOperationsAtOnce, "open-many") {
  keep_both_busy([](const Device& used, uint32_t seed) {
    for (const hy_offer& offer : offered_operations(used)) {
      const LoadedOperation operation(used, generate_case(offer, CaseValues::finite, seed));
      const Buffer place = *used.upload(operation.image);
      const Fence ran = new_fence();
      CommandRecorder recorder(used);
      // Running it again and again keeps this instance busy while the other one is.
      for (int i = 0; i < 10; ++i) {
        operation.record(recorder, place).barrier();
      }
      ASSERT_OK(used.queue().execute({}, ran, *recorder.finish()));
      ASSERT_TRUE(completes(ran));
      EXPECT_TRUE(operation.gave(bytes_of(place)));
    }
  });
}

}  // namespace
}  // namespace halyard::conformance
