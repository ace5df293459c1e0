#include "allocation/buffer_operations.hpp"

#include "allocation/allocator.hpp"

namespace halyard::detail {
namespace {

// A poll is demand only after this long, as programs look once at a new fence when they join it.
constexpr std::chrono::milliseconds first_look_time{10};

}  // namespace

void AllocateOperation::start() { allocator_.start(*this); }

void AllocateOperation::skip(const Status& cause) {
  buffer().bind_failed(cause);
  executed(cause);
}

void AllocateOperation::wait_in(Line& line) {
  set_waits_for_memory(true);
  line.push_back(*this);
}

void AllocateOperation::leave_line() {
  Link<AllocateOperation>::unlink();
  set_waits_for_memory(false);
}

void AllocateOperation::defer_in(Line& line) {
  deferred_at_ = Clock::now();
  set_deferred(true);
  wait_in(line);
  reconsider(Interest::waits);
}

void AllocateOperation::end_deferral() {
  set_deferred(false);
  leave_line();
}

void AllocateOperation::reconsider(Interest interest) {
  if (!is_deferred()) {
    return;
  }
  if (interest == Interest::polls) {
    if (Clock::now() < deferred_at_ + first_look_time) {
      return;
    }
    review_.polled = true;
  }
  if (!review_.due.exchange(true)) {
    review_.kept = Ref<>(*this);
    Cascade::schedule(review_);
  }
}

void AllocateOperation::DemandReview::run() {
  const Ref<> self = std::move(kept);
  // This is an exchange, so that it sees the writes of every thread that found the step due.
  due.exchange(false);
  if (const Pin pin(allocation); pin) {
    allocation.allocator_.review_demand(allocation, polled);
  }
}

void AllocateOperation::conclude(Result<std::shared_ptr<Storage>> storage) {
  HALYARD_ASSERT(!Link<AllocateOperation>::linked(), "an allocation leaves its line first");
  if (!storage.ok()) {
    skip(storage.status());
    return;
  }
  buffer().bind(*std::move(storage));
  if (has_native_waits()) {
    enqueue();
  } else {
    executed({});
  }
}

void AllocateOperation::drop_resources() {
  buffer().allocation_ended();
  slot_ = {};
}

void FreeOperation::submitted() { allocator_.add(*this); }

void FreeOperation::start() {
  Result<std::shared_ptr<Storage>> taken = buffer().unbind();
  if (!taken.ok()) {
    executed(taken.status());
    return;
  }
  if (!has_native_waits()) {
    slot_.storage = *std::move(taken);
    executed({});
    return;
  }
  // Storage that is not reusable returns to the pool with its last user, whenever that ends.
  const bool reusable = answer_or(false, [&] { return follows_all_users(*this, *taken); });
  // Copying changes the count of references, which synchronises with the users that have left.
  slot_.storage = *taken;
  *taken = nullptr;
  allocator_.enqueue(*this, reusable);
}

void FreeOperation::drop_resources() { allocator_.finish(*this); }

}  // namespace halyard::detail
