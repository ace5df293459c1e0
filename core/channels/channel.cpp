#include "channels/channel.hpp"

#include "schedule/operation.hpp"

namespace halyard {
namespace detail {

ChannelState::ChannelState(Provider& provider, std::shared_ptr<DeviceState> device, uint32_t rank,
                           uint32_t count, ChannelEnd provider_end, ChannelEnd driver_end,
                           Repertoire by_driver)
    : provider_(provider),
      device_(std::move(device)),
      rank_(rank),
      count_(count),
      provider_end_(std::move(provider_end)),
      driver_end_(std::move(driver_end)),
      by_driver_(by_driver) {}

ChannelState::~ChannelState() {
  if (process_.inherited()) {
    provider_end_.forget();
    driver_end_.forget();
    return;
  }
  provider_end_ = {};
  provider_.progress.linger();
}

uint64_t ChannelState::take_ticket(Operation* operation) {
  const std::lock_guard lock(mutex_);
  tickets_.push_back({operation});
  return first_ticket_ + tickets_.size() - 1;
}

void ChannelState::fulfil(uint64_t ticket, Turn& turn) { answer(ticket, &turn, {}); }

void ChannelState::forfeit(uint64_t ticket, const Status& cause) { answer(ticket, nullptr, cause); }

void ChannelState::miss_turn(const Status& cause) {
  const Cascade cascade;
  forfeit(take_ticket(nullptr), cause);
}

void ChannelState::answer(uint64_t ticket, Turn* turn, const Status& forfeit) {
  std::unique_lock lock(mutex_);
  // On a broken channel, nothing has to wait for its turn.
  Turn* refused = failure_.has_value() ? std::exchange(turn, nullptr) : nullptr;
  tickets_[ticket - first_ticket_] = {nullptr, turn, true, forfeit};
  if (!std::exchange(starting_, true)) {
    while (!tickets_.empty() && tickets_.front().answered) {
      const Ticket next = std::move(tickets_.front());
      tickets_.pop_front();
      ++first_ticket_;
      lock.unlock();
      if (next.turn) {
        start(*next.turn);
      } else if (!next.forfeit.ok()) {
        leave(next.forfeit, false);
      }
      lock.lock();
    }
    starting_ = false;
  }
  lock.unlock();
  if (refused) {
    refused->turn_ended(refusal(), false);
  }
}

Status ChannelState::refusal() const {
  return failure_.get().with_context(
      "an earlier collective broke the channel, so make a new one; a compiled program keeps its "
      "groups' channels from call to call, and has to be loaded again");
}

void ChannelState::start(Turn& turn) {
  if (failure_.has_value()) {
    turn.turn_ended(refusal(), false);
    return;
  }
  turn.channel_ = this;
  turn.call.context = &turn;
  turn.call.done = on_done;
  const ChannelEnd& end = turn.by_driver ? driver_end_ : provider_end_;
  if (!turn.by_driver) {
    provider_.progress.started(turn.urgent);
  }
  end.transport().start(end.handle(), &turn.call);
}

void ChannelState::on_done(void* context, hy_status status, uint32_t flags) {
  const Cascade cascade(Cascade::Origin::driver);
  Turn& turn = *static_cast<Turn*>(context);
  const Status outcome = adopt(status);
  if (!turn.by_driver) {
    turn.channel_->provider_.progress.ended();
  }
  if (!outcome.ok()) {
    turn.channel_->leave(outcome, false);
  }
  turn.turn_ended(outcome, !outcome.ok() && (flags & HY_COLLECTIVE_KEEPS_MEMORY) != 0);
}

void ChannelState::abandon(const Status& cause) { leave(cause, true); }

void ChannelState::leave(const Status& cause, bool abandon) {
  if (!failure_.set(cause) && !abandon) {
    return;
  }
  // The other ranks have to hear of it even if there is no memory for the message.
  std::string message;
  std::ignore = catch_bad_alloc([&] {
    message = cause.message();
    return Status();
  });
  for (const ChannelEnd* end : {&provider_end_, &driver_end_}) {
    if (*end) {
      end->transport().leave(end->handle(), static_cast<uint32_t>(cause.code()), message.c_str(),
                             abandon);
    }
  }
  provider_.progress.linger();
  // They are linked through themselves, so that this needs no memory either.
  Turn* waiting = nullptr;
  {
    const std::lock_guard lock(mutex_);
    Turn** last = &waiting;
    for (Ticket& ticket : tickets_) {
      if (ticket.turn) {
        *last = std::exchange(ticket.turn, nullptr);
        last = &(*last)->next_refused_;
      }
    }
  }
  while (waiting) {
    Turn* turn = waiting;
    waiting = turn->next_refused_;
    turn->turn_ended(refusal(), false);
  }
}

Ref<> ChannelState::holding_up(uint64_t ticket) {
  const std::lock_guard lock(mutex_);
  for (; ticket > first_ticket_; --ticket) {
    if (Operation* earlier = tickets_[ticket - 1 - first_ticket_].operation) {
      return Ref<>(*earlier);
    }
  }
  return {};
}

uint32_t ChannelState::rank_awaited_by(const Turn& turn) const {
  const ChannelEnd& end = turn.by_driver ? driver_end_ : provider_end_;
  return end.transport().awaited ? end.transport().awaited(end.handle(), &turn.call) : no_rank;
}

}  // namespace detail

uint32_t Channel::rank() const { return *this ? detail::Access::state(*this)->rank() : no_rank; }

uint32_t Channel::count() const { return *this ? detail::Access::state(*this)->count() : 0; }

}  // namespace halyard
