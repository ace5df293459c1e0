// Lets Halyard's own code reach the state inside a public handle, and wrap a state in a new handle.
#pragma once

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

}  // namespace halyard::detail
