// The time that the host's threads spent on a command. The command's timestamps also span its wait
// for a thread, which behind other requests can be many times as long.
#pragma once

#include <map>
#include <optional>

#include "halyard/layer.h"

namespace halyard::trace {

// For one operation. Its commands are timed one at a time, so each job lies within one of them.
class ThreadTimes {
 public:
  void add(hy_layer_interval job) { lengths_[job.begin] += job.end - job.begin; }

  // Empty if no thread of the host's ran the command, as on a GPU.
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
