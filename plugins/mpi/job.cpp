#include "job.hpp"

#include <fmt/core.h>

#include <chrono>
#include <thread>

#include "algorithms.hpp"

namespace halyard::mpi {
namespace {

using plugin::Error;

constexpr int notice_tag = 0;

template <class Action>
void with_each_lane(Channel& channel, const Action& action) {
  action(channel.collectives);
  action(channel.zeros);
  for (auto& [peer, pair] : channel.pairs) {
    action(pair.sends);
    action(pair.receives);
  }
}

// Throws if the first transfer of the lane needs more of a rank than that will do.
void check_notices(const Channel& channel, const Lane& lane) {
  const hy_collective& collective = lane.entries.front().transfer->collective();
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
    if (lane.finished >= offered) {
      throw notice.code == 0
          ? Error(HY_ABORTED, fmt::format("rank {} took no part: {}", peer, notice.cause.data()))
          : Error(notice.code, fmt::format("rank {} failed: {}", peer, notice.cause.data()));
    }
  }
}

}  // namespace

Errand::~Errand() {
  collective.done(collective.context, failure ? failure->status() : HY_OK,
                  keeps_memory ? HY_COLLECTIVE_KEEPS_MEMORY : 0);
}

Job::Job() {
  check(MPI_Comm_dup(MPI_COMM_WORLD, &communicator_), "MPI_Comm_dup");
  MPI_Comm_set_errhandler(communicator_, MPI_ERRORS_RETURN);
  int count = 0;
  int* highest_tag = nullptr;
  int found = 0;
  MPI_Comm_rank(communicator_, &world_rank_);
  MPI_Comm_size(communicator_, &count);
  MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, static_cast<void*>(&highest_tag), &found);
  highest_tag_ = *highest_tag;
  Channel& channel = create();
  channel.group.rank = world_rank_;
  for (int rank = 0; rank < count; ++rank) {
    channel.group.addresses.push_back({rank, channel.address.tag});
  }
}

Channel& Job::create() {
  if (ended_) {
    throw Error(HY_FAILED_PRECONDITION, "MPI has been finalised");
  }
  if (next_tag_ >= highest_tag_ - 1) {
    throw Error(HY_OUT_OF_RANGE,
                fmt::format("this MPI has tags for only {} channels", highest_tag_ / 2));
  }
  Channel& channel = channels_[next_tag_];
  channel.address = {world_rank_, next_tag_};
  channel.group.communicator = communicator_;
  next_tag_ += 2;
  return channel;
}

void Job::start(Channel& channel, const std::shared_ptr<Errand>& errand, Ended& ended) {
  const hy_collective& collective = errand->collective;
  if (is_of_all(collective)) {
    add(channel, channel.collectives, collective, errand, ended);
    return;
  }
  if (collective.target != HY_NO_RANK) {
    hy_collective half = collective;
    half.kind = HY_COLLECTIVE_SEND;
    half.receive = {};
    add(channel, channel.pairs[half.target].sends, half, errand, ended);
  }
  if (collective.source != HY_NO_RANK || collective.receive.length > 0) {
    hy_collective half = collective;
    half.kind = HY_COLLECTIVE_RECEIVE;
    half.send = {};
    add(channel, half.source == HY_NO_RANK ? channel.zeros : channel.pairs[half.source].receives,
        half, errand, ended);
  }
}

void Job::add(Channel& channel, Lane& lane, const hy_collective& part,
              const std::shared_ptr<Errand>& errand, Ended& ended) {
  if (channel.cause) {
    throw Error(channel.cause->code() == 0 ? uint32_t{HY_CANCELLED} : channel.cause->code(),
                channel.cause->what());
  }
  lane.entries.push_back({std::make_unique<Transfer>(channel.group, part, run_collective), errand});
  if (lane.entries.size() == 1) {
    busy_.push_back({&channel, &lane});
    advance(channel, lane, ended);
    std::erase_if(busy_, [](const Busy& busy) { return busy.lane->entries.empty(); });
  }
}

bool Job::advance(Channel& channel, Lane& lane, Ended& ended) {
  try {
    if (!channel.notices.empty()) {
      check_notices(channel, lane);
    }
    Lane::Entry& first = lane.entries.front();
    const bool moved = first.transfer->advance();
    if (first.transfer->is_finished()) {
      ended.push_back(std::move(first.errand));
      lane.entries.pop_front();
      ++lane.finished;
    }
    return moved;
  } catch (const Error& error) {
    leave(channel, error, true, ended);
  } catch (const std::bad_alloc&) {
    leave(channel, Error(HY_OUT_OF_MEMORY, "the host is out of memory"), true, ended);
  }
  return true;
}

uint32_t Job::poll(Ended& ended) {
  bool moved = false;
  for (const Busy& busy : busy_) {
    moved = (!busy.lane->entries.empty() && advance(*busy.channel, *busy.lane, ended)) || moved;
  }
  std::erase_if(busy_, [](const Busy& busy) { return busy.lane->entries.empty(); });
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
  const bool is_news = !channel.cause;
  if (is_news) {
    channel.cause = cause;
  }
  const size_t ended_before = ended.size();
  with_each_lane(channel, [&](Lane& lane) {
    for (; abandon && !lane.entries.empty(); lane.entries.pop_front()) {
      auto& [transfer, errand] = lane.entries.front();
      errand->failure = cause.code() == 0 ? Error(HY_CANCELLED, cause.what()) : cause;
      if (!transfer->withdraw()) {
        errand->keeps_memory = errand->keeps_memory || transfer->has_posted_data();
        stranded_.push_back(std::move(transfer));
      }
      ended.push_back(std::move(errand));
    }
  });
  if (is_news || ended.size() > ended_before) {
    send_notices(channel, *channel.cause);
  }
}

// NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): the requests end in `exchange_notices`.
void Job::send_notices(Channel& channel, const Error& cause) {
  const auto total = [](const Lane& lane) { return lane.finished + lane.entries.size(); };
  for (uint32_t peer = 0; peer < channel.group.addresses.size(); ++peer) {
    if (peer == channel.group.rank) {
      continue;
    }
    const Address address = channel.group.addresses[peer];
    SentNotice& sent =
        sent_notices_.emplace_back(Notice{address.tag, cause.code(), total(channel.collectives)});
    if (const auto pair = channel.pairs.find(peer); pair != channel.pairs.end()) {
      sent.notice.sends = total(pair->second.sends);
      sent.notice.receives = total(pair->second.receives);
    }
    fmt::format_to_n(sent.notice.cause.data(), sent.notice.cause.size() - 1, "{}", cause.what());
    MPI_Isend(&sent.notice, sizeof(Notice), MPI_BYTE, address.world_rank, notice_tag, communicator_,
              &sent.request);
  }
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
    if (const auto channel = channels_.find(notice.tag); channel != channels_.end()) {
      channel->second.notices[status.MPI_SOURCE] = notice;
    }
  }
}

void Job::destroy(Channel& channel) {
  if (!ended_) {
    Ended none;
    leave(channel, Error(0, "it has closed the channel"), false, none);
    exchange_notices();
  }
  std::erase_if(busy_, [&](const Busy& busy) { return busy.channel == &channel; });
  channels_.erase(channel.address.tag);
}

uint32_t Job::awaited_rank(Channel& channel, const hy_collective& collective) {
  uint32_t rank = HY_NO_RANK;
  with_each_lane(channel, [&](const Lane& lane) {
    for (const Lane::Entry& entry : lane.entries) {
      if (&entry.errand->collective == &collective) {
        rank = lane.entries.front().transfer->awaited_rank();
      }
    }
  });
  return rank;
}

void Job::end(const Error& cause, Ended& ended) {
  if (std::exchange(ended_, true)) {
    return;
  }
  for (auto& [tag, channel] : channels_) {
    leave(channel, cause, true, ended);
  }
  // A rank that is not listening must not hold this one up for long.
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(2);
  while (!sent_notices_.empty() && std::chrono::steady_clock::now() < deadline) {
    exchange_notices();
    std::this_thread::yield();
  }
}

}  // namespace halyard::mpi
