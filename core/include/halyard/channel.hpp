// Channels, which connect the ranks (processes) of a job, and the collectives that run on them.
#pragma once

#include "halyard/buffer.hpp"
#include "halyard/device_info.hpp"

namespace halyard {

namespace detail {
class ChannelState;
}  // namespace detail

class Device;

// This process's position in its job, as a launcher such as mpirun has set it. Without a launcher,
// the process is rank 0 of 1.
struct JobPlace {
  uint32_t rank = 0;
  uint32_t count = 1;
  uint32_t local_rank = 0;  // among the ranks on this host
  uint32_t local_count = 1;
};

// Reads the launcher's environment variables, and does not communicate with other ranks.
HALYARD_API JobPlace job_place();
// Returns the text with each "{rank}" replaced by the rank from job_place.
HALYARD_API std::string expand_rank(std::string_view text);

enum class NumberType : uint32_t { i8, u8, i16, u16, i32, u32, i64, u64, f16, f32, f64, bf16 };

// Integer sums and products wrap around. An integer average is computed exactly, and then rounded
// towards zero. A minimum or maximum is NaN if any input is. All ranks get bit-identical results.
enum class Reduction : uint32_t { sum, product, minimum, maximum, average };

inline constexpr uint32_t no_rank = UINT32_MAX;

// One rank's part in an exchange of data. The lengths of the ranges give the element counts, and a
// range that this rank does not use is ignored. `from` and `to` may overlap only in the ways that
// the comments below call "in place".
struct Collective {
  enum class Kind : uint32_t {
    all_gather,
    all_reduce,
    all_to_all,
    broadcast,
    reduce,
    reduce_scatter,
    send,
    receive,
    send_receive,
  };

  // `to` receives every rank's `from`, in rank order. In place, `from` is this rank's part of `to`.
  static Collective all_gather(Range from, Range to) {
    return {.kind = Kind::all_gather, .from = std::move(from), .to = std::move(to)};
  }
  // `to` receives the reduction of every rank's `from`. In place, the two ranges are the same.
  static Collective all_reduce(Reduction reduction, NumberType type, Range from, Range to) {
    return {Kind::all_reduce, reduction, type, std::move(from), std::move(to)};
  }
  // Both ranges are divided into equal parts, one for each rank. Part j of rank i's `from` becomes
  // part i of rank j's `to`.
  static Collective all_to_all(Range from, Range to) {
    return {.kind = Kind::all_to_all, .from = std::move(from), .to = std::move(to)};
  }
  // `to` receives the source rank's `from`. Only the source uses `from`, and the source may leave
  // its own `to` empty, or give the same range for both.
  static Collective broadcast(uint32_t source, Range from, Range to) {
    return {
        .kind = Kind::broadcast, .from = std::move(from), .to = std::move(to), .source = source};
  }
  // As all_reduce, but only the target rank receives the result and uses `to`. In place, the two
  // ranges are the same.
  static Collective reduce(uint32_t target, Reduction reduction, NumberType type, Range from,
                           Range to) {
    return {Kind::reduce, reduction, type, std::move(from), std::move(to), target};
  }
  // Reduces every rank's `from`, and gives rank i part i of the result. In place, `to` is that part
  // of `from`.
  static Collective reduce_scatter(Reduction reduction, NumberType type, Range from, Range to) {
    return {Kind::reduce_scatter, reduction, type, std::move(from), std::move(to)};
  }
  // send, receive and send_receive involve only the ranks that they name. Between each pair of
  // ranks, sends match receives in order. A send may stay unfinished until it is received.
  static Collective send(uint32_t target, Range from) {
    return {.kind = Kind::send, .from = std::move(from), .target = target};
  }
  static Collective receive(uint32_t source, Range to) {
    return {.kind = Kind::receive, .to = std::move(to), .source = source};
  }
  // Either rank may be no_rank. With no source, `to` is filled with zeros.
  static Collective send_receive(uint32_t target, Range from, uint32_t source, Range to) {
    return {.kind = Kind::send_receive,
            .from = std::move(from),
            .to = std::move(to),
            .target = target,
            .source = source};
  }

  // Marks a minimum, maximum or average of integers that may be either signed or unsigned. If the
  // two readings would give different results, the collective fails on every rank, with `remedy` at
  // the end of the message. Either all ranks call this, or none. The check costs a short
  // all-gather, and makes the collective go through the provider and not the driver.
  HALYARD_API void set_sign_unknown(std::string remedy);

  Kind kind = Kind::all_gather;
  Reduction reduction = Reduction::sum;
  NumberType type = NumberType::u8;
  Range from{};
  Range to{};
  uint32_t target = no_rank;
  uint32_t source = no_rank;
  std::shared_ptr<const std::string> sign_remedy{};  // see set_sign_unknown
};

// One rank's end of a group of ranks, on one device. Collectives start in the order of submission,
// whatever their queues and fences, so all ranks must submit the same collectives in the same
// order.
//
// A collective that fails, or that is skipped because its wait failed, breaks the channel
// permanently: later collectives fail with the same cause, on every rank. A collective also fails
// if it needs a rank that has dropped its last handle of the channel, or has exited.
class HALYARD_API Channel : public detail::Handle<detail::ChannelState> {
 public:
  static constexpr int32_t no_color = -1;

  uint32_t rank() const;
  uint32_t count() const;

  // Returns a new channel of the ranks that give the same color, ordered by key and then by rank.
  // With no_color, the returned handle is empty. The call counts as a collective on this channel,
  // and blocks until all ranks have made it. A timeout breaks this channel.
  Result<Channel> split(int32_t color, int32_t key = 0, Deadline deadline = {}) const;
};

// Returns a new channel of all the job's ranks. The call blocks until every rank has made it, and
// the ranks must open their channels in the same order and with the same names. After one call has
// timed out, the job can open no more channels.
//
// The first call also joins the job, and the deadline does not cover that step. Joining loads the
// provider that HALYARD_CHANNEL_PROVIDER names. The default is `mpi`, or no plugin at all if the
// job has one rank.
HALYARD_API Result<Channel> open_channel(const Device& device, std::string_view name = {},
                                         Deadline deadline = {},
                                         const DriverPath& driver_path = {});

}  // namespace halyard
