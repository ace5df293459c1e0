#include <fcntl.h>
#include <liburing.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <thread>

#include "base/log.hpp"
#include "base/system.hpp"
#include "io/io_backend.hpp"
#include "support/descriptor.hpp"

namespace halyard::detail {
namespace {

constexpr unsigned most_entries = 256;
constexpr unsigned fewest_entries = 2;
// The kernel copies cached bytes on the submitting thread. Longer transfers are sent to the
// kernel's workers instead.
constexpr uint32_t longest_inline = 64 << 10;

class UringBackend final : public IoBackend {
 public:
  UringBackend() = default;
  UringBackend(const UringBackend&) = delete;
  UringBackend& operator=(const UringBackend&) = delete;
  ~UringBackend() override {
    if (open_) {
      io_uring_queue_exit(&ring_);
    }
  }

  Status open() {
    HALYARD_TRY(set_up_ring());
    // Without NODROP, completions are lost when more are due than the ring holds.
    if (!(ring_.features & IORING_FEAT_NODROP) || !has_opcodes()) {
      return {Code::unsupported, "this kernel's io_uring lacks operations that are needed"};
    }
    HALYARD_TRY(try_one_read());
    // The kernel's workers do not inherit this thread's CPU affinity. If the kernel refuses this
    // call, they stay unbound.
    if (cpu_set_t cpus; sched_getaffinity(0, sizeof(cpus), &cpus) == 0) {
      io_uring_register_iowq_aff(&ring_, sizeof(cpus), &cpus);
    }
    return {};
  }

  const char* name() const override { return "uring"; }
  void start(Attempt& attempt) override { backlog_.push_back(attempt); }

  void cancel(Attempt& attempt) override {
    if (attempt.linked()) {
      attempt.unlink();
      attempt.result = -ECANCELED;
      withdrawn_.push_back(attempt);
    } else {
      to_cancel_.push_back(attempt);
    }
  }

  void collect(Deadline deadline, Chain<Attempt>& ended) override {
    const auto has_backlog = [this] { return !to_cancel_.empty() || !backlog_.empty(); };
    // A cancellation names its attempt by address. Cancellations enter the ring first, so none can
    // hit a later attempt at the same address.
    while (has_backlog() && io_uring_sq_space_left(&ring_) > reserved_entries) {
      const bool cancels = !to_cancel_.empty();
      prepare(*io_uring_get_sqe(&ring_), {&(cancels ? to_cancel_ : backlog_).pop_front(), cancels});
    }
    ended.append(withdrawn_);
    // EINTR, EAGAIN, EBUSY and a partial submission all leave the entries in the ring. The next
    // call submits them, after reaping completions has made room.
    int result = 0;
    if (has_backlog() || !ended.empty() || has_passed(deadline)) {
      result = io_uring_submit_and_get_events(&ring_);
    } else if (deadline.never()) {
      result = io_uring_submit_and_wait(&ring_, 1);
    } else {
      const int64_t left =
          std::max(std::chrono::nanoseconds(deadline.time() - Clock::now()).count(), 0L);
      __kernel_timespec timeout = {left / std::nano::den, left % std::nano::den};
      io_uring_cqe* unused = nullptr;
      result = io_uring_submit_and_wait_timeout(&ring_, &unused, 1, &timeout, nullptr);
    }
    if (result < 0 && result != -EINTR && result != -EAGAIN && result != -EBUSY &&
        result != -ETIME) {
      // The kernel may still be using the requests' memory, so the requests cannot be failed.
      log(std::exchange(stalled_, true) ? LogLevel::debug : LogLevel::error,
          "host I/O has stalled, as io_uring is now refused ({}): set HALYARD_IO=threads",
          system_error(-result).cause());
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
    }
    for (io_uring_cqe* completion = nullptr; io_uring_peek_cqe(&ring_, &completion) == 0;) {
      if (auto* attempt = static_cast<Attempt*>(io_uring_cqe_get_data(completion))) {
        attempt->result = completion->res;
        if (attempt->linked()) {
          attempt->unlink();  // the attempt ended before its cancellation was submitted
        }
        ended.push_back(*attempt);
      }
      io_uring_cqe_seen(&ring_, completion);
    }
  }

 private:
  // Before Linux 5.11, liburing needs an entry of its own for a timeout.
  static constexpr unsigned reserved_entries = 1;

  struct Entry {
    Attempt* attempt;
    bool cancels;
  };

  Status set_up_ring() {
    int result = 0;
    for (const unsigned flags : {IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN, 0U}) {
      // Rings count towards the user's limit of locked memory.
      unsigned entries = most_entries;
      do {
        result = io_uring_queue_init(entries, &ring_, flags);
        entries /= 2;
      } while (result == -ENOMEM && entries >= fewest_entries);
      if (result == 0) {
        open_ = true;
        return {};
      }
    }
    return system_error(-result).with_context("setting up io_uring");
  }

  bool has_opcodes() {
    const std::unique_ptr<io_uring_probe, void (*)(io_uring_probe*)> probe(
        io_uring_get_probe_ring(&ring_), io_uring_free_probe);
    return probe && std::ranges::all_of(
                        std::array{IORING_OP_READ, IORING_OP_WRITE, IORING_OP_FSYNC,
                                   IORING_OP_POLL_ADD, IORING_OP_ASYNC_CANCEL},
                        [&](int opcode) { return io_uring_opcode_supported(probe.get(), opcode); });
  }

  // Checks that the ring works, because a sandbox may allow creating a ring and then refuse to run
  // it.
  Status try_one_read() {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) {
      return system_error();
    }
    const Descriptor source(ends[0]);
    const Descriptor sink(ends[1]);
    Attempt attempt = {{}, Attempt::Call::read, source.get(), &trial_byte_, 1,
                       0,  Attempt::no_offset};
    prepare(*io_uring_get_sqe(&ring_), {&attempt, false});
    int result = write(sink.get(), "x", 1) == 1 ? io_uring_submit(&ring_) : -errno;
    if (result == 1) {
      __kernel_timespec patience = {.tv_sec = 5};
      io_uring_cqe* completion = nullptr;
      result = io_uring_wait_cqe_timeout(&ring_, &completion, &patience);
      if (result == 0) {
        result = completion->res;
        io_uring_cqe_seen(&ring_, completion);
      }
    }
    return result == 1 ? Status()
                       : system_error(result < 0 ? -result : EIO).with_context("trying io_uring");
  }

  static void prepare(io_uring_sqe& entry, Entry work) {
    if (work.cancels) {
      io_uring_prep_cancel(&entry, work.attempt, 0);
      io_uring_sqe_set_data(&entry, nullptr);
      return;
    }
    const Attempt& attempt = *work.attempt;
    switch (attempt.call) {
      case Attempt::Call::read:
        io_uring_prep_read(&entry, attempt.fd, attempt.data, attempt.length, attempt.offset);
        break;
      case Attempt::Call::write:
        io_uring_prep_write(&entry, attempt.fd, attempt.data, attempt.length, attempt.offset);
        break;
      case Attempt::Call::sync:
        io_uring_prep_fsync(&entry, attempt.fd, 0);
        break;
      case Attempt::Call::poll:
        io_uring_prep_poll_add(&entry, attempt.fd, attempt.events);
        break;
    }
    if (attempt.length > longest_inline && attempt.offset != Attempt::no_offset) {
      io_uring_sqe_set_flags(&entry, IOSQE_ASYNC);
    }
    io_uring_sqe_set_data(&entry, work.attempt);
  }

  io_uring ring_{};
  bool open_ = false;
  bool stalled_ = false;
  Chain<Attempt> backlog_;                             // not in the ring yet
  Chain<Attempt> to_cancel_;                           // in the kernel, and to be cancelled
  Chain<Attempt> withdrawn_;                           // cancelled before they reached the ring
  static inline thread_local std::byte trial_byte_{};  // outlives a trial read that never ends
};

}  // namespace

Result<std::unique_ptr<IoBackend>> make_uring_backend() {
  auto backend = std::make_unique<UringBackend>();
  HALYARD_TRY(backend->open());
  return std::unique_ptr<IoBackend>(std::move(backend));
}

}  // namespace halyard::detail
