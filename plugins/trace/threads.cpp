#include "trace/threads.hpp"

#include <pthread.h>
#include <unistd.h>

namespace halyard::trace {

Track Threads::track_of_caller(Packets& packets) const {
  thread_local uint64_t declared_for = 0;
  thread_local Track track = 0;
  if (declared_for != id_) {
    declared_for = id_;
    const auto thread = static_cast<uint32_t>(::gettid());
    track = uint64_t{1} << 62 | thread;
    std::array<char, 16> name{};
    pthread_getname_np(pthread_self(), name.data(), name.size());
    packets.declare_thread(track, ::getpid(), thread, plugin::printable(name.data()));
  }
  return track;
}

void Threads::add_kernels(const hy_layer_object& executable) {
  const std::lock_guard lock(kernels_mutex_);
  for (const hy_entry& entry : std::span(executable.entries, executable.entry_count)) {
    if (entry.handle) {
      Kernel& kernel = kernels_[entry.handle];
      kernel.name = plugin::printable(entry.name);
      ++kernel.entries;
      executables_[executable.id].push_back(entry.handle);
    }
  }
}

void Threads::remove_kernels(uint64_t executable) {
  const std::lock_guard lock(kernels_mutex_);
  if (const auto gone = executables_.extract(executable)) {
    for (const void* handle : gone.mapped()) {
      if (--kernels_.at(handle).entries == 0) {
        kernels_.erase(handle);
      }
    }
  }
}

void Threads::add(const hy_layer_activity& activity) {
  const bool is_io = activity.kind >= HY_ACTIVITY_IO_READ;
  const uint64_t end = std::max(activity.time.end, activity.time.begin + 1);
  const bool has_row = is_io || activity.place != HY_NO_WORKER;
  // A thread's own track is in stripe 0, which keeps its packets in order.
  const size_t index = has_row ? 1 + activity.place % (stripes_.size() - 1) : 0;
  Stripe& stripe = stripes_[index];
  const std::lock_guard lock(stripe.mutex);

  Track track = 0;
  if (has_row) {
    const std::pair key(is_io, activity.place);
    if (!stripe.rows.contains(key)) {
      stripe.rows.try_emplace(key, process_track,
                              fmt::format("{} {}", is_io ? "proactor" : "worker", activity.place));
    }
    Row& row = stripe.rows.at(key);
    track = row.occupy(stripe.packets, activity.time.begin);
    row.vacate(track, end);
  } else {
    track = track_of_caller(stripe.packets);
  }
  begin_slice(stripe.packets, track, activity);
  stripe.packets.end(track, end);
  output_.take(index, stripe.packets);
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
  const std::shared_lock lock(kernels_mutex_);
  const auto kernel = kernels_.find(activity.entry);
  packets.begin(track, activity.time.begin,
                kernel == kernels_.end() ? std::string_view(kind.name) : kernel->second.name,
                {{{kind.unit, activity.amount}}});
}

}  // namespace halyard::trace
