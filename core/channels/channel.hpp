// One rank's end of a channel, which starts collectives in the order of their tickets.
#pragma once

#include <deque>

#include "base/mutex.hpp"
#include "base/process.hpp"
#include "channels/provider.hpp"
#include "halyard/channel.hpp"
#include "support/error.hpp"

namespace halyard::detail {

class DeviceState;
class Operation;
template <class T>
class Ref;

// Owns a transport's handle. The table outlives it.
class ChannelEnd {
 public:
  ChannelEnd() = default;
  ChannelEnd(const hy_transport& transport, hy_channel* handle)
      : transport_(&transport), handle_(handle, transport.destroy) {}

  explicit operator bool() const { return handle_ != nullptr; }
  const hy_transport& transport() const { return *transport_; }
  hy_channel* handle() const { return handle_.get(); }
  void forget() { std::ignore = handle_.release(); }

 private:
  const hy_transport* transport_ = nullptr;
  std::unique_ptr<hy_channel, void (*)(hy_channel*)> handle_{nullptr, nullptr};
};

// A collective that is ready to start.
class Turn {
 public:
  // Called once, in a cascade. It may destroy the turn.
  virtual void turn_ended(const Status& outcome, bool keeps_memory) = 0;

  hy_collective call{};
  bool by_driver = false;
  bool urgent = false;  // as for Progress::started

 protected:
  ~Turn() = default;

 private:
  friend class ChannelState;
  ChannelState* channel_ = nullptr;
  Turn* next_refused_ = nullptr;
};

// An all-gather among the ranks' cores. `all` has equal parts, and this rank has filled its own.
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
  // The device is null for the channel that serves only to open others.
  ChannelState(Provider& provider, std::shared_ptr<DeviceState> device, uint32_t rank,
               uint32_t count, ChannelEnd provider_end, ChannelEnd driver_end,
               Repertoire by_driver);
  ChannelState(const ChannelState&) = delete;
  ChannelState& operator=(const ChannelState&) = delete;
  ~ChannelState();

  Provider& provider() const { return provider_; }
  const std::shared_ptr<DeviceState>& device() const { return device_; }
  uint32_t rank() const { return rank_; }
  uint32_t count() const { return count_; }
  bool goes_by_driver(const hy_collective& call) const { return by_driver_.has(call); }
  Status check_process() const { return process_.check("channel"); }

  // Each ticket is then fulfilled or forfeited, once. The operation may be null.
  uint64_t take_ticket(Operation* operation);

  // These three need an open cascade, and no lock. The channel has to outlive its turns.
  void fulfil(uint64_t ticket, Turn& turn);
  // Breaks the channel, once the earlier turns have started.
  void forfeit(uint64_t ticket, const Status& cause);
  // Breaks it now, and fails what has started too.
  void abandon(const Status& cause);

  // For a collective that was valid, but could not be submitted. It opens a cascade.
  void miss_turn(const Status& cause);

  // The latest operation before that ticket which is not ready for its turn, if there is one.
  Ref<Operation> holding_up(uint64_t ticket);
  uint32_t rank_awaited_by(const Turn& turn) const;

 private:
  struct Ticket {
    Operation* operation = nullptr;
    Turn* turn = nullptr;
    bool answered = false;
    Status forfeit{};
  };

  static void on_done(void* context, hy_status status, uint32_t flags);
  void answer(uint64_t ticket, Turn* turn, const Status& forfeit);
  void start(Turn& turn);
  void leave(const Status& cause, bool abandon);
  Status refusal() const;

  Provider& provider_;
  std::shared_ptr<DeviceState> device_;
  uint32_t rank_;
  uint32_t count_;
  ChannelEnd provider_end_;
  ChannelEnd driver_end_;  // after the device, so that it goes first
  Repertoire by_driver_;
  ProcessTag process_;
  FirstError failure_;

  Mutex mutex_;
  std::deque<Ticket> tickets_;
  uint64_t first_ticket_ = 0;
  bool starting_ = false;  // one thread starts turns for all
};

}  // namespace halyard::detail
