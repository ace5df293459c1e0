// Turns a C++ class into a layer that only watches.
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <utility>

#include "halyard/driver.hpp"
#include "halyard/layer.h"

namespace halyard::plugin {

// Carries an error of the core's, which only the core can read.
struct Refusal {
  hy_status status;
};

// The value of an option that is a number, or true or false.
inline uint64_t number_option(const hy_layer_options& options, const char* key, uint64_t max,
                              uint64_t otherwise) {
  if (hy_status refusal = options.number(&options, key, max, &otherwise); refusal != HY_OK) {
    throw Refusal{refusal};
  }
  return otherwise;
}

// `Watcher` is made from the options, names its hooks in `table`, and ends with `finish`. If a hook
// throws, the watcher sees nothing more and its detaching fails, while the application goes on.
template <class Watcher>
class Adapter {
 public:
  static hy_status create(const hy_layer_options* options, const hy_layer** layer) {
    return status_of([&] { *layer = &(new Adapter(*options))->table_; });
  }

  // Calls of these two never overlap. `method` may also be a function of the watcher.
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

  // For a method that does its own locking.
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

  template <class Function>
  static hy_status status_of(const Function& function) noexcept {
    try {
      function();
      return HY_OK;
    } catch (const Refusal& refusal) {
      return refusal.status;
    } catch (const Error& error) {
      return error.status();
    } catch (const std::bad_alloc&) {
      return host->error(HY_OUT_OF_MEMORY, "the %s layer ran out of host memory", Watcher::name);
    } catch (const std::exception& error) {
      return host->error(HY_INTERNAL, "the %s layer failed: %s", Watcher::name, error.what());
    }
  }

  std::mutex mutex_;
  hy_status failure_ = HY_OK;
  Watcher watcher_;
  hy_layer table_;
};

}  // namespace halyard::plugin
