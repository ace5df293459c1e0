// Fails a reduction of integers whose sign is unknown, if the sign would change its result.
#pragma once

#include "channels/channel.hpp"

namespace halyard::detail {

// True for a minimum, maximum or average of integers. Sums and products have the same bits whether
// they are signed or unsigned.
bool depends_on_sign(const hy_collective& call);

// Signed and unsigned comparisons of two values disagree exactly when the values' top bits differ.
// So alongside the reduction, the ranks gather a hash of each rank's top bits, and all reach the
// same verdict. The check needs only an all-gather, which every provider has.
class SignCheck final : public CollectiveCall {
 public:
  // The verdict goes to the reduction's `call_ended`, which is therefore called twice.
  SignCheck(CollectiveCall& reduction, ChannelState& channel,
            std::shared_ptr<const std::string> remedy);

  void reserve_position() { position_ = channel_.reserve_position(nullptr); }
  // Call one of these two after reserve_position, under the rules of ChannelState::fulfil. `start`
  // reads the reduction's input, so call it before an in-place reduction can overwrite that input.
  void start();
  void forfeit(const Status& cause) { channel_.forfeit(position_, cause); }

  // Takes the outcome of the check or of the reduction, from any thread. Returns true for whichever
  // comes second, and then sets the arguments to the combined result.
  bool merge(Status& outcome, bool& keeps_memory);

 private:
  struct TopBits {
    uint64_t hash = 0;
    uint64_t any = 0;  // not 0 if any top bit is set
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
