// Tells the application that a fence is over, through a callback or a descriptor.
#include <sys/eventfd.h>

#include "base/log.hpp"
#include "hooks/layers.hpp"
#include "support/descriptor.hpp"
#include "sync/layer_events.hpp"
#include "sync/watch.hpp"
#include "threads/callback_pool.hpp"

namespace halyard {
namespace detail {
namespace {

class CallbackWatch final : public Watch, private Callback {
 public:
  explicit CallbackWatch(std::function<void(const Status&)> callback)
      : callback_(std::move(callback)) {}

 private:
  void settled(const Status& outcome) override {
    outcome_ = outcome;
    posted_ = shared_from_this();
    post_callback(*this);
  }

  void call() override {
    const std::shared_ptr<Watch> self = std::move(posted_);
    const auto callback = std::exchange(callback_, nullptr);
    log_exceptions(LogLevel::warning, "a fence's callback threw an exception",
                   [&] { callback(outcome_); });
  }

  bool needs_supervisor() const override { return true; }
  void cancelled() override { callback_ = nullptr; }

  std::function<void(const Status&)> callback_;
  Status outcome_;
  std::shared_ptr<Watch> posted_;  // keeps this watch alive from the post until the call
};

class EventWatch final : public Watch {
 public:
  EventWatch(Descriptor event, const Fence& fence)
      : event_(std::move(event)), observed_(layers::active() ? fence : Fence()) {}

  int fd() const { return event_.get(); }

 private:
  void settled(const Status& outcome) override {
    if (!observed_.empty()) {
      layers::observed(observed_.timepoints(), outcome);
    }
    eventfd_write(fd(), 1);
  }

  Descriptor event_;
  Fence observed_;  // empty with no layer
};

}  // namespace

// The application's share of an EventWatch, which a signalling thread may still be writing to.
class DescriptorWatch {
 public:
  DescriptorWatch(Descriptor event, const Fence& fence)
      : watch(std::make_shared<EventWatch>(std::move(event), fence)) {}
  DescriptorWatch(const DescriptorWatch&) = delete;
  DescriptorWatch& operator=(const DescriptorWatch&) = delete;
  ~DescriptorWatch() { watch->cancel(); }

  const std::shared_ptr<EventWatch> watch;
};

}  // namespace detail

using detail::Access;

Subscription Fence::on_done(std::function<void(const Status&)> callback) const {
  if (!callback) {
    return {};
  }
  // The thread starts now, while a failure can still be reported to the caller.
  detail::start_callback_supervisor().check();
  if (detail::layers::active()) {
    callback = [fence = *this, inner = std::move(callback)](const Status& outcome) {
      detail::layers::observed(fence.timepoints(), outcome);
      inner(outcome);
    };
  }
  auto watch = std::make_shared<detail::CallbackWatch>(std::move(callback));
  watch->start(timepoints(), detail::Watch::Mode::all);
  return Access::wrap<Subscription>(std::move(watch));
}

bool Subscription::cancel() const {
  // A copy, because the callback may own this handle.
  const auto watch = Access::state(*this);  // NOLINT(performance-unnecessary-copy-initialization)
  return watch && watch->cancel();
}

Result<FenceDescriptor> Fence::export_descriptor() const try {
  detail::Descriptor event(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  if (!event) {
    return detail::system_error().with_context("making a descriptor for the fence");
  }
  auto descriptor = std::make_shared<detail::DescriptorWatch>(std::move(event), *this);
  descriptor->watch->start(timepoints(), detail::Watch::Mode::all);
  return Access::wrap<FenceDescriptor>(std::move(descriptor));
} catch (const std::bad_alloc&) {
  return Status::out_of_host_memory();
}

int FenceDescriptor::fd() const { return *this ? Access::state(*this)->watch->fd() : -1; }

}  // namespace halyard
