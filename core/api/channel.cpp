// The public ways to make a channel.
#include "channels/opening.hpp"
#include "device/device_state.hpp"
#include "loading/provider_loader.hpp"

namespace halyard {
namespace detail {
namespace {

template <class Open>
Result<Channel> open_in_context(const char* context, const Open& open) {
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
  return detail::open_in_context(
      "splitting a channel", [&] { return detail::split_channel(parent, color, key, deadline); });
}

Result<Channel> open_channel(const Device& device, std::string_view name, Deadline deadline,
                             const DriverPath& driver_path) {
  if (!device) {
    return detail::empty_handle("Device");
  }
  detail::DeviceState& state = detail::Access::state(device)->device();
  HALYARD_TRY(state.backend().check_process());
  return detail::open_in_context("opening a channel", [&]() -> Result<Channel> {
    HALYARD_ASSIGN(const detail::Provider* provider, detail::join_job(driver_path));
    return detail::open_named_channel(*provider, state.scheduler(), name, deadline);
  });
}

}  // namespace halyard
