// A watch registers with the semaphores of a fence, and reports when the whole fence is over.
#pragma once

#include <vector>

#include "sync/semaphore.hpp"

namespace halyard::detail {

// An error if any entry's semaphore was inherited through a fork.
Status check_process(std::span<const Timepoint> entries);

// Calls `next` once with what Fence::wait would return, on any thread, a driver's included, or
// before it returns. `next` must not throw. If this throws std::bad_alloc, `next` is never called.
void continue_after(const Fence& fence, std::function<void(const Status&)> next);

class Watch : public std::enable_shared_from_this<Watch> {
 public:
  enum class Mode { all, any };

  Watch() = default;
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;
  virtual ~Watch() = default;

  // Call once. The watch keeps itself alive while any semaphore refers to it.
  void start(std::span<const Timepoint> entries, Mode mode);
  // True if this call came first, so that `settled` will never be called.
  bool cancel();

 protected:
  // Called at most once, on any thread, a driver's included.
  virtual void settled(const Status& outcome) = 0;
  virtual void cancelled() {}

 private:
  struct Entry final : Waiter {
    void resolve(const Status& outcome) override { watch->entry_resolved(outcome); }

    Watch* watch = nullptr;
    std::shared_ptr<SemaphoreState> semaphore;
  };

  void entry_resolved(const Status& outcome);
  void settle(const Status& outcome);
  void unregister();
  void drop_use();

  std::vector<Entry> entries_;
  std::shared_ptr<Watch> self_;
  std::atomic<size_t> uses_ = 0;    // entries that may still be resolved, and start itself
  std::atomic<size_t> needed_ = 0;  // entries to be reached before there is an answer
  std::atomic<bool> decided_ = false;
  ProcessTag process_;
};

}  // namespace halyard::detail
