// The process's one channel provider.
#pragma once

#include "channels/collective_poller.hpp"
#include "halyard/device_info.hpp"
#include "halyard/fence.hpp"

namespace halyard::detail {

class ChannelState;

// The kinds, reductions and types that a transport supports, or that several transports all do.
struct CollectiveSupport {
  static CollectiveSupport of(const hy_transport& transport) {
    return {transport.kinds, transport.reductions, transport.types};
  }
  CollectiveSupport operator&(const CollectiveSupport& other) const {
    return {kinds & other.kinds, reductions & other.reductions, types & other.types};
  }
  bool has(const hy_collective& call) const;

  uint32_t kinds = 0;
  uint32_t reductions = 0;
  uint32_t types = 0;
};

struct Provider {
  hy_transport transport{};
  CollectivePoller poller;
  std::shared_ptr<ChannelState> everyone;  // serves only to open channels
};

// Returns the semaphore on which this rank waits for the others to open or split a channel. The
// semaphore is marked so that a hang report can explain the wait.
Semaphore arrival_of_ranks(uint32_t rank, uint32_t count);

}  // namespace halyard::detail
