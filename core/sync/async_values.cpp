// Conversions between fences and async values.
#include "halyard/async.hpp"

namespace halyard {

using detail::AsyncAccess;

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

}  // namespace halyard
