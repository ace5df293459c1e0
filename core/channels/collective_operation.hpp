// The operation that runs one collective. It copies through staging memory if the host cannot use a
// buffer directly.
#pragma once

#include "channels/channel.hpp"
#include "channels/checking.hpp"
#include "channels/sign_check.hpp"
#include "schedule/operation.hpp"

namespace halyard::detail {

// If the device is lost or closed, this also breaks the channel, so that no other rank waits for
// the collective.
Status submit_collective(const SubmitArgs& args, const Channel& channel,
                         CheckedCollective collective);

class CollectiveOperation final : public Operation, private CollectiveCall, private CollectiveView {
 public:
  CollectiveOperation(const SubmitArgs& args, Arena& arena, std::shared_ptr<ChannelState> channel,
                      CheckedCollective collective);

  // Call this before `submit`. The collective then goes through the provider.
  void add_sign_check(std::shared_ptr<const std::string> remedy);

  const CollectiveView* as_collective() const override { return this; }
  std::string description() const override { return describe_collective(shape_, *channel_); }
  bool is_by_driver() const override { return by_driver; }
  uint32_t awaited_rank() const override { return channel_->rank_awaited_by(*this); }
  Ref<> held_up_by() const override { return channel_->holding_up(position_); }

  void offer_shortcut(WaitShortcuts& shortcuts) const override;
  void expedite() const override { channel_->provider().poller.expedite(); }

 private:
  // The memory through which the transport reaches one range.
  struct View {
    std::shared_ptr<Storage> storage;  // the staging buffer's storage, if there is staging
    Buffer staging;
    uint64_t offset = 0;  // within the storage
  };

  void submitted() override;
  void start() override;
  void skip(const Status& cause) override;
  void interrupt(const Status& cause) override;
  void call_ended(const Status& outcome, bool keeps_memory) override;
  void drop_resources() override;
  Contents contents() const override;

  Status open_view(const BoundSlot& slot, bool writes, View& view, hy_span& span);
  void copy_then(const Range& source, const Range& target,
                 void (CollectiveOperation::*next)(const Status&));
  void pass_to_channel(const Status& staged);
  void deliver(const Status& outcome, bool keeps_memory);
  void report_bytes(const BoundSlot& slot, const hy_span& span, uint32_t access) const;

  const std::shared_ptr<ChannelState> channel_;
  const hy_collective shape_;
  std::atomic<uint64_t> position_ = 0;
  std::array<BoundSlot, 2> slots_;  // in the layers' order: the receiving range, then the sent one
  std::unique_ptr<SignCheck> sign_check_;  // or null
  View to_;
  View from_;
  std::atomic<bool> started_ = false;
};

}  // namespace halyard::detail
