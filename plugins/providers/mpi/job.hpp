// This process's channels and their unfinished collectives, and what ranks tell each other when
// they leave one. Nothing here locks.
#pragma once

#include <array>
#include <list>
#include <map>
#include <optional>

#include "transfer.hpp"

struct hy_channel {};

namespace halyard::mpi {

// Made in advance, since copying an error allocates nothing.
inline const plugin::Error& out_of_memory =
    *new plugin::Error(HY_OUT_OF_MEMORY, "the host is out of memory");

// A collective as the core gave it. It is done when its last transfer lets go of it.
struct Errand {
  explicit Errand(const hy_collective& collective) : collective(collective) {}
  Errand(const Errand&) = delete;
  Errand& operator=(const Errand&) = delete;
  ~Errand();

  const hy_collective& collective;
  std::optional<plugin::Error> failure;
  bool keeps_memory = false;
};

// Dropping these calls the core, so they are carried out of the lock.
using Ended = std::vector<std::shared_ptr<Errand>>;

// Transfers that run one after another.
struct Lane {
  struct Entry {
    std::unique_ptr<Transfer> transfer;
    std::shared_ptr<Errand> errand;
  };

  std::list<Entry> entries;
  uint64_t finished = 0;
};

// How much a rank that leaves a channel will still do with the rank that it tells.
struct Notice {
  // As `serial`: the sender has ended its part in the job, and this is its last notice.
  static constexpr uint64_t farewell = UINT64_MAX;

  uint64_t serial;         // of that rank's end
  uint32_t code;           // 0 if nothing went wrong
  uint32_t has_abandoned;  // if so, it may have sent more than the counts say
  uint64_t collectives;
  uint64_t sends;
  uint64_t receives;
  std::array<char, 736> cause;
};

struct Channel : hy_channel {
  struct Pair {
    Lane sends;
    Lane receives;
  };

  Address address{};
  Group group{};
  Lane collectives;
  Lane zeros;  // receives from no rank
  std::map<uint32_t, Pair> pairs;
  std::map<int32_t, Notice> notices;   // by world rank, since they may come before `connect`
  std::optional<plugin::Error> cause;  // of its leaving
  bool has_abandoned = false;          // a transfer
  bool is_destroyed = false;           // and stays only to learn whether its tags are free
};

class Job {
 public:
  // Every process of the job makes one, together.
  Job();

  Channel& everyone() { return channels_.begin()->second; }
  Channel& create();
  void start(Channel& channel, const std::shared_ptr<Errand>& errand, Ended& ended);
  uint32_t poll(Ended& ended);
  void leave(Channel& channel, const plugin::Error& cause, bool abandon, Ended& ended);
  void destroy(Channel& channel);
  static uint32_t awaited_rank(Channel& channel, const hy_collective& collective);
  // Leaves every channel, after which only the next two make calls of MPI.
  void end(const plugin::Error& cause, Ended& ended);
  // MPI may be finalised only once every send has met a receive. So call the first until it is
  // true, which it is when every rank has ended, and then the second.
  bool have_all_ended();
  void discard_unreceived();

 private:
  struct Busy {
    Channel* channel;
    Lane* lane;
  };

  struct SentNotice {
    Notice notice;
    MPI_Request request = MPI_REQUEST_NULL;
  };

  void add(Channel& channel, Lane& lane, const hy_collective& part,
           const std::shared_ptr<Errand>& errand, Ended& ended);
  bool advance(Channel& channel, Lane& lane, Ended& ended);
  void send_notices(Channel& channel, const plugin::Error& cause);
  void post_notice(const Notice& notice, int world_rank);
  void exchange_notices();
  void retire_if_settled(const Channel& channel);

  MPI_Comm communicator_ = MPI_COMM_NULL;
  int world_rank_ = 0;
  int highest_tag_ = 0;
  int world_count_ = 0;
  int farewells_ = 0;
  int next_tag_ = 1;  // notices have 0
  std::vector<int> free_tags_;
  uint64_t next_serial_ = 0;
  std::map<uint64_t, Channel> channels_;  // by serial
  std::vector<Busy> busy_;
  std::list<SentNotice> sent_notices_;
  std::vector<std::unique_ptr<Transfer>> stranded_;  // MPI may touch these for good
  std::list<std::vector<std::byte>> discarded_;      // and these
  uint32_t idle_polls_ = 0;
  bool ended_ = false;
};

}  // namespace halyard::mpi
