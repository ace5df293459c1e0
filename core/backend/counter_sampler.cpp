#include "backend/counter_sampler.hpp"

#include "backend/layer_events.hpp"
#include "threads/topology.hpp"

namespace halyard::detail {

void CounterSampler::start() {
  if (is_decided_ || !backend_.abilities().counters.read || !layers::want_counters()) {
    return;
  }
  const std::lock_guard lock(mutex_);
  if (!is_decided_) {
    // Without a thread there are no samples yet, which must not fail the work.
    is_decided_ = thread_
                      .start("halyard-sample",
                             [this] {
                               topology().unbind_thread();
                               for (bool is_last = false; !is_last;
                                    is_last = stopped_.wait(0, std::chrono::milliseconds(100))) {
                                 layers::counters(backend_);
                               }
                               layers::counters(backend_);
                             })
                      .ok();
  }
}

void CounterSampler::stop() {
  {
    const std::lock_guard lock(mutex_);
    is_decided_ = true;
  }
  stopped_.notify_all();
  thread_.join();
}

}  // namespace halyard::detail
