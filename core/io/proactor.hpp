// One NUMA node's I/O thread. All requests pass through that thread, because an io_uring ring
// belongs to one thread, and because the kernel may cancel the requests of a thread that exits.
#pragma once

#include "base/mutex.hpp"
#include "base/process.hpp"
#include "io/request.hpp"

namespace halyard::detail {

class ProactorState {
 public:
  // `node` is an index into Topology::nodes. A proactor lasts for the life of the process.
  static ProactorState& of_node(uint32_t node);

  explicit ProactorState(uint32_t node) : node_(node) {}

  uint32_t node() const { return node_; }
  Result<std::string> backend_name();

  // Neither function throws. If `submit` returns an error, the request's `finished` is not called.
  Status submit(const std::shared_ptr<Request>& request);
  void cancel(const std::shared_ptr<Request>& request);

 private:
  using Message = Request::Message;

  Status ensure_started();
  Status open_backend();
  void send(Message& message, const std::shared_ptr<Request>& request);
  void run();
  void receive(Message& message);
  void proceed(Request& request, const std::optional<Status>& outcome);
  void start_timer(Request& request);
  void fire_timers();

  const uint32_t node_;
  ProcessTag process_;
  Mutex start_mutex_{LockRank::thread_start};
  std::atomic<bool> started_ = false;
  // An eventfd that wakes the thread when the inbox gets a message.
  Descriptor doorbell_;

  Mutex mutex_{LockRank::proactor_inbox};
  Chain<Message> inbox_;
  std::atomic<bool> may_be_asleep_ = false;  // set under the lock

  // Only the proactor's thread uses these, once it has started.
  std::unique_ptr<IoBackend> backend_;
  std::multimap<Clock::time_point, Request*> timers_;
};

}  // namespace halyard::detail
