#include "channels/checking.hpp"

#include "channels/channel.hpp"
#include "channels/sign_check.hpp"

namespace halyard::detail {
namespace {

using Kind = Collective::Kind;

static_assert(static_cast<uint32_t>(Kind::send_receive) == HY_COLLECTIVE_SEND_RECEIVE);
static_assert(static_cast<uint32_t>(Reduction::average) == HY_REDUCTION_AVERAGE);
static_assert(static_cast<uint32_t>(NumberType::bf16) == HY_NUMBER_BF16);
static_assert(no_rank == HY_NO_RANK);

constexpr std::array collective_names = {"an all-gather", "an all-reduce", "an all-to-all",
                                         "a broadcast",   "a reduce",      "a reduce-scatter",
                                         "a send",        "a receive",     "a send-receive"};
constexpr std::array reduction_names = {"sum", "product", "minimum", "maximum", "average"};
constexpr std::array number_names = {"i8",  "u8",  "i16", "u16", "i32", "u32",
                                     "i64", "u64", "f16", "f32", "f64", "bf16"};
constexpr std::array<uint32_t, 12> number_sizes = {1, 1, 2, 2, 4, 4, 8, 8, 2, 4, 8, 2};

bool is_given(const Range& range) { return range.buffer || range.slot != Range::no_slot; }

Status keep_rank(uint32_t& rank, bool needed, bool optional, std::string_view role,
                 uint32_t count) {
  if (!needed && !optional) {
    rank = no_rank;
  } else if (rank == no_rank && needed) {
    return error(Code::invalid_argument, "it needs a {} rank", role);
  } else if (rank != no_rank && rank >= count) {
    return error(Code::out_of_range, "the {} is rank {}, but the channel's ranks end at {}", role,
                 rank, count - 1);
  }
  return {};
}

Status keep_range(Range& range, bool needed, bool optional, std::string_view role) {
  if (!needed && !optional) {
    range = {};
  } else if (needed && !is_given(range)) {
    return error(Code::invalid_argument, "it needs a range to {}", role);
  }
  return {};
}

Status keep_what_is_used(Collective& collective, uint32_t rank, uint32_t count) {
  const Kind kind = collective.kind;
  const bool both_ways = kind == Kind::send_receive;
  HALYARD_TRY(keep_rank(collective.target, kind == Kind::reduce || kind == Kind::send, both_ways,
                        "target", count));
  HALYARD_TRY(keep_rank(collective.source, kind == Kind::broadcast || kind == Kind::receive,
                        both_ways, "source", count));
  const bool is_origin = kind == Kind::broadcast && collective.source == rank;
  const bool sends = both_ways ? collective.target != no_rank
                               : is_origin || (kind != Kind::broadcast && kind != Kind::receive);
  const bool receives = both_ways ? collective.source != no_rank
                                  : !is_origin && kind != Kind::send &&
                                        (kind != Kind::reduce || collective.target == rank);
  HALYARD_TRY(keep_range(collective.from, sends, false, "send from"));
  HALYARD_TRY(keep_range(collective.to, receives, is_origin || both_ways, "receive into"));
  if (!reduces(static_cast<uint32_t>(kind))) {
    collective.reduction = Reduction::sum;
    collective.type = NumberType::u8;
  }
  return {};
}

Result<BoundSlot> bind_range(const Backend& backend, const Range& range, List<Range> table,
                             NumberType type) {
  if (!is_given(range)) {
    return BoundSlot();
  }
  if (!range.buffer && range.slot >= table.size()) {
    return error(Code::invalid_argument, "slot {} names no entry of a binding table", range.slot);
  }
  const Range& entry = range.buffer ? range : table[range.slot];
  const std::shared_ptr<BufferState>& buffer = Access::state(entry.buffer);
  if (!buffer) {
    return empty_handle("Buffer");
  }
  HALYARD_TRY(check_usable(backend, *buffer));
  BoundSlot slot = {buffer, entry.offset};
  HALYARD_ASSIGN(slot.length, buffer->check_range(entry.offset, entry.length));
  if (!range.buffer) {
    if (range.offset > slot.length ||
        (range.length != whole && range.length > slot.length - range.offset)) {
      return error(Code::out_of_range, "it reaches outside slot {}, which has only {} bytes",
                   range.slot, slot.length);
    }
    slot.offset += range.offset;
    slot.length = range.length == whole ? slot.length - range.offset : range.length;
  }
  const auto index = static_cast<size_t>(type);
  HALYARD_TRY(check_alignment(slot.offset, number_sizes.at(index)));
  if (slot.length % number_sizes.at(index) != 0) {
    return error(Code::invalid_argument, "{} bytes are not a whole number of {}", slot.length,
                 number_names.at(index));
  }
  return slot;
}

Status check_lengths(Kind kind, const BoundSlot& from, const BoundSlot& to, uint32_t count) {
  const auto is_part_of = [count](const BoundSlot& part, const BoundSlot& all) {
    return all.length % count == 0 && all.length / count == part.length;
  };
  const char* rule = nullptr;
  if (kind == Kind::all_gather) {
    rule = is_part_of(from, to) ? nullptr : "it receives what it sends, once for each rank";
  } else if (kind == Kind::reduce_scatter) {
    rule = is_part_of(to, from) ? nullptr : "it sends what it receives, once for each rank";
  } else if (kind != Kind::send_receive && from.buffer && to.buffer && from.length != to.length) {
    rule = "the two have to be equal";
  } else if (kind == Kind::all_to_all && from.length % count != 0) {
    rule = "they have to divide equally among the ranks";
  }
  return rule ? error(Code::invalid_argument,
                      "the ranges send {} bytes and receive {} on a channel of {}, but {}",
                      from.length, to.length, count, rule)
              : Status();
}

Status check_placement(Kind kind, const BoundSlot& from, const BoundSlot& to, uint32_t rank) {
  if (from.buffer != to.buffer || from.length == 0 || to.length == 0 ||
      from.offset + from.length <= to.offset || to.offset + to.length <= from.offset) {
    return {};
  }
  const uint64_t from_start = from.offset + (kind == Kind::reduce_scatter ? rank * to.length : 0);
  const uint64_t to_start = to.offset + (kind == Kind::all_gather ? rank * from.length : 0);
  if (from_start == to_start && kind != Kind::all_to_all && kind != Kind::send_receive) {
    return {};
  }
  return {Code::invalid_argument, "its two ranges overlap, and are not in place"};
}

Result<CheckedCollective> bind_collective(const Backend& backend, const ChannelState& channel,
                                          const Collective& used, List<Range> table) {
  HALYARD_ASSIGN(BoundSlot from, bind_range(backend, used.from, table, used.type));
  HALYARD_ASSIGN(BoundSlot to, bind_range(backend, used.to, table, used.type));
  HALYARD_TRY(to.buffer ? to.buffer->check_host_write() : Status());
  HALYARD_TRY(check_lengths(used.kind, from, to, channel.count()));
  HALYARD_TRY(check_placement(used.kind, from, to, channel.rank()));
  const hy_collective call = {.size = sizeof(hy_collective),
                              .kind = static_cast<uint32_t>(used.kind),
                              .reduction = static_cast<uint32_t>(used.reduction),
                              .type = static_cast<uint32_t>(used.type),
                              .target = used.target,
                              .source = used.source,
                              .send = {.length = from.length},
                              .receive = {.length = to.length}};
  std::shared_ptr<const std::string> sign_remedy;
  if (depends_on_sign(call) && channel.count() > 1) {
    sign_remedy = used.sign_remedy;
  }
  if ((sign_remedy || !channel.goes_by_driver(call)) &&
      !CollectiveSupport::of(channel.provider().transport).has(call)) {
    return Status(Code::unsupported, "the channel provider lacks that kind, reduction or type");
  }
  return CheckedCollective{call, std::move(from), std::move(to), std::move(sign_remedy)};
}

// Does the checks that need no buffer, and clears the ranges that this rank does not use.
Result<Collective> normalise(const Backend& backend, const Channel& channel,
                             Collective collective) {
  const std::shared_ptr<ChannelState>& state = Access::state(channel);
  if (!state) {
    return empty_handle("Channel");
  }
  if (&state->scheduler()->backend() != &backend) {
    return error(Code::invalid_argument, "the channel was opened on another device, {}",
                 state->scheduler()->backend().uri());
  }
  if (collective.kind > Kind::send_receive || collective.reduction > Reduction::average ||
      collective.type > NumberType::bf16) {
    return Status(Code::invalid_argument,
                  "the collective's kind, reduction or type is not one that exists");
  }
  if (const Status kept = keep_what_is_used(collective, state->rank(), state->count());
      !kept.ok()) {
    return kept.with_context(collective_names.at(static_cast<size_t>(collective.kind)));
  }
  return collective;
}

}  // namespace

Result<Collective> check_for_recording(const Backend& backend, const Channel& channel,
                                       const Collective& collective) {
  HALYARD_ASSIGN(Collective used, normalise(backend, channel, collective));
  const auto is_slot = [](const Range& range) { return !range.buffer && is_given(range); };
  if (!is_slot(used.from) && !is_slot(used.to)) {
    HALYARD_TRY(check_collective(backend, channel, used).status());
  }
  return used;
}

Result<CheckedCollective> check_collective(const Backend& backend, const Channel& channel,
                                           const Collective& collective, List<Range> table) {
  HALYARD_ASSIGN(const Collective used, normalise(backend, channel, collective));
  Result<CheckedCollective> checked =
      bind_collective(backend, *Access::state(channel), used, table);
  if (!checked.ok()) {
    return checked.status().with_context(collective_names.at(static_cast<size_t>(used.kind)));
  }
  return checked;
}

std::string describe_collective(const hy_collective& call, const ChannelState& channel) {
  const uint64_t length = call.send.length > 0 ? call.send.length : call.receive.length;
  std::string text = collective_names.at(call.kind);
  text += reduces(call.kind)
              ? fmt::format(" ({}) of {} {}", reduction_names.at(call.reduction),
                            length / number_sizes.at(call.type), number_names.at(call.type))
              : fmt::format(" of {} bytes", length);
  if (call.target != HY_NO_RANK) {
    text += fmt::format(" to rank {}", call.target);
  }
  if (call.source != HY_NO_RANK) {
    text += fmt::format(" from rank {}", call.source);
  }
  return text + fmt::format(" as rank {} of {}", channel.rank(), channel.count());
}

}  // namespace halyard::detail
