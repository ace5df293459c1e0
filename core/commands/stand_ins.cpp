#include "commands/stand_ins.hpp"

#include <algorithm>
#include <map>

#include "device/device_state.hpp"
#include "memory/staging.hpp"

namespace halyard::detail {
namespace {

// One for each buffer, since slots may overlap.
struct StandIn {
  uint64_t start = UINT64_MAX;
  uint64_t end = 0;
  Buffer original;
  Buffer copy;
  std::vector<std::byte> before;

  Status fetch(DeviceState& device) {
    before.resize(end - start);
    HALYARD_TRY(read_for_core(original, before, start));
    // Staging memory is of the kind that the import would have been, and is outside the limit.
    HALYARD_ASSIGN(copy, allocate_staging_buffer(device, before.size()));
    return write_for_core(copy, before, 0);
  }

  Status put_back() const {
    std::vector<std::byte> after(before.size());
    HALYARD_TRY(read_for_core(copy, after, 0));
    return original.write_changes(before, after, start);
  }
};

}  // namespace

Status run_on_stand_ins(DeviceState& device, uint32_t queue, const BoundCommands& work) {
  // A range keeps its alignment in the copy, whatever a kernel may assume.
  const uint64_t alignment = std::max(device.description().limits.binding_alignment, 256U);
  std::map<const BufferState*, StandIn> stand_ins;
  for (const BoundSlot& slot : work.slots) {
    HALYARD_ASSIGN(const auto storage, slot.buffer->storage());
    if (stand_ins.contains(slot.buffer.get()) || !storage->span_on(device).ok()) {
      StandIn& stand_in = stand_ins[slot.buffer.get()];
      stand_in.original = Access::wrap<Buffer>(slot.buffer);
      stand_in.start = std::min(stand_in.start, slot.offset / alignment * alignment);
      stand_in.end = std::max(stand_in.end, slot.offset + slot.length);
    }
  }
  for (auto& [buffer, stand_in] : stand_ins) {
    HALYARD_TRY(stand_in.fetch(device));
  }
  std::vector<BoundSlot> slots;
  for (const BoundSlot& slot : work.slots) {
    const auto found = stand_ins.find(slot.buffer.get());
    slots.push_back(found == stand_ins.end()
                        ? BoundSlot{slot.buffer, slot.offset, slot.length}
                        : BoundSlot{Access::state(found->second.copy),
                                    slot.offset - found->second.start, slot.length});
  }
  HALYARD_TRY(run_in_parts(device, queue, {work.commands, slots, work.owner, work.origin}));
  for (const auto& [buffer, stand_in] : stand_ins) {
    HALYARD_TRY(stand_in.put_back());
  }
  return {};
}

}  // namespace halyard::detail
