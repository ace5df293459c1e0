// The core's way into the public handles.
#pragma once

#include <atomic>

#include "halyard/base.hpp"

namespace halyard::detail {

struct Access {
  template <class State>
  static const std::shared_ptr<State>& state(const Handle<State>& handle) {
    return handle.state_;
  }

  template <class Public, class State>
  static Public wrap(std::shared_ptr<State> state) {
    Public handle;
    handle.state_ = std::move(state);
    return handle;
  }
};

// For the objects that layers tell apart.
inline uint64_t next_id() {
  static std::atomic<uint64_t> last = 0;
  return last.fetch_add(1, std::memory_order_relaxed) + 1;
}

}  // namespace halyard::detail
