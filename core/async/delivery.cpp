#include "async/delivery.hpp"

#include <vector>

#include "halyard/async.hpp"

namespace halyard::detail {
namespace {

struct Delivery {
  Completion source;
  Listener* listeners;
};
using Deliveries = std::vector<Delivery>;

// The deliveries that have been triggered so far by the listener which this thread is running.
thread_local Deliveries* postponed = nullptr;

// A trampoline. It resolves listeners, and then the listeners that those trigger, breadth first.
class DeliveryLoop {
 public:
  DeliveryLoop() : outer_(std::exchange(postponed, &latest_)) {}
  DeliveryLoop(const DeliveryLoop&) = delete;
  DeliveryLoop& operator=(const DeliveryLoop&) = delete;
  ~DeliveryLoop() {
    for (Deliveries generation; !next_generation_.empty() || !latest_.empty(); generation.clear()) {
      generation.swap(next_generation_.empty() ? latest_ : next_generation_);
      for (const Delivery& delivery : generation) {
        resolve(delivery.source, delivery.listeners);
      }
    }
    postponed = outer_;
  }

  void resolve(const Completion& source, Listener* listeners) {
    while (listeners) {
      std::exchange(listeners, listeners->next)->resolve(source);
      if (!latest_.empty()) {
        defer_latest();
      }
    }
  }

 private:
  // Moves the latest deliveries to the next generation. If memory runs out, they stay in `latest_`,
  // and the destructor resolves them from there.
  bool defer_latest() try {
    next_generation_.insert(next_generation_.end(), std::make_move_iterator(latest_.begin()),
                            std::make_move_iterator(latest_.end()));
    latest_.clear();
    return true;
  } catch (const std::bad_alloc&) {
    return false;
  }

  Deliveries latest_;
  Deliveries next_generation_;
  Deliveries* outer_;
};

// Leaves the listeners to this thread's running loop. Returns false if the caller has to resolve
// them itself.
bool postpone(const Completion& source, Listener* listeners) try {
  if (postponed) {
    postponed->push_back({source, listeners});
  }
  return postponed != nullptr;
} catch (const std::bad_alloc&) {
  return false;
}

}  // namespace

void deliver(const Completion& source, Listener* listeners) {
  if (!postpone(source, listeners)) {
    DeliveryLoop().resolve(source, listeners);
  }
}

void deliver_postponed() {
  if (postponed && !postponed->empty()) {
    const Deliveries deliveries = std::exchange(*postponed, {});
    DeliveryLoop loop;
    for (const Delivery& delivery : deliveries) {
      loop.resolve(delivery.source, delivery.listeners);
    }
  }
}

}  // namespace halyard::detail
