#include "diagnostics/wait_graph.hpp"

#include <algorithm>

#include "sync/blocked_waits.hpp"

namespace halyard::detail {

std::vector<WaitRecord> record_blocked_waits() {
  std::vector<WaitRecord> records;
  BlockedWait::for_each([&](const BlockedWait& wait) {
    records.push_back({{wait.entries.begin(), wait.entries.end()},
                       wait.any,
                       wait.has_deadline,
                       wait.thread(),
                       wait.work ? Ref<>(Operation::of(*wait.work)) : Ref<>()});
  });
  return records;
}

std::vector<WaitGraph::Need> pending_needs(std::span<const Timepoint> entries) {
  std::vector<WaitGraph::Need> needs;
  for (const Timepoint& entry : entries) {
    if (!semaphore_of(entry).is_over(entry.value)) {
      needs.push_back({Access::state(entry.semaphore), entry.value});
    }
  }
  return needs;
}

WaitGraph::WaitGraph(std::span<const Need> needs, Operation* first, size_t limit) : limit_(limit) {
  const std::vector<WaitRecord> waits = record_blocked_waits();
  for (const WaitRecord& wait : waits) {
    // A host call whose wait has a deadline, or needs only one of its entries, counts as running.
    if (wait.operation && !wait.any && !wait.has_deadline) {
      needs_in_calls_[&*wait.operation] = pending_needs(wait.entries);
    }
  }
  for (const Need& need : needs) {
    to_copy_.push_back(need.semaphore.get());
  }
  if (first) {
    add(*first);
  }
  for (; whole_ && !to_copy_.empty(); to_copy_.pop_front()) {
    copy_timeline(*to_copy_.front());
  }
  if (whole_) {
    simulate();
  }
}

WaitGraph::Node& WaitGraph::add(Operation& operation) {
  const auto [entry, is_new] = nodes_.try_emplace(&operation);
  Node& node = entry->second;
  if (!is_new) {
    return node;
  }
  node.operation = Ref<>(operation);
  for (const Operation::Wait& wait : operation.waits()) {
    if (!operation.has_failed_wait() && !wait.semaphore->is_over(wait.value)) {
      node.needs.push_back({wait.semaphore, wait.value});
    }
  }
  if (const auto call = needs_in_calls_.find(&operation); call != needs_in_calls_.end()) {
    for (const Need& need : call->second) {
      node.needs.push_back({need.semaphore, need.value, true});
    }
  }
  for (const Need& need : node.needs) {
    to_copy_.push_back(need.semaphore.get());
  }
  return node;
}

void WaitGraph::copy_timeline(SemaphoreState& semaphore) {
  Timeline& timeline = timelines_[&semaphore];
  if (std::exchange(timeline.copied, true)) {
    return;
  }
  std::vector<std::pair<Ref<>, uint64_t>> producers;
  semaphore.inspect_producers([&](const Producer& producer) {
    producers.emplace_back(Ref<>(Operation::of(producer)), producer.value);
    return producers.size() <= limit_;
  });
  for (const auto& [operation, value] : producers) {
    Node& node = add(*operation);
    node.gives.emplace_back(&semaphore, value);
    timeline.sources.push_back({&node, value});
  }
  whole_ = nodes_.size() <= limit_;
}

void WaitGraph::simulate() {
  std::deque<Node*> ready;
  for (auto& [operation, node] : nodes_) {
    // A value that was reached during the copy may have no producer any more, so its need is
    // dropped.
    std::erase_if(node.needs, [](const Need& need) { return need.semaphore->is_over(need.value); });
    node.unmet = node.needs.size();
    for (const Need& need : node.needs) {
      timelines_[need.semaphore.get()].waiters.emplace_back(need.value, &node);
    }
    if (node.unmet == 0) {
      ready.push_back(&node);
    }
  }
  for (auto& [semaphore, timeline] : timelines_) {
    std::ranges::sort(timeline.waiters, std::greater());
  }
  for (; !ready.empty(); ready.pop_front()) {
    for (const auto& [semaphore, value] : ready.front()->gives) {
      Timeline& timeline = timelines_[semaphore];
      if (timeline.rises.empty() || timeline.rises.back().value < value) {
        timeline.rises.push_back({ready.front(), value});
      }
      for (auto& waiters = timeline.waiters; !waiters.empty() && waiters.back().first <= value;
           waiters.pop_back()) {
        if (--waiters.back().second->unmet == 0) {
          ready.push_back(waiters.back().second);
        }
      }
    }
  }
}

bool WaitGraph::will_be_met(const Need& need) const {
  const std::vector<Source>& rises = timelines_.at(need.semaphore.get()).rises;
  return !rises.empty() && rises.back().value >= need.value;
}

WaitGraph::Source WaitGraph::source_of(const Need& need) const {
  const Timeline& timeline = timelines_.at(need.semaphore.get());
  const auto lowest = std::ranges::lower_bound(timeline.sources, need.value, {}, &Source::value);
  if (lowest == timeline.sources.end()) {
    return {};
  }
  // Running work ends a chain of waits, so preferring it cannot lead the chain into a cycle.
  if (!will_be_met(need) || lowest->node->needs.empty()) {
    return *lowest;
  }
  return *std::ranges::lower_bound(timeline.rises, need.value, {}, &Source::value);
}

}  // namespace halyard::detail
