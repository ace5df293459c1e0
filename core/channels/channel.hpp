// One rank's end of a channel. Each collective reserves a position when it is submitted, and the
// channel starts collectives in the order of their positions.
#pragma once

#include <deque>

#include "base/mutex.hpp"
#include "base/process.hpp"
#include "channels/provider.hpp"
#include "halyard/channel.hpp"
#include "schedule/scheduler.hpp"
#include "support/error.hpp"

namespace halyard::detail {

// One rank's end of a channel, in one transport. Every call into a transport about a channel goes
// through this class. The transport's table must outlive this object.
class ChannelEnd {
 public:
  ChannelEnd() = default;
  // The end that a provider returns from `join` is never destroyed, so pass false as `owned` for
  // it.
  ChannelEnd(const hy_transport& transport, hy_channel* handle, bool owned = true)
      : transport_(&transport), handle_(handle, {owned ? transport.destroy : nullptr}) {}

  explicit operator bool() const { return handle_ != nullptr; }
  const hy_transport& transport() const { return *transport_; }
  // Drops the end without calling the transport, as a forked child must.
  void forget() { std::ignore = handle_.release(); }

  // Calls a function of the transport, with this end as its first argument. Hold no lock.
  template <class Function, class... Arguments>
  auto call(Function hy_transport::* function, Arguments... arguments) const {
    assert_driver_may_be_called();
    return (transport_->*function)(handle_.get(), arguments...);
  }

 private:
  struct Destroy {
    void operator()(hy_channel* handle) const {
      if (destroy) {
        assert_driver_may_be_called();
        destroy(handle);
      }
    }
    void (*destroy)(hy_channel*);
  };

  const hy_transport* transport_ = nullptr;
  std::unique_ptr<hy_channel, Destroy> handle_{nullptr, {nullptr}};
};

// A collective that is ready for a transport to start.
class CollectiveCall {
 public:
  // Called once, in a cascade. The call may destroy this object. `keeps_memory` is
  // HY_COLLECTIVE_KEEPS_MEMORY.
  virtual void call_ended(const Status& outcome, bool keeps_memory) = 0;

  hy_collective request{};
  bool by_driver = false;
  bool urgent = false;  // see CollectivePoller::started

 protected:
  ~CollectiveCall() = default;

 private:
  friend class ChannelState;
  ChannelState* channel_ = nullptr;
  CollectiveCall* next_refused_ = nullptr;
};

// Describes an all-gather for the core's own data. `all` has one equal part for each rank, and this
// rank has filled in its own part.
inline hy_collective gather_in_place(std::span<std::byte> all, uint32_t rank, uint32_t count) {
  const size_t part = all.size() / count;
  return {.size = sizeof(hy_collective),
          .kind = HY_COLLECTIVE_ALL_GATHER,
          .type = HY_NUMBER_U8,
          .target = HY_NO_RANK,
          .source = HY_NO_RANK,
          .send = {.host = &all[rank * part], .length = part},
          .receive = {.host = all.data(), .length = all.size()}};
}

class ChannelState {
 public:
  // The scheduler is null for Provider::everyone, the channel that serves only to open others.
  ChannelState(Provider& provider, std::shared_ptr<Scheduler> scheduler, uint32_t rank,
               uint32_t count, ChannelEnd provider_end, ChannelEnd driver_end,
               CollectiveSupport by_driver);
  ChannelState(const ChannelState&) = delete;
  ChannelState& operator=(const ChannelState&) = delete;
  ~ChannelState();

  Provider& provider() const { return provider_; }
  const std::shared_ptr<Scheduler>& scheduler() const { return scheduler_; }
  uint32_t rank() const { return rank_; }
  uint32_t count() const { return count_; }
  bool goes_by_driver(const hy_collective& call) const { return by_driver_.has(call); }
  Status check_process() const { return process_.check("channel"); }

  // Reserves the next position, which must later be either fulfilled or forfeited, once. The
  // operation may be null.
  uint64_t reserve_position(Operation* operation);

  // Call `fulfil`, `forfeit` and `abandon` in an open cascade, with no lock held. The channel must
  // outlive the calls that it is given. `fulfil` starts the call once all earlier positions have
  // been fulfilled or forfeited.
  void fulfil(uint64_t position, CollectiveCall& call);
  // Gives up a position. That breaks the channel, once the earlier calls have started.
  void forfeit(uint64_t position, const Status& cause);
  // Breaks the channel immediately, and also fails the calls that have started.
  void abandon(const Status& cause);

  // Forfeits the position of a valid collective that could not be submitted. This opens a cascade.
  void fail_next_position(const Status& cause);

  // Returns the latest operation before that position which is not ready to start, or null.
  Ref<Operation> holding_up(uint64_t position);
  uint32_t rank_awaited_by(const CollectiveCall& call) const;

 private:
  struct Position {
    Operation* operation = nullptr;
    CollectiveCall* call = nullptr;
    bool answered = false;
    Status forfeit{};
  };

  static void on_done(void* context, hy_status status, uint32_t flags);
  void answer(uint64_t position, CollectiveCall* call, const Status& forfeit);
  void start(CollectiveCall& call);
  void leave(const Status& cause, bool abandon);
  Status refusal() const;

  Provider& provider_;
  std::shared_ptr<Scheduler> scheduler_;
  uint32_t rank_;
  uint32_t count_;
  ChannelEnd provider_end_;
  ChannelEnd driver_end_;  // declared after the scheduler, so that it is destroyed first
  CollectiveSupport by_driver_;
  ProcessTag process_;
  FirstError failure_;

  Mutex mutex_{LockRank::channel};
  std::deque<Position> positions_;
  uint64_t first_position_ = 0;
  bool starting_ = false;  // true while one thread is starting calls on behalf of all
};

}  // namespace halyard::detail
