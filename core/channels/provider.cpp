#include "channels/provider.hpp"

#include "channels/checking.hpp"
#include "sync/semaphore.hpp"

namespace halyard::detail {

bool CollectiveSupport::has(const hy_collective& call) const {
  // A send may be matched by a receive or a send-receive, so all three kinds must use the same
  // transport.
  const uint32_t needed =
      call.kind < HY_COLLECTIVE_SEND ? 1U << call.kind : 7U << HY_COLLECTIVE_SEND;
  return (kinds & needed) == needed &&
         (!reduces(call.kind) || (reductions >> call.reduction & types >> call.type & 1) != 0);
}

Semaphore arrival_of_ranks(uint32_t rank, uint32_t count) {
  Semaphore arrival = Semaphore::create();
  Access::state(arrival)->stand_for_ranks();
  arrival.set_name(fmt::format("a new channel, as rank {} of {}", rank, count));
  return arrival;
}

}  // namespace halyard::detail
