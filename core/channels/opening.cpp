// Makes a channel from some ranks of another: they gather each other's addresses, and connect.
#include <algorithm>

#include "channels/channel.hpp"
#include "device/device_state.hpp"
#include "sync/watch.hpp"
#include "threads/callback_pool.hpp"

namespace halyard {
namespace detail {
namespace {

// What each rank tells the others.
struct Offer {
  int32_t color;
  int32_t key;
  uint64_t name_hash;
  uint32_t old_rank;
  uint32_t is_ready;                                // it could make its ends
  std::array<char, longest_protocol + 1> protocol;  // of its driver's transport, or empty
  Repertoire repertoire;
  hy_channel_address provider_address;
  hy_channel_address driver_address;
};

class Meeting final : public Turn {
 public:
  static Result<std::vector<Offer>> hold(const std::shared_ptr<ChannelState>& channel,
                                         const Offer& own, Deadline deadline) {
    const auto meeting = std::make_shared<Meeting>();
    meeting->venue_ = channel;
    std::vector<Offer>& offers = meeting->offers_;
    offers.assign(channel->count(), own);
    meeting->urgent = true;
    meeting->call = gather_in_place(std::as_writable_bytes(std::span(offers)), channel->rank(),
                                    channel->count());
    meeting->over_ = arrival_of_ranks(channel->rank(), channel->count());
    {
      const Cascade cascade;
      const uint64_t ticket = channel->take_ticket(nullptr);
      meeting->self_ = meeting;
      channel->fulfil(ticket, *meeting);
    }
    if (const Status met = wait_for_core(meeting->over_.at(1), deadline); !met.ok()) {
      const Status cause = Access::state(meeting->over_)->is_over(1)
                               ? met
                               : Status(met.code(), "not every rank made the call in time");
      const Cascade cascade;
      channel->abandon(cause);
      return cause;
    }
    return offers;
  }

 private:
  void turn_ended(const Status& outcome, bool keeps_memory) override {
    const std::shared_ptr<Meeting> self = std::move(self_);
    if (keeps_memory) {
      keep_forever(self);
    }
    if (SemaphoreState& over = *Access::state(over_); outcome.ok()) {
      std::ignore = over.signal(1);
    } else {
      over.fail(outcome);
    }
  }

  std::shared_ptr<Meeting> self_;
  std::shared_ptr<ChannelState> venue_;
  std::vector<Offer> offers_;
  Semaphore over_;
};

Status create_end(const hy_transport& transport, hy_device* device, hy_channel_address& address,
                  ChannelEnd& end) {
  hy_channel* handle = nullptr;
  HALYARD_TRY(adopt(transport.create(device, &handle, &address)));
  end = {transport, handle};
  return {};
}

Status connect_end(const ChannelEnd& end, std::span<const Offer> members,
                   hy_channel_address Offer::* address, uint32_t rank) {
  std::vector<hy_channel_address> addresses(members.size());
  std::ranges::transform(members, addresses.begin(), address);
  return adopt(end.transport().connect(end.handle(), addresses.data(), addresses.size(), rank));
}

// Its last user may be an operation, which ends inside a transport.
void destroy_channel(ChannelState* channel) {
  if (Cascade::is_open()) {
    release_owner(std::shared_ptr<const ChannelState>(channel));
  } else {
    delete channel;
  }
}

// The ranks that gave the same color, in their new order.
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

Result<Channel> connect_channel(Provider& provider, DeviceState& device, const Offer& own,
                                std::vector<Offer> offers, ChannelEnd provider_end,
                                ChannelEnd driver_end) {
  if (own.color == Channel::no_color) {
    return Channel();
  }
  HALYARD_ASSIGN(const std::vector<Offer> members, members_with(own, std::move(offers)));
  const auto rank = static_cast<uint32_t>(
      std::ranges::find(members, own.old_rank, &Offer::old_rank) - members.begin());
  HALYARD_TRY(connect_end(provider_end, members, &Offer::provider_address, rank));
  Repertoire shared = own.repertoire;
  for (const Offer& member : members) {
    shared = member.protocol == own.protocol ? shared & member.repertoire : Repertoire();
  }
  if (shared.kinds != 0) {
    HALYARD_TRY(connect_end(driver_end, members, &Offer::driver_address, rank));
  } else {
    driver_end = {};
  }
  return Access::wrap<Channel>(std::shared_ptr<ChannelState>(
      new ChannelState(provider, device.shared_from_this(), rank, members.size(),
                       std::move(provider_end), std::move(driver_end), shared),
      destroy_channel));
}

// A rank that has a problem of its own still takes part, so that the others learn of it.
Result<Channel> branch_off(const std::shared_ptr<ChannelState>& parent, DeviceState& device,
                           Offer own, Deadline deadline) {
  Provider& provider = parent->provider();
  const hy_transport& extension = device.abilities().collectives;
  ChannelEnd provider_end;
  ChannelEnd driver_end;
  const Status prepared = [&] {
    HALYARD_TRY(device.check_usable());
    HALYARD_TRY(create_end(provider.transport, nullptr, own.provider_address, provider_end));
    if (extension.size == 0) {
      return Status();
    }
    std::ranges::copy(std::string_view(extension.protocol), own.protocol.begin());
    own.repertoire = Repertoire::of(extension);
    return create_end(extension, device.handle(), own.driver_address, driver_end);
  }();
  own.old_rank = parent->rank();
  own.is_ready = prepared.ok() ? 1 : 0;
  HALYARD_ASSIGN(std::vector<Offer> offers, Meeting::hold(parent, own, deadline));
  Result<Channel> channel = prepared.ok()
                                ? connect_channel(provider, device, own, std::move(offers),
                                                  std::move(provider_end), std::move(driver_end))
                                : prepared;
  // A rank that has given up may have sent its offer first. Only a connected end tells the others
  // when it goes, so nobody uses the channel before all have confirmed.
  own.is_ready = channel.ok() ? 1 : 0;
  HALYARD_ASSIGN(offers, Meeting::hold(parent, own, deadline));
  if (channel.ok() && *channel) {
    HALYARD_TRY(members_with(own, std::move(offers)).status());
  }
  return channel;
}

// A rank that runs out of memory between the two meetings would leave the others waiting, and out
// of step with it afterwards. So it breaks the parent, which they all learn of.
Result<Channel> branch_off_or_break(const std::shared_ptr<ChannelState>& parent,
                                    DeviceState& device, const Offer& own, Deadline deadline) {
  try {
    return branch_off(parent, device, own, deadline);
  } catch (const std::bad_alloc&) {
    const Cascade cascade;
    parent->abandon(Status::out_of_host_memory());
    return Status::out_of_host_memory();
  }
}

template <class Open>
Result<Channel> open_guarded(const char* context, const Open& open) {
  return catch_bad_alloc([&]() -> Result<Channel> {
    Result<Channel> channel = open();
    return channel.ok() ? std::move(channel) : channel.status().with_context(context);
  });
}

}  // namespace
}  // namespace detail

Result<Channel> Channel::split(int32_t color, int32_t key, Deadline deadline) const {
  const std::shared_ptr<detail::ChannelState>& parent = detail::Access::state(*this);
  if (!parent) {
    return detail::empty_handle("Channel");
  }
  HALYARD_TRY(parent->check_process());
  if (color < no_color) {
    return detail::error(Code::invalid_argument, "the color {} is negative, and not no_color",
                         color);
  }
  return detail::open_guarded("splitting a channel", [&] {
    return detail::branch_off_or_break(parent, *parent->device(), {.color = color, .key = key},
                                       deadline);
  });
}

Result<Channel> open_channel(const Device& device, std::string_view name, Deadline deadline,
                             const DriverPath& driver_path) {
  if (!device) {
    return detail::empty_handle("Device");
  }
  detail::DeviceState& state = detail::Access::state(device)->device();
  HALYARD_TRY(state.check_process());
  const detail::Offer own = {.name_hash = std::hash<std::string_view>()(name)};
  return detail::open_guarded("opening a channel", [&]() -> Result<Channel> {
    HALYARD_ASSIGN(const detail::Provider* provider, detail::join_job(driver_path));
    return detail::branch_off_or_break(provider->everyone, state, own, deadline);
  });
}

}  // namespace halyard
