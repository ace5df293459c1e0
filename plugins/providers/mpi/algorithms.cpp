#include "algorithms.hpp"

#include <algorithm>
#include <cstring>

#include "reduce.hpp"

namespace halyard::mpi {
namespace {

using Bytes = std::span<std::byte>;
using Finish = std::suspend_always;

// What one step exchanges with all ranks together: little enough to stay in the caches.
constexpr size_t step_length = 1 << 20;
constexpr size_t shortest_piece = 32 << 10;

Bytes bytes_of(const hy_span& span) { return {static_cast<std::byte*>(span.host), span.length}; }

// As much of that part as exists.
Bytes clip(Bytes bytes, size_t start, size_t length) {
  start = std::min(start, bytes.size());
  return bytes.subspan(start, std::min(length, bytes.size() - start));
}

void copy_unless_in_place(Bytes from, Bytes to) {
  if (!to.empty() && to.data() != from.data()) {
    std::memcpy(to.data(), from.data(), to.size());
  }
}

// What the algorithms for all ranks share.
struct Party {
  explicit Party(Transfer& transfer)
      : transfer(transfer),
        rank(transfer.rank()),
        count(transfer.count()),
        from(bytes_of(transfer.collective().send)),
        to(bytes_of(transfer.collective().receive)),
        piece(std::max(step_length / count / 64 * 64, shortest_piece)) {}

  // Each rank starts with its neighbour, so that they do not all turn to the same one.
  template <class Action>
  void with_each_peer(const Action& action) const {
    for (uint32_t distance = 1; distance < count; ++distance) {
      action((rank + distance) % count);
    }
  }

  // Every rank hears from every other, so each notices a disagreement and an absence.
  // `enclosed` goes to the collective's target, or to all if it has none.
  void exchange_headers(Bytes enclosed = {}) const {
    const uint32_t target = transfer.collective().target;
    with_each_peer([&](uint32_t peer) {
      transfer.send_header(peer, target == HY_NO_RANK || target == peer ? enclosed : Bytes());
    });
    with_each_peer([&](uint32_t peer) { transfer.expect_header(peer); });
  }

  // Room for `length` bytes from each rank. The first call has the greatest length.
  Bytes inbox(uint32_t peer, size_t length) const {
    return {transfer.scratch(length * count) + peer * length, length};
  }

  void reduce_inboxes(Bytes own, Bytes result) const {
    reduce_with([&](uint32_t peer) { return inbox(peer, own.size()).data(); }, own, result);
  }

  template <class InputOf>
  void reduce_with(const InputOf& input_of, Bytes own, Bytes result) const {
    thread_local std::vector<const std::byte*> inputs;
    inputs.assign(count, own.data());
    with_each_peer([&](uint32_t peer) { inputs[peer] = input_of(peer); });
    reduce(transfer.collective().reduction, transfer.collective().type, inputs, result.data(),
           own.size());
  }

  // One rank's share of the window of `count` pieces that starts there. Shares never grow from one
  // window to the next.
  Bytes share(Bytes all, size_t start, uint32_t owner) const {
    const Bytes window = clip(all, start, piece * count);
    const size_t length = ((window.size() + count - 1) / count + 63) / 64 * 64;
    return clip(window, owner * length, length);
  }

  Transfer& transfer;
  const uint32_t rank;
  const uint32_t count;
  const Bytes from;
  const Bytes to;
  const size_t piece;
};

// An all-gather, an all-to-all or a reduce-scatter: every rank has one part for each other.
Steps exchange_parts(Transfer& transfer) {
  const Party party(transfer);
  const uint32_t kind = transfer.collective().kind;
  const bool gathers = kind == HY_COLLECTIVE_ALL_GATHER;
  const bool reduces = kind == HY_COLLECTIVE_REDUCE_SCATTER;
  const size_t part = gathers ? party.from.size() : party.from.size() / party.count;
  party.exchange_headers();
  if (part * party.count > most_at_once) {
    co_await Finish();
  }
  for (size_t start = 0; start < part; start += party.piece) {
    const size_t length = std::min(party.piece, part - start);
    const auto outgoing = [&](uint32_t peer) {
      return party.from.subspan((gathers ? 0 : peer * part) + start, length);
    };
    const auto incoming = [&](uint32_t peer) {
      return reduces ? party.inbox(peer, length) : party.to.subspan(peer * part + start, length);
    };
    party.with_each_peer([&](uint32_t peer) {
      transfer.receive(peer, incoming(peer));
      transfer.send(peer, outgoing(peer));
    });
    co_await Finish();
    if (reduces) {
      party.reduce_inboxes(outgoing(party.rank), party.to.subspan(start, length));
    } else {
      copy_unless_in_place(outgoing(party.rank), incoming(party.rank));
    }
  }
}

// A short all-reduce or reduce: whoever wants the result gets all of the inputs.
Steps reduce_at_once(Transfer& transfer) {
  const Party party(transfer);
  party.exchange_headers(party.from);
  co_await Finish();
  if (!party.to.empty()) {
    party.reduce_with([&](uint32_t peer) { return transfer.enclosed_by(peer); }, party.from,
                      party.to);
  }
}

// A long one: each rank reduces a share, and passes that on. So it moves about twice the length,
// however many ranks there are.
Steps reduce_in_shares(Transfer& transfer) {
  const Party party(transfer);
  const uint32_t target = transfer.collective().target;
  party.exchange_headers();
  co_await Finish();
  transfer.scratch(party.share(party.from, 0, 0).size() * party.count);
  for (size_t start = 0; start < party.from.size(); start += party.piece * party.count) {
    const Bytes own = party.share(party.from, start, party.rank);
    party.with_each_peer([&](uint32_t peer) {
      transfer.receive(peer, party.inbox(peer, own.size()));
      transfer.send(peer, party.share(party.from, start, peer));
    });
    co_await Finish();
    const Bytes result = party.to.empty() ? party.inbox(party.rank, own.size())
                                          : party.share(party.to, start, party.rank);
    party.reduce_inboxes(own, result);
    party.with_each_peer([&](uint32_t peer) {
      transfer.receive(peer, party.share(party.to, start, peer));
      transfer.send(peer, target == HY_NO_RANK || target == peer ? result : Bytes());
    });
    co_await Finish();
  }
}

// Of a long one, the source sends each rank a share, which that passes on to the rest.
Steps broadcast(Transfer& transfer) {
  const Party party(transfer);
  const uint32_t source = transfer.collective().source;
  const Bytes all = party.rank == source ? party.from : party.to;
  const bool at_once = all.size() <= most_at_once;
  party.exchange_headers();
  if (!at_once) {
    co_await Finish();
  }
  for (size_t start = 0; start < all.size(); start += party.piece * party.count) {
    const auto share = [&](uint32_t owner) {
      return at_once ? all : party.share(all, start, owner);
    };
    if (party.rank == source) {
      party.with_each_peer([&](uint32_t peer) { transfer.send(peer, share(peer)); });
      copy_unless_in_place(clip(all, start, party.piece * party.count),
                           clip(party.to, start, party.piece * party.count));
    } else {
      transfer.receive(source, share(party.rank));
    }
    co_await Finish();
    if (at_once) {
      co_return;
    }
    party.with_each_peer([&](uint32_t peer) {
      transfer.receive(peer, party.rank == source ? Bytes() : share(peer));
      transfer.send(peer, peer == source ? Bytes() : share(party.rank));
    });
    co_await Finish();
  }
}

Steps send_pieces(Transfer& transfer) {
  const Bytes from = bytes_of(transfer.collective().send);
  transfer.send_header(transfer.collective().target);
  for (size_t start = 0; start < from.size(); start += step_length) {
    transfer.send(transfer.collective().target, clip(from, start, step_length));
    co_await Finish();
  }
}

Steps receive_pieces(Transfer& transfer) {
  const Bytes to = bytes_of(transfer.collective().receive);
  const uint32_t source = transfer.collective().source;
  if (source != HY_NO_RANK) {
    transfer.expect_header(source);
  }
  for (size_t start = 0; start < to.size(); start += step_length) {
    co_await Finish();
    if (source == HY_NO_RANK) {
      std::ranges::fill(clip(to, start, step_length), std::byte());
    } else {
      transfer.receive(source, clip(to, start, step_length));
    }
  }
}

}  // namespace

Steps run_collective(Transfer& transfer) {
  switch (transfer.collective().kind) {
    case HY_COLLECTIVE_ALL_REDUCE:
    case HY_COLLECTIVE_REDUCE:
      return transfer.collective().send.length * transfer.count() <= most_at_once
                 ? reduce_at_once(transfer)
                 : reduce_in_shares(transfer);
    case HY_COLLECTIVE_BROADCAST:
      return broadcast(transfer);
    case HY_COLLECTIVE_SEND:
      return send_pieces(transfer);
    case HY_COLLECTIVE_RECEIVE:
      return receive_pieces(transfer);
    default:
      return exchange_parts(transfer);
  }
}

}  // namespace halyard::mpi
