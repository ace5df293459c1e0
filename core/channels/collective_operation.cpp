#include "channels/collective_operation.hpp"

#include "device/device_state.hpp"
#include "memory/staging.hpp"
#include "schedule/command_operation.hpp"
#include "sync/watch.hpp"
#include "threads/callback_pool.hpp"

namespace halyard::detail {
namespace {

// A longer collective outlasts the waking of a thread, and may be meant to overlap with compute.
constexpr uint64_t longest_left_to_a_waiter = 32 << 10;

Range as_range(const BoundSlot& slot) {
  return {Access::wrap<Buffer>(slot.buffer), slot.offset, slot.length};
}

}  // namespace

Status submit_collective(const Order& order, const Channel& channel, CheckedCollective collective) {
  // A send-receive may be with nobody.
  if (!collective.from.buffer && !collective.to.buffer) {
    return submit_barrier(order);
  }
  const std::shared_ptr<ChannelState>& state = Access::state(channel);
  Status submitted =
      Operation::make<CollectiveOperation>(order, 0, state, std::move(collective))->submit(order);
  if (!submitted.ok() && !order.device.check_usable().ok()) {
    state->miss_turn(submitted);
  }
  return submitted;
}

CollectiveOperation::CollectiveOperation(const Order& order, Arena& arena,
                                         std::shared_ptr<ChannelState> channel,
                                         CheckedCollective collective)
    : Operation(order, arena),
      channel_(std::move(channel)),
      shape_(collective.call),
      slots_{std::move(collective.to), std::move(collective.from)} {
  waits_on_host_ = true;
  call = shape_;
  if (collective.sign_remedy) {
    sign_check_ = std::make_unique<SignCheck>(static_cast<Turn&>(*this), *channel_,
                                              std::move(collective.sign_remedy));
  }
  by_driver = !sign_check_ && channel_->goes_by_driver(shape_);
  for (size_t i = 0; i < slots_.size(); ++i) {
    if (!slots_[i].buffer) {
      slots_[i].buffer = slots_[1 - i].buffer;
    }
  }
}

void CollectiveOperation::submitted() {
  if (sign_check_) {
    sign_check_->take_ticket();
  }
  ticket_ = channel_->take_ticket(this);
}

Progress* CollectiveOperation::progress() const {
  return started_ && !is_by_driver() ? &channel_->provider().progress : nullptr;
}

Contents CollectiveOperation::contents() const {
  return {.kind = HY_OPERATION_COLLECTIVE, .slots = slots_, .collective = this};
}

Status CollectiveOperation::open_view(const BoundSlot& slot, bool writes, View& view,
                                      hy_span& span) {
  if (slot.length == 0) {
    return {};
  }
  HALYARD_ASSIGN(view.storage, slot.buffer->storage());
  view.offset = slot.offset;
  if (by_driver) {
    HALYARD_ASSIGN(const hy_span all, view.storage->span_on(device()));
    span = subspan(all, slot.offset, slot.length);
    return {};
  }
  if (!slot.buffer->fast_to_read() ||
      (writes && !slot.buffer->safe_to_write(slot.offset, slot.length))) {
    HALYARD_ASSIGN(view.staging, allocate_staging_buffer(device(), slot.length));
    HALYARD_ASSIGN(view.storage, Access::state(view.staging)->storage());
    view.offset = 0;
  }
  span.host = view.storage->host() + view.offset;
  return {};
}

void CollectiveOperation::start() {
  started_ = true;
  Status opened = doom();
  opened = opened.ok() ? open_view(slots_[0], true, to_, call.receive) : opened;
  opened = opened.ok() ? open_view(slots_[1], false, from_, call.send) : opened;
  if (opened.ok() && from_.staging) {
    copy_then(as_range(slots_[1]), from_.staging, &CollectiveOperation::take_turn);
  } else {
    take_turn(opened);
  }
}

void CollectiveOperation::copy_then(const Range& source, const Range& target,
                                    void (CollectiveOperation::*next)(const Status&)) {
  const Status started = catch_bad_alloc([&] {
    HALYARD_ASSIGN(const Fence copied, start_staged_copy(device(), source, target));
    continue_after(copied, [this, next](const Status& outcome) { (this->*next)(outcome); });
    return Status();
  });
  if (!started.ok()) {
    (this->*next)(started);
  }
}

void CollectiveOperation::take_turn(const Status& staged) {
  Status ready = staged;
  if (!by_driver && ready.ok() && from_.storage) {
    ready = from_.storage->invalidate(from_.offset, call.send.length);
  }
  if (!ready.ok()) {
    skip(ready);
    return;
  }
  report_bytes(slots_[1], call.send, HY_ACCESS_READ);
  urgent =
      std::max(call.send.length, call.receive.length) > longest_left_to_a_waiter || has_waiters();
  // Another thread may end the turn while this one is still inside the channel.
  const Ref<> self(*this);
  if (sign_check_) {
    sign_check_->start();
  }
  channel_->fulfil(ticket_, *this);
}

void CollectiveOperation::skip(const Status& cause) {
  if (sign_check_) {
    sign_check_->forfeit(cause);
  }
  channel_->forfeit(ticket_, cause);
  executed(cause);
}

void CollectiveOperation::interrupt(const Status& cause) {
  if (started_) {
    // With no memory for this, the collective runs to its end, as it would if it came too late.
    std::ignore = catch_bad_alloc([&] {
      post_callback([channel = channel_, cause] {
        const Cascade cascade(Cascade::Origin::driver);
        channel->abandon(cause);
      });
      return Status();
    });
  }
}

void CollectiveOperation::turn_ended(const Status& outcome, bool keeps_memory) {
  if (Status merged = outcome; !sign_check_ || sign_check_->merge(merged, keeps_memory)) {
    deliver(merged, keeps_memory);
  }
}

void CollectiveOperation::deliver(const Status& outcome, bool keeps_memory) {
  if (!outcome.ok()) {
    if (keeps_memory) {
      keep_forever(to_.storage);
      keep_forever(from_.storage);
    }
    executed(catch_bad_alloc([&] { return outcome.with_context(description()); }));
    return;
  }
  if (by_driver || !to_.storage) {
    executed({});
    return;
  }
  report_bytes(slots_[0], call.receive, HY_ACCESS_WRITE);
  if (const Status flushed = to_.storage->flush(to_.offset, call.receive.length);
      !flushed.ok() || !to_.staging) {
    executed(flushed);
  } else {
    copy_then(to_.staging, as_range(slots_[0]), &CollectiveOperation::executed);
  }
}

void CollectiveOperation::report_bytes(const BoundSlot& slot, const hy_span& span,
                                       uint32_t access) const {
  if (layer_id() != 0 && !by_driver && slot.length > 0) {
    layers::access(*slot.buffer, {.kind = HY_HOST_TRANSFER,
                                  .range = {0, slot.offset, slot.length},
                                  .bytes = span.host,
                                  .operation = layer_id(),
                                  .access = access});
  }
}

void CollectiveOperation::drop_resources() {
  to_ = {};
  from_ = {};
  slots_ = {};
}

}  // namespace halyard::detail
