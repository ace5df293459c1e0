// The process's one channel provider.
#pragma once

#include "channels/progress.hpp"
#include "halyard/device_info.hpp"
#include "halyard/fence.hpp"

namespace halyard::detail {

class ChannelState;

// The masks of a transport, or of what several can all do.
struct Repertoire {
  static Repertoire of(const hy_transport& transport) {
    return {transport.kinds, transport.reductions, transport.types};
  }
  Repertoire operator&(const Repertoire& other) const {
    return {kinds & other.kinds, reductions & other.reductions, types & other.types};
  }
  bool has(const hy_collective& call) const;

  uint32_t kinds = 0;
  uint32_t reductions = 0;
  uint32_t types = 0;
};

struct Provider {
  hy_transport transport{};
  Progress progress;
  std::shared_ptr<ChannelState> everyone;  // serves only to open channels
};

// Loads it and joins the job, the first time. It lives until the process ends.
Result<Provider*> join_job(const DriverPath& driver_path);

// What a hang report shows while this rank waits for the others to open or split a channel.
Semaphore arrival_of_ranks(uint32_t rank, uint32_t count);

// False if it lacks a function that is required, or a protocol that fits.
bool is_complete(const hy_transport& transport);
inline constexpr size_t longest_protocol = 31;

}  // namespace halyard::detail
