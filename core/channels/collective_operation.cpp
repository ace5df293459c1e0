#include "channels/collective_operation.hpp"

#include "memory/layer_events.hpp"
#include "schedule/submit_commands.hpp"
#include "sync/watch.hpp"
#include "threads/callback_pool.hpp"
#include "transfers/staging.hpp"

namespace halyard::detail {
namespace {

// A collective of more bytes than this takes longer than waking a thread, and may be meant to
// overlap with compute. So the poll thread starts on it without waiting for a waiter.
constexpr uint64_t longest_left_to_a_waiter = 32 << 10;

Range as_range(const BoundSlot& slot) {
  return {Access::wrap<Buffer>(slot.buffer), slot.offset, slot.length};
}

}  // namespace

Status submit_collective(const SubmitArgs& args, const Channel& channel,
                         CheckedCollective collective) {
  // A send-receive may have neither a source nor a target.
  if (!collective.from.buffer && !collective.to.buffer) {
    return submit_barrier(args);
  }
  const std::shared_ptr<ChannelState>& state = Access::state(channel);
  std::shared_ptr<const std::string> sign_remedy = std::move(collective.sign_remedy);
  const auto operation =
      Operation::make<CollectiveOperation>(args, 0, state, std::move(collective));
  if (sign_remedy) {
    operation->add_sign_check(std::move(sign_remedy));
  }
  Status submitted = operation->submit(args);
  if (!submitted.ok() && !args.scheduler.check_usable().ok()) {
    state->fail_next_position(submitted);
  }
  return submitted;
}

CollectiveOperation::CollectiveOperation(const SubmitArgs& args, Arena& arena,
                                         std::shared_ptr<ChannelState> channel,
                                         CheckedCollective collective)
    : Operation(args, arena),
      channel_(std::move(channel)),
      shape_(collective.call),
      slots_{std::move(collective.to), std::move(collective.from)} {
  wait_on_host();
  request = shape_;
  by_driver = channel_->goes_by_driver(shape_);
  for (size_t i = 0; i < slots_.size(); ++i) {
    if (!slots_[i].buffer) {
      slots_[i].buffer = slots_[1 - i].buffer;
    }
  }
}

void CollectiveOperation::add_sign_check(std::shared_ptr<const std::string> remedy) {
  sign_check_ = std::make_unique<SignCheck>(static_cast<CollectiveCall&>(*this), *channel_,
                                            std::move(remedy));
  by_driver = false;
}

void CollectiveOperation::submitted() {
  if (sign_check_) {
    sign_check_->reserve_position();
  }
  position_ = channel_->reserve_position(this);
}

void CollectiveOperation::offer_shortcut(WaitShortcuts& shortcuts) const {
  if (started_ && !by_driver) {
    shortcuts.polled = &channel_->provider().poller;
  }
}

Contents CollectiveOperation::contents() const {
  return {.kind = HY_OPERATION_COLLECTIVE, .slots = slots_};
}

Status CollectiveOperation::open_view(const BoundSlot& slot, bool writes, View& view,
                                      hy_span& span) {
  if (slot.length == 0) {
    return {};
  }
  HALYARD_ASSIGN(view.storage, slot.buffer->storage());
  view.offset = slot.offset;
  if (by_driver) {
    HALYARD_ASSIGN(const hy_span all, view.storage->span_on(scheduler().memory()));
    span = subspan(all, slot.offset, slot.length);
    return {};
  }
  if (!slot.buffer->best_read_in_place() ||
      (writes && !slot.buffer->safe_to_write(slot.offset, slot.length))) {
    HALYARD_ASSIGN(view.staging, allocate_staging_buffer(scheduler().memory(), slot.length));
    HALYARD_ASSIGN(view.storage, Access::state(view.staging)->storage());
    view.offset = 0;
  }
  span.host = view.storage->host() + view.offset;
  return {};
}

void CollectiveOperation::start() {
  started_ = true;
  Status opened = wait_failure();
  opened = opened.ok() ? open_view(slots_[0], true, to_, request.receive) : opened;
  opened = opened.ok() ? open_view(slots_[1], false, from_, request.send) : opened;
  if (opened.ok() && from_.staging) {
    copy_then(as_range(slots_[1]), from_.staging, &CollectiveOperation::pass_to_channel);
  } else {
    pass_to_channel(opened);
  }
}

void CollectiveOperation::copy_then(const Range& source, const Range& target,
                                    void (CollectiveOperation::*next)(const Status&)) {
  const Status started = catch_bad_alloc([&] {
    HALYARD_ASSIGN(const Fence copied, start_staged_copy(scheduler(), source, target));
    continue_after(copied, [this, next](const Status& outcome) { (this->*next)(outcome); });
    return Status();
  });
  if (!started.ok()) {
    (this->*next)(started);
  }
}

void CollectiveOperation::pass_to_channel(const Status& staged) {
  Status ready = staged;
  if (!by_driver && ready.ok() && from_.storage) {
    ready = from_.storage->invalidate(from_.offset, request.send.length);
  }
  if (!ready.ok()) {
    skip(ready);
    return;
  }
  report_bytes(slots_[1], request.send, HY_ACCESS_READ);
  urgent = std::max(request.send.length, request.receive.length) > longest_left_to_a_waiter ||
           has_waiters();
  // Another thread may end the call while this thread is still inside the channel.
  const Ref<> self(*this);
  if (sign_check_) {
    sign_check_->start();
  }
  channel_->fulfil(position_, *this);
}

void CollectiveOperation::skip(const Status& cause) {
  if (sign_check_) {
    sign_check_->forfeit(cause);
  }
  channel_->forfeit(position_, cause);
  executed(cause);
}

void CollectiveOperation::interrupt(const Status& cause) {
  if (started_) {
    // If there is no memory to post the callback, the collective runs to its end, just as if the
    // interruption had come too late.
    std::ignore = catch_bad_alloc([&] {
      post_callback([channel = channel_, cause] {
        const Cascade cascade(Cascade::Origin::driver);
        channel->abandon(cause);
      });
      return Status();
    });
  }
}

void CollectiveOperation::call_ended(const Status& outcome, bool keeps_memory) {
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
  report_bytes(slots_[0], request.receive, HY_ACCESS_WRITE);
  if (const Status flushed = to_.storage->flush(to_.offset, request.receive.length);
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
