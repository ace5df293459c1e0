// A fence as a set of timepoints. Waiting for one is in wait.cpp and notifications.cpp.
#include "hooks/layers.hpp"
#include "sync/layer_events.hpp"
#include "sync/semaphore.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <vector>

namespace halyard {

// Entries in order of insertion, with a hash index once there are too many to scan.
struct detail::TimepointSet {
  static constexpr size_t scan_limit = 8;

  void reserve(size_t count) {
    if (count > entries.capacity()) {
      entries.reserve(std::max(count, entries.size() * 2));
    }
    if (count > scan_limit && count * 2 > index.size()) {
      index.assign(std::bit_ceil(count * 2), 0);
      for (size_t i = 0; i < entries.size(); ++i) {
        bucket_of(entries[i].semaphore) = i + 1;
      }
    }
  }

  void insert(const Timepoint& timepoint) {
    reserve(entries.size() + 1);
    size_t position = 0;
    if (index.empty()) {
      position =
          std::ranges::find(entries, timepoint.semaphore, &Timepoint::semaphore) - entries.begin();
    } else {
      uint32_t& bucket = bucket_of(timepoint.semaphore);
      if (bucket == 0) {
        bucket = entries.size() + 1;
      }
      position = bucket - 1;
    }
    if (position == entries.size()) {
      entries.push_back(timepoint);
    } else {
      entries[position].value = std::max(entries[position].value, timepoint.value);
    }
  }

  uint32_t& bucket_of(const Semaphore& semaphore) {
    // Addresses share their low bits, which Fibonacci hashing spreads.
    const auto address = reinterpret_cast<uintptr_t>(Access::state(semaphore).get());
    size_t at = (address * 0x9E3779B97F4A7C15U) >> (64 - std::countr_zero(index.size()));
    while (index[at] != 0 && entries[index[at] - 1].semaphore != semaphore) {
      at = (at + 1) & (index.size() - 1);
    }
    return index[at];
  }

  std::vector<Timepoint> entries;
  std::vector<uint32_t> index;  // a position in entries plus one, or 0
};

namespace {

// Dropping such an entry would let work run unordered, so it fails whatever uses the fence.
Timepoint failed_timepoint() {
  const Semaphore semaphore = Semaphore::create();
  semaphore.fail(detail::empty_handle("Semaphore"));
  return semaphore.at(1);
}

// Out of line, so that a fence of one entry saves no registers for it.
[[gnu::noinline]] void delete_set(detail::TimepointSet* set) { delete set; }

Result<bool> look_at(std::span<const Timepoint> entries) {
  bool all_reached = true;
  for (const Timepoint& entry : entries) {
    const detail::SemaphoreState& semaphore = detail::semaphore_of(entry);
    if (semaphore.failed_before(entry.value)) {
      return semaphore.failure();
    }
    all_reached = all_reached && semaphore.reached(entry.value);
  }
  return all_reached;
}

// Visits copies, because a thread that one entry releases may destroy the fence. A fence of a few
// entries takes no memory for that.
template <class Visit>
void visit_copies(std::span<const Timepoint> entries, const Visit& visit) {
  constexpr size_t few = 16;
  if (entries.size() == 1) {
    visit(Timepoint(entries.front()));
  } else if (entries.size() <= few) {
    std::array<Timepoint, few> copies;
    std::for_each(copies.begin(), std::ranges::copy(entries, copies.begin()).out, visit);
  } else {
    const std::vector copies(entries.begin(), entries.end());
    std::ranges::for_each(copies, visit);
  }
}

}  // namespace

Fence::Fence(Timepoint timepoint)
    : only_(timepoint.semaphore ? std::move(timepoint) : failed_timepoint()) {}

Fence::Fence(std::initializer_list<Timepoint> timepoints) {
  for (const Timepoint& timepoint : timepoints) {
    insert(timepoint);
  }
}

Fence::Fence(const Fence& other)
    : only_(other.only_), set_(other.set_ ? new detail::TimepointSet(*other.set_) : nullptr) {}

Fence::Fence(Fence&& other) noexcept
    : only_(std::move(other.only_)), set_(std::exchange(other.set_, nullptr)) {}

Fence& Fence::operator=(Fence other) noexcept {
  std::swap(only_, other.only_);
  std::swap(set_, other.set_);
  return *this;
}

Fence::~Fence() {
  if (set_) [[unlikely]] {
    delete_set(set_);
  }
}

Fence Fence::join(List<Fence> fences) {
  size_t total = 0;
  for (const Fence& fence : fences) {
    total += fence.size();
  }
  Fence joined;
  if (total > 1) {
    joined.set_ = new detail::TimepointSet;
    joined.set_->reserve(total);
  }
  for (const Fence& fence : fences) {
    joined.extend(fence);
  }
  return joined;
}

void Fence::insert(Timepoint timepoint) {
  if (!timepoint.semaphore) {
    timepoint = failed_timepoint();
  }
  if (set_) {
    set_->insert(timepoint);
  } else if (!only_.semaphore) {
    only_ = std::move(timepoint);
  } else if (only_.semaphore == timepoint.semaphore) {
    only_.value = std::max(only_.value, timepoint.value);
  } else {
    set_ = new detail::TimepointSet{{only_, std::move(timepoint)}};
    only_ = {};
  }
}

void Fence::extend(const Fence& other) {
  if (&other == this) {
    return;
  }
  for (const Timepoint& timepoint : other.timepoints()) {
    if (set_) {
      set_->insert(timepoint);
    } else {
      insert(timepoint);
    }
  }
}

std::span<const Timepoint> Fence::timepoints() const {
  if (set_) {
    return set_->entries;
  }
  return {&only_, only_.semaphore ? 1U : 0U};
}

Result<bool> Fence::query() const {
  Result<bool> answer = look_at(timepoints());
  if (detail::layers::active() && (!answer.ok() || *answer)) {
    detail::layers::observed(timepoints(), answer.status());
  }
  if (answer.ok() && !*answer) {
    detail::show_polling(timepoints());
  }
  return answer;
}

Status Fence::signal() const try {
  Status first_error;
  visit_copies(timepoints(), [&](const Timepoint& entry) {
    const Status status = entry.semaphore.signal(entry.value);
    if (first_error.ok()) {
      first_error = status;
    }
  });
  return first_error;
} catch (const std::bad_alloc&) {
  return Status::out_of_host_memory();
}

void Fence::fail(const Status& cause) const {
  visit_copies(timepoints(), [&](const Timepoint& entry) { entry.semaphore.fail(cause); });
}

}  // namespace halyard
