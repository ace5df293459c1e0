// How an event loop hears of fences: core threads queue numbers, and wake it through an eventfd.
#include <sys/eventfd.h>
#include <unistd.h>

#include <mutex>
#include <system_error>
#include <unordered_map>

#include "objects.hpp"

namespace halyard::python {
namespace {

// The callbacks share it, so the descriptor outlives the last write to it.
class Mailbox {
 public:
  using Letters = std::vector<std::pair<uint64_t, Status>>;

  Mailbox() : fd_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
    if (fd_ < 0) {
      throw Exception(Status(Code::io_error, std::generic_category().message(errno))
                          .with_context("making a descriptor to wake the loop"));
    }
  }
  Mailbox(const Mailbox&) = delete;
  Mailbox& operator=(const Mailbox&) = delete;
  ~Mailbox() { close(fd_); }

  int fd() const { return fd_; }

  void post(uint64_t token, const Status& outcome) {
    std::unique_lock lock(mutex_);
    letters_.emplace_back(token, outcome);
    if (letters_.size() == 1) {
      lock.unlock();
      eventfd_write(fd_, 1);
    }
  }

  // The descriptor is cleared first, so that a letter is never left without a wake-up.
  Letters take() {
    eventfd_t ignored = 0;
    eventfd_read(fd_, &ignored);
    const std::lock_guard lock(mutex_);
    return std::exchange(letters_, {});
  }

 private:
  int fd_;
  std::mutex mutex_;
  Letters letters_;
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

  int fd() const { return mailbox_->fd(); }

  void watch(const Fence& fence, uint64_t token) {
    watches_[token] = fence.on_done(
        [mailbox = mailbox_, token](const Status& outcome) { mailbox->post(token, outcome); });
  }

  void cancel(uint64_t token) {
    if (const auto watch = watches_.extract(token)) {
      watch.mapped().cancel();
    }
  }

  Typed<"list[tuple[int, BaseException | None]]"> take() {
    nb::list outcomes;
    for (const auto& [token, outcome] : mailbox_->take()) {
      if (watches_.erase(token) > 0) {
        outcomes.append(
            nb::make_tuple(token, outcome.ok() ? nb::object(nb::none()) : to_exception(outcome)));
      }
    }
    return {outcomes};
  }

 private:
  std::shared_ptr<Mailbox> mailbox_ = std::make_shared<Mailbox>();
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
