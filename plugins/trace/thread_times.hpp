// The time that the host's threads spent on a command. Its timestamps also span its wait for a
// thread, which behind other requests can be many times as long.
#pragma once

#include <map>
#include <optional>
#include <unordered_map>

#include "trace/operation.hpp"

namespace halyard::trace {

class ThreadTimes {
 public:
  void add(const hy_layer_activity& job);
  // For a command that has ended. Empty if no thread of the host's ran it, as on a GPU.
  std::optional<uint64_t> take(const Operation::Command& command, hy_layer_interval time);

 private:
  struct Part {
    uint64_t begin;
    uint64_t items;
  };

  // By hy_entry.handle, which is null for transfers, and then by end.
  std::unordered_map<const void*, std::multimap<uint64_t, Part>> parts_;
};

}  // namespace halyard::trace
