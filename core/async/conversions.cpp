// Between async values and statuses, fences, futures and exceptions.
#include "async/task_pool.hpp"
#include "base/system.hpp"
#include "halyard/async.hpp"
#include "support/error.hpp"
#include "threads/topology.hpp"

namespace halyard {

using detail::AsyncAccess;

Token Token::from(const Status& outcome) {
  Token token = create();
  AsyncAccess::offer(token, outcome);
  return token;
}

Token Token::from(const Fence& fence) {
  if (const Result<bool> reached = fence.query(); !reached.ok() || *reached) {
    return from(reached.status());
  }
  Token token = create();
  // Through the callback pool, which keeps the token's listeners off a driver's thread.
  try {
    fence.on_done([token](const Status& outcome) { AsyncAccess::offer(token, outcome); });
  } catch (const Exception& no_thread) {
    AsyncAccess::offer(token, no_thread.status());
  }
  return token;
}

Token Token::from(std::future<void> future) { return detail::from_future(std::move(future)); }

Completion::operator Fence() const {
  const Result<bool> available = query();
  // Even then it has an entry, so that it counts in wait_any.
  const Semaphore semaphore = Semaphore::create(available.ok() && *available ? 1 : 0);
  if (!available.ok()) {
    semaphore.fail(available.status());
  } else if (!*available) {
    detail::listen(*this, [semaphore](const Completion& source) {
      if (const Status outcome = detail::read(source); outcome.ok()) {
        std::ignore = semaphore.signal(1);  // fails only if the fence's holder came first
      } else {
        semaphore.fail(outcome);
      }
    });
  }
  return semaphore.at(1);
}

namespace detail {

Status AsyncAccess::start_thread(Task task) try {
  return Thread().start("halyard-future", [task = std::make_shared<Task>(std::move(task))] {
    topology().unbind_thread();
    task->run();
  });
} catch (const std::bad_alloc&) {
  return Status::out_of_host_memory();
}

Status AsyncAccess::current_exception() {
  const Status status = detail::guarded([]() -> Status { throw; });
  return status.ok() ? error(Code::aborted, "an exception with an ok status was thrown") : status;
}

Status AsyncAccess::dropped_task() { return why_task_is_dropped(); }

}  // namespace detail
}  // namespace halyard
