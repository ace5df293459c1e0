#include "hal/foreign.hpp"

#include <algorithm>

#include "hal/changes.hpp"
#include "hal/steps.hpp"
#include "hal/tensors.hpp"

namespace halyard::hal {
namespace {

struct Extent {
  uint64_t start;
  uint64_t end;
};

// Sorts them, and joins those that touch.
void coalesce(std::vector<Extent>& extents) {
  std::ranges::sort(extents, {}, &Extent::start);
  std::vector<Extent> joined;
  for (const Extent& extent : extents) {
    if (!joined.empty() && extent.start <= joined.back().end) {
      joined.back().end = std::max(joined.back().end, extent.end);
    } else if (extent.start < extent.end) {
      joined.push_back(extent);
    }
  }
  extents = std::move(joined);
}

// One for each buffer, since ranges may overlap. Offsets are those of the original.
struct StandIn {
  Buffer original;
  Extent whole;
  std::array<std::vector<Extent>, 3> used{};  // by Access
  Buffer copy{};

  std::vector<Extent>& extents(Access access) { return used[static_cast<size_t>(access)]; }
  Range in_original(Extent part) const { return {original, part.start, part.end - part.start}; }
  Range in_copy(Extent part) const {
    return {copy, part.start - whole.start, part.end - part.start};
  }
};

StandIn* find_stand_in(std::vector<StandIn>& stand_ins, const Buffer& buffer) {
  const auto found = std::ranges::find(stand_ins, buffer, &StandIn::original);
  return found == stand_ins.end() ? nullptr : &*found;
}

std::vector<StandIn> plan_stand_ins(const Device& device, std::span<const Range> ranges,
                                    std::span<const Use> uses) {
  // A range keeps its alignment in the copy.
  const uint64_t alignment =
      std::max<uint64_t>(binding_alignment, device.info().limits.binding_alignment);
  std::vector<StandIn> stand_ins;
  for (const Range& range : ranges) {
    const Extent extent{range.offset / alignment * alignment, range.offset + range.length};
    if (StandIn* known = find_stand_in(stand_ins, range.buffer)) {
      known->whole = {std::min(known->whole.start, extent.start),
                      std::max(known->whole.end, extent.end)};
    } else if (range.buffer && !device.can_bind(range.buffer)) {
      stand_ins.push_back({range.buffer, extent});
    }
  }
  // What reaches outside the table or its entry is left for the core to refuse.
  for (const Use& use : uses) {
    const Range range = use.slot < ranges.size() ? ranges[use.slot] : Range();
    StandIn* stand_in = find_stand_in(stand_ins, range.buffer);
    if (stand_in != nullptr && use.offset < range.length) {
      const uint64_t start = range.offset + use.offset;
      stand_in->extents(use.access)
          .push_back({start, start + std::min(use.length, range.length - use.offset)});
    }
  }
  for (StandIn& stand_in : stand_ins) {
    std::ranges::for_each(stand_in.used, coalesce);
  }
  return stand_ins;
}

}  // namespace

Status submit_on_copies(const DeviceObject& device, const Queue& queue, const Fence& wait,
                        const Fence& signal, std::span<Range> ranges, const Submit& submit,
                        std::span<const Use> uses) {
  std::vector<StandIn> stand_ins = plan_stand_ins(device.device, ranges, uses);
  if (stand_ins.empty()) {
    return submit(wait, signal);
  }
  Steps steps(wait);
  std::vector<std::shared_ptr<Changes>> watched;
  for (StandIn& each : stand_ins) {
    HALYARD_ASSIGN(each.copy, steps.allocate(queue, each.whole.end - each.whole.start));
    for (const Extent part : each.extents(Access::read)) {
      HALYARD_TRY(steps.copy(queue, each.in_original(part), each.in_copy(part)));
    }
    for (const Extent part : each.extents(Access::unknown)) {
      const auto changes = watched.emplace_back(
          std::make_shared<Changes>(each.in_original(part), each.in_copy(part)));
      HALYARD_TRY(steps.call(queue, [changes] { return changes->fetch(); }));
    }
  }
  for (Range& range : ranges) {
    if (const StandIn* stand_in = find_stand_in(stand_ins, range.buffer)) {
      range = stand_in->in_copy({range.offset, range.offset + range.length});
    }
  }
  HALYARD_TRY(steps.add(submit));
  for (StandIn& each : stand_ins) {
    for (const Extent part : each.extents(Access::write)) {
      HALYARD_TRY(steps.copy(queue, each.in_copy(part), each.in_original(part)));
    }
  }
  for (const std::shared_ptr<Changes>& changes : watched) {
    HALYARD_TRY(steps.call(queue, [changes] { return changes->put_back(); }));
  }
  return queue.barrier(steps.last(), signal);
}

}  // namespace halyard::hal
