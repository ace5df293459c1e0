// What is known of an operation by the time that it ends.
#pragma once

#include "common/names.hpp"
#include "trace/packets.hpp"
#include "trace/thread_times.hpp"

namespace halyard::trace {

struct Moment {
  Track track = 0;
  uint64_t time = 0;
};

// The track and time of a signal, which is where its arrows start.
struct Signal {
  Track track = 0;
  uint64_t time = 0;
  // The time from which work that waits for it may have run. An operation with no commands, such as
  // a barrier, lets the device go on at once, although the host may see it end much later.
  uint64_t earliest = time;
};

struct Operation {
  struct Command {
    uint32_t kind;
    plugin::SharedName kernel;
  };

  struct Wait {
    hy_layer_timepoint timepoint;
    std::string name;
    Signal signal{};  // its track is 0 if none is known
  };

  uint64_t id = 0;
  uint64_t device = 0;
  uint32_t queue = 0;
  bool by_core = false;
  bool in_start_up = false;
  bool runs_in_core = false;
  std::string name;
  std::string subject;  // the buffer or file of an operation that has no commands
  std::vector<Command> commands;
  std::vector<Wait> waits;
  std::vector<hy_layer_timepoint> signals;
  uint64_t submitted = 0;
  uint64_t started = 0;                      // 0 until it starts
  std::vector<hy_layer_interval> intervals;  // one for each command, or none
  ThreadTimes thread_times;
};

}  // namespace halyard::trace
