#include "sync/watch.hpp"

namespace halyard::detail {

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
  HALYARD_ASSERT(entries_.empty(), "a watch starts once");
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
        producer->work->expedite();
      }
    });
    if (pending) {
      entry.semaphore->show_interest(entry.value, Interest::waits);
    } else {
      entry_resolved(entry.semaphore->reached(entry.value) ? Status() : entry.semaphore->failure());
    }
  }
  // A thread that settled or cancelled the watch meanwhile could not remove the entries that were
  // added after that.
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

}  // namespace halyard::detail
