#include "job.hpp"

#include <fmt/core.h>

#include <chrono>
#include <thread>

#include "algorithms.hpp"

namespace halyard::mpi {
namespace {

using plugin::Error;

constexpr int notice_tag = 0;

// Polls for at most two seconds, so that a rank which has stopped receiving cannot delay this
// rank's exit for long.
template <class IsDone>
void poll_briefly(const IsDone& is_done) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(2);
  while (!is_done() && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::yield();
  }
}

template <class Action>
void with_each_queue(Channel& channel, const Action& action) {
  action(channel.collectives);
  action(channel.zeros);
  for (auto& [peer, pair] : channel.pairs) {
    action(pair.sends);
    action(pair.receives);
  }
}

// Throws if the queue's first transfer needs a rank that has left and will not take part in it.
void check_notices(const Channel& channel, const TransferQueue& queue) {
  const hy_collective& collective = queue.entries.front().transfer->collective();
  for (uint32_t peer = 0; peer < channel.group.addresses.size(); ++peer) {
    const auto found = channel.notices.find(channel.group.addresses[peer].world_rank);
    if (found == channel.notices.end()) {
      continue;
    }
    const Notice& notice = found->second;
    uint64_t offered = notice.collectives;
    if (collective.kind == HY_COLLECTIVE_SEND) {
      offered = collective.target == peer ? notice.receives : UINT64_MAX;
    } else if (collective.kind == HY_COLLECTIVE_RECEIVE) {
      offered = collective.source == peer ? notice.sends : UINT64_MAX;
    }
    if (queue.finished >= offered) {
      throw notice.code == 0
          ? Error(HY_ABORTED, fmt::format("rank {} took no part: {}", peer, notice.cause.data()))
          : Error(notice.code, fmt::format("rank {} failed: {}", peer, notice.cause.data()));
    }
  }
}

// Whether every message that was sent to this endpoint's tags has been received. Every peer must
// have left the channel already.
bool has_received_all(const Channel& channel) {
  for (uint32_t peer = 0; peer < channel.group.addresses.size(); ++peer) {
    const auto pair = channel.pairs.find(peer);
    const bool is_paired = pair != channel.pairs.end();
    uint64_t sent = is_paired ? pair->second.sends.finished : 0;  // if the peer is this rank
    if (peer != channel.group.rank) {
      const Notice& notice = channel.notices.at(channel.group.addresses[peer].world_rank);
      if (notice.has_abandoned != 0 || notice.collectives != channel.collectives.finished) {
        return false;
      }
      sent = notice.sends;
    }
    if (sent != (is_paired ? pair->second.receives.finished : 0)) {
      return false;
    }
  }
  return !channel.has_abandoned;
}

}  // namespace

PendingCollective::~PendingCollective() {
  collective.done(collective.context, failure ? failure->status() : HY_OK,
                  keeps_memory ? HY_COLLECTIVE_KEEPS_MEMORY : 0);
}

Job::Job() {
  check(MPI_Comm_dup(MPI_COMM_WORLD, &communicator_), "MPI_Comm_dup");
  MPI_Comm_set_errhandler(communicator_, MPI_ERRORS_RETURN);
  int* highest_tag = nullptr;
  int found = 0;
  MPI_Comm_rank(communicator_, &world_rank_);
  MPI_Comm_size(communicator_, &world_count_);
  MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, static_cast<void*>(&highest_tag), &found);
  highest_tag_ = *highest_tag;
  Channel& channel = create();
  channel.group.rank = world_rank_;
  for (int rank = 0; rank < world_count_; ++rank) {
    channel.group.addresses.push_back({rank, channel.address.tag, channel.address.serial});
  }
}

Channel& Job::create() {
  if (ended_) {
    throw Error(HY_FAILED_PRECONDITION, "MPI has been finalised");
  }
  exchange_notices();
  if (free_tags_.empty()) {
    if (next_tag_ >= highest_tag_ - 1) {
      throw Error(HY_OUT_OF_RANGE,
                  fmt::format("this MPI has tags for only {} channels that are open or have "
                              "failed, so drop each channel on all its ranks when it is done with",
                              (highest_tag_ - 1) / 2));
    }
    free_tags_.push_back(next_tag_);
    next_tag_ += 2;
  }
  Channel& channel = channels_[next_serial_];
  channel.address = {world_rank_, free_tags_.back(), next_serial_++};
  channel.group.communicator = communicator_;
  free_tags_.pop_back();
  return channel;
}

void Job::start(Channel& channel, const std::shared_ptr<PendingCollective>& pending, Ended& ended) {
  const hy_collective& collective = pending->collective;
  if (is_of_all(collective)) {
    add(channel, channel.collectives, collective, pending, ended);
    return;
  }
  if (collective.target != HY_NO_RANK) {
    hy_collective half = collective;
    half.kind = HY_COLLECTIVE_SEND;
    half.receive = {};
    add(channel, channel.pairs[half.target].sends, half, pending, ended);
  }
  if (collective.source != HY_NO_RANK || collective.receive.length > 0) {
    hy_collective half = collective;
    half.kind = HY_COLLECTIVE_RECEIVE;
    half.send = {};
    add(channel, half.source == HY_NO_RANK ? channel.zeros : channel.pairs[half.source].receives,
        half, pending, ended);
  }
}

void Job::add(Channel& channel, TransferQueue& queue, const hy_collective& part,
              const std::shared_ptr<PendingCollective>& pending, Ended& ended) {
  if (channel.cause) {
    throw Error(channel.cause->code() == 0 ? uint32_t{HY_CANCELLED} : channel.cause->code(),
                channel.cause->what());
  }
  // Everything that allocates comes first, so that running out of memory leaves no transfer half
  // registered.
  auto transfer = std::make_unique<Transfer>(channel.group, part, run_collective);
  busy_.reserve(busy_.size() + 1);
  TransferQueue::Entry& entry = queue.entries.emplace_back();
  entry.transfer = std::move(transfer);
  entry.pending = pending;
  if (queue.entries.size() == 1) {
    busy_.push_back({&channel, &queue});
    advance(channel, queue, ended);
    std::erase_if(busy_, [](const Busy& busy) { return busy.queue->entries.empty(); });
  }
}

bool Job::advance(Channel& channel, TransferQueue& queue, Ended& ended) {
  try {
    if (!channel.notices.empty()) {
      check_notices(channel, queue);
    }
    TransferQueue::Entry& first = queue.entries.front();
    const bool moved = first.transfer->advance();
    if (first.transfer->is_finished()) {
      ended.push_back(std::move(first.pending));
      queue.entries.pop_front();
      ++queue.finished;
    }
    return moved;
  } catch (const Error& error) {
    leave(channel, error, true, ended);
  } catch (const std::bad_alloc&) {
    leave(channel, out_of_memory, true, ended);
  }
  return true;
}

uint32_t Job::poll(Ended& ended) {
  bool moved = false;
  for (const Busy& busy : busy_) {
    moved = (!busy.queue->entries.empty() && advance(*busy.channel, *busy.queue, ended)) || moved;
  }
  std::erase_if(busy_, [](const Busy& busy) { return busy.queue->entries.empty(); });
  // Notices are rare, and looking for one would add to the time of a short collective.
  if (!moved && !ended_ && (busy_.empty() || ++idle_polls_ % 16 == 0)) {
    exchange_notices();
  }
  if (moved) {
    return HY_POLL_MOVED;
  }
  return busy_.empty() && (ended_ || sent_notices_.empty()) ? HY_POLL_IDLE : HY_POLL_WAITING;
}

void Job::leave(Channel& channel, const Error& cause, bool abandon, Ended& ended) {
  const bool is_first_cause = !channel.cause;
  if (is_first_cause) {
    channel.cause = cause;
  }
  const size_t ended_before = ended.size();
  with_each_queue(channel, [&](TransferQueue& queue) {
    for (; abandon && !queue.entries.empty(); queue.entries.pop_front()) {
      auto& [transfer, pending] = queue.entries.front();
      channel.has_abandoned = true;
      pending->failure = cause.code() == 0 ? Error(HY_CANCELLED, cause.what()) : cause;
      if (!transfer->withdraw()) {
        pending->keeps_memory = pending->keeps_memory || transfer->has_posted_data();
        uncancelled_.push_back(std::move(transfer));
      }
      ended.push_back(std::move(pending));
    }
  });
  if (is_first_cause || ended.size() > ended_before) {
    send_notices(channel, *channel.cause);
  }
}

void Job::send_notices(Channel& channel, const Error& cause) {
  const auto total = [](const TransferQueue& queue) {
    return queue.finished + queue.entries.size();
  };
  for (uint32_t peer = 0; peer < channel.group.addresses.size(); ++peer) {
    if (peer == channel.group.rank) {
      continue;
    }
    const Address address = channel.group.addresses[peer];
    Notice notice = {address.serial, cause.code(), channel.has_abandoned,
                     total(channel.collectives)};
    if (const auto pair = channel.pairs.find(peer); pair != channel.pairs.end()) {
      notice.sends = total(pair->second.sends);
      notice.receives = total(pair->second.receives);
    }
    fmt::format_to_n(notice.cause.data(), notice.cause.size() - 1, "{}", cause.what());
    post_notice(notice, address.world_rank);
  }
}

// NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): the requests end in `exchange_notices`.
void Job::post_notice(const Notice& notice, int world_rank) {
  SentNotice& sent = sent_notices_.emplace_back(notice);
  MPI_Isend(&sent.notice, sizeof(Notice), MPI_BYTE, world_rank, notice_tag, communicator_,
            &sent.request);
}
// NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker)

void Job::exchange_notices() {
  sent_notices_.remove_if([](SentNotice& sent) {
    int is_over = 0;
    MPI_Test(&sent.request, &is_over, MPI_STATUS_IGNORE);
    return sent.request == MPI_REQUEST_NULL;
  });
  for (;;) {
    int found = 0;
    MPI_Message message = MPI_MESSAGE_NULL;
    MPI_Status status{};
    MPI_Improbe(MPI_ANY_SOURCE, notice_tag, communicator_, &found, &message, &status);
    if (found == 0) {
      return;
    }
    Notice notice{};
    MPI_Mrecv(&notice, sizeof(notice), MPI_BYTE, &message, MPI_STATUS_IGNORE);
    if (notice.serial == Notice::job_left) {
      ++ranks_ended_;
    } else if (const auto channel = channels_.find(notice.serial); channel != channels_.end()) {
      channel->second.notices[status.MPI_SOURCE] = notice;
      erase_if_unused(channel->second);
    }
  }
}

// Erases a destroyed channel once every peer has left it. An endpoint that was never connected has
// no peers, so nothing can have been sent to its tags.
void Job::erase_if_unused(const Channel& channel) {
  if (channel.is_destroyed && channel.notices.size() + 1 >= channel.group.addresses.size()) {
    const Address address = channel.address;
    if (has_received_all(channel)) {
      free_tags_.push_back(address.tag);
    }
    channels_.erase(address.serial);
  }
}

void Job::destroy(Channel& channel) {
  if (!ended_) {
    Ended none;
    leave(channel, Error(0, "it has closed the channel"), false, none);
    exchange_notices();
  }
  std::erase_if(busy_, [&](const Busy& busy) { return busy.channel == &channel; });
  channel.is_destroyed = true;
  erase_if_unused(channel);
}

uint32_t Job::awaited_rank(Channel& channel, const hy_collective& collective) {
  uint32_t rank = HY_NO_RANK;
  with_each_queue(channel, [&](const TransferQueue& queue) {
    for (const TransferQueue::Entry& entry : queue.entries) {
      if (&entry.pending->collective == &collective) {
        rank = queue.entries.front().transfer->awaited_rank();
      }
    }
  });
  return rank;
}

void Job::end(const Error& cause, Ended& ended) {
  if (std::exchange(ended_, true)) {
    return;
  }
  for (auto& [serial, channel] : channels_) {
    leave(channel, cause, true, ended);
  }
  for (int rank = 0; rank < world_count_; ++rank) {
    if (rank != world_rank_) {
      post_notice({.serial = Notice::job_left}, rank);
    }
  }
  poll_briefly([&] {
    exchange_notices();
    return sent_notices_.empty();
  });
}

// MPI delivers one rank's notices in order, so none can follow the notice that the rank has ended.
bool Job::have_all_ended() {
  exchange_notices();
  return sent_notices_.empty() && ranks_ended_ == world_count_ - 1;
}

// Any message that is still unreceived belongs to a collective that failed.
void Job::discard_unreceived() {
  for (;;) {
    int found = 0;
    MPI_Message message = MPI_MESSAGE_NULL;
    MPI_Status status{};
    MPI_Improbe(MPI_ANY_SOURCE, MPI_ANY_TAG, communicator_, &found, &message, &status);
    if (found == 0) {
      return;
    }
    int length = 0;
    MPI_Get_count(&status, MPI_BYTE, &length);
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Imrecv(discarded_.emplace_back(length).data(), length, MPI_BYTE, &message, &request);
    poll_briefly([&] {
      int is_over = 0;
      MPI_Test(&request, &is_over, MPI_STATUS_IGNORE);
      return request == MPI_REQUEST_NULL;
    });
    if (request == MPI_REQUEST_NULL) {
      discarded_.pop_back();
    }
  }
}

}  // namespace halyard::mpi
