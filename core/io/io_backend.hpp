// An I/O backend makes a proactor's system calls, through io_uring or on threads. Only the
// proactor's own thread uses its backend.
#pragma once

#include "base/chain.hpp"
#include "halyard/status.hpp"

namespace halyard::detail {

// One system call. The attempt and its memory must stay in place until `collect` returns the
// attempt.
struct Attempt : Link<Attempt> {
  enum class Call { read, write, sync, poll };
  static constexpr uint64_t no_offset = UINT64_MAX;

  Call call = Call::poll;
  int fd = -1;
  std::byte* data = nullptr;
  uint32_t length = 0;
  uint32_t events = 0;  // for poll
  uint64_t offset = 0;
  int result = 0;        // the bytes moved or the events seen, or a negated errno
  bool waiting = false;  // private to the backend: `cancel` may take the attempt from a list
};

// A backend keeps attempts in intrusive lists, and never throws. If memory runs out, the attempt
// fails with ENOMEM.
class IoBackend {
 public:
  virtual ~IoBackend() = default;

  virtual const char* name() const = 0;
  virtual void start(Attempt& attempt) = 0;
  // `collect` still returns a cancelled attempt, possibly with its normal result.
  virtual void cancel(Attempt& attempt) = 0;
  // Appends the attempts that have ended to `ended`. If there are none, the call may sleep until
  // the deadline.
  virtual void collect(Deadline deadline, Chain<Attempt>& ended) = 0;
};

Result<std::unique_ptr<IoBackend>> make_uring_backend();
Result<std::unique_ptr<IoBackend>> make_thread_backend();

}  // namespace halyard::detail
