// Conversions between async values and statuses, futures and exceptions.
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

Token Token::from(std::future<void> future) { return detail::from_future(std::move(future)); }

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
