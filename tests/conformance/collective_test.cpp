// Collectives, among as many ranks as the suite was launched with. Each rank can work out what
// every other sends.
#include <algorithm>
#include <cmath>

#include "conformance/harness/fixture.hpp"

namespace halyard::conformance {
namespace {

// Short ones travel in one step, and the longest takes several and divides evenly among nobody.
constexpr std::array<uint64_t, 4> part_lengths = {1, 1000, 70 * kib + 3, mib + 4099};

class Collectives : public DeviceCase {
 protected:
  static Bytes sent_by(uint32_t sender, uint64_t length) { return noise(length, sender + 1); }

  void need_ranks() const {
    if (count < 2) {
      skip("needs two ranks or more, as under mpirun");
    }
  }

  Fence start(const Collective& collective, const Fence& wait = {}) const {
    Fence end = new_fence();
    queue.collective(wait, end, channel, collective).check();
    return end;
  }

  Status exchange(const Collective& collective) const { return start(collective).wait(patience); }

  static Collective sum(const Range& from, const Range& to) {
    return Collective::all_reduce(Reduction::sum, NumberType::u32, from, to);
  }

  // With one value for each rank, from which the last is repeated.
  template <class T>
  T reduce_values(Reduction reduction, NumberType type, std::vector<T> values) const {
    T value = values[std::min<size_t>(rank, values.size() - 1)];
    const Buffer buffer = device.upload(std::as_bytes(std::span(&value, 1))).value();
    exchange(Collective::all_reduce(reduction, type, buffer, buffer)).check();
    buffer.read(std::as_writable_bytes(std::span(&value, 1))).check();
    return value;
  }

  // Runs it from and to odd offsets in each kind of memory. Nothing around the target may change.
  void expect_moved(const std::function<Collective(Range from, Range to)>& make, const Bytes& sent,
                    const Bytes& received) const {
    for (const Memory memory : {Memory::device, Memory::mappable}) {
      Bytes source = noise(sent.size() + 3, 77);
      model_write(source, 3, sent);
      Bytes target = noise(received.size() + 10, 78);
      const Buffer from = device.upload(source, memory).value();
      const Buffer to = device.upload(target, memory).value();
      ASSERT_OK(exchange(make(from.range(3), to.range(5, received.size()))));
      model_write(target, 5, received);
      ASSERT_TRUE(holds(to, target)) << "for " << sent.size() << " bytes";
      ASSERT_TRUE(holds(from, source));
    }
  }

  // That part of what each rank sends, one after another.
  Bytes gathered(uint64_t length, uint64_t part, uint64_t parts) const {
    Bytes all(length * count);
    for (uint32_t sender = 0; sender < count; ++sender) {
      model_write(all, sender * length,
                  slice(sent_by(sender, length * parts), part * length, length));
    }
    return all;
  }

  Bytes summed(uint64_t length) const {
    Bytes total(length);
    for (uint32_t sender = 0; sender < count; ++sender) {
      model_add(total, sent_by(sender, length));
    }
    return total;
  }

  Channel channel = open_channel(device, "", patience, configuration().driver_path).value();
  const uint32_t rank = channel.rank();
  const uint32_t count = channel.count();
  const uint32_t next = (rank + 1) % count;
  const uint32_t previous = (rank + count - 1) % count;
  const uint32_t triangle = count * (count + 1) / 2;
  const Buffer mine = upload({rank + 1});
  const Buffer result = upload({0});
};

CASE(Collectives, AllGatherPutsRanksInOrder, "collective-bytes") {
  for (const uint64_t length : part_lengths) {
    expect_moved(Collective::all_gather, sent_by(rank, length), gathered(length, 0, 1));
  }
}

CASE(Collectives, AllToAllTransposesParts, "collective-bytes") {
  for (const uint64_t length : part_lengths) {
    expect_moved(Collective::all_to_all, sent_by(rank, length * count),
                 gathered(length, rank, count));
  }
}

CASE(Collectives, BroadcastComesFromAnyRank, "collective-bytes") {
  for (uint32_t turn = 0; const uint64_t length : part_lengths) {
    const uint32_t source = turn++ % count;
    expect_moved(std::bind_front(Collective::broadcast, source), sent_by(rank, length),
                 sent_by(source, length));
  }
  ASSERT_OK(exchange(rank == 0 ? Collective::broadcast(0, mine, {})
                               : Collective::broadcast(0, {}, mine)));
  EXPECT_EQ(words_of(mine), Words{1});
}

CASE(Collectives, ReductionsReachAllOrOneOrEachItsPart, "collective-bytes") {
  constexpr Reduction add = Reduction::sum;
  constexpr NumberType type = NumberType::u8;
  for (uint32_t turn = 0; const uint64_t length : part_lengths) {
    const Bytes total = summed(length);
    expect_moved(std::bind_front(Collective::all_reduce, add, type), sent_by(rank, length), total);
    const uint32_t target = turn++ % count;
    expect_moved(std::bind_front(Collective::reduce, target, add, type), sent_by(rank, length),
                 rank == target ? total : Bytes());
    const Bytes parts = summed(length * count);
    const auto part = slice(parts, rank * length, length);
    expect_moved(std::bind_front(Collective::reduce_scatter, add, type),
                 sent_by(rank, length * count), {part.begin(), part.end()});
  }
}

CASE(Collectives, SendReceivePassesAroundARing, "collective-bytes") {
  for (const uint64_t length : part_lengths) {
    expect_moved(
        [&](Range from, Range to) {
          return Collective::send_receive(next, std::move(from), previous, std::move(to));
        },
        sent_by(rank, length), sent_by(previous, length));
  }
}

CASE(Collectives, TheStartOfAnOpenChainReceivesZeros, "collective-bytes") {
  const Buffer target = upload({99});
  ASSERT_OK(exchange(Collective::send_receive(next == 0 ? no_rank : next, mine,
                                              rank == 0 ? no_rank : previous, target)));
  EXPECT_EQ(words_of(target), Words{rank});
}

CASE(Collectives, WorkInPlace, "collective-bytes") {
  for (const uint64_t length : {part_lengths[1], part_lengths[3]}) {
    const Buffer all = device.upload(sent_by(rank, length * count)).value();
    const Range own = all.range(rank * length, length);
    ASSERT_OK(exchange(Collective::reduce_scatter(Reduction::sum, NumberType::u8, all, own)));
    ASSERT_OK(exchange(Collective::all_gather(own, all)));
    ASSERT_TRUE(holds(all, summed(length * count)));

    const Buffer one = device.upload(sent_by(rank, length)).value();
    ASSERT_OK(exchange(Collective::all_reduce(Reduction::sum, NumberType::u8, one, one)));
    ASSERT_TRUE(holds(one, summed(length)));
    ASSERT_OK(one.write(sent_by(rank, length)));
    ASSERT_OK(exchange(Collective::reduce(count - 1, Reduction::sum, NumberType::u8, one, one)));
    ASSERT_OK(exchange(Collective::broadcast(count - 1, one, one)));
    ASSERT_TRUE(holds(one, summed(length)));
  }
}

CASE(Collectives, InACommandBufferFollowItsBarriersEachTime, "collective-bytes") {
  const Range word = Range::of_slot(0, 0, 4);
  const Range totals = Range::of_slot(1);
  const CommandBuffer commands = *CommandRecorder(device)
                                      .fill(result, 0U)
                                      .barrier()
                                      .copy(word, result)
                                      .barrier()
                                      .collective(channel, sum(result, result))
                                      .barrier()
                                      .copy(result, word)
                                      .barrier()
                                      .collective(channel, Collective::all_gather(word, totals))
                                      .finish();
  EXPECT_EQ(commands.slot_count(), 2U);
  const Buffer all = upload(Words(count));
  const Semaphore steps = Semaphore::create();
  for (uint64_t step = 1; step <= 3; ++step) {
    ASSERT_OK(queue.execute(steps.at(step), steps.at(step + 1), commands, {mine, all}));
  }
  ASSERT_OK(steps.signal(1));
  ASSERT_TRUE(completes(steps.at(4)));
  EXPECT_EQ(words_of(all), Words(count, triangle * count * count));
}

CASE(Collectives, BetweenTwoBarriersRunTogether, "collective-order") {
  const Buffer from = device.upload(sent_by(rank, 3 * mib)).value();
  const Buffer to = device.allocate(3 * mib).value();
  ASSERT_OK(run(CommandRecorder(device)
                    .collective(channel, Collective::send(next, from))
                    .fill(result, 7U)
                    .collective(channel, Collective::receive(previous, to))));
  EXPECT_TRUE(holds(to, sent_by(previous, 3 * mib)));
  EXPECT_EQ(words_of(result), Words{7});
}

// As the bytes of a number of that type. It is whole and small, so every type holds it exactly.
Bytes encode_number(NumberType type, int64_t value) {
  constexpr std::array<size_t, 12> sizes = {1, 1, 2, 2, 4, 4, 8, 8, 2, 4, 8, 2};
  const auto single = std::bit_cast<uint32_t>(static_cast<float>(value));
  uint64_t bits = value;
  if (type == NumberType::f16 && value != 0) {
    bits = (single >> 16 & 0x8000) | ((single >> 23 & 0xff) - 112) << 10 | (single >> 13 & 0x3ff);
  } else if (type == NumberType::f32 || type == NumberType::bf16) {
    bits = type == NumberType::f32 ? single : single >> 16;
  } else if (type == NumberType::f64) {
    bits = std::bit_cast<uint64_t>(static_cast<double>(value));
  }
  const auto bytes = std::as_bytes(std::span(&bits, 1)).first(sizes.at(static_cast<size_t>(type)));
  return {bytes.begin(), bytes.end()};
}

int64_t reduce_exactly(Reduction reduction, const std::vector<int64_t>& values) {
  int64_t total = 0;
  int64_t product = 1;
  for (const int64_t value : values) {
    total += value;
    product *= value;
  }
  const std::array results = {total, product, std::ranges::min(values), std::ranges::max(values),
                              total / std::ssize(values)};
  return results.at(static_cast<size_t>(reduction));
}

CASE(Collectives, EveryReductionOfEveryTypeIsExactOnSmallNumbers, "collective-arithmetic") {
  if (count > 16) {
    skip("its numbers are exact for up to 16 ranks");
  }
  for (uint32_t type_index = 0; type_index <= static_cast<uint32_t>(NumberType::bf16);
       ++type_index) {
    const auto type = static_cast<NumberType>(type_index);
    const bool is_unsigned = type < NumberType::f16 && type_index % 2 == 1;
    for (const Reduction reduction : {Reduction::sum, Reduction::product, Reduction::minimum,
                                      Reduction::maximum, Reduction::average}) {
      Bytes sent;
      Bytes expected;
      for (uint32_t element = 0; element < 2 * count + 1; ++element) {
        // One rank stands out, by so much that the average is whole.
        std::vector<int64_t> values(count, is_unsigned || element % 2 == 0 ? 1 : -1);
        values[element % count] += int64_t{count} * (1 + element % 3) * values[0];
        std::ranges::copy(encode_number(type, values[rank]), std::back_inserter(sent));
        std::ranges::copy(encode_number(type, reduce_exactly(reduction, values)),
                          std::back_inserter(expected));
      }
      const Buffer buffer = device.upload(sent).value();
      ASSERT_OK(exchange(Collective::all_reduce(reduction, type, buffer, buffer)));
      ASSERT_TRUE(holds(buffer, expected))
          << "for type " << type_index << " and reduction " << static_cast<int>(reduction);
    }
  }
}

CASE(Collectives, ExtremeValuesFollowTheRules, "collective-arithmetic") {
  using enum Reduction;
  using enum NumberType;
  need_ranks();
  EXPECT_EQ(reduce_values<int32_t>(Reduction::sum, i32, {INT32_MAX, 1, 0}), INT32_MIN);
  EXPECT_EQ(reduce_values<int64_t>(average, i64, {INT64_MAX}), INT64_MAX);
  EXPECT_EQ(reduce_values<int32_t>(average, i32, {-1, 0}), 0);
  EXPECT_EQ(reduce_values<int16_t>(minimum, i16, {1, -1}), -1);
  EXPECT_EQ(reduce_values<uint16_t>(maximum, u16, {1, 0xffff}), 0xffff);
  constexpr uint16_t largest_half = 0x7bff;
  EXPECT_EQ(reduce_values<uint16_t>(average, f16, {largest_half}), largest_half);
  for (const Reduction reduction : {minimum, maximum}) {
    EXPECT_TRUE(std::isnan(reduce_values<float>(reduction, f32, {NAN, 1})));
    EXPECT_TRUE(std::isnan(reduce_values<double>(reduction, f64, {1, NAN})));
  }
}

CASE(Collectives, AllRanksGetTheSameBitsOfAnInexactSum, "collective-arithmetic") {
  const auto total =
      reduce_values<float>(Reduction::sum, NumberType::f32, {1e8F, 1.1F, -1e8F, 0.3F});
  const Buffer all = upload(Words(count));
  ASSERT_OK(exchange(Collective::all_gather(upload({std::bit_cast<uint32_t>(total)}), all)));
  EXPECT_EQ(words_of(all), Words(count, std::bit_cast<uint32_t>(total)));
}

CASE(Collectives, StartInOrderWhicheverWaitEndsFirst, "collective-order") {
  const Buffer second = upload({10 * (rank + 1)});
  const Fence first_end = start(sum(mine, result), rank % 2 == 0 ? gate : Fence());
  const Fence second_end = start(sum(second, second), rank % 2 == 0 ? Fence() : gate);
  EXPECT_TRUE(stays_pending(second_end));
  ASSERT_OK(gate.signal());
  ASSERT_TRUE(completes(Fence::join({first_end, second_end})));
  EXPECT_EQ(words_of(result), Words{triangle});
  EXPECT_EQ(words_of(second), Words{10 * triangle});
}

CASE(Collectives, AHeldOneBlocksNoOtherChannelOrWork, "collective-order") {
  const Channel other = channel.split(0, 0, patience).value();
  const Fence held = start(sum(mine, result), gate);
  const Buffer word = upload({1});
  ASSERT_OK(queue.collective({}, done, other, sum(word, word)));
  ASSERT_TRUE(completes(done));
  ASSERT_OK(run(CommandRecorder(device).copy(word, mine)));
  ASSERT_OK(gate.signal());
  ASSERT_TRUE(completes(held));
  EXPECT_EQ(words_of(result), Words{count * count});
}

CASE(Collectives, SendsMatchInOrderAndOutlastOtherCollectives, "collective-order") {
  const Buffer received = upload({0, 0});
  const Fence first = start(Collective::receive(previous, received.range(0, 4)));
  const Fence second = start(Collective::receive(previous, received.range(4, 4)));
  // With no deadline, the waiter does the polling.
  ASSERT_OK(start(sum(mine, result)).wait());
  const Fence sent =
      Fence::join({start(Collective::send(next, mine)), start(Collective::send(next, result))});
  ASSERT_TRUE(completes(Fence::join({first, second, sent})));
  EXPECT_EQ(words_of(received), (Words{previous + 1, triangle}));
}

CASE(Collectives, OfNoBytesStillWaitAndSignal, "work-empty") {
  const Fence end = start(sum(mine.range(0, 0), result.range(0, 0)), gate);
  EXPECT_TRUE(stays_pending(end));
  ASSERT_OK(gate.signal());
  EXPECT_TRUE(completes(end));
}

CASE(Collectives, SplitGroupsByColorAndOrdersByKey, "channel-split") {
  const auto own = static_cast<int32_t>(rank);
  const Channel half = channel.split(own % 2, -own, patience).value();
  Words members;
  for (uint32_t other = count; other-- > 0;) {
    if (other % 2 == rank % 2) {
      members.push_back(other + 1);
    }
  }
  ASSERT_EQ(half.count(), members.size());
  EXPECT_EQ(members[half.rank()], rank + 1);
  const Buffer all = upload(Words(members.size()));
  ASSERT_OK(queue.collective({}, done, half, Collective::all_gather(mine, all)));
  ASSERT_TRUE(completes(done));
  EXPECT_EQ(words_of(all), members);

  const Channel rest = channel.split(rank == 0 ? Channel::no_color : 5, 0, patience).value();
  EXPECT_EQ(rest.count(), rank == 0 ? 0 : count - 1);
}

CASE(Collectives, AFailedWaitOnOneRankFailsAllAndSparesWhatCameBefore, "collective-failure") {
  const Fence before = start(sum(mine, result));
  const Fence skipped = start(sum(mine, mine), Fence::join({before, rank == 0 ? gate : Fence()}));
  gate.fail(planted_failure());
  EXPECT_ERROR(skipped.wait(patience), planted_failure().code(), planted_failure().cause());
  EXPECT_TRUE(completes(before));
  EXPECT_EQ(words_of(result), Words{triangle});
  EXPECT_ERROR(exchange(sum(mine, mine)), planted_failure().code(), planted_failure().cause());
  EXPECT_ERROR(exchange(sum(mine, mine)), planted_failure().code(), "has to be loaded again");
}

CASE(Collectives, RanksThatDisagreeAllFail, "collective-failure") {
  need_ranks();
  const Buffer large = device.allocate(mib).value();
  for (const Collective& odd :
       {sum(large, large), Collective::broadcast(0, mine, mine),
        Collective::all_reduce(Reduction::sum, NumberType::f32, mine, mine)}) {
    channel = open_channel(device, "", patience).value();
    EXPECT_ERROR(exchange(rank == 0 ? odd : sum(mine, mine)), Code::invalid_argument, "disagree");
  }
}

CASE(Collectives, OfNoBytesOnOneRankAloneFail, "collective-failure") {
  need_ranks();
  const Range own = mine.range(0, rank == 0 ? 0 : 4);
  EXPECT_ERROR(exchange(sum(own, own)), Code::invalid_argument, "disagree");
}

CASE(Collectives, ChannelsOfDifferentNamesAreNotJoined, "collective-failure") {
  need_ranks();
  EXPECT_ERROR(open_channel(device, rank == 0 ? "rows" : "columns", patience),
               Code::invalid_argument, "another name");
}

CASE(Collectives, ARankThatGivesUpASplitFailsTheLateOnes, "collective-failure") {
  need_ranks();
  const Channel other = open_channel(device, "", patience).value();
  if (rank == 0) {
    EXPECT_CODE(other.split(0, 0, std::chrono::milliseconds(20)), Code::deadline_exceeded);
  }
  ASSERT_OK(exchange(sum(mine, result)));
  EXPECT_ERROR(other.split(0, 0, patience), Code::deadline_exceeded, "in time");
}

CASE(Collectives, ARankWhoseDeviceIsClosedLeavesNobodyWaiting, "collective-failure") {
  const CommandBuffer commands =
      *CommandRecorder(device).collective(channel, sum(mine, mine)).finish();
  ASSERT_OK(rank == 0 ? device.close() : Status());
  const Status submitted = queue.execute({}, done, commands);
  EXPECT_ERROR(rank == 0 ? submitted : done.wait(patience), Code::failed_precondition, "closed");
}

CASE(Collectives, AFullPoolDoesNotWaitForAFreeBehindItsOwnCollective, "pool-full") {
  need_second_client();
  const Device small = open_tested_device("memory_limit", "4MiB");
  const Channel own =
      open_channel(small, "", patience).value().split(static_cast<int32_t>(rank)).value();
  const Buffer first = small.allocate(3 * mib).value();
  const Range word = first.range(0, 4);
  const std::vector<Fence> steps = new_fences(4);
  ASSERT_OK(small.queue().collective(steps[0], steps[1], own, sum(word, word)));
  ASSERT_OK(small.queue().collective({}, steps[2], own, sum(word, word)));
  ASSERT_OK(small.queue().free(steps[2], steps[3], first));
  ASSERT_OK(small.queue().allocate({}, steps[0], 3 * mib));
  EXPECT_CODE(steps[0].wait(patience), Code::out_of_memory);
}

CASE(Collectives, AReceiveOfAnotherLengthFails, "collective-failure") {
  EXPECT_ERROR(exchange(Collective::send_receive(next, mine, previous, upload({0, 0}))),
               Code::invalid_argument, "disagree");
}

CASE(Collectives, ARankThatDropsTheChannelLeavesNobodyWaiting, "collective-failure") {
  need_ranks();
  if (rank == 0) {
    channel = {};
  } else {
    EXPECT_ERROR(exchange(rank == 1 ? Collective::receive(0, mine) : sum(mine, mine)),
                 Code::aborted, "rank 0 took no part");
  }
}

CASE(Collectives, ClosingEndsOneThatNobodyJoins, "close-drains") {
  const Fence unmatched = start(Collective::receive(rank, result));
  EXPECT_CODE(device.close(std::chrono::milliseconds(20)), Code::deadline_exceeded);
  EXPECT_CODE(unmatched.wait(patience), Code::deadline_exceeded);
  EXPECT_FALSE(unmatched.query().ok());
}

CASE(Collectives, WrongSizesTypesAndRanksAreRefused, "calls-checked") {
  const Buffer wide = upload(Words(2 * count + 2));
  const auto refusal = [&](const Collective& collective) {
    return queue.collective({}, done, channel, collective);
  };
  constexpr Code invalid = Code::invalid_argument;
  EXPECT_ERROR(refusal(sum(mine, wide)), invalid, "equal");
  EXPECT_ERROR(refusal(Collective::all_gather(mine, wide)), invalid, "once for each rank");
  EXPECT_ERROR(refusal(Collective::reduce_scatter({}, NumberType::f32, wide, mine)), invalid,
               "once for each rank");
  EXPECT_ERROR(refusal(Collective::all_reduce({}, NumberType::f64, mine, result)), invalid,
               "whole number of f64");
  EXPECT_ERROR(refusal(sum(wide.range(2, 4), result)), invalid, "alignment");
  EXPECT_ERROR(refusal(sum(wide.range(0, 8), wide.range(4, 8))), invalid, "overlap");
  EXPECT_ERROR(refusal(sum(mine, {})), invalid, "needs a range");
  EXPECT_ERROR(refusal(Collective::send(no_rank, mine)), invalid, "needs a target");
  EXPECT_ERROR(refusal(Collective::broadcast(count, mine, mine)), Code::out_of_range, "source");
  EXPECT_CODE(refusal(sum(mine.range(0, 8), wide.range(0, 8))), Code::out_of_range);
  // NOLINTNEXTLINE(clang-analyzer-optin.core.EnumCastOutOfRange): that is the mistake
  EXPECT_ERROR(refusal(Collective::all_reduce({}, NumberType{12}, mine, mine)), invalid, "exists");
  EXPECT_CODE(queue.collective({}, done, {}, sum(mine, mine)), invalid);
  EXPECT_ERROR(open_uri(reference_uri).queue().collective({}, done, channel, sum(mine, mine)),
               invalid, "another device");
  CommandRecorder recorder(device);
  recorder.fill(result, 5U).barrier().collective(channel, sum(mine, Range::of_slot(0)));
  EXPECT_ERROR(queue.execute({}, done, *recorder.finish(), {wide}), invalid, "equal");

  // None of them has taken a turn, or run in part.
  ASSERT_OK(queue.collective({}, done, channel, sum(result, result)));
  ASSERT_TRUE(completes(done));
  EXPECT_EQ(words_of(result), Words{0});
}

}  // namespace
}  // namespace halyard::conformance
