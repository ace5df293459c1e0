// Makes a channel from some ranks of another channel. The ranks gather each other's addresses over
// the existing channel, connect, and gather again to confirm. So a transport needs no way of its
// own to find its peers. Both functions block until every rank has made the same call.
#pragma once

#include "channels/channel.hpp"

namespace halyard::detail {

// The new channel has all the ranks of the job.
Result<Channel> open_named_channel(const Provider& provider, Scheduler& scheduler,
                                   std::string_view name, Deadline deadline);
Result<Channel> split_channel(const std::shared_ptr<ChannelState>& parent, int32_t color,
                              int32_t key, Deadline deadline);

}  // namespace halyard::detail
