#include "io/proactor.hpp"

#include <poll.h>
#include <sys/eventfd.h>

#include <deque>
#include <future>

#include "base/log.hpp"
#include "threads/callback_pool.hpp"
#include "threads/cascade.hpp"
#include "threads/topology.hpp"

namespace halyard::detail {
namespace {

struct ProactorPool {
  ProactorPool() {
    for (uint32_t node = 0; node < topology().nodes().size(); ++node) {
      proactors.emplace_back(node);
    }
  }

  std::deque<ProactorState> proactors;
};

Result<std::unique_ptr<IoBackend>> choose_backend() {
  const char* variable = std::getenv("HALYARD_IO");
  const std::string_view choice = variable ? variable : "";
  if (choice == "threads") {
    return make_thread_backend();
  }
  if (!choice.empty() && choice != "uring") {
    return error(Code::invalid_argument, "HALYARD_IO is '{}', but must be uring or threads",
                 choice);
  }
  Result<std::unique_ptr<IoBackend>> uring = make_uring_backend();
  if (uring.ok()) {
    return uring;
  }
  if (!choice.empty()) {
    return error(Code::unavailable, "HALYARD_IO is uring, which is refused: {}",
                 uring.status().message());
  }
  log(LogLevel::info, "I/O runs on threads: {}", uring.status().message());
  return make_thread_backend();
}

}  // namespace

ProactorState& ProactorState::of_node(uint32_t node) {
  return per_process<ProactorPool>().proactors[node];
}

Result<std::string> ProactorState::backend_name() try {
  HALYARD_TRY(ensure_started());
  return std::string(backend_->name());
} catch (const std::bad_alloc&) {
  return Status::out_of_host_memory();
}

// If starting fails, for example because descriptors have run out, the next use tries again.
Status ProactorState::ensure_started() {
  HALYARD_TRY(process_.check("proactor"));
  if (started_.load(std::memory_order_acquire)) {
    return {};
  }
  const std::lock_guard lock(start_mutex_);
  if (started_) {
    return {};
  }
  const auto opened = std::make_shared<std::promise<Status>>();
  std::future<Status> outcome = opened->get_future();
  HALYARD_TRY(Thread().start("halyard-io", [this, opened] {
    const Status status = open_backend();
    opened->set_value(status);
    if (status.ok()) {
      run();
    }
  }));
  HALYARD_TRY(outcome.get());
  started_ = true;
  return {};
}

Status ProactorState::open_backend() try {
  // No memory policy is set, because every thread that this thread starts would inherit it.
  topology().bind_thread(topology().io_place(node_).cpus);
  doorbell_ = Descriptor(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  if (!doorbell_) {
    return system_error().with_context("starting host I/O");
  }
  HALYARD_ASSIGN(backend_, choose_backend());
  return {};
} catch (const std::bad_alloc&) {
  return Status::out_of_host_memory();
}

Status ProactorState::submit(const std::shared_ptr<Request>& request) try {
  HALYARD_TRY(request->check());
  request->begin(node_);
  if (request->task_.file && request->task_.file->in_memory()) {
    // A file in memory needs a plain copy, which would hold up all other I/O on the proactor's
    // thread. So a callback thread does the copy.
    post_callback([request] {
      const Status outcome = request->copy_in_memory();
      const Cascade cascade;
      request->finish(outcome);
    });
    return {};
  }
  HALYARD_TRY(ensure_started());
  send(request->start_message_, request);
  return {};
} catch (const std::bad_alloc&) {
  return Status::out_of_host_memory();
}

void ProactorState::cancel(const std::shared_ptr<Request>& request) {
  if (!process_.inherited() && !request->cancelled_.exchange(true) && started_) {
    send(request->cancel_message_, request);
  }
}

void ProactorState::send(Message& message, const std::shared_ptr<Request>& request) {
  message.request = request;
  std::unique_lock lock(mutex_);
  inbox_.push_back(message);
  if (may_be_asleep_.exchange(false, std::memory_order_relaxed)) {
    lock.unlock();
    eventfd_write(doorbell_.get(), 1);
  }
}

void ProactorState::run() {
  Attempt ring = {.call = Attempt::Call::poll, .fd = doorbell_.get(), .events = POLLIN};
  backend_->start(ring);
  Chain<Message> messages;
  Chain<Attempt> ended;
  for (;;) {
    std::unique_lock lock(mutex_);
    messages.append(inbox_);
    may_be_asleep_.store(messages.empty(), std::memory_order_relaxed);
    lock.unlock();

    // With this origin, the work that a completion releases does not run kernels on this thread.
    const Cascade cascade(Cascade::Origin::driver);
    Deadline wake = timers_.empty() ? Deadline() : timers_.begin()->first;
    while (!messages.empty()) {
      receive(messages.pop_front());
      wake = Clock::time_point::min();
    }
    backend_->collect(wake, ended);
    may_be_asleep_.store(false, std::memory_order_relaxed);

    while (!ended.empty()) {
      Attempt* attempt = &ended.pop_front();
      if (attempt == &ring) {
        eventfd_t ignored = 0;
        eventfd_read(doorbell_.get(), &ignored);
        backend_->start(ring);
      } else {
        auto& request = static_cast<Request&>(*attempt);
        proceed(request, request.review_attempt());
      }
    }
    fire_timers();
  }
}

void ProactorState::receive(Message& message) {
  const std::shared_ptr<Request> held = std::move(message.request);
  Request& request = *held;
  const bool is_timer = request.task_.kind == HY_IO_TIMER;
  if (&message == &request.start_message_) {
    request.self_ = held;
    if (is_timer && !request.cancelled_) {
      start_timer(request);
    } else {
      proceed(request, request.plan_attempt());
    }
  } else if (request.self_ && is_timer) {
    timers_.erase(request.timer_);
    proceed(request, request.plan_attempt());
  } else if (request.self_) {
    backend_->cancel(request);
  }
}

void ProactorState::proceed(Request& request, const std::optional<Status>& outcome) {
  if (outcome) {
    std::exchange(request.self_, nullptr)->finish(*outcome);
  } else {
    backend_->start(request);
  }
}

void ProactorState::start_timer(Request& request) try {
  request.timer_ = timers_.emplace(request.task_.time.time(), &request);
} catch (const std::bad_alloc&) {
  proceed(request, Status::out_of_host_memory());
}

void ProactorState::fire_timers() {
  while (!timers_.empty() && timers_.begin()->first <= Clock::now()) {
    proceed(*timers_.extract(timers_.begin()).mapped(), Status());
  }
}

}  // namespace halyard::detail
