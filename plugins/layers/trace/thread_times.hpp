// The time that the host's threads spent running a command. The command's own timestamps also
// include its wait for a free thread, which can be many times as long on a busy device.
#pragma once

#include <map>
#include <optional>

#include "halyard/layer.h"

namespace halyard::trace {

// Holds the jobs of one operation. A profile times commands one at a time, so each job lies within
// the interval of exactly one command.
class ThreadTimes {
 public:
  void add(hy_layer_interval job) { lengths_[job.begin] += job.end - job.begin; }

  // The total time of the jobs in a command's interval. It is empty if there are none, as on a GPU.
  std::optional<uint64_t> within(hy_layer_interval command) const {
    std::optional<uint64_t> total;
    for (auto job = lengths_.lower_bound(command.begin);
         job != lengths_.end() && job->first < command.end; ++job) {
      total = total.value_or(0) + job->second;
    }
    return total;
  }

 private:
  std::map<uint64_t, uint64_t> lengths_;  // by the time at which the jobs began
};

}  // namespace halyard::trace
