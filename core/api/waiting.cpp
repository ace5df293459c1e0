// The application's waits. Layers see them, and a timeout says what the wait is stuck on.
#include "diagnostics/hang_report.hpp"
#include "hooks/layers.hpp"
#include "sync/layer_events.hpp"
#include "sync/wait.hpp"

namespace halyard {
namespace detail {
namespace {

Status explained_timeout(std::span<const Timepoint> unreached, Watch::Mode mode,
                         Deadline deadline) try {
  const bool only_polls = deadline.time() == Clock::time_point::min();
  const Explanation why =
      only_polls ? Explanation() : explain_timeout(unreached, mode == Watch::Mode::any);
  if (why.subject.empty()) {
    return error(Code::deadline_exceeded, "timed out waiting for {}",
                 describe_rise(unreached.front()));
  }
  return error(Code::deadline_exceeded, "timed out waiting for {}: {}", why.subject, why.cause);
} catch (const std::bad_alloc&) {
  return Status(Code::deadline_exceeded, "timed out");
}

Result<size_t> wait_for(std::span<const Timepoint> entries, Watch::Mode mode, Deadline deadline) {
  if (!layers::active()) {
    return wait_until_over(entries, mode, deadline, explained_timeout);
  }
  layers::wait_begin(entries, mode == Watch::Mode::any);
  Result<size_t> outcome = wait_until_over(entries, mode, deadline, explained_timeout);
  const bool only_one = mode == Watch::Mode::any && outcome.ok() && !entries.empty();
  layers::observed(only_one ? entries.subspan(*outcome, 1) : entries, outcome.status());
  layers::wait_end(outcome.status());
  return outcome;
}

}  // namespace
}  // namespace detail

Status Fence::wait(Deadline deadline) const try {
  return detail::wait_for(timepoints(), detail::Watch::Mode::all, deadline).status();
} catch (const std::bad_alloc&) {
  return Status::out_of_host_memory();
}

Result<size_t> Fence::wait_any(Deadline deadline) const try {
  return detail::wait_for(timepoints(), detail::Watch::Mode::any, deadline);
} catch (const std::bad_alloc&) {
  return Status::out_of_host_memory();
}

Status Semaphore::wait(uint64_t value, Deadline deadline) const try {
  if (*this && detail::Access::state(*this)->reached(value) && !detail::layers::active()) {
    return {};
  }
  return Fence(at(value)).wait(deadline);
} catch (const std::bad_alloc&) {
  return Status::out_of_host_memory();
}

}  // namespace halyard
