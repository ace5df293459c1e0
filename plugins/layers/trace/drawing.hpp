// Draws the tracks of devices, and the host's waits and scopes. Arrows, which Perfetto calls flows,
// lead from each signal to the waits that it ends.
#pragma once

#include <optional>

#include "common/timeline.hpp"
#include "trace/operation.hpp"
#include "trace/output.hpp"
#include "trace/threads.hpp"

namespace halyard::trace {

uint64_t now();

// Only one thread at a time may use a drawing.
class Drawing {
 public:
  Drawing(std::string path, const plugin::Names& names);

  void introduce(const hy_layer_object& object);
  void renamed(uint64_t object);
  void forget(uint64_t object);

  // Registers the waits of a submitted operation, which must stay at the same address until `draw`.
  void expect(Operation& operation);
  // Draws an operation that has ended. `problem` is empty if the operation succeeded.
  void draw(Operation& operation, uint64_t ended, const std::string& problem);

  void declare_thread(Track track, uint32_t thread, const char* name);
  void host_signal(Moment at, hy_layer_timepoint timepoint, bool failed);
  void wait_begin(Moment at, std::span<const hy_layer_timepoint> timepoints, bool any);
  void wait_end(Moment at, const std::string& problem);
  void observed(Moment at, std::span<const hy_layer_timepoint> timepoints);
  void scope_begin(uint64_t scope, const char* name, uint64_t time);
  void scope_end(uint64_t scope, uint64_t time);
  void memory(const hy_layer_memory& memory, uint64_t time);
  void measured(uint64_t id, hy_counter counter, uint64_t time);
  void set_versions(uint64_t id, const char* driver, const char* firmware);
  // `track` is the track of the activity's thread. It is used only if Threads::has_row is false.
  void activity(const hy_layer_activity& activity, Track track = 0);

  // Hands what has been drawn to the thread that writes the file.
  void flush() { output_.take(packets_); }
  void finish(const plugin::RunOutcome& run);

 private:
  struct Counter {
    Track track = 0;
    std::optional<uint64_t> value;
  };

  struct Device {
    Track track = 0;
    std::map<uint32_t, Row> queues;
    std::array<std::array<Counter, 2>, 2> counters;  // by pool, and then used or reserved
    std::map<std::string, Track> measured;  // the driver's counters, by their tracks' names
    std::string versions;                   // ends the track's name
    uint64_t clock_offset = 0;              // added to the device's times, with wrapping
  };

  struct Semaphore {
    plugin::Timeline<Signal, Signal*> timeline;  // a waiter points to where its signal is stored
    std::optional<uint64_t> last_observed{};
    std::string name{};  // ends in " = "; empty until it is first needed
  };

  Device& device(uint64_t id);
  std::string name_of(hy_layer_timepoint timepoint);
  std::string list_of(std::span<const hy_layer_timepoint> timepoints);
  Signal signal_for(hy_layer_timepoint timepoint);
  uint64_t start_arrow(Signal signal, const std::string& name);
  void signal(hy_layer_timepoint timepoint, bool failed, Signal source);
  void count(Counter& counter, uint64_t time, uint64_t value);
  void draw_commands(const Operation& operation, Track track);

  const plugin::Names& names_;
  Output output_;
  Threads threads_;
  Packets packets_;
  std::unordered_map<uint64_t, Device> devices_;
  std::unordered_map<uint64_t, Semaphore> semaphores_;
  Row scope_row_;
  std::map<uint64_t, Track> scopes_;
  std::set<Track> waiting_threads_;
};

}  // namespace halyard::trace
