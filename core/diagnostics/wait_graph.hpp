// A snapshot of the unfinished operations that some waits depend on, which tells which of those
// operations can finish.
#pragma once

#include <deque>
#include <unordered_map>

#include "schedule/operation.hpp"

namespace halyard::detail {

// A copy of one thread's BlockedWait.
struct WaitRecord {
  std::vector<Timepoint> entries;
  bool any;
  bool has_deadline;
  int thread;
  Ref<> operation;  // the operation that the thread is running, if any
};

std::vector<WaitRecord> record_blocked_waits();

// Unlike ProgressAnalysis, the graph includes every producer that would meet a wait, and the waits
// that host calls make, because a report must not blame a cycle that other work will break. Work
// continues while the graph is copied, so the graph is exact only for work that is stuck.
class WaitGraph {
 public:
  struct Node;

  // A semaphore value that a thread or an operation waits for.
  struct Need {
    std::shared_ptr<SemaphoreState> semaphore;
    uint64_t value = 0;
    bool in_call = false;  // the waiter is a host call that is already running
  };

  struct Node {
    Ref<> operation;
    std::vector<Need> needs;
    size_t unmet = 0;
    std::vector<std::pair<const SemaphoreState*, uint64_t>> gives;
  };

  // An operation, and the value that it signals. `node` is null if there is no such operation.
  struct Source {
    const Node* node = nullptr;
    uint64_t value = 0;
  };

  // Copies the operations that the needs depend on, starting with `first` unless that is null. The
  // copy stops after `limit` operations, and is_whole is then false.
  WaitGraph(std::span<const Need> needs, Operation* first, size_t limit);

  bool is_whole() const { return whole_; }
  size_t size() const { return nodes_.size(); }
  const Node& node_of(const Operation& operation) const { return nodes_.at(&operation); }

  // Whether submitted work will meet the need, with no further signal from the host.
  bool will_be_met(const Need& need) const;
  // Returns the operation that will meet the need first. If the need will not be met, this returns
  // the producer of the lowest value that would meet it.
  Source source_of(const Need& need) const;

 private:
  struct Timeline {
    std::vector<Source> sources;  // by rising value
    std::vector<Source> rises;    // the sources that will raise the semaphore, in order
    std::vector<std::pair<uint64_t, Node*>> waiters;
    bool copied = false;
  };

  Node& add(Operation& operation);
  void copy_timeline(SemaphoreState& semaphore);
  void simulate();

  size_t limit_;
  bool whole_ = true;
  std::unordered_map<const Operation*, std::vector<Need>> needs_in_calls_;
  std::unordered_map<const Operation*, Node> nodes_;
  std::unordered_map<const SemaphoreState*, Timeline> timelines_;
  std::deque<SemaphoreState*> to_copy_;
};

// Returns the entries that are neither reached nor failed.
std::vector<WaitGraph::Need> pending_needs(std::span<const Timepoint> entries);

}  // namespace halyard::detail
