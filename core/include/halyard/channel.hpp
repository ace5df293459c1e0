// Channels among the ranks of a job, and the collectives that run on them.
#pragma once

#include "halyard/buffer.hpp"
#include "halyard/device_info.hpp"

namespace halyard {

namespace detail {
class ChannelState;
}  // namespace detail

class Device;

// What a launcher such as mpirun has told this process. With none, it is rank 0 of 1.
struct JobPlace {
  uint32_t rank = 0;
  uint32_t count = 1;
  uint32_t local_rank = 0;  // among the ranks on this host
  uint32_t local_count = 1;
};

// It communicates with nobody.
HALYARD_API JobPlace job_place();
// The text with each "{rank}" replaced by that of job_place.
HALYARD_API std::string expand_rank(std::string_view text);

enum class NumberType : uint32_t { i8, u8, i16, u16, i32, u32, i64, u64, f16, f32, f64, bf16 };

// Integers wrap around, but their average is exact and then rounded towards zero. A NaN wins a
// minimum and a maximum. All ranks get the same bits.
enum class Reduction : uint32_t { sum, product, minimum, maximum, average };

inline constexpr uint32_t no_rank = UINT32_MAX;

// One rank's part in an exchange. The lengths of the ranges give the counts, and a range that this
// rank does not use is ignored. The two ranges may overlap only where it says "in place".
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

  // `to` gets every rank's `from`, in order. In place, `from` is this rank's part of `to`.
  static Collective all_gather(Range from, Range to) {
    return {.kind = Kind::all_gather, .from = std::move(from), .to = std::move(to)};
  }
  // In place, the ranges are the same.
  static Collective all_reduce(Reduction reduction, NumberType type, Range from, Range to) {
    return {Kind::all_reduce, reduction, type, std::move(from), std::move(to)};
  }
  // Both ranges are equal parts, one for each rank. Part j of rank i becomes part i of rank j.
  static Collective all_to_all(Range from, Range to) {
    return {.kind = Kind::all_to_all, .from = std::move(from), .to = std::move(to)};
  }
  // Only the source uses `from`. Its own `to` may be left out, or be the same range.
  static Collective broadcast(uint32_t source, Range from, Range to) {
    return {
        .kind = Kind::broadcast, .from = std::move(from), .to = std::move(to), .source = source};
  }
  // Only the target uses `to`. In place, the ranges are the same.
  static Collective reduce(uint32_t target, Reduction reduction, NumberType type, Range from,
                           Range to) {
    return {Kind::reduce, reduction, type, std::move(from), std::move(to), target};
  }
  // Rank i gets part i of the result. In place, `to` is that part of `from`.
  static Collective reduce_scatter(Reduction reduction, NumberType type, Range from, Range to) {
    return {Kind::reduce_scatter, reduction, type, std::move(from), std::move(to)};
  }
  // These three involve only the ranks that they name, and match in order for each pair. A send
  // may last until it is received.
  static Collective send(uint32_t target, Range from) {
    return {.kind = Kind::send, .from = std::move(from), .target = target};
  }
  static Collective receive(uint32_t source, Range to) {
    return {.kind = Kind::receive, .to = std::move(to), .source = source};
  }
  // Either rank may be no_rank. With no source, `to` gets zeros.
  static Collective send_receive(uint32_t target, Range from, uint32_t source, Range to) {
    return {.kind = Kind::send_receive,
            .from = std::move(from),
            .to = std::move(to),
            .target = target,
            .source = source};
  }

  // For a minimum, maximum or average of integers that may be signed or unsigned. If the two would
  // give different results, it fails on every rank, with `remedy` at the end of its message. All
  // ranks have to call this, or none. It costs a short all-gather, and goes through the provider.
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

// One rank's end of a group of ranks, on one device. Collectives start in the order in which they
// were submitted, whatever their queues and fences, so all ranks have to submit the same ones in
// the same order. One that fails, or is skipped because its wait failed, breaks the channel for
// good: what follows it fails with its cause, on every rank. So does what needs a rank that has
// dropped its last handle, or has exited.
class HALYARD_API Channel : public detail::Handle<detail::ChannelState> {
 public:
  static constexpr int32_t no_color = -1;

  uint32_t rank() const;
  uint32_t count() const;

  // A new channel of the ranks that give the same color, ordered by key and then by rank. With
  // no_color, the handle is empty. It counts as a collective, and blocks until all ranks call it.
  Result<Channel> split(int32_t color, int32_t key = 0, Deadline deadline = {}) const;
};

// A new channel of all the job's ranks. It blocks until each has called it, in the same order and
// with the same name. Once one has run out of time, the job can open no more.
//
// The first call also joins the job, which the deadline does not cover. It loads the provider that
// HALYARD_CHANNEL_PROVIDER names, or else `mpi`, or none if the job has one rank.
HALYARD_API Result<Channel> open_channel(const Device& device, std::string_view name = {},
                                         Deadline deadline = {},
                                         const DriverPath& driver_path = {});

}  // namespace halyard
