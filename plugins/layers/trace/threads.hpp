// Draws what the workers, the proactors and the threads that help them do.
#pragma once

#include "common/names.hpp"
#include "trace/tracks.hpp"

namespace halyard::trace {

class Threads {
 public:
  // Whether the activity goes in a worker's or a proactor's row. Any other activity goes on the
  // track of the application thread that ran it.
  static bool has_row(const hy_layer_activity& activity) {
    return activity.kind >= HY_ACTIVITY_IO_READ || activity.place != HY_NO_WORKER;
  }

  void add_kernels(const hy_layer_object& executable);
  void remove_kernels(uint64_t executable);
  void add(Packets& packets, const hy_layer_activity& activity, Track track);

 private:
  struct Kernel {
    std::string name;
    size_t entries = 0;  // how many entries of all executables have this handle
  };

  void begin_slice(Packets& packets, Track track, const hy_layer_activity& activity);

  std::map<std::pair<bool, uint32_t>, Row> rows_;  // by whether it is a proactor's, and its number
  std::unordered_map<const void*, Kernel> kernels_;  // by hy_entry.handle
  std::unordered_map<uint64_t, std::vector<const void*>> executables_;
};

}  // namespace halyard::trace
