// Turns a C++ class into a layer that watches events and never makes them fail.
#pragma once

#include <algorithm>
#include <array>
#include <functional>
#include <memory>
#include <mutex>
#include <string_view>
#include <utility>

#include "halyard/driver.hpp"
#include "halyard/layer.h"

namespace halyard::plugin {

// Carries an error that the core made. A plugin cannot read such an error, only return it.
struct CoreError {
  hy_status status;
};

// Reads an option whose value is a number, or true or false. It throws if the value is malformed.
inline uint64_t number_option(const hy_layer_options& options, const char* key, uint64_t max,
                              uint64_t otherwise) {
  if (hy_status status = options.number(&options, key, max, &otherwise); status != HY_OK) {
    throw CoreError{status};
  }
  return otherwise;
}

// `Watcher` is constructed from the layer's options. Its `table` returns the hooks, and its
// `finish` runs when the layer is detached. If a hook throws, the watcher gets no further events
// and the error is reported at detaching; the application goes on. That error calls the layer
// `Watcher::name`.
template <class Watcher>
class Adapter {
 public:
  static hy_status create(const hy_layer_options* options, const hy_layer** layer) {
    return status_of([&] { *layer = &(new Adapter(*options))->table_; });
  }

  // `notify` and `allow` call the method under one lock, so a watcher needs no lock of its own.
  // `allow` is for hooks that return a status, and always lets the event proceed.
  template <auto method, class... Arguments>
  static void notify(void* context, Arguments... arguments) {
    auto& self = *static_cast<Adapter*>(context);
    const std::lock_guard lock(self.mutex_);
    if (self.failure_ == HY_OK) {
      self.failure_ = status_of([&] { std::invoke(method, self.watcher_, arguments...); });
    }
  }

  template <auto method, class... Arguments>
  static hy_status allow(void* context, Arguments... arguments) {
    notify<method>(context, arguments...);
    return HY_OK;
  }

  // As `notify`, but without the lock, for a method that does its own locking.
  template <auto method, class... Arguments>
  static void notify_concurrently(void* context, Arguments... arguments) {
    auto& self = *static_cast<Adapter*>(context);
    if (hy_status failure = status_of([&] { (self.watcher_.*method)(arguments...); })) {
      const std::lock_guard lock(self.mutex_);
      host->discard(std::exchange(self.failure_, failure));
    }
  }

 private:
  explicit Adapter(const hy_layer_options& options) : watcher_(options), table_(watcher_.table()) {
    table_.size = sizeof(hy_layer);
    table_.version = HY_LAYER_VERSION;
    table_.self = this;
    table_.detached = detached;
  }

  static hy_status detached(void* context) {
    const std::unique_ptr<Adapter> self(static_cast<Adapter*>(context));
    return self->failure_ != HY_OK ? self->failure_ : status_of([&] { self->watcher_.finish(); });
  }

  // Such as "trace layer". It is a constant, since reporting a lack of memory must need none.
  static constexpr std::array<char, 32> subject = [] {
    std::array<char, 32> text{};
    const auto end = std::ranges::copy(std::string_view(Watcher::name), text.begin()).out;
    std::ranges::copy(" layer", end);
    return text;
  }();

  template <class Function>
  static hy_status status_of(const Function& function) noexcept {
    hy_status from_core = HY_OK;
    const hy_status thrown = guarded(
        [&] {
          try {
            function();
          } catch (const CoreError& error) {
            from_core = error.status;
          }
        },
        subject.data());
    return thrown != HY_OK ? thrown : from_core;
  }

  std::mutex mutex_;
  hy_status failure_ = HY_OK;
  Watcher watcher_;
  hy_layer table_;
};

}  // namespace halyard::plugin
