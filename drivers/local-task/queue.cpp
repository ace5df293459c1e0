#include "queue.hpp"

#include <algorithm>
#include <utility>

#include "host.hpp"

namespace halyard::local_task {
namespace {

constexpr size_t max_spare_entries = 256;

std::span<const hy_timepoint> waits_of(const hy_submission& submission) {
  return {submission.waits, submission.wait_count};
}

}  // namespace

Queue::Queue(hy_core* core, uint32_t workers) : core_(core) {
  spare_.reserve(max_spare_entries);
  crew_ = host->crew_create(workers);
  if (!crew_) {
    throw std::bad_alloc();
  }
}

Queue::~Queue() { host->crew_destroy(crew_); }

bool Queue::submit(const hy_submission& submission) {
  if (submission.wait_count == 0 && is_small(submission)) {
    run_small(submission);
    host->complete(core_, 0, submission.serial, HY_OK);
    return true;
  }
  std::unique_lock lock(mutex_);
  Entry* added = nullptr;
  try {
    reserve_for(submission);
    added = &add(submission);
  } catch (const std::bad_alloc&) {
    // It must not end before what it waits for, since later work may rely on that order.
    const auto is_unmet = [this](hy_timepoint wait) { return unfinished_.contains(wait.serial); };
    if (std::ranges::any_of(waits_of(submission), is_unmet)) {
      return false;
    }
    note_failure(submission.serial);
    lock.unlock();
    host->complete(core_, 0, submission.serial, no_host_memory());
    return true;
  }
  Entry& entry = *added;
  for (const hy_timepoint& wait : waits_of(submission)) {
    const bool shares_failure = !(wait.flags & HY_TIMEPOINT_ORDER_ONLY);
    if (const auto producer = unfinished_.find(wait.serial); producer != unfinished_.end()) {
      auto& dependents = producer->second.dependents;
      if (dependents.empty() || dependents.back().first != &entry) {
        dependents.emplace_back(&entry, false);
        ++entry.unmet_waits;
      }
      dependents.back().second |= shares_failure;
    } else if (shares_failure && failed_lately(wait.serial)) {
      entry.follows_failure = true;
    }
  }
  if (entry.unmet_waits == 0) {
    lock.unlock();
    start(&entry);
  }
  return true;
}

// Makes room for it among the dependents of its producers.
void Queue::reserve_for(const hy_submission& submission) {
  for (const hy_timepoint& wait : waits_of(submission)) {
    if (const auto producer = unfinished_.find(wait.serial); producer != unfinished_.end()) {
      auto& dependents = producer->second.dependents;
      if (dependents.size() == dependents.capacity()) {
        dependents.reserve(2 * dependents.size() + 1);
      }
    }
  }
}

void Queue::note_failure(uint64_t serial) {
  recent_failures_[failure_count_++ % recent_failures_.size()] = serial;
}

Queue::Entry& Queue::add(const hy_submission& submission) {
  Entries::iterator place;
  if (spare_.empty()) {
    place = unfinished_.try_emplace(unfinished_.end(), submission.serial);
  } else {
    spare_.back().key() = submission.serial;
    place = unfinished_.insert(unfinished_.end(), std::move(spare_.back()));
    spare_.pop_back();
  }
  Entry& entry = place->second;
  entry.submission = &submission;
  entry.next_ready = nullptr;
  entry.follows_failure = false;
  return entry;
}

bool Queue::failed_lately(uint64_t serial) const {
  return failure_count_ > 0 && std::ranges::count(recent_failures_, serial) > 0;
}

// A loop, because a long chain of submissions can end right here.
void Queue::start(Entry* ready) {
  while (ready) {
    Entry& entry = *std::exchange(ready, ready->next_ready);
    const hy_submission& submission = *entry.submission;
    if (entry.follows_failure) {
      ready = retire(submission.serial, host->error(HY_CANCELLED, "earlier work failed"), ready);
    } else if (is_small(submission)) {
      run_small(submission);
      ready = retire(submission.serial, HY_OK, ready);
    } else {
      if (!entry.execution) {
        entry.execution.reset(new (std::nothrow) Execution(*this, crew_));
      }
      if (!entry.execution) {
        ready = retire(submission.serial, no_host_memory(), ready);
      } else if (!entry.execution->start(submission)) {
        ready = retire(submission.serial, entry.execution->take_outcome(), ready);
      }
    }
  }
}

void Queue::finished(uint64_t serial, hy_status status) { start(retire(serial, status, nullptr)); }

// Returns the list `ready`, with the submissions that this one releases in front.
Queue::Entry* Queue::retire(uint64_t serial, hy_status status, Entry* ready) {
  {
    const std::lock_guard lock(mutex_);
    Entries::node_type node = unfinished_.extract(serial);
    if (status != HY_OK) {
      note_failure(serial);
    }
    for (const auto& [dependent, shares_failure] : node.mapped().dependents) {
      dependent->follows_failure |= shares_failure && status != HY_OK;
      if (--dependent->unmet_waits == 0) {
        dependent->next_ready = std::exchange(ready, dependent);
      }
    }
    node.mapped().dependents.clear();
    if (spare_.size() < max_spare_entries) {
      spare_.push_back(std::move(node));
    }
  }
  host->complete(core_, 0, serial, status);
  return ready;
}

bool Queue::help(uint64_t serial, hy_waiter* waiter) try {
  std::vector<uint64_t> postponed;  // each waits for the one after it, and the last for `serial`
  while (!host->interrupted(waiter)) {
    std::unique_lock lock(mutex_);
    const auto entry = unfinished_.find(serial);
    if (entry == unfinished_.end()) {
      if (postponed.empty()) {
        return true;
      }
      serial = postponed.back();
      postponed.pop_back();
    } else if (entry->second.unmet_waits > 0) {
      const auto unfinished = [this](hy_timepoint wait) {
        return unfinished_.contains(wait.serial);
      };
      postponed.push_back(serial);
      serial = std::ranges::find_if(waits_of(*entry->second.submission), unfinished)->serial;
    } else {
      lock.unlock();
      if (!host->help(crew_, serial, waiter)) {
        return false;
      }
    }
  }
  return false;
} catch (const std::bad_alloc&) {
  return false;
}

}  // namespace halyard::local_task
