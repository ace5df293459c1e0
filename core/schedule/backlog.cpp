#include "schedule/backlog.hpp"

#include <algorithm>

#include "device/device_state.hpp"
#include "schedule/prospects.hpp"

namespace halyard::detail {
namespace {

// For each `usual_limit` operations. It grows with the backlog, so that kernels which take longer
// than this raise the limit only a few times.
constexpr std::chrono::milliseconds backlog_patience{50};

}  // namespace

Backlog::Backlog(DeviceState& device) : device_(device), roster_(device.roster()) {}

void Backlog::let_device_catch_up() try {
  // The steps of an open cascade may be the work that this would wait for.
  if (Cascade::is_open()) {
    return;
  }
  const uint64_t ended_before = roster_.ended_count();
  std::vector<Ref<>> finishing = roster_.snapshot();
  Prospects prospects(Prospects::Starved::finish);
  const uint64_t waiting_for_host = std::erase_if(finishing, [&](const Ref<>& operation) {
    return !operation->is_queued() && !prospects.will_finish(*operation);
  });
  const uint64_t count = finishing.size();
  // Twice, so that counting takes constant time for each operation, however many of them wait.
  limit_ = 2 * waiting_for_host + usual_limit;
  if (count <= usual_limit / 2) {
    return;
  }
  for (uint32_t queue = 0; queue < device_.queue_count(); ++queue) {
    device_.queue(queue).relay().expedite();
  }
  roster_.wait_for_ended_count(ended_before + count - usual_limit / 4,
                               backlog_patience * count / usual_limit);
  // Newer work that passes the older by is no sign that the backlog will shrink.
  if (std::ranges::all_of(std::span(finishing).first(count / 2),
                          [&](const Ref<>& operation) { return roster_.contains(*operation); })) {
    limit_ = 2 * (count + waiting_for_host);
  }
} catch (const std::bad_alloc&) {
  // The submission goes ahead, and reports its own failure. The next must not try to count again.
  limit_ = uint64_t{2} * roster_.size();
}

}  // namespace halyard::detail
