// The I/O backend that needs no io_uring. Blocking calls run on helper threads, and descriptors are
// watched with epoll.
#include <fcntl.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/uio.h>

#include <algorithm>
#include <array>
#include <climits>
#include <map>

#include "base/event_count.hpp"
#include "base/mutex.hpp"
#include "io/io_backend.hpp"
#include "support/descriptor.hpp"

namespace halyard::detail {
namespace {

constexpr size_t max_threads = 64;  // this is also the queue depth that a disk sees
constexpr std::chrono::seconds idle_lifetime{2};

// Transfers on a stream that was ready. Another reader or writer may have come first, and a call
// that then blocked could not be cancelled.
ssize_t move_without_blocking(const Attempt& attempt) {
  const bool reads = attempt.call == Attempt::Call::read;
  const auto call = reads ? preadv2 : pwritev2;
  iovec bytes = {attempt.data, attempt.length};
  const ssize_t result = call(attempt.fd, &bytes, 1, -1, RWF_NOWAIT);
  if (result >= 0 || errno != EOPNOTSUPP) {
    return result;
  }
  bytes.iov_len = reads ? attempt.length : std::min<size_t>(attempt.length, PIPE_BUF);
  return call(attempt.fd, &bytes, 1, -1, 0);
}

int make_call(const Attempt& attempt) {
  const auto offset = static_cast<off_t>(attempt.offset);
  ssize_t result = 0;
  if (attempt.call == Attempt::Call::sync) {
    result = fsync(attempt.fd);
  } else if (attempt.offset == Attempt::no_offset) {
    result = move_without_blocking(attempt);
  } else if (attempt.call == Attempt::Call::read) {
    result = pread(attempt.fd, attempt.data, attempt.length, offset);
  } else {
    result = pwrite(attempt.fd, attempt.data, attempt.length, offset);
  }
  return result < 0 ? -errno : static_cast<int>(result);
}

// Once the backend has started a thread, it is never destroyed, just like its proactor.
class ThreadBackend final : public IoBackend {
 public:
  Status open() {
    epoll_event event = {.events = EPOLLIN, .data = {.ptr = nullptr}};
    if (!epoll_ || !call_ended_ ||
        epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, call_ended_.get(), &event) != 0) {
      return system_error();
    }
    return {};
  }

  const char* name() const override { return "threads"; }

  void start(Attempt& attempt) override {
    if (attempt.call == Attempt::Call::poll) {
      watch(attempt);
      return;
    }
    std::unique_lock lock(mutex_);
    // A new thread inherits the CPU affinity of the proactor's thread.
    if (call_count_ >= idle_ && threads_ < max_threads &&
        Thread().start("halyard-io-call", [this] { make_calls(); }).ok()) {
      ++threads_;
      ++idle_;
    }
    if (threads_ == 0) {
      // No thread can start, so the call is made here. That holds up other I/O, but none of these
      // calls blocks indefinitely.
      lock.unlock();
      end_here(attempt, make_call(attempt));
      return;
    }
    attempt.waiting = true;
    calls_.push_back(attempt);
    ++call_count_;
    lock.unlock();  // first, or the woken thread may spin for the lock on this thread's core
    call_arrived_.notify_one();
  }

  void cancel(Attempt& attempt) override {
    const std::lock_guard lock(mutex_);
    if (!attempt.waiting) {
      return;
    }
    attempt.unlink();
    end_here(attempt, -ECANCELED);
    if (attempt.call != Attempt::Call::poll) {
      --call_count_;
    } else if (auto& entry = *watched_.find({attempt.fd, attempt.events});
               entry.second.attempts.empty()) {
      stop_watching(entry, 0);
    }
  }

  void collect(Deadline deadline, Chain<Attempt>& ended) override {
    if (ended_here_.empty() && !has_passed(deadline)) {
      // This sleeps in ppoll, because the timeout of epoll_wait is in whole milliseconds.
      const int64_t left =
          std::max(std::chrono::nanoseconds(deadline.time() - Clock::now()).count(), 0L);
      const timespec timeout = {left / std::nano::den, left % std::nano::den};
      pollfd any = {epoll_.get(), POLLIN};
      ppoll(&any, 1, deadline.never() ? nullptr : &timeout, nullptr);
    }
    std::array<epoll_event, 64> events;
    const int count = epoll_wait(epoll_.get(), events.data(), events.size(), 0);
    for (const epoll_event& event : std::span(events).first(std::max(count, 0))) {
      if (auto* entry = static_cast<Watches::value_type*>(event.data.ptr)) {
        stop_watching(*entry, static_cast<int>(event.events));
      } else {
        eventfd_t ignored = 0;
        eventfd_read(call_ended_.get(), &ignored);
      }
    }
    const std::lock_guard lock(mutex_);
    ended.append(ended_here_);
    ended.append(ended_elsewhere_);
  }

 private:
  // A watch uses a duplicate of the descriptor, because epoll allows only one set of events for
  // each descriptor number.
  struct Watch {
    Descriptor copy;
    Chain<Attempt> attempts;
  };
  using Watches = std::map<std::pair<int, uint32_t>, Watch>;

  void end_here(Attempt& attempt, int result) {
    attempt.result = result;
    attempt.waiting = false;
    ended_here_.push_back(attempt);
  }

  void watch(Attempt& attempt) try {
    const auto [entry, is_new] = watched_.try_emplace({attempt.fd, attempt.events});
    attempt.waiting = true;
    entry->second.attempts.push_back(attempt);
    if (!is_new) {
      return;
    }
    Descriptor& copy = entry->second.copy = Descriptor(fcntl(attempt.fd, F_DUPFD_CLOEXEC, 0));
    epoll_event event = {.events = attempt.events, .data = {.ptr = &*entry}};
    if (!copy || epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, copy.get(), &event) != 0) {
      // epoll refuses regular files with EPERM, and those are always ready.
      stop_watching(*entry, errno == EPERM ? static_cast<int>(attempt.events) : -errno);
    }
  } catch (const std::bad_alloc&) {
    end_here(attempt, -ENOMEM);
  }

  void stop_watching(Watches::value_type& entry, int result) {
    epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, entry.second.copy.get(), nullptr);
    while (!entry.second.attempts.empty()) {
      end_here(entry.second.attempts.pop_front(), result);
    }
    watched_.erase(Watches::key_type(entry.first));
  }

  void make_calls() {
    std::unique_lock lock(mutex_);
    while (call_arrived_.wait_until(lock, idle_lifetime, [this] { return !calls_.empty(); })) {
      Attempt& attempt = calls_.pop_front();
      attempt.waiting = false;
      --call_count_;
      --idle_;
      lock.unlock();
      attempt.result = make_call(attempt);
      lock.lock();
      ++idle_;
      const bool is_first = ended_elsewhere_.empty();
      ended_elsewhere_.push_back(attempt);
      if (is_first) {
        lock.unlock();  // as in `start`
        eventfd_write(call_ended_.get(), 1);
        lock.lock();
      }
    }
    --idle_;
    --threads_;
  }

  Descriptor epoll_{epoll_create1(EPOLL_CLOEXEC)};
  Descriptor call_ended_{eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
  Watches watched_;
  Chain<Attempt> ended_here_;

  Mutex mutex_{LockRank::io_threads};  // guards the members below
  EventCount call_arrived_;
  Chain<Attempt> calls_;
  size_t call_count_ = 0;
  Chain<Attempt> ended_elsewhere_;
  size_t threads_ = 0;
  size_t idle_ = 0;
};

}  // namespace

Result<std::unique_ptr<IoBackend>> make_thread_backend() {
  auto backend = std::make_unique<ThreadBackend>();
  HALYARD_TRY(backend->open().with_context("setting up threads for I/O"));
  return std::unique_ptr<IoBackend>(std::move(backend));
}

}  // namespace halyard::detail
