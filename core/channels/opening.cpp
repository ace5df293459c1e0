#include "channels/opening.hpp"

#include <algorithm>

#include "sync/wait.hpp"
#include "threads/callback_pool.hpp"

namespace halyard::detail {
namespace {

// What each rank tells the others while they make a channel.
struct Offer {
  int32_t color;
  int32_t key;
  uint64_t name_hash;
  uint32_t old_rank;
  uint32_t is_ready;                                // 1 if the rank could make its ends
  std::array<char, longest_protocol + 1> protocol;  // of its driver's transport, or empty
  CollectiveSupport support;
  hy_channel_address provider_address;
  hy_channel_address driver_address;
};

// An all-gather of the ranks' offers. `run` blocks until every rank has taken part.
class OfferExchange final : public CollectiveCall {
 public:
  static Result<std::vector<Offer>> run(const std::shared_ptr<ChannelState>& channel,
                                        const Offer& own, Deadline deadline) {
    const auto exchange = std::make_shared<OfferExchange>();
    exchange->kept_channel_ = channel;
    std::vector<Offer>& offers = exchange->offers_;
    offers.assign(channel->count(), own);
    exchange->urgent = true;
    exchange->request = gather_in_place(std::as_writable_bytes(std::span(offers)), channel->rank(),
                                        channel->count());
    exchange->over_ = arrival_of_ranks(channel->rank(), channel->count());
    {
      const Cascade cascade;
      const uint64_t position = channel->reserve_position(nullptr);
      exchange->self_ = exchange;
      channel->fulfil(position, *exchange);
    }
    if (const Status met = wait_for_core(exchange->over_.at(1), deadline); !met.ok()) {
      const Status cause = Access::state(exchange->over_)->is_over(1)
                               ? met
                               : Status(met.code(), "not every rank made the call in time");
      const Cascade cascade;
      channel->abandon(cause);
      return cause;
    }
    return offers;
  }

 private:
  void call_ended(const Status& outcome, bool keeps_memory) override {
    const std::shared_ptr<OfferExchange> self = std::move(self_);
    if (keeps_memory) {
      keep_forever(self);
    }
    if (SemaphoreState& over = *Access::state(over_); outcome.ok()) {
      std::ignore = over.signal(1);
    } else {
      over.fail(outcome);
    }
  }

  std::shared_ptr<OfferExchange> self_;
  std::shared_ptr<ChannelState> kept_channel_;
  std::vector<Offer> offers_;
  Semaphore over_;
};

// `backend` is null for the provider's transport.
Status create_end(const hy_transport& transport, const Backend* backend,
                  hy_channel_address& address, ChannelEnd& end) {
  hy_channel* handle = nullptr;
  HALYARD_TRY(adopt(backend ? backend->call(transport.create, &handle, &address)
                            : transport.create(nullptr, &handle, &address)));
  end = {transport, handle};
  return {};
}

Status connect_end(const ChannelEnd& end, std::span<const Offer> members,
                   hy_channel_address Offer::* address, uint32_t rank) {
  std::vector<hy_channel_address> addresses(members.size());
  std::ranges::transform(members, addresses.begin(), address);
  return adopt(end.call(&hy_transport::connect, addresses.data(), addresses.size(), rank));
}

// A channel's last user may be an operation, which ends inside a call from the transport. In that
// case, a callback thread destroys the channel.
void destroy_channel(ChannelState* channel) {
  if (Cascade::is_open()) {
    release_owner(std::shared_ptr<const ChannelState>(channel));
  } else {
    delete channel;
  }
}

// Returns the offers of the ranks that gave the same color, in their new rank order.
Result<std::vector<Offer>> members_with(const Offer& own, std::vector<Offer> offers) {
  std::erase_if(offers, [&](const Offer& offer) { return offer.color != own.color; });
  std::ranges::stable_sort(offers, {}, &Offer::key);
  for (const Offer& offer : offers) {
    if (offer.is_ready == 0) {
      return error(Code::aborted, "rank {} could not make its end", offer.old_rank);
    }
    if (offer.name_hash != own.name_hash) {
      return error(Code::invalid_argument, "the ranks disagree: rank {} gave another name",
                   offer.old_rank);
    }
  }
  return offers;
}

Result<Channel> connect_channel(Provider& provider, Scheduler& scheduler, const Offer& own,
                                std::vector<Offer> offers, ChannelEnd provider_end,
                                ChannelEnd driver_end) {
  if (own.color == Channel::no_color) {
    return Channel();
  }
  HALYARD_ASSIGN(const std::vector<Offer> members, members_with(own, std::move(offers)));
  const auto rank = static_cast<uint32_t>(
      std::ranges::find(members, own.old_rank, &Offer::old_rank) - members.begin());
  HALYARD_TRY(connect_end(provider_end, members, &Offer::provider_address, rank));
  CollectiveSupport shared = own.support;
  for (const Offer& member : members) {
    shared = member.protocol == own.protocol ? shared & member.support : CollectiveSupport();
  }
  if (shared.kinds != 0) {
    HALYARD_TRY(connect_end(driver_end, members, &Offer::driver_address, rank));
  } else {
    driver_end = {};
  }
  return Access::wrap<Channel>(std::shared_ptr<ChannelState>(
      new ChannelState(provider, scheduler.backend().share(scheduler), rank, members.size(),
                       std::move(provider_end), std::move(driver_end), shared),
      destroy_channel));
}

// Makes a new channel from ranks of the parent. A rank that has a local error still takes part, so
// that the other ranks learn of the error.
Result<Channel> branch_off(const std::shared_ptr<ChannelState>& parent, Scheduler& scheduler,
                           Offer own, Deadline deadline) {
  Provider& provider = parent->provider();
  const hy_transport& extension = scheduler.backend().abilities().collectives;
  ChannelEnd provider_end;
  ChannelEnd driver_end;
  const Status prepared = [&] {
    HALYARD_TRY(scheduler.check_usable());
    HALYARD_TRY(create_end(provider.transport, nullptr, own.provider_address, provider_end));
    if (extension.size == 0) {
      return Status();
    }
    std::ranges::copy(std::string_view(extension.protocol), own.protocol.begin());
    own.support = CollectiveSupport::of(extension);
    return create_end(extension, &scheduler.backend(), own.driver_address, driver_end);
  }();
  own.old_rank = parent->rank();
  own.is_ready = prepared.ok() ? 1 : 0;
  HALYARD_ASSIGN(std::vector<Offer> offers, OfferExchange::run(parent, own, deadline));
  Result<Channel> channel = prepared.ok()
                                ? connect_channel(provider, scheduler, own, std::move(offers),
                                                  std::move(provider_end), std::move(driver_end))
                                : prepared;
  // A rank may have given up after it sent its offer. Only a connected end tells the other ranks
  // when it leaves, so no rank uses the channel until all have confirmed that they are connected.
  own.is_ready = channel.ok() ? 1 : 0;
  HALYARD_ASSIGN(offers, OfferExchange::run(parent, own, deadline));
  if (channel.ok() && *channel) {
    HALYARD_TRY(members_with(own, std::move(offers)).status());
  }
  return channel;
}

// A rank that runs out of memory between the two exchanges would leave the other ranks waiting, and
// out of step with it afterwards. So that rank breaks the parent channel, which every rank notices.
Result<Channel> branch_off_or_break(const std::shared_ptr<ChannelState>& parent,
                                    Scheduler& scheduler, const Offer& own, Deadline deadline) {
  try {
    return branch_off(parent, scheduler, own, deadline);
  } catch (const std::bad_alloc&) {
    const Cascade cascade;
    parent->abandon(Status::out_of_host_memory());
    return Status::out_of_host_memory();
  }
}

}  // namespace

Result<Channel> open_named_channel(const Provider& provider, Scheduler& scheduler,
                                   std::string_view name, Deadline deadline) {
  const Offer own = {.name_hash = std::hash<std::string_view>()(name)};
  return branch_off_or_break(provider.everyone, scheduler, own, deadline);
}

Result<Channel> split_channel(const std::shared_ptr<ChannelState>& parent, int32_t color,
                              int32_t key, Deadline deadline) {
  return branch_off_or_break(parent, *parent->scheduler(), {.color = color, .key = key}, deadline);
}

}  // namespace halyard::detail
