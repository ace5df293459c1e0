// This process's channels and their unfinished collectives, and the notices that ranks send when
// they leave a channel. Nothing here locks: the caller holds the provider's mutex.
#pragma once

#include <array>
#include <list>
#include <map>
#include <optional>

#include "transfer.hpp"

struct hy_channel {};

namespace halyard::mpi {

// Made in advance, so that reporting a lack of memory needs none. Copying an error does not
// allocate.
inline const plugin::Error& out_of_memory =
    *new plugin::Error(HY_OUT_OF_MEMORY, "the host is out of memory");

// A collective that the core has started. Its transfers share ownership of this object, and the
// destructor reports the completion to the core.
struct PendingCollective {
  explicit PendingCollective(const hy_collective& collective) : collective(collective) {}
  PendingCollective(const PendingCollective&) = delete;
  PendingCollective& operator=(const PendingCollective&) = delete;
  ~PendingCollective();

  const hy_collective& collective;
  std::optional<plugin::Error> failure;
  bool keeps_memory = false;
};

// Collectives that have ended. Destroying one calls the core, so the list is destroyed after the
// mutex is released.
using Ended = std::vector<std::shared_ptr<PendingCollective>>;

// Transfers that run one after another.
struct TransferQueue {
  struct Entry {
    std::unique_ptr<Transfer> transfer;
    std::shared_ptr<PendingCollective> pending;
  };

  std::list<Entry> entries;
  uint64_t finished = 0;
};

// A rank that leaves a channel sends this to each peer. The counts say how many transfers with that
// peer the rank has started in all, so the peer can fail the later ones and not wait for ever.
struct Notice {
  // The value of `serial` in a rank's last notice, which says that the rank has left the whole job.
  static constexpr uint64_t job_left = UINT64_MAX;

  uint64_t serial;         // of the receiving rank's endpoint
  uint32_t code;           // 0 if nothing went wrong
  uint32_t has_abandoned;  // if set, the rank may have sent more than the counts say
  uint64_t collectives;
  uint64_t sends;
  uint64_t receives;
  std::array<char, 736> cause;
};

struct Channel : hy_channel {
  struct Pair {
    TransferQueue sends;
    TransferQueue receives;
  };

  Address address{};
  Group group{};
  TransferQueue collectives;
  TransferQueue zeros;  // receives from no rank
  std::map<uint32_t, Pair> pairs;
  std::map<int32_t, Notice> notices;   // by world rank, since they may come before `connect`
  std::optional<plugin::Error> cause;  // why this rank left the channel
  bool has_abandoned = false;          // whether a transfer was given up unfinished
  bool is_destroyed = false;           // kept only to learn whether its tags can be reused
};

class Job {
 public:
  // All processes of the job must construct this at the same point, since it duplicates a
  // communicator.
  Job();

  Channel& world_channel() { return channels_.begin()->second; }
  Channel& create();
  void start(Channel& channel, const std::shared_ptr<PendingCollective>& pending, Ended& ended);
  uint32_t poll(Ended& ended);
  void leave(Channel& channel, const plugin::Error& cause, bool abandon, Ended& ended);
  void destroy(Channel& channel);
  static uint32_t awaited_rank(Channel& channel, const hy_collective& collective);
  // Leaves every channel. After this, only the next two methods call MPI.
  void end(const plugin::Error& cause, Ended& ended);
  // MPI may be finalised only once every send has been received. So call have_all_ended until it
  // returns true, which it does once every rank has called `end`, and then call discard_unreceived.
  bool have_all_ended();
  void discard_unreceived();

 private:
  struct Busy {
    Channel* channel;
    TransferQueue* queue;
  };

  struct SentNotice {
    Notice notice;
    MPI_Request request = MPI_REQUEST_NULL;
  };

  void add(Channel& channel, TransferQueue& queue, const hy_collective& part,
           const std::shared_ptr<PendingCollective>& pending, Ended& ended);
  bool advance(Channel& channel, TransferQueue& queue, Ended& ended);
  void send_notices(Channel& channel, const plugin::Error& cause);
  void post_notice(const Notice& notice, int world_rank);
  void exchange_notices();
  void erase_if_unused(const Channel& channel);

  MPI_Comm communicator_ = MPI_COMM_NULL;
  int world_rank_ = 0;
  int highest_tag_ = 0;
  int world_count_ = 0;
  int ranks_ended_ = 0;
  int next_tag_ = 1;  // notices use the tag 0
  std::vector<int> free_tags_;
  uint64_t next_serial_ = 0;
  std::map<uint64_t, Channel> channels_;  // by serial
  std::vector<Busy> busy_;
  std::list<SentNotice> sent_notices_;
  std::vector<std::unique_ptr<Transfer>> uncancelled_;  // MPI may still use their memory
  std::list<std::vector<std::byte>> discarded_;         // likewise
  uint32_t idle_polls_ = 0;
  bool ended_ = false;
};

}  // namespace halyard::mpi
