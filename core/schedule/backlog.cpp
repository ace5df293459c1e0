#include "schedule/backlog.hpp"

#include <algorithm>

#include "schedule/progress_analysis.hpp"
#include "schedule/scheduler.hpp"

namespace halyard::detail {
namespace {

// The longest sleep for each `usual_limit` operations. The sleep grows with the backlog, so that
// kernels which take longer than this raise the limit only a few times.
constexpr std::chrono::milliseconds backlog_timeout{50};

}  // namespace

void Backlog::let_device_catch_up() try {
  // The steps of an open cascade may be the work that this would wait for.
  if (Cascade::is_open()) {
    return;
  }
  const uint64_t ended_before = live_.ended_count();
  std::vector<Ref<>> finishing = live_.snapshot();
  ProgressAnalysis analysis(ProgressAnalysis::MemoryWaits::finish);
  const uint64_t waiting_for_host = std::erase_if(finishing, [&](const Ref<>& operation) {
    return !operation->is_queued() && !analysis.will_finish(*operation);
  });
  const uint64_t count = finishing.size();
  // The factor of two keeps the cost of counting constant for each operation, amortised, however
  // many operations wait for the host.
  limit_ = 2 * waiting_for_host + usual_limit;
  if (count <= usual_limit / 2) {
    return;
  }
  scheduler_.expedite();
  live_.wait_for_ended_count(ended_before + count - usual_limit / 4,
                             backlog_timeout * count / usual_limit);
  // Newer work that passes the older by is no sign that the backlog will shrink.
  if (std::ranges::all_of(std::span(finishing).first(count / 2),
                          [&](const Ref<>& operation) { return live_.contains(*operation); })) {
    limit_ = 2 * (count + waiting_for_host);
  }
} catch (const std::bad_alloc&) {
  // The submission goes ahead, and reports its own failure. The next must not try to count again.
  limit_ = uint64_t{2} * live_.size();
}

}  // namespace halyard::detail
