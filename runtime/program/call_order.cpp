#include "program/call_order.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace halyard::detail {

CallOrder::CallOrder(std::string_view program_name) {
  turns_.set_name(fmt::format("turns to call {}", program_name));
  retired_.set_name(fmt::format("earlier calls of {}", program_name));
}

Fence CallOrder::after_serial(uint64_t serial) {
  if (unreturned_.empty() || *unreturned_.begin() > serial) {
    return {};
  }
  last_awaited_serial_ = std::max(last_awaited_serial_, serial);
  return retired_.at(serial);
}

Fence CallOrder::predecessors(bool is_ordered) {
  const std::lock_guard lock(mutex_);
  Fence earlier = after_serial(is_ordered ? last_serial_ : last_ordered_serial_);
  if (const auto lane = lanes_.find(Lane(std::this_thread::get_id(), false));
      lane != lanes_.end()) {
    earlier.insert(lane->second->returned());
  }
  return earlier;
}

// The calls may be waiting for something that only this thread can do. So when they stall, the
// limit doubles, and a thread that makes n such calls pauses about log n times.
void CallOrder::limit_backlog() {
  constexpr std::chrono::milliseconds patience_while_idle(10);
  constexpr std::chrono::seconds patience_while_running(1);
  if (backlog_.load(std::memory_order_relaxed) < usual_backlog_limit) {
    return;
  }
  std::unique_lock lock(mutex_);
  while (unreturned_.size() >= backlog_limit_) {
    const auto progressed = [this, before = return_count_] { return return_count_ != before; };
    if (!call_returned_.wait_for(lock, patience_while_idle, progressed) &&
        (running_ == 0 || !call_returned_.wait_for(lock, patience_while_running, progressed))) {
      backlog_limit_ = 2 * unreturned_.size();
    }
  }
}

CallOrder::Entry::Entry(CallOrder& order, bool is_ordered, bool is_ready)
    : order_(order), is_ordered_(is_ordered) {
  const std::lock_guard lock(order.mutex_);
  serial_ = order.last_serial_ + 1;
  predecessors_ = order.after_serial(is_ordered ? order.last_serial_ : order.last_ordered_serial_);
  // Whatever can throw comes before the order changes.
  Serials own{serial_};
  if (is_ready && !is_ordered) {
    predecessors_ = join_lane(/*is_late=*/false);
  }
  order.unreturned_.merge(own);
  order.backlog_.store(order.unreturned_.size(), std::memory_order_release);
  order.last_serial_ = serial_;
  if (is_ordered) {
    order.last_ordered_serial_ = serial_;
  }
}

Timepoint CallOrder::Entry::returned() {
  if (!returned_) {
    returned_ = Semaphore::create();
  }
  return returned_.at(1);
}

// This gives the predecessors, with the lane's last call among them.
Fence CallOrder::Entry::join_lane(bool is_late) {
  Fence earlier = predecessors_;
  const auto [lane, is_new] = order_.lanes_.try_emplace({caller_, is_late}, this);
  if (!is_new) {
    earlier.insert(lane->second->returned());
    lane->second = this;
  }
  is_in_lane_ = true;
  is_late_ = is_late;
  return earlier;
}

Fence CallOrder::Entry::follow_late_calls() {
  if (is_ordered_ || is_in_lane_) {
    return {};
  }
  const std::lock_guard lock(order_.mutex_);
  return join_lane(/*is_late=*/true);
}

void CallOrder::Entry::note_start() {
  has_started_ = true;
  ++order_.running_;
}

CallOrder::Entry::~Entry() {
  std::unique_lock lock(order_.mutex_);
  Serials& unreturned = order_.unreturned_;
  const bool is_awaited = *unreturned.begin() == serial_ && serial_ <= order_.last_awaited_serial_;
  unreturned.erase(serial_);
  const uint64_t retired = unreturned.empty() ? order_.last_serial_ : *unreturned.begin() - 1;
  if (const auto lane = order_.lanes_.find(Lane(caller_, is_late_));
      lane != order_.lanes_.end() && lane->second == this) {
    order_.lanes_.erase(lane);
  }
  if (unreturned.empty()) {
    order_.backlog_limit_ = usual_backlog_limit;
  }
  ++order_.return_count_;
  order_.running_ -= has_started_ ? 1 : 0;
  order_.backlog_.store(unreturned.size(), std::memory_order_release);
  lock.unlock();

  order_.call_returned_.notify_all();
  if (is_awaited) {
    // This is refused, harmlessly, if another thread has signalled a higher value meanwhile.
    (void)order_.retired_.signal(retired);
  }
  if (returned_) {
    (void)returned_.signal(1);
  }
}

CallOrder::Turn::Turn(CallOrder& order) : order_(order), ticket_(order.next_ticket_++) {
  // A wait needs a little memory, and giving up would let the next call in too early.
  while ((status_ = order.turns_.wait(ticket_)).code() == Code::out_of_memory) {
    std::this_thread::yield();
  }
}

}  // namespace halyard::detail
