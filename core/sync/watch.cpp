#include "sync/watch.hpp"

#include <sys/eventfd.h>

#include "base/log.hpp"
#include "plugins/layers.hpp"
#include "schedule/demand.hpp"
#include "support/descriptor.hpp"
#include "threads/callback_pool.hpp"

namespace halyard {
namespace detail {

Status check_process(std::span<const Timepoint> entries) {
  for (const Timepoint& entry : entries) {
    HALYARD_TRY(semaphore_of(entry).check_process());
  }
  return {};
}

namespace {

class ContinuationWatch final : public Watch {
 public:
  explicit ContinuationWatch(std::function<void(const Status&)> next) : next_(std::move(next)) {}

 private:
  void settled(const Status& outcome) override { std::exchange(next_, nullptr)(outcome); }

  std::function<void(const Status&)> next_;
};

}  // namespace

void continue_after(const Fence& fence, std::function<void(const Status&)> next) {
  std::make_shared<ContinuationWatch>(std::move(next))->start(fence.timepoints(), Watch::Mode::all);
}

void Watch::start(std::span<const Timepoint> entries, Mode mode) {
  if (const Status usable = check_process(entries); !usable.ok() || entries.empty()) {
    settle(usable);
    return;
  }
  entries_.resize(entries.size());
  for (size_t i = 0; i < entries.size(); ++i) {
    entries_[i].watch = this;
    entries_[i].semaphore = Access::state(entries[i].semaphore);
    entries_[i].value = entries[i].value;
  }
  self_ = shared_from_this();
  uses_ = entries.size() + 1;
  needed_ = mode == Mode::all ? entries.size() : 1;

  for (Entry& entry : entries_) {
    const bool pending = entry.semaphore->add_waiter(entry, [](const Producer* producer) {
      if (producer) {
        producer->operation->expedite();
      }
    });
    if (pending) {
      show_interest(*entry.semaphore, entry.value, Interest::waits);
    } else {
      entry_resolved(entry.semaphore->reached(entry.value) ? Status() : entry.semaphore->failure());
    }
  }
  // Whoever decided meanwhile could not remove the entries that were added later.
  if (decided_) {
    unregister();
  }
  drop_use();
}

bool Watch::cancel() {
  if (process_.inherited() || decided_.exchange(true)) {
    return false;
  }
  unregister();
  cancelled();
  return true;
}

void Watch::entry_resolved(const Status& outcome) {
  if (!outcome.ok() || needed_.fetch_sub(1) == 1) {
    settle(outcome);
  }
  drop_use();
}

void Watch::settle(const Status& outcome) {
  if (!decided_.exchange(true)) {
    settled(outcome);
    unregister();
  }
}

void Watch::unregister() {
  for (Entry& entry : entries_) {
    if (entry.semaphore->remove_waiter(entry)) {
      drop_use();
    }
  }
}

void Watch::drop_use() {
  if (uses_.fetch_sub(1) == 1) {
    const std::shared_ptr<Watch> last = std::move(self_);
  }
}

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
    const Status status = detail::guarded([&] {
      callback(outcome_);
      return Status();
    });
    log_failure(LogLevel::warning, status, "a fence's callback threw an exception");
  }

  bool needs_supervisor() const override { return true; }
  void cancelled() override { callback_ = nullptr; }

  std::function<void(const Status&)> callback_;
  Status outcome_;
  std::shared_ptr<Watch> posted_;  // itself, until it is called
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
  // Later, nobody could be told that the callback has no thread.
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
