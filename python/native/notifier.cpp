// How an event loop hears of fences: core threads queue numbers, and wake it through an eventfd.
#include <sys/eventfd.h>
#include <unistd.h>

#include <mutex>
#include <system_error>
#include <unordered_map>

#include "objects.hpp"

namespace halyard::python {
namespace {

// The outcomes of fences, with an eventfd that is readable while there are any. The fences'
// callbacks share ownership, so the descriptor outlives the last write to it.
class OutcomeQueue {
 public:
  using Outcomes = std::vector<std::pair<uint64_t, Status>>;

  OutcomeQueue() : fd_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
    if (fd_ < 0) {
      throw Exception(Status(Code::io_error, std::generic_category().message(errno))
                          .with_context("making a descriptor to wake the loop"));
    }
  }
  OutcomeQueue(const OutcomeQueue&) = delete;
  OutcomeQueue& operator=(const OutcomeQueue&) = delete;
  ~OutcomeQueue() { close(fd_); }

  int fd() const { return fd_; }

  void post(uint64_t token, const Status& outcome) {
    std::unique_lock lock(mutex_);
    outcomes_.emplace_back(token, outcome);
    if (outcomes_.size() == 1) {
      lock.unlock();
      eventfd_write(fd_, 1);
    }
  }

  // The descriptor is cleared first, so that no outcome is left without a wake-up.
  Outcomes take() {
    eventfd_t ignored = 0;
    eventfd_read(fd_, &ignored);
    const std::lock_guard lock(mutex_);
    return std::exchange(outcomes_, {});
  }

 private:
  int fd_;
  std::mutex mutex_;
  Outcomes outcomes_;
};

// The GIL guards it.
class Notifier {
 public:
  Notifier() = default;
  Notifier(const Notifier&) = delete;
  Notifier& operator=(const Notifier&) = delete;
  ~Notifier() {
    for (const auto& [token, subscription] : watches_) {
      subscription.cancel();
    }
  }

  int fd() const { return queue_->fd(); }

  void watch(const Fence& fence, uint64_t token) {
    watches_[token] = fence.on_done(
        [queue = queue_, token](const Status& outcome) { queue->post(token, outcome); });
  }

  void cancel(uint64_t token) {
    if (const auto watch = watches_.extract(token)) {
      watch.mapped().cancel();
    }
  }

  Typed<"list[tuple[int, BaseException | None]]"> take() {
    nb::list outcomes;
    for (const auto& [token, outcome] : queue_->take()) {
      if (watches_.erase(token) > 0) {
        outcomes.append(
            nb::make_tuple(token, outcome.ok() ? nb::object(nb::none()) : to_exception(outcome)));
      }
    }
    return {outcomes};
  }

 private:
  std::shared_ptr<OutcomeQueue> queue_ = std::make_shared<OutcomeQueue>();
  std::unordered_map<uint64_t, Subscription> watches_;
};

}  // namespace

void bind_notifier(nb::module_& module) {
  nb::class_<Notifier>(module, "Notifier", "Turns readable when a fence that it watches ends.")
      .def(nb::init<>())
      .def("fileno", &Notifier::fd)
      .def("watch", &Notifier::watch, "fence"_a, "token"_a)
      .def("cancel", &Notifier::cancel, "token"_a)
      .def("take", &Notifier::take, "The tokens of the fences that ended, with their failures.");
}

}  // namespace halyard::python
