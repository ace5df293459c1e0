#include "channels/solo.hpp"

#include <cstring>
#include <deque>
#include <memory>
#include <vector>

#include "base/mutex.hpp"
#include "base/process.hpp"
#include "support/error.hpp"

struct hy_channel {};

namespace halyard::detail {
namespace {

// One collective, which is reported as done when its last half is released. A send or a receive has
// only a sending or a receiving half. Every other kind has both.
struct Halves {
  const hy_collective* collective = nullptr;
  Status outcome;

  ~Halves() { collective->done(collective->context, give_away(outcome), 0); }
};

struct Match {
  std::shared_ptr<Halves> sender;  // null if the receiver gets zeros
  std::shared_ptr<Halves> receiver;
};

struct SoloChannel : hy_channel {
  std::deque<std::shared_ptr<Halves>> sends;
  std::deque<std::shared_ptr<Halves>> receives;
  Status cause;  // why the rank left the channel, or ok
};

struct SoloJob {
  // This also guards every SoloChannel. Never destroy a Halves under it, because that calls `done`.
  Mutex mutex{LockRank::solo_provider};
  std::deque<Match> matches;
  SoloChannel everyone;
};

void match_halves(SoloChannel& channel, const std::shared_ptr<Halves>& halves) {
  const hy_collective* collective = halves->collective;
  auto& job = per_process<SoloJob>();
  const std::lock_guard lock(job.mutex);
  if (halves->outcome = channel.cause; !halves->outcome.ok()) {
    return;
  }
  if (collective->kind < HY_COLLECTIVE_SEND) {
    job.matches.push_back({halves, halves});
    return;
  }
  if (collective->target != HY_NO_RANK) {
    channel.sends.push_back(halves);
  }
  if (collective->source == HY_NO_RANK) {
    job.matches.push_back({nullptr, halves});
  } else {
    channel.receives.push_back(halves);
  }
  if (!channel.sends.empty() && !channel.receives.empty()) {
    const Match& match = job.matches.emplace_back(channel.sends.front(), channel.receives.front());
    channel.sends.pop_front();
    channel.receives.pop_front();
    const uint64_t sent = match.sender->collective->send.length;
    if (const uint64_t wanted = match.receiver->collective->receive.length; sent != wanted) {
      match.sender->outcome = match.receiver->outcome =
          error(Code::invalid_argument,
                "the ranks disagree: a send of {} bytes met a receive of {}", sent, wanted);
    }
  }
}

void start_solo(hy_channel* handle, const hy_collective* collective) {
  std::shared_ptr<Halves> halves;
  const Status started = catch_bad_alloc([&] {
    halves = std::make_shared<Halves>();
    halves->collective = collective;
    match_halves(*static_cast<SoloChannel*>(handle), halves);
    return Status();
  });
  if (!halves) {
    collective->done(collective->context, give_away(started), 0);
  } else if (!started.ok()) {
    const std::lock_guard lock(per_process<SoloJob>().mutex);
    halves->outcome = started;
  }
}

void leave_solo(hy_channel* handle, uint32_t code, const char* cause, bool /*abandon*/) {
  auto& channel = *static_cast<SoloChannel*>(handle);
  std::vector<std::shared_ptr<Halves>> unmatched;
  const std::lock_guard lock(per_process<SoloJob>().mutex);
  channel.cause = {static_cast<Code>(code), cause};
  for (auto* waiting : {&channel.sends, &channel.receives}) {
    for (const std::shared_ptr<Halves>& halves : std::exchange(*waiting, {})) {
      unmatched.emplace_back(halves)->outcome = channel.cause;
    }
  }
}

uint32_t poll_solo() {
  auto& job = per_process<SoloJob>();
  std::unique_lock lock(job.mutex);
  if (job.matches.empty()) {
    return HY_POLL_IDLE;
  }
  const Match match = std::move(job.matches.front());
  job.matches.pop_front();
  lock.unlock();
  const hy_span to = match.receiver->collective->receive;
  if (to.length > 0 && !match.sender) {
    std::memset(to.host, 0, to.length);
  } else if (to.length > 0 && match.sender->collective->send.length == to.length) {
    std::memmove(to.host, match.sender->collective->send.host, to.length);
  }
  return HY_POLL_MOVED;
}

}  // namespace

hy_provider solo_provider() {
  static constexpr hy_transport transport = {
      .size = sizeof(hy_transport),
      .kinds = UINT32_MAX,
      .reductions = UINT32_MAX,
      .types = UINT32_MAX,
      .protocol = "solo",
      .create =
          [](hy_device*, hy_channel** channel, hy_channel_address*) {
            *channel = new SoloChannel;
            return HY_OK;
          },
      .connect = [](hy_channel*, const hy_channel_address*, uint32_t, uint32_t) { return HY_OK; },
      .start = start_solo,
      .leave = leave_solo,
      .destroy = [](hy_channel* channel) { delete static_cast<SoloChannel*>(channel); }};
  return {.size = sizeof(hy_provider),
          .version = HY_PROVIDER_VERSION,
          .transport = &transport,
          .join =
              [](hy_channel** channel, uint32_t* rank, uint32_t* count) {
                *channel = &per_process<SoloJob>().everyone;
                *rank = 0;
                *count = 1;
                return HY_OK;
              },
          .poll = poll_solo};
}

}  // namespace halyard::detail
