#include "trace/thread_times.hpp"

namespace halyard::trace {

void ThreadTimes::add(const hy_layer_activity& job) {
  // Nothing takes the parts of transfers, or those of work that failed.
  constexpr size_t most_parts = 1 << 16;
  auto& parts = parts_[job.entry];
  parts.emplace_hint(parts.end(), job.time.end, Part{job.time.begin, job.amount});
  if (parts.size() > most_parts) {
    parts.erase(parts.begin());
  }
}

// A job does not say which command it is for, and another request may have run the same kernel
// while this command waited. A command ends as soon as its work does, so its own parts are the last
// ones in its interval, as many as add up to its workgroups.
std::optional<uint64_t> ThreadTimes::take(const Operation::Command& command,
                                          hy_layer_interval time) {
  const auto found = parts_.find(command.entry);
  if (found == parts_.end() || (command.kernel && !command.entry)) {
    return std::nullopt;
  }
  auto& parts = found->second;
  std::optional<uint64_t> total;
  uint64_t wanted = command.workgroups;
  for (auto part = parts.upper_bound(time.end); wanted > 0 && part != parts.begin();) {
    --part;
    const auto [begin, items] = part->second;
    if (part->first < time.begin) {
      break;
    }
    if (begin >= time.begin && items <= wanted) {
      total = total.value_or(0) + (part->first - begin);
      wanted -= items;
      // How many items a transfer has is unknown, so it cannot tell which parts are its own.
      part = command.entry ? parts.erase(part) : part;
    }
  }
  if (parts.empty()) {
    parts_.erase(found);
  }
  return total;
}

}  // namespace halyard::trace
