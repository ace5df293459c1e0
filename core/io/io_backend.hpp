// Makes a proactor's system calls, through io_uring or on threads. Only the proactor's own thread
// uses its backend.
#pragma once

#include "base/chain.hpp"
#include "halyard/status.hpp"

namespace halyard::detail {

// One system call. It and its memory stay in place until the backend gives it back.
struct Attempt : Link<Attempt> {
  enum class Call { read, write, sync, poll };
  static constexpr uint64_t no_offset = UINT64_MAX;

  Call call = Call::poll;
  int fd = -1;
  std::byte* data = nullptr;
  uint32_t length = 0;
  uint32_t events = 0;  // for poll
  uint64_t offset = 0;
  int result = 0;        // bytes or events, or an errno negated
  bool waiting = false;  // the backend's own: it is in a list from which `cancel` may take it
};

// Its lists run through the attempts, and it never throws: an attempt fails with ENOMEM instead.
class IoBackend {
 public:
  virtual ~IoBackend() = default;

  virtual const char* name() const = 0;
  virtual void start(Attempt& attempt) = 0;
  // The attempt still comes back, perhaps with its own result.
  virtual void cancel(Attempt& attempt) = 0;
  // Appends the attempts that have ended. If there is none it may sleep until the deadline.
  virtual void collect(Deadline deadline, Chain<Attempt>& ended) = 0;
};

Result<std::unique_ptr<IoBackend>> make_uring_backend();
Result<std::unique_ptr<IoBackend>> make_thread_backend();

}  // namespace halyard::detail
