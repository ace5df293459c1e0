#include "channels/channel.hpp"

namespace halyard {
namespace detail {

ChannelState::ChannelState(Provider& provider, std::shared_ptr<Scheduler> scheduler, uint32_t rank,
                           uint32_t count, ChannelEnd provider_end, ChannelEnd driver_end,
                           CollectiveSupport by_driver)
    : provider_(provider),
      scheduler_(std::move(scheduler)),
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
  provider_.poller.linger();
}

uint64_t ChannelState::reserve_position(Operation* operation) {
  const std::lock_guard lock(mutex_);
  positions_.push_back({operation});
  return first_position_ + positions_.size() - 1;
}

void ChannelState::fulfil(uint64_t position, CollectiveCall& call) { answer(position, &call, {}); }

void ChannelState::forfeit(uint64_t position, const Status& cause) {
  answer(position, nullptr, cause);
}

void ChannelState::fail_next_position(const Status& cause) {
  const Cascade cascade;
  forfeit(reserve_position(nullptr), cause);
}

void ChannelState::answer(uint64_t position, CollectiveCall* call, const Status& forfeit) {
  Cascade::assert_open();
  std::unique_lock lock(mutex_);
  HALYARD_ASSERT(position >= first_position_ && !positions_[position - first_position_].answered,
                 "a position is fulfilled or forfeited once");
  // On a broken channel, a call is refused immediately, without waiting for earlier positions.
  CollectiveCall* refused = failure_.has_value() ? std::exchange(call, nullptr) : nullptr;
  positions_[position - first_position_] = {nullptr, call, true, forfeit};
  if (!std::exchange(starting_, true)) {
    while (!positions_.empty() && positions_.front().answered) {
      const Position next = std::move(positions_.front());
      positions_.pop_front();
      ++first_position_;
      lock.unlock();
      if (next.call) {
        start(*next.call);
      } else if (!next.forfeit.ok()) {
        leave(next.forfeit, false);
      }
      lock.lock();
    }
    starting_ = false;
  }
  lock.unlock();
  if (refused) {
    refused->call_ended(refusal(), false);
  }
}

Status ChannelState::refusal() const {
  return failure_.get().with_context(
      "an earlier collective broke the channel, so make a new one; a compiled program keeps its "
      "groups' channels from call to call, and has to be loaded again");
}

void ChannelState::start(CollectiveCall& call) {
  if (failure_.has_value()) {
    call.call_ended(refusal(), false);
    return;
  }
  call.channel_ = this;
  call.request.context = &call;
  call.request.done = on_done;
  const ChannelEnd& end = call.by_driver ? driver_end_ : provider_end_;
  if (!call.by_driver) {
    provider_.poller.started(call.urgent);
  }
  end.call(&hy_transport::start, &call.request);
}

void ChannelState::on_done(void* context, hy_status status, uint32_t flags) {
  const Cascade cascade(Cascade::Origin::driver);
  CollectiveCall& call = *static_cast<CollectiveCall*>(context);
  const Status outcome = adopt(status);
  if (!call.by_driver) {
    call.channel_->provider_.poller.ended();
  }
  if (!outcome.ok()) {
    call.channel_->leave(outcome, false);
  }
  call.call_ended(outcome, !outcome.ok() && (flags & HY_COLLECTIVE_KEEPS_MEMORY) != 0);
}

void ChannelState::abandon(const Status& cause) { leave(cause, true); }

void ChannelState::leave(const Status& cause, bool abandon) {
  if (!failure_.set(cause) && !abandon) {
    return;
  }
  // The other ranks must be told even if there is no memory for the message.
  std::string message;
  std::ignore = catch_bad_alloc([&] {
    message = cause.message();
    return Status();
  });
  for (const ChannelEnd* end : {&provider_end_, &driver_end_}) {
    if (*end) {
      end->call(&hy_transport::leave, static_cast<uint32_t>(cause.code()), message.c_str(),
                abandon);
    }
  }
  provider_.poller.linger();
  // The waiting calls are collected in an intrusive list, so that refusing them allocates nothing.
  CollectiveCall* waiting = nullptr;
  {
    const std::lock_guard lock(mutex_);
    CollectiveCall** last = &waiting;
    for (Position& position : positions_) {
      if (position.call) {
        *last = std::exchange(position.call, nullptr);
        last = &(*last)->next_refused_;
      }
    }
  }
  while (waiting) {
    CollectiveCall* call = waiting;
    waiting = call->next_refused_;
    call->call_ended(refusal(), false);
  }
}

Ref<> ChannelState::holding_up(uint64_t position) {
  const std::lock_guard lock(mutex_);
  for (; position > first_position_; --position) {
    if (Operation* earlier = positions_[position - 1 - first_position_].operation) {
      return Ref<>(*earlier);
    }
  }
  return {};
}

uint32_t ChannelState::rank_awaited_by(const CollectiveCall& call) const {
  const ChannelEnd& end = call.by_driver ? driver_end_ : provider_end_;
  return end.transport().awaited ? end.call(&hy_transport::awaited, &call.request) : no_rank;
}

}  // namespace detail

uint32_t Channel::rank() const { return *this ? detail::Access::state(*this)->rank() : no_rank; }

uint32_t Channel::count() const { return *this ? detail::Access::state(*this)->count() : 0; }

}  // namespace halyard
