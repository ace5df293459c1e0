#include "hal/foreign.hpp"

#include <algorithm>
#include <mutex>

#include "hal/tensors.hpp"

namespace halyard::hal {
namespace {

// Nothing says which bindings a kernel writes. So only the bytes that differ afterwards go back,
// which leaves alone both read-only memory and what other devices have written meanwhile.
struct StandIn {
  Buffer original;
  uint64_t start = 0;
  uint64_t end = 0;
  Buffer copy;
  std::vector<std::byte> before;

  Status fetch() {
    before.resize(end - start);
    HALYARD_TRY(original.read(before, start));
    return copy.write(before);
  }

  Status put_back(bool maps_coherently) const {
    constexpr uint64_t chunk_size = 4 << 20;
    std::vector<std::byte> after;
    for (uint64_t done = 0; done < before.size(); done += after.size()) {
      after.resize(std::min(chunk_size, before.size() - done));
      HALYARD_TRY(copy.read(after, done));
      const std::byte* const old = &before[done];
      if (std::memcmp(after.data(), old, after.size()) == 0) {
        continue;
      }
      const size_t first = std::mismatch(after.begin(), after.end(), old).first - after.begin();
      size_t last = after.size() - 1;
      while (after[last] == old[last]) {
        --last;
      }
      HALYARD_TRY(merge(done + first, std::span(after).subspan(first, last + 1 - first),
                        maps_coherently && original.mappable()));
    }
    return {};
  }

  Status merge(uint64_t offset, std::span<const std::byte> after, bool in_place) const {
    const auto store_changes = [&](std::span<std::byte> target) {
      for (size_t i = 0; i < after.size(); ++i) {
        if (after[i] != before[offset + i]) {
          target[i] = after[i];
        }
      }
    };
    if (in_place) {
      HALYARD_ASSIGN(const Mapping mapping,
                     original.map(MapAccess::read_write, start + offset, after.size()));
      store_changes(mapping.bytes());
      return {};
    }
    // This rewrites the bytes between the changes, so no other merge may come in between.
    static std::mutex rewriting;
    const std::lock_guard lock(rewriting);
    std::vector<std::byte> current(after.size());
    HALYARD_TRY(original.read(current, start + offset));
    store_changes(current);
    return original.write(current, start + offset);
  }
};

// One for each buffer, since ranges may overlap. A range keeps its alignment in the copy.
std::vector<StandIn> plan_stand_ins(const Device& device, std::span<const Range> ranges) {
  const uint64_t alignment =
      std::max<uint64_t>(binding_alignment, device.info().limits.binding_alignment);
  std::vector<StandIn> stand_ins;
  for (const Range& range : ranges) {
    const uint64_t start = range.offset / alignment * alignment;
    const uint64_t end = range.offset + range.length;
    if (const auto known = std::ranges::find(stand_ins, range.buffer, &StandIn::original);
        known != stand_ins.end()) {
      known->start = std::min(known->start, start);
      known->end = std::max(known->end, end);
    } else if (range.buffer && !can_bind(device, range.buffer)) {
      stand_ins.push_back({range.buffer, start, end});
    }
  }
  return stand_ins;
}

}  // namespace

bool can_bind(const Device& device, const Buffer& buffer) {
  return CommandRecorder(device).fill(buffer, uint8_t{0}).finish().ok();
}

Status submit_on_copies(const DeviceObject& device, const Queue& queue, const Fence& wait,
                        const Fence& signal, std::span<Range> ranges, const Submit& submit) {
  std::vector<StandIn> planned = plan_stand_ins(device.device, ranges);
  if (planned.empty()) {
    return submit(wait, signal);
  }
  const auto stand_ins = std::make_shared<std::vector<StandIn>>(std::move(planned));
  Fence fetched;
  for (StandIn& each : *stand_ins) {
    const Semaphore steps = Semaphore::create();
    HALYARD_ASSIGN(each.copy, queue.allocate(wait, steps.at(1), each.end - each.start));
    HALYARD_TRY(
        queue.host_call(steps.at(1), steps.at(2), [stand_ins, &each] { return each.fetch(); }));
    fetched.insert(steps.at(2));
  }
  for (Range& range : ranges) {
    if (const auto found = std::ranges::find(*stand_ins, range.buffer, &StandIn::original);
        found != stand_ins->end()) {
      range = {found->copy, range.offset - found->start, range.length};
    }
  }
  const Fence ran = Semaphore::create().at(1);
  HALYARD_TRY(submit(fetched, ran));
  return queue.host_call(ran, signal, [stand_ins, coherent = device.maps_coherently]() -> Status {
    for (const StandIn& each : *stand_ins) {
      HALYARD_TRY(each.put_back(coherent));
    }
    return {};
  });
}

}  // namespace halyard::hal
