#include "algorithms.hpp"

#include <algorithm>
#include <cstring>

#include "reduce.hpp"

namespace halyard::mpi {
namespace {

using Bytes = std::span<std::byte>;
using WaitForMessages = std::suspend_always;

// The bytes that one step exchanges with all ranks together, few enough to stay in the caches.
constexpr size_t step_length = 1 << 20;
constexpr size_t shortest_piece = 32 << 10;

Bytes bytes_of(const hy_span& span) { return {static_cast<std::byte*>(span.host), span.length}; }

// The part of the bytes at `start`, cut short where they end.
Bytes clip(Bytes bytes, size_t start, size_t length) {
  start = std::min(start, bytes.size());
  return bytes.subspan(start, std::min(length, bytes.size() - start));
}

void copy_unless_in_place(Bytes from, Bytes to) {
  if (!to.empty() && to.data() != from.data()) {
    std::memcpy(to.data(), from.data(), to.size());
  }
}

// One rank's view of a collective of all ranks, with the steps that the algorithms share.
struct Participant {
  explicit Participant(Transfer& transfer)
      : transfer(transfer),
        rank(transfer.rank()),
        count(transfer.count()),
        from(bytes_of(transfer.collective().send)),
        to(bytes_of(transfer.collective().receive)),
        piece(std::max(step_length / count / 64 * 64, shortest_piece)) {}

  // Visits every other rank. Each rank starts with its neighbour, so that they do not all contact
  // the same rank first.
  template <class Action>
  void with_each_peer(const Action& action) const {
    for (uint32_t distance = 1; distance < count; ++distance) {
      action((rank + distance) % count);
    }
  }

  // Every rank gets a header from every other, so each can notice a mismatch or a missing rank.
  // `inline_data` goes with the header to the collective's target, or to all ranks if it has none.
  void exchange_headers(Bytes inline_data = {}) const {
    const uint32_t target = transfer.collective().target;
    with_each_peer([&](uint32_t peer) {
      transfer.send_header(peer, target == HY_NO_RANK || target == peer ? inline_data : Bytes());
    });
    with_each_peer([&](uint32_t peer) { transfer.expect_header(peer); });
  }

  // Scratch memory for `length` bytes from a peer. The first call must have the greatest length,
  // since it sizes the memory.
  Bytes scratch_for(uint32_t peer, size_t length) const {
    return {transfer.scratch(length * count) + peer * length, length};
  }

  void reduce_received(Bytes own, Bytes result) const {
    reduce_with([&](uint32_t peer) { return scratch_for(peer, own.size()).data(); }, own, result);
  }

  template <class InputOf>
  void reduce_with(const InputOf& input_of, Bytes own, Bytes result) const {
    thread_local std::vector<const std::byte*> inputs;
    inputs.assign(count, own.data());
    with_each_peer([&](uint32_t peer) { inputs[peer] = input_of(peer); });
    reduce(transfer.collective().reduction, transfer.collective().type, inputs, result.data(),
           own.size());
  }

  // The data is processed in windows of `count` pieces. This is one rank's share of the window at
  // `start`. A later window never has larger shares than an earlier one.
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

// Runs an all-gather, an all-to-all or a reduce-scatter, in which each rank sends one part to every
// other rank.
Steps exchange_parts(Transfer& transfer) {
  const Participant self(transfer);
  const uint32_t kind = transfer.collective().kind;
  const bool gathers = kind == HY_COLLECTIVE_ALL_GATHER;
  const bool reduces = kind == HY_COLLECTIVE_REDUCE_SCATTER;
  const size_t part = gathers ? self.from.size() : self.from.size() / self.count;
  self.exchange_headers();
  if (part * self.count > most_at_once) {
    co_await WaitForMessages();
  }
  for (size_t start = 0; start < part; start += self.piece) {
    const size_t length = std::min(self.piece, part - start);
    const auto outgoing = [&](uint32_t peer) {
      return self.from.subspan((gathers ? 0 : peer * part) + start, length);
    };
    const auto incoming = [&](uint32_t peer) {
      return reduces ? self.scratch_for(peer, length)
                     : self.to.subspan(peer * part + start, length);
    };
    self.with_each_peer([&](uint32_t peer) {
      transfer.receive(peer, incoming(peer));
      transfer.send(peer, outgoing(peer));
    });
    co_await WaitForMessages();
    if (reduces) {
      self.reduce_received(outgoing(self.rank), self.to.subspan(start, length));
    } else {
      copy_unless_in_place(outgoing(self.rank), incoming(self.rank));
    }
  }
}

// Runs a short all-reduce or reduce. Each rank that wants the result receives all the inputs.
Steps reduce_at_once(Transfer& transfer) {
  const Participant self(transfer);
  self.exchange_headers(self.from);
  co_await WaitForMessages();
  if (!self.to.empty()) {
    self.reduce_with([&](uint32_t peer) { return transfer.inline_data_of(peer); }, self.from,
                     self.to);
  }
}

// Runs a long all-reduce or reduce. Each rank reduces one share of the data and sends out the
// result, so a rank moves about twice the data's length however many ranks there are.
Steps reduce_in_shares(Transfer& transfer) {
  const Participant self(transfer);
  const uint32_t target = transfer.collective().target;
  self.exchange_headers();
  co_await WaitForMessages();
  transfer.scratch(self.share(self.from, 0, 0).size() * self.count);
  for (size_t start = 0; start < self.from.size(); start += self.piece * self.count) {
    const Bytes own = self.share(self.from, start, self.rank);
    self.with_each_peer([&](uint32_t peer) {
      transfer.receive(peer, self.scratch_for(peer, own.size()));
      transfer.send(peer, self.share(self.from, start, peer));
    });
    co_await WaitForMessages();
    const Bytes result = self.to.empty() ? self.scratch_for(self.rank, own.size())
                                         : self.share(self.to, start, self.rank);
    self.reduce_received(own, result);
    self.with_each_peer([&](uint32_t peer) {
      transfer.receive(peer, self.share(self.to, start, peer));
      transfer.send(peer, target == HY_NO_RANK || target == peer ? result : Bytes());
    });
    co_await WaitForMessages();
  }
}

// In a long broadcast, the source sends each rank one share, and that rank forwards it to the rest.
Steps broadcast(Transfer& transfer) {
  const Participant self(transfer);
  const uint32_t source = transfer.collective().source;
  const Bytes all = self.rank == source ? self.from : self.to;
  const bool at_once = all.size() <= most_at_once;
  self.exchange_headers();
  if (!at_once) {
    co_await WaitForMessages();
  }
  for (size_t start = 0; start < all.size(); start += self.piece * self.count) {
    const auto share = [&](uint32_t owner) {
      return at_once ? all : self.share(all, start, owner);
    };
    if (self.rank == source) {
      self.with_each_peer([&](uint32_t peer) { transfer.send(peer, share(peer)); });
      copy_unless_in_place(clip(all, start, self.piece * self.count),
                           clip(self.to, start, self.piece * self.count));
    } else {
      transfer.receive(source, share(self.rank));
    }
    co_await WaitForMessages();
    if (at_once) {
      co_return;
    }
    self.with_each_peer([&](uint32_t peer) {
      transfer.receive(peer, self.rank == source ? Bytes() : share(peer));
      transfer.send(peer, peer == source ? Bytes() : share(self.rank));
    });
    co_await WaitForMessages();
  }
}

Steps send_pieces(Transfer& transfer) {
  const Bytes from = bytes_of(transfer.collective().send);
  transfer.send_header(transfer.collective().target);
  for (size_t start = 0; start < from.size(); start += step_length) {
    transfer.send(transfer.collective().target, clip(from, start, step_length));
    co_await WaitForMessages();
  }
}

Steps receive_pieces(Transfer& transfer) {
  const Bytes to = bytes_of(transfer.collective().receive);
  const uint32_t source = transfer.collective().source;
  if (source != HY_NO_RANK) {
    transfer.expect_header(source);
  }
  for (size_t start = 0; start < to.size(); start += step_length) {
    co_await WaitForMessages();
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
