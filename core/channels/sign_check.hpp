// Fails a reduction of integers whose sign is unknown, if the sign would change its result.
#pragma once

#include "channels/channel.hpp"

namespace halyard::detail {

// True for a minimum, maximum or average of integers. Sums and products wrap alike in both signs.
bool depends_on_sign(const hy_collective& call);

// The two signs order a pair of values differently just where their top bits differ. So beside the
// reduction, the ranks gather a hash of each one's top bits, and all reach the same verdict. That
// needs only an all-gather, which every provider has.
class SignCheck final : public CollectiveCall {
 public:
  // The verdict goes to the reduction's `call_ended`, which is therefore called twice.
  SignCheck(CollectiveCall& reduction, ChannelState& channel,
            std::shared_ptr<const std::string> remedy);

  void reserve_position() { position_ = channel_.reserve_position(nullptr); }
  // One of these follows, under ChannelState's rules. `start` reads the reduction's input, so it
  // comes before a reduction in place can overwrite that.
  void start();
  void forfeit(const Status& cause) { channel_.forfeit(position_, cause); }

  // Takes each of the two outcomes, from any thread. True for the later one, and the arguments then
  // stand for both.
  bool merge(Status& outcome, bool& keeps_memory);

 private:
  struct TopBits {
    uint64_t hash = 0;
    uint64_t any = 0;  // not 0 if one is set
  };

  static TopBits top_bits_of(const hy_collective& call);
  void call_ended(const Status& outcome, bool keeps_memory) override;
  Status verdict() const;

  CollectiveCall& reduction_;
  ChannelState& channel_;
  const std::shared_ptr<const std::string> remedy_;
  const std::shared_ptr<std::vector<TopBits>> by_rank_;
  uint64_t position_ = 0;
  FirstError failure_;
  std::atomic<bool> keeps_memory_ = false;
  std::atomic<bool> has_one_outcome_ = false;
};

}  // namespace halyard::detail
