// The rows of the timeline.
#pragma once

#include <atomic>
#include <map>

#include "trace/packets.hpp"

namespace halyard::trace {

inline constexpr Track process_track = 1;

// A new id for a track or an arrow.
inline uint64_t new_id() {
  static std::atomic<uint64_t> last = process_track;
  return ++last;
}

// A row whose slices may overlap without nesting. Perfetto needs the slices of a track to nest, so
// each slice goes on a track that is free at its time. Perfetto shows those tracks as one row.
class Row {
 public:
  Row(Track parent, std::string name) : parent_(parent), name_(std::move(name)) {}

  Track acquire(Packets& packets, uint64_t from) {
    if (const auto later = free_since_.upper_bound(from); later != free_since_.begin()) {
      spare_ = free_since_.extract(std::prev(later));
      return spare_.mapped();
    }
    const Track track = new_id();
    packets.declare_track(track, parent_, name_);
    return track;
  }

  void release(Track track, uint64_t from) {
    if (!spare_) {
      free_since_.emplace(from, track);
      return;
    }
    spare_.key() = from;
    spare_.mapped() = track;
    free_since_.insert(std::move(spare_));
  }

 private:
  Track parent_;
  std::string name_;
  std::multimap<uint64_t, Track> free_since_;
  std::multimap<uint64_t, Track>::node_type spare_;  // saves an allocation for each slice
};

}  // namespace halyard::trace
