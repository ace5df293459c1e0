// Each ordered pair of commands, with each hazard between them and each way of ordering them.
#include <algorithm>

#include "conformance/harness/fixture.hpp"
#include "conformance/operations/loaded.hpp"
#include "halyard/target.hpp"

namespace halyard::conformance {
namespace {

class Hazards : public DeviceCase {
 protected:
  enum Kind { fill, update, copy, dispatch };
  enum Link { barrier, submissions, to_last_queue, from_last_queue };

  // A command that writes or reads `length` bytes. Drivers often have a path for short ones.
  struct Access {
    Kind kind;
    uint64_t length;
  };
  struct Command {
    std::string name;
    bool dispatches;
    std::function<void(CommandRecorder&)> record;
  };

  std::vector<Access> accesses(bool with_kernels) const {
    std::vector<Access> all{{fill, small}, {fill, large},     {update, small},
                            {copy, small}, {copy, 4 * small}, {copy, large}};
    if (with_kernels) {
      all.push_back({dispatch, 4 * small});
    }
    return all;
  }

  std::vector<Link> links() const {
    return device.info().queues.size() < 2
               ? std::vector{barrier, submissions}
               : std::vector{barrier, submissions, to_last_queue, from_last_queue};
  }

  static std::string name_of(Access access) {
    static constexpr std::array names{"a fill", "an update", "a copy", "a kernel"};
    return std::string(names.at(access.kind)) + " of " + std::to_string(access.length) + " bytes";
  }

  Command mover(Access access, const Range& source, const Range& target) const {
    const auto words = static_cast<uint32_t>(access.length / 4);
    if (access.kind == copy) {
      return {name_of(access), false, [=](CommandRecorder& to) { to.copy(source, target); }};
    }
    return {name_of(access), true,
            [=, add = kernel("add"), zeros = upload(Words(words))](CommandRecorder& to) {
              to.dispatch(add, {words}, {source, zeros, target});
            }};
  }

  Command writer(Access access, const Range& target, uint8_t value) const {
    const Bytes data = uniform_bytes(access.length, std::byte{value});
    if (access.kind >= copy) {
      return mover(access, *device.upload(data), target);
    }
    return {name_of(access), false, [=](CommandRecorder& to) {
              access.kind == fill ? to.fill(target, value * 0x01010101U) : to.update(target, data);
            }};
  }

  // Both are released at once, and other work delays the first, so that the second can overtake.
  Check run_pair(const Command& first, Link link, const Command& second) {
    static constexpr std::array names{"a barrier", "a fence", "a fence to the last queue",
                                      "a fence from the last queue"};
    pair = first.name + ", " + names.at(link) + " and " + second.name;
    const auto queue_of = [&](const Command& command, Link last) {
      return link == last && !command.dispatches ? all_queues().back() : queue;
    };
    const Semaphore steps = Semaphore::create();
    const Fence start = new_fence();
    CommandRecorder recorder(device);
    if (link != barrier) {
      first.record(recorder.fill(ballast, 0U).barrier());
      queue_of(first, from_last_queue).execute(start, steps.at(1), *recorder.finish()).check();
      recorder = CommandRecorder(device);
    } else {
      first.record(recorder);
      recorder.barrier();
    }
    second.record(recorder);
    queue_of(second, to_last_queue)
        .execute(link == barrier ? start : steps.at(1), steps.at(2), *recorder.finish())
        .check();
    start.signal().check();
    return completes(steps.at(2)) << ", for " << pair;
  }

  // The two meet at the end of the buffer, which a long command reaches last.
  void try_pair(Access first, Link link, Access second) {
    const auto end = [&](Access access) { return shared.range(large - access.length); };
    const auto model = [&](Bytes& bytes, Access access, uint8_t value) {
      model_write(bytes, large - access.length, uniform_bytes(access.length, std::byte{value}));
    };
    const auto reader = [&](Access access) {
      return mover(access, end(access), out.range(0, access.length));
    };
    const auto saw = [&](Access access, const Bytes& bytes) {
      Bytes seen(access.length);
      out.read(seen).check();
      return same_bytes(seen, slice(bytes, large - access.length, access.length));
    };
    Bytes expected = noise(large, ++seed);
    ASSERT_OK(shared.write(expected));
    if (first.kind >= copy) {
      ASSERT_TRUE(run_pair(reader(first), link, writer(second, end(second), 1)));
      ASSERT_TRUE(saw(first, expected)) << "with a write after a read, by " << pair;
      model(expected, second, 1);
    }
    if (second.kind >= copy) {
      ASSERT_TRUE(run_pair(writer(first, end(first), 2), link, reader(second)));
      model(expected, first, 2);
      ASSERT_TRUE(saw(second, expected)) << "with a read after a write, by " << pair;
    }
    ASSERT_TRUE(run_pair(writer(first, end(first), 3), link, writer(second, end(second), 4)));
    model(expected, first, 3);
    model(expected, second, 4);
    ASSERT_TRUE(holds(shared, expected)) << "with a write after a write, by " << pair;
  }

  void try_pairs(bool with_kernels) {
    for (const Link link : links()) {
      for (const Access first : accesses(with_kernels)) {
        for (const Access second : accesses(with_kernels)) {
          if (!with_kernels || first.kind == dispatch || second.kind == dispatch) {
            ASSERT_NO_FATAL_FAILURE(try_pair(first, link, second));
          }
        }
      }
    }
  }

  const uint64_t small = binding_stride(64);
  const uint64_t large = std::max(binding_stride(80 * kib), 4 * small);
  const Buffer shared = *device.allocate(large);
  const Buffer out = *device.allocate(large);
  const Buffer ballast = *device.allocate(2 * large);
  uint64_t seed = configuration().seed;
  std::string pair;  // the last that ran
};

CASE(Hazards, BetweenAnyTwoTransfersAreOrdered, "barrier-orders") { try_pairs(false); }

KERNEL_CASE(Hazards, BetweenAKernelAndAnyCommandAreOrdered, "barrier-orders") { try_pairs(true); }

class OperationHazards : public Hazards {
 protected:
  // An operation with each operand at the start of a buffer that any access fits in.
  struct Placed {
    LoadedOperation loaded;
    std::vector<Buffer> buffers;
  };

  Placed place(const OperationCase& trial) const {
    Placed placed{LoadedOperation(device, trial), {}};
    const uint64_t room = std::ranges::max(trial.bindings, {}, &Bytes::size).size();
    for (const Bytes& binding : trial.bindings) {
      placed.buffers.push_back(*device.allocate(std::max(large, room)));
      placed.buffers.back().write(binding).check();
    }
    return placed;
  }

  static Command command_of(const Placed& placed) {
    return {"an operation", true, [=](CommandRecorder& to) {
              const OperationCase& trial = placed.loaded.trial;
              std::vector<Range> ranges;
              for (size_t i = 0; i < placed.buffers.size(); ++i) {
                ranges.push_back(placed.buffers[i].range(0, trial.bindings[i].size()));
              }
              to.dispatch(placed.loaded.kernel, {1}, ranges, constants_of(trial.call));
            }};
  }

  static Bytes start_of(const Buffer& buffer, uint64_t length) {
    Bytes bytes(length);
    buffer.read(bytes).check();
    return bytes;
  }

  static Check gave(const LoadedOperation& loaded, const Buffer& result) {
    Bytes after = loaded.image;
    model_write(after, loaded.offsets[0], start_of(result, loaded.trial.bindings[0].size()));
    return loaded.gave(after);
  }

  static void reset(const Placed& placed) {
    for (size_t i = 0; i < placed.buffers.size(); ++i) {
      placed.buffers[i].write(placed.loaded.trial.bindings[i]).check();
    }
  }

  // The result starts as 0xff, and zeros suit an operand of any type.
  void try_with(const Placed& placed, Link link, Access access) {
    const LoadedOperation& loaded = placed.loaded;
    const Command operation = command_of(placed);
    const Buffer& result = placed.buffers[0];
    const Range head = result.range(0, access.length);
    const uint64_t common = std::min<uint64_t>(access.length, loaded.trial.bindings[0].size());
    const Bytes blank = uniform_bytes(common, std::byte{0xff});
    reset(placed);
    if (access.kind >= copy) {
      const Command reader = mover(access, head, out.range(0, access.length));
      ASSERT_TRUE(run_pair(operation, link, reader));
      ASSERT_TRUE(same_bytes(start_of(out, common), start_of(result, common)))
          << "with a read after a write, by " << pair;
      reset(placed);
      ASSERT_TRUE(run_pair(reader, link, operation));
      ASSERT_TRUE(same_bytes(start_of(out, common), blank))
          << "with a write after a read, by " << pair;
    }
    const Command eraser = writer(access, head, 0xff);
    ASSERT_TRUE(run_pair(operation, link, eraser));
    ASSERT_TRUE(same_bytes(start_of(result, common), blank))
        << "with a write after a write, by " << pair;
    ASSERT_TRUE(run_pair(eraser, link, operation));
    ASSERT_TRUE(gave(loaded, result)) << ", with a write after a write, by " << pair;

    // Every operand has its turn across a barrier, and one of them across a fence.
    const size_t count = placed.buffers.size();
    for (size_t i = 1; i < (link == barrier ? count : 2); ++i) {
      const Command zeroer = writer(access, placed.buffers[i].range(0, access.length), 0);
      reset(placed);
      ASSERT_TRUE(run_pair(operation, link, zeroer));
      ASSERT_TRUE(gave(loaded, result)) << ", with a write after a read, by " << pair;
      reset(placed);
      LoadedOperation zeroed = loaded;
      Bytes& operand = zeroed.trial.bindings[i];
      model_write(operand, 0, Bytes(std::min<uint64_t>(access.length, operand.size())));
      ASSERT_TRUE(run_pair(zeroer, link, operation));
      ASSERT_TRUE(gave(zeroed, result)) << ", with a read after a write, by " << pair;
    }
  }

  // One offer of each kind, since the others differ in arithmetic and not in order.
  std::vector<hy_offer> offers() const {
    std::vector<hy_offer> chosen;
    for (hy_offer offer : offered_operations(device)) {
      offer.variants &= ~uint32_t{HY_VARIANT_TF32};
      if (std::ranges::count(chosen, offer.kind, &hy_offer::kind) == 0) {
        chosen.push_back(offer);
      }
    }
    return chosen;
  }
};

OPERATION_CASE(OperationHazards, WithAnyOtherCommandAreOrdered, "barrier-orders") {
  for (const hy_offer& offer : offers()) {
    const Placed placed = place(generate_long_case(offer, 3, 24, ++seed));
    for (const Link link : links()) {
      for (const Access access : accesses(has_test_kernels(device))) {
        ASSERT_NO_FATAL_FAILURE(try_with(placed, link, access));
      }
    }
  }
}

// `OperandRewrites` has the read after a write.
OPERATION_CASE(OperationHazards, WithAnotherOperationAreOrdered, "barrier-orders") {
  for (const hy_offer& offer : offers()) {
    const Placed first = place(generate_long_case(offer, 3, 24, ++seed));
    Placed second = place(with_other_values(offer, first.loaded.trial, ++seed));
    for (const Link link : {barrier, submissions}) {
      for (size_t i = 0; i < first.buffers.size(); ++i) {
        reset(first);
        second.buffers[0] = first.buffers[i];
        ASSERT_TRUE(run_pair(command_of(first), link, command_of(second)));
        ASSERT_TRUE(gave((i == 0 ? second : first).loaded, first.buffers[0]))
            << ", with a write to binding " << i << " of the first, by " << pair;
      }
    }
  }
}

class Batches : public DeviceCase {};

// Sizes vary, so that a ring fills at each position of a batch. A submission that runs twice copies
// what it wrote the first time.
CASE(Batches, RunEachSubmissionOnceWhereverTheRingFills, "accept-count") {
  constexpr uint64_t count = 72;
  const uint64_t cell = binding_stride(4);
  const std::vector<Queue> queues = all_queues();
  for (uint32_t round = 0; round < 16; ++round) {
    const Bytes before = noise(count * cell, round);
    const Buffer source = *device.upload(before);
    const Buffer target = *device.upload(Bytes(before.size()));
    Bytes expected(before.size());
    const Fence start = new_fence();
    const std::vector<Fence> ran = new_fences(count);
    for (uint64_t i = 0; i < count; ++i) {
      CommandRecorder recorder(device);
      if (i % (round + 1) == 0 || (round % 2 == 1 && i % 3 != 0)) {
        recorder.copy(source.range(i * cell, cell), target.range(i * cell, cell));
        for (uint64_t fills = 0; fills <= (i == 0 ? round : i % 2); ++fills) {
          recorder.barrier().fill(source.range(i * cell, cell), 0U);
        }
        model_write(expected, i * cell, slice(before, i * cell, cell));
      }
      ASSERT_OK(queues[round % queues.size()].execute(start, ran[i], *recorder.finish()));
    }
    ASSERT_OK(start.signal());
    ASSERT_TRUE(completes(Fence::join(ran))) << "in round " << round;
    ASSERT_TRUE(holds(target, expected)) << "in round " << round;
  }
}

}  // namespace
}  // namespace halyard::conformance
