// The tracks of the application's threads, the workers and the proactors.
#pragma once

#include <shared_mutex>

#include "common/names.hpp"
#include "trace/output.hpp"
#include "trace/tracks.hpp"

namespace halyard::trace {

// Any thread may call it at any time. Workers that end a job together take no common lock in turn.
class Threads {
 public:
  explicit Threads(Output& output) : output_(output) {}

  Track track_of_caller(Packets& packets) const;
  void add_kernels(const hy_layer_object& executable);
  void remove_kernels(uint64_t executable);
  void add(const hy_layer_activity& activity);

 private:
  struct alignas(64) Stripe {
    std::mutex mutex;
    Packets packets;
    std::map<std::pair<bool, uint32_t>, Row> rows;  // by whether it is a proactor's, and its number
  };

  struct Kernel {
    std::string name;
    size_t entries = 0;  // that have its handle, in all executables
  };

  void begin_slice(Packets& packets, Track track, const hy_layer_activity& activity);

  Output& output_;
  uint64_t id_ = new_id();
  std::array<Stripe, Output::stripe_count> stripes_;

  std::shared_mutex kernels_mutex_;
  std::unordered_map<const void*, Kernel> kernels_;  // by hy_entry.handle
  std::unordered_map<uint64_t, std::vector<const void*>> executables_;
};

}  // namespace halyard::trace
