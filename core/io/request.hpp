// One operation of a proactor, which may take many system calls.
#pragma once

#include <functional>
#include <map>
#include <optional>

#include "base/system.hpp"
#include "halyard/driver.h"
#include "hooks/layers.hpp"
#include "io/file.hpp"
#include "io/io_backend.hpp"

namespace halyard::detail {

// Describes one I/O operation. A timer uses only `time`, and a wait for a descriptor only `fd`.
struct IoTask {
  uint32_t kind = HY_IO_TIMER;
  std::shared_ptr<FileState> file;
  std::span<std::byte> bytes;
  uint64_t offset = 0;
  int fd = -1;
  Deadline time;
};

// Once a request is submitted, only the thread that runs it touches it. The exception is
// cancelling, which any thread may do.
class Request : private Attempt {
 public:
  explicit Request(IoTask task) : task_(std::move(task)) {}
  Request(const Request&) = delete;
  Request& operator=(const Request&) = delete;
  virtual ~Request() = default;

 protected:
  // Called once, in a cascade, when the system has stopped using the memory. The call must not
  // block or throw.
  virtual void finished(const Status& outcome) = 0;

 private:
  friend class ProactorState;

  // An entry of the proactor's inbox. Each request embeds its own two, so that cancelling allocates
  // nothing.
  struct Message : Link<Message> {
    std::shared_ptr<Request> request;
  };

  Status check() const;
  // These two return the request's outcome, or nothing if they have set up another attempt to run.
  std::optional<Status> plan_attempt();
  std::optional<Status> review_attempt();
  Status copy_in_memory();
  void begin(uint32_t proactor);
  void finish(const Status& outcome);

  bool moves_bytes() const { return task_.kind == HY_IO_READ || task_.kind == HY_IO_WRITE; }
  void plan_transfer();
  Status ended_early() const;
  std::string activity() const;

  IoTask task_;  // `bytes` and `offset` advance as the transfer proceeds
  uint64_t length_ = task_.bytes.size();
  layers::Activity time_;
  std::atomic<bool> cancelled_ = false;
  bool stream_is_ready_ = false;
  Message start_message_;
  Message cancel_message_;
  std::shared_ptr<Request> self_;  // keeps the request alive while the proactor's thread has it
  std::multimap<Clock::time_point, Request*>::iterator timer_;
};

class CallbackRequest final : public Request {
 public:
  CallbackRequest(IoTask task, std::function<void(const Status&)> callback)
      : Request(std::move(task)), callback_(std::move(callback)) {}

 private:
  void finished(const Status& outcome) override { std::exchange(callback_, nullptr)(outcome); }

  std::function<void(const Status&)> callback_;
};

}  // namespace halyard::detail
