// Fills, updates and copies. Every case compares whole buffers, so all other bytes are guards.
#include "conformance/harness/fixture.hpp"

namespace halyard::conformance {
namespace {

struct Piece {
  uint64_t offset;
  uint64_t length;
};

constexpr uint64_t cell = 96;

// Every offset modulo 8, with short and longer lengths, each in a cell of its own.
std::vector<Piece> pieces_at_every_alignment(uint64_t unit) {
  std::vector<Piece> pieces;
  for (uint64_t shift = 0; shift < 8; ++shift) {
    for (const uint64_t count : {1, 2, 3, 4, 5, 6, 7, 8, 9, 17}) {
      pieces.push_back({pieces.size() * cell + 8 + shift, count * unit});
    }
  }
  return pieces;
}

// Each operation is applied to the device's buffer and to a model of it.
class Transfers : public DeviceCase {
 protected:
  void make_target(size_t size) {
    expected = noise(size, 1);
    target = device.upload(expected).value();
  }

  void make_source(size_t size) {
    source_bytes = noise(size, 2);
    source = device.upload(source_bytes).value();
  }

  void fill(Piece piece, Pattern pattern) {
    queue.fill({}, next_signal(), target.range(piece.offset, piece.length), pattern).check();
    model_fill(expected, piece.offset, piece.length, pattern);
  }

  void update(Piece piece) {
    const Bytes data = noise(piece.length, 3 + piece.offset);
    queue.update({}, next_signal(), target.range(piece.offset, piece.length), data).check();
    model_write(expected, piece.offset, data);
  }

  void copy(uint64_t source_offset, Piece piece) {
    queue
        .copy({}, next_signal(), source.range(source_offset, piece.length),
              target.range(piece.offset, piece.length))
        .check();
    model_write(expected, piece.offset, slice(source_bytes, source_offset, piece.length));
  }

  void fill_at_every_alignment(Pattern pattern) {
    const std::vector<Piece> pieces = pieces_at_every_alignment(pattern.size);
    make_target(pieces.size() * cell);
    for (const Piece& piece : pieces) {
      fill(piece, pattern);
    }
  }

  Check matches_model() const {
    submitted.wait(patience).check();
    return holds(target, expected);
  }

  Fence next_signal() {
    Fence signal = new_fence();
    submitted.extend(signal);
    return signal;
  }

  Bytes expected;
  Buffer target;
  Bytes source_bytes;
  Buffer source;
  Fence submitted;
};

CASE(Transfers, FillBytesAtEveryAlignment, "fill-exact") {
  fill_at_every_alignment(uint8_t{0xA5});
  EXPECT_TRUE(matches_model());
}

CASE(Transfers, FillHalfWordsAtEveryAlignment, "fill-exact") {
  fill_at_every_alignment(uint16_t{0xB1C2});
  EXPECT_TRUE(matches_model());
}

CASE(Transfers, FillWordsAtEveryAlignment, "fill-exact") {
  fill_at_every_alignment(0xD1E2F304U);
  EXPECT_TRUE(matches_model());

  // The core makes a fill of 64 bits from an update and copies.
  make_target(64 * kib);
  fill({3, 16}, uint64_t{0x0102030405060708});
  fill({32, 16}, uint64_t{0x0102030401020304});
  fill({256, 0}, 0.5);
  fill({260, 21 * kib + 8}, 0.1);
  EXPECT_TRUE(matches_model());
}

CASE(Transfers, UpdateAtEveryAlignment, "update-exact") {
  const std::vector<Piece> pieces = pieces_at_every_alignment(1);
  make_target(pieces.size() * cell);
  for (const Piece& piece : pieces) {
    update(piece);
  }
  EXPECT_TRUE(matches_model());
}

CASE(Transfers, CopyBetweenEveryPairOfAlignments, "copy-exact") {
  const std::vector<Piece> pieces = pieces_at_every_alignment(1);
  make_source(cell);
  for (uint64_t source_offset = 0; source_offset < 4; ++source_offset) {
    make_target(pieces.size() * cell);
    for (const Piece& piece : pieces) {
      copy(source_offset, piece);
    }
    EXPECT_TRUE(matches_model()) << "from offset " << source_offset;
  }
}

// Emulation that reads and rewrites a whole word would undo a neighbour's write.
CASE(Transfers, UnorderedNeighboursShareAWord, "transfer-neighbours") {
  make_target(300);
  make_source(300);
  for (uint64_t offset = 0; offset < 300; offset += 3) {
    fill({offset, 1}, static_cast<uint8_t>(offset));
    update({offset + 1, 1});
    copy(offset, {offset + 2, 1});
  }
  EXPECT_TRUE(matches_model());
}

// Hardware that needs alignment does these itself, with no help from the core.
CASE(Transfers, AlignedFillsStopAtBothEnds, "fill-exact") {
  make_target(16 * kib);
  fill({256, 256}, 0x01020304U);
  fill({kib, 768}, uint16_t{0x0506});
  fill({4 * kib, 4 * kib}, uint8_t{7});
  EXPECT_TRUE(matches_model());
}

CASE(Transfers, AlignedUpdatesStopAtBothEnds, "update-exact") {
  make_target(16 * kib);
  update({256, 256});
  update({4 * kib, 4 * kib});
  EXPECT_TRUE(matches_model());
}

CASE(Transfers, AlignedCopiesUseBothOffsets, "copy-exact") {
  make_target(16 * kib);
  make_source(16 * kib);
  copy(768, {256, 256});
  copy(8 * kib, {4 * kib, 4 * kib});
  EXPECT_TRUE(matches_model());
}

// An engine has a longest transfer, and the driver must split any that reaches it.
CASE(Transfers, AlignedOnesHaveLengthsAroundEachPowerOfTwo, "copy-exact") {
  const uint64_t unit = binding_stride(4);
  make_source(4 * mib + 3 * unit);
  for (uint64_t power = 2 * unit; power <= 4 * mib; power *= 2) {
    for (const uint64_t length : {power - unit, power, power + unit}) {
      const uint64_t part = length + unit;
      make_target(3 * part + unit);
      copy(2 * unit, {unit, length});
      fill({unit + part, length}, 0x01020304U);
      update({unit + 2 * part, std::min(length, mib)});
      ASSERT_TRUE(matches_model()) << "with transfers of " << length << " bytes";
    }
  }
}

CASE(Transfers, FillsOfZerosAndOfFloatsKeepTheirBits, "fill-exact") {
  make_target(kib);
  fill({0, 256}, 0U);
  fill({256, 256}, -0.0F);
  fill({512, 256}, 0x7FA00001U);
  EXPECT_TRUE(matches_model());
}

CASE(Transfers, WriteMappableMemoryToo, "host-visible") {
  make_source(kib);
  expected = noise(kib, 1);
  target = device.upload(expected, Memory::mappable).value();
  fill({64, 128}, 0x01020304U);
  update({256, 128});
  copy(64, {512, 128});
  EXPECT_TRUE(matches_model());
}

CASE(Transfers, ALargeUnalignedFillKeepsThePatternsPhase, "fill-exact") {
  make_target(5 * mib);
  fill({3, 5 * mib - 12}, 0x01020304U);
  EXPECT_TRUE(matches_model());
}

CASE(Transfers, ALargeCopyHasOddEnds, "copy-exact") {
  make_target(5 * mib);
  make_source(5 * mib);
  copy(5, {2, 5 * mib - 11});
  EXPECT_TRUE(matches_model());
}

// Drivers may take another path for what no cache can hold.
CASE(Transfers, HugeOnesHaveOddEnds, "copy-exact") {
  need_memory(64 * mib, 128 * mib);
  make_target(33 * mib);
  make_source(33 * mib);
  fill({3, 33 * mib - 12}, 0x01020304U);
  EXPECT_TRUE(matches_model());
  copy(5, {66, 33 * mib - 101});
  EXPECT_TRUE(matches_model());
}

CASE(Transfers, UpdatesHaveNoSizeLimit, "update-exact") {
  make_target(4 * mib);
  update({0, 64 * kib});
  update({128 * kib, 64 * kib + 4});
  update({256 * kib + 1, 3 * mib + 2});
  EXPECT_TRUE(matches_model());
}

CASE(Transfers, AWholeRangeEndsWithAnOddSizedBuffer, "fill-exact") {
  make_target(1001);
  ASSERT_OK(queue.fill({}, next_signal(), target.range(990), uint8_t{7}));
  model_fill(expected, 990, 11, uint8_t{7});
  EXPECT_TRUE(matches_model());
}

CASE(Transfers, AWholeTargetTakesTheLengthOfTheSource, "copy-exact") {
  make_target(100);
  make_source(10);
  ASSERT_OK(queue.copy({}, next_signal(), source, target.range(20)));
  ASSERT_OK(queue.update({}, next_signal(), target.range(50), source_bytes));
  model_write(expected, 20, source_bytes);
  model_write(expected, 50, source_bytes);
  EXPECT_TRUE(matches_model());
}

CASE(Transfers, AnUpdateCapturesItsBytesAtOnce, "arguments-captured") {
  for (const size_t size : {size_t{16}, size_t{200 * kib}}) {
    make_target(size);
    expected = noise(size, 5);
    Bytes data = expected;
    const Fence held = new_fence();
    ASSERT_OK(queue.update(held, next_signal(), target, data));
    model_fill(data, 0, size, uint8_t{0});
    ASSERT_OK(held.signal());
    EXPECT_TRUE(matches_model());
  }
}

CASE(Transfers, EmptyOnesStillWaitAndSignal, "work-empty") {
  make_target(16);
  make_source(16);
  const Buffer empty = device.allocate(0).value();
  ASSERT_OK(queue.fill(gate, next_signal(), target.range(3, 0), 1U));
  ASSERT_OK(queue.fill(gate, next_signal(), target.range(16), 1U));
  ASSERT_OK(queue.fill(gate, next_signal(), empty, 1U));
  ASSERT_OK(queue.update(gate, next_signal(), target, {}));
  ASSERT_OK(queue.copy(gate, next_signal(), source.range(5, 0), target));
  ASSERT_OK(queue.copy(gate, next_signal(), empty, empty));
  EXPECT_CODE(submitted.wait_any(std::chrono::milliseconds(10)), Code::deadline_exceeded);
  ASSERT_OK(gate.signal());
  EXPECT_TRUE(matches_model());
}

CASE(Transfers, CopyBetweenAdjacentRangesOfOneBuffer, "copy-exact") {
  make_target(64);
  ASSERT_OK(queue.copy({}, next_signal(), target.range(21, 13), target.range(34, 13)));
  ASSERT_OK(queue.copy({}, next_signal(), target.range(21, 13), target.range(8, 13)));
  model_write(expected, 34, slice(expected, 21, 13));
  model_write(expected, 8, slice(expected, 21, 13));
  EXPECT_TRUE(matches_model());
}

CASE(Transfers, CopyBetweenBothKindsOfMemory, "copy-exact") {
  const Bytes bytes = noise(10 * kib + 1);
  const Buffer first = device.upload(bytes, Memory::mappable).value();
  const Buffer second = device.allocate(bytes.size(), Memory::device).value();
  const Buffer third = device.allocate(bytes.size(), Memory::mappable).value();
  ASSERT_OK(queue.copy(gate, done, second, third));
  ASSERT_OK(queue.copy({}, gate, first, second));
  ASSERT_TRUE(completes(done));
  EXPECT_TRUE(same_bytes(third.map(MapAccess::read)->bytes(), bytes));
}

CASE(Transfers, EveryQueueDoesThemUnaligned, "queue-every") {
  make_source(32);
  for (uint32_t index = 0; index < device.info().queues.size(); ++index) {
    queue = device.queue(index);
    make_target(100);
    fill({1, 22}, uint16_t{0x1234});
    update({31, 9});
    copy(3, {53, 27});
    EXPECT_TRUE(matches_model()) << "on queue " << index;
  }
}

CASE(Transfers, ACopyThatOverlapsItselfIsRefused, "calls-checked") {
  make_target(64);
  for (const uint64_t offset : {1, 16, 31}) {
    EXPECT_ERROR(queue.copy({}, done, target.range(16, 16), target.range(offset, 16)),
                 Code::invalid_argument, "overlap");
  }
}

CASE(Transfers, ARangeOutsideItsBufferIsRefused, "calls-checked") {
  make_target(64);
  make_source(128);
  // The last two wrap around when added.
  for (const Piece piece : {Piece{60, 8}, Piece{65, 0}, Piece{UINT64_MAX - 3, 8},
                            Piece{8, UINT64_MAX - 3}, Piece{65, whole}}) {
    const Range outside = target.range(piece.offset, piece.length);
    EXPECT_CODE(queue.fill({}, done, outside, uint8_t{1}), Code::out_of_range);
    EXPECT_CODE(queue.copy({}, done, outside, source), Code::out_of_range);
  }
  EXPECT_CODE(queue.copy({}, done, source, target), Code::out_of_range);
  EXPECT_CODE(queue.update({}, done, target.range(60), noise(5)), Code::out_of_range);
  EXPECT_TRUE(matches_model());
}

CASE(Transfers, LengthsThatDisagreeAreRefused, "calls-checked") {
  make_target(64);
  make_source(64);
  EXPECT_CODE(queue.copy({}, done, source.range(0, 8), target.range(0, 9)), Code::invalid_argument);
  EXPECT_CODE(queue.update({}, done, target.range(0, 8), noise(7)), Code::invalid_argument);
}

CASE(Transfers, AFillOfPartOfAValueIsRefused, "calls-checked") {
  make_target(64);
  EXPECT_CODE(queue.fill({}, done, target.range(0, 6), 1U), Code::invalid_argument);
  EXPECT_CODE(queue.fill({}, done, target.range(1), uint16_t{1}), Code::invalid_argument);
}

}  // namespace
}  // namespace halyard::conformance
