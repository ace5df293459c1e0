// Adds up the bytes of loads on any threads, for a sink that takes one call at a time.
#pragma once

#include <mutex>

#include "halyard/parameters.hpp"
#include "support/error.hpp"

namespace halyard::parameters {

class Progress {
 public:
  explicit Progress(ProgressSink sink) : sink_(std::move(sink)) {}

  // These give the sink's first error, from then on, so that the whole load ends.
  Status expect(uint64_t bytes) { return add(total_, bytes); }
  Status advance(uint64_t bytes) { return add(done_, bytes); }

  // Work that is still under way goes on, but what the sink refers to may be about to go.
  void drop_sink() {
    const std::lock_guard lock(mutex_);
    sink_ = nullptr;
  }

 private:
  Status add(uint64_t& counter, uint64_t bytes) {
    const std::lock_guard lock(mutex_);
    counter += bytes;
    if (sink_ && bytes > 0 && status_.ok()) {
      status_ = detail::guarded("the progress sink", [&] { return sink_(done_, total_); });
    }
    return status_;
  }

  std::mutex mutex_;
  ProgressSink sink_;
  uint64_t done_ = 0;
  uint64_t total_ = 0;
  Status status_;
};

}  // namespace halyard::parameters
