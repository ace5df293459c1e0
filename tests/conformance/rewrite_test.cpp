// Memory is used, written in one way, and used again, so a cache that misses that way shows.
#include <algorithm>

#include "conformance/harness/fixture.hpp"
#include "conformance/operations/loaded.hpp"
#include "halyard/target.hpp"

namespace halyard::conformance {
namespace {

class Rewrites : public DeviceCase {
 protected:
  // What reads `length` bytes of a buffer, which start at `margin`.
  struct Reader {
    Buffer buffer;
    uint64_t length;
    std::function<Bytes()> new_contents;  // of the whole buffer
    std::function<CommandRecorder&(CommandRecorder&)> record;
    std::function<Check(const Bytes& contents)> saw;
  };

  enum Way { fill, update, copy, kernel_write, host_write, mapping };
  enum Place { same_submission, same_queue, last_queue };

  // A write may start before the bytes that are kept, or inside them.
  void try_every_way(const Reader& reader, bool with_kernels = false) const {
    static constexpr std::array ways{"a fill",   "an update",    "a copy",
                                     "a kernel", "a host write", "a mapping"};
    static constexpr std::array places{"", " of its own", " on the last queue"};
    for (const Way way : {fill, update, copy, kernel_write, host_write, mapping}) {
      for (const Place place : {same_submission, same_queue, last_queue}) {
        if ((way > copy && place == last_queue) ||
            (way > kernel_write && place != same_submission) ||
            (way == kernel_write && !with_kernels) ||
            (way == mapping && !reader.buffer.mappable())) {
          continue;
        }
        for (const uint64_t start : {uint64_t{0}, margin + reader.length / 2 / margin * margin}) {
          ASSERT_TRUE(rewrite(reader, way, place, start))
              << "after " << ways.at(way) << places.at(place) << ", from byte " << start
              << " of a buffer that is read from byte " << margin;
        }
      }
    }
  }

  Bytes with_margin(const Bytes& bytes, uint64_t room) const {
    Bytes contents(margin + (room + margin - 1) / margin * margin);
    model_write(contents, margin, bytes);
    return contents;
  }

  // A small case with as many of the optional operands as the seeds give.
  OperationCase fullest_case(const hy_offer& offer) const {
    OperationCase best;
    for (uint64_t i = 0; i < 64 || best.bindings.empty(); ++i) {
      OperationCase trial = generate_long_case(offer, 3, 24, configuration().seed * 64 + i);
      if (trial.bindings.size() > best.bindings.size() &&
          (room_for(trial) <= 16 * kib || i >= 64)) {
        best = std::move(trial);
      }
    }
    return best;
  }

  static uint64_t room_for(const OperationCase& trial) {
    return std::ranges::max(trial.bindings, {}, &Bytes::size).size();
  }

  const uint64_t margin = binding_stride(64);
  uint64_t seed = configuration().seed;

 private:
  Check rewrite(const Reader& reader, Way way, Place place, uint64_t start) const {
    Bytes contents = reader.new_contents();
    reader.buffer.write(contents).check();
    // Zeros are the one pattern that suits every type and layout.
    const Bytes other = way == fill ? Bytes(contents.size()) : reader.new_contents();
    const Bytes data(other.begin() + static_cast<ptrdiff_t>(start), other.end());
    const Range target = reader.buffer.range(start, data.size());
    model_write(contents, start, data);

    CommandRecorder recorder(device);
    const Buffer source = *device.upload(data);
    reader.record(reader.record(recorder).barrier()).barrier();
    if (place != same_submission || way >= host_write) {
      run(recorder).check();
      recorder = CommandRecorder(device);
    }
    if (way == fill) {
      recorder.fill(target, 0U);
    } else if (way == update) {
      // The core turns a long update into a copy.
      for (uint64_t at = 0; at < data.size(); at += margin) {
        recorder.update(reader.buffer.range(start + at, margin), slice(data, at, margin));
      }
    } else if (way == copy) {
      recorder.copy(source, target);
    } else if (way == kernel_write) {
      const auto words = static_cast<uint32_t>(data.size() / 4);
      recorder.dispatch(kernel("add"), {words}, {source, upload(Words(words)), target});
    } else if (way == host_write) {
      reader.buffer.write(data, start).check();
    } else {
      std::ranges::copy(data, reader.buffer.map(MapAccess::write, start)->as<std::byte>().begin());
    }
    if (place != same_submission) {
      const Fence written = new_fence();
      const Queue writer = place == last_queue ? all_queues().back() : queue;
      writer.execute({}, written, *recorder.finish()).check();
      written.wait(patience).check();
      recorder = CommandRecorder(device);
    }
    run(reader.record(recorder.barrier())).check();
    return reader.saw(contents);
  }
};

CASE(Rewrites, AreSeenByCopiesAndByTheHost, "barrier-orders") {
  for (const Memory memory : {Memory::device, Memory::mappable}) {
    const Buffer buffer = *device.allocate(5 * margin, memory);
    const Buffer out = *device.allocate(4 * margin);
    try_every_way({buffer, out.size(), [&] { return noise(buffer.size(), ++seed); },
                   [&](CommandRecorder& recorder) -> CommandRecorder& {
                     bytes_of(buffer);
                     return recorder.copy(buffer.range(margin), out);
                   },
                   [&](const Bytes& contents) {
                     const Check copied = holds(out, slice(contents, margin, out.size()));
                     return copied ? holds(buffer, contents) : copied;
                   }});
  }
}

KERNEL_CASE(Rewrites, AreSeenByKernelsInEachBinding, "barrier-orders") {
  const Kernel add = kernel("add");
  const auto words = static_cast<uint32_t>(margin);
  const Buffer zeros = upload(Words(words));
  const Buffer out = upload(Words(words));
  for (const Memory memory : {Memory::device, Memory::mappable}) {
    for (const size_t binding : {0, 1}) {
      const Buffer buffer = *device.allocate(margin + out.size(), memory);
      std::vector<Range> ranges{zeros, zeros, out};
      ranges[binding] = buffer.range(margin);
      try_every_way(
          {buffer, out.size(), [&] { return noise(buffer.size(), ++seed); },
           [&](CommandRecorder& recorder) -> CommandRecorder& {
             return recorder.dispatch(add, {words}, ranges);
           },
           [&](const Bytes& contents) { return holds(out, slice(contents, margin, out.size())); }},
          true);
    }
  }
}

class OperandRewrites : public Rewrites {
 protected:
  // Calls `visit` for each operand that is read, with every operand in a buffer of its own.
  void for_each_operand(Memory memory, const auto& visit) {
    for (hy_offer offer : offered_operations(device)) {
      offer.variants &= ~uint32_t{HY_VARIANT_TF32};
      const LoadedOperation loaded(device, fullest_case(offer));
      const OperationCase& trial = loaded.trial;
      const uint64_t room = room_for(trial);
      for (uint32_t role = HY_OPERAND_INPUT; role < HY_OPERAND_COUNT; ++role) {
        if (trial.operation.operands[role].type == 0) {
          continue;
        }
        const size_t index = hy_binding_of(&trial.operation, role);
        std::vector<Range> ranges;
        for (const Bytes& binding : trial.bindings) {
          ranges.push_back(
              device.upload(with_margin(binding, room), memory)->range(margin, binding.size()));
        }
        const auto new_contents = [&] {
          return with_margin(with_other_values(offer, trial, ++seed).bindings[index], room);
        };
        const auto record = [&](CommandRecorder& recorder) -> CommandRecorder& {
          return recorder.dispatch(loaded.kernel, {1}, ranges, constants_of(trial.call));
        };
        const auto saw = [&](const Bytes& contents) {
          LoadedOperation now = loaded;
          Bytes& operand = now.trial.bindings[index];
          model_write(operand, 0, slice(contents, margin, operand.size()));
          Bytes after = now.image;
          model_write(after, now.offsets[0],
                      slice(bytes_of(ranges[0].buffer), margin, ranges[0].length));
          return now.gave(after) << ", once operand " << role << " had changed";
        };
        visit(Reader{ranges[index].buffer, ranges[index].length, new_contents, record, saw}, loaded,
              role);
      }
    }
  }
};

OPERATION_CASE(OperandRewrites, AreSeenHoweverTheyAreMade, "barrier-orders") {
  for (const Memory memory : {Memory::device, Memory::mappable}) {
    for_each_operand(memory, [&](const Reader& reader, const auto&...) { try_every_way(reader); });
  }
}

OPERATION_CASE(OperandRewrites, ByAnotherOperationAreSeen, "barrier-orders") {
  for_each_operand(
      Memory::device, [&](const Reader& reader, const LoadedOperation& loaded, uint32_t role) {
        // The result must be finite, and must not spoil the zeros that pad a panel.
        const hy_operation& operation = loaded.trial.operation;
        if (operation.kind == HY_OPERATION_ATTENTION || operation.kind == HY_OPERATION_MAX_POOL ||
            operation.operands[role].type != operation.operands[HY_OPERAND_RESULT].type ||
            operation.operands[role].layout == HY_LAYOUT_PANELS) {
          return;
        }
        std::vector<Range> ranges{reader.buffer.range(margin, loaded.trial.bindings[0].size())};
        for (size_t i = 1; i < loaded.trial.bindings.size(); ++i) {
          ranges.emplace_back(*device.upload(loaded.trial.bindings[i]));
        }
        CommandRecorder recorder(device);
        reader.record(reader.record(recorder).barrier()).barrier();
        recorder.dispatch(loaded.kernel, {1}, ranges, constants_of(loaded.trial.call)).barrier();
        ASSERT_OK(run(reader.record(recorder)));
        EXPECT_TRUE(reader.saw(bytes_of(reader.buffer)));
      });
}

// An entry and its operands are dropped, and others of the same sizes may take their addresses.
OPERATION_CASE(OperandRewrites, LeaveNothingToAnOperationThatTakesTheirPlace, "prepared-release") {
  for (const hy_offer& offer : offered_operations(device)) {
    OperationCase trial = fullest_case(offer);
    for (uint32_t round = 0; round < 8; ++round) {
      const uint32_t activation = offer.activations & (1U << (round % 5));
      trial.operation.activation = activation;
      trial.operation.highest = 0.25F * static_cast<float>(round + 1);
      const LoadedOperation loaded(device, with_other_values(offer, trial, ++seed));
      ASSERT_TRUE(loaded.agrees_with_reference(device)) << "in round " << round;
      if (round % 2 == 1) {
        device.trim();
      }
    }
  }
}

}  // namespace
}  // namespace halyard::conformance
