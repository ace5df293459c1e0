#include "trace/threads.hpp"

#include "common/entries.hpp"

namespace halyard::trace {

void Threads::add_kernels(const hy_layer_object& executable) {
  for (size_t index = 0; index < executable.entry_count; ++index) {
    const hy_entry& entry = plugin::entry_at(executable, index);
    if (entry.handle) {
      Kernel& kernel = kernels_[entry.handle];
      kernel.name = formats::printable(entry.name);
      ++kernel.entries;
      executables_[executable.id].push_back(entry.handle);
    }
  }
}

void Threads::remove_kernels(uint64_t executable) {
  if (const auto gone = executables_.extract(executable)) {
    for (const void* handle : gone.mapped()) {
      if (--kernels_.at(handle).entries == 0) {
        kernels_.erase(handle);
      }
    }
  }
}

void Threads::add(Packets& packets, const hy_layer_activity& activity, Track track) {
  const uint64_t end = std::max(activity.time.end, activity.time.begin + 1);
  if (has_row(activity)) {
    const bool is_io = activity.kind >= HY_ACTIVITY_IO_READ;
    const std::pair key(is_io, activity.place);
    if (!rows_.contains(key)) {
      rows_.try_emplace(key, process_track,
                        fmt::format("{} {}", is_io ? "proactor" : "worker", activity.place));
    }
    Row& row = rows_.at(key);
    track = row.acquire(packets, activity.time.begin);
    row.release(track, end);
  }
  begin_slice(packets, track, activity);
  packets.end(track, end);
}

void Threads::begin_slice(Packets& packets, Track track, const hy_layer_activity& activity) {
  static constexpr struct {
    const char* name;
    const char* unit;
  } kinds[] = {{"job", "items"},
               {"tasks", "tasks"},
               {"read", "bytes"},
               {"write", "bytes"},
               {"I/O", "bytes"}};
  const auto& kind = kinds[std::min<size_t>(activity.kind, HY_ACTIVITY_IO_OTHER)];
  const auto kernel = kernels_.find(activity.entry);
  packets.begin(track, activity.time.begin,
                kernel == kernels_.end() ? std::string_view(kind.name) : kernel->second.name,
                {{{kind.unit, activity.amount}}});
}

}  // namespace halyard::trace
