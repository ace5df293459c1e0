#include "transfers/substitute_buffers.hpp"

#include <algorithm>
#include <map>

#include "transfers/staging.hpp"

namespace halyard::detail {
namespace {

// There is one substitute for each buffer, and not for each slot, since slots may overlap.
struct Substitute {
  uint64_t start = UINT64_MAX;
  uint64_t end = 0;
  Buffer original;
  Buffer copy;
  std::vector<std::byte> before;

  Status fetch(Scheduler& scheduler) {
    before.resize(end - start);
    HALYARD_TRY(read_for_core(original, before, start));
    // Staging memory is of the kind that the import would have been, and is outside the limit.
    HALYARD_ASSIGN(copy, allocate_staging_buffer(scheduler.memory(), before.size()));
    return write_for_core(copy, before, 0);
  }

  Status put_back() const {
    std::vector<std::byte> after(before.size());
    HALYARD_TRY(read_for_core(copy, after, 0));
    return original.write_changes(before, after, start);
  }
};

}  // namespace

Status run_on_substitutes(Scheduler& scheduler, uint32_t queue, const BoundCommands& work) {
  // A range keeps its alignment in the copy, whatever a kernel may assume.
  const uint64_t alignment =
      std::max(scheduler.backend().description().limits.binding_alignment, 256U);
  std::map<const BufferState*, Substitute> substitutes;
  for (const BoundSlot& slot : work.slots) {
    HALYARD_ASSIGN(const auto storage, slot.buffer->storage());
    if (substitutes.contains(slot.buffer.get()) || !storage->span_on(scheduler.memory()).ok()) {
      Substitute& substitute = substitutes[slot.buffer.get()];
      substitute.original = Access::wrap<Buffer>(slot.buffer);
      substitute.start = std::min(substitute.start, slot.offset / alignment * alignment);
      substitute.end = std::max(substitute.end, slot.offset + slot.length);
    }
  }
  for (auto& [buffer, substitute] : substitutes) {
    HALYARD_TRY(substitute.fetch(scheduler));
  }
  std::vector<BoundSlot> slots;
  for (const BoundSlot& slot : work.slots) {
    const auto found = substitutes.find(slot.buffer.get());
    slots.push_back(found == substitutes.end()
                        ? BoundSlot{slot.buffer, slot.offset, slot.length}
                        : BoundSlot{Access::state(found->second.copy),
                                    slot.offset - found->second.start, slot.length});
  }
  HALYARD_TRY(run_in_parts(scheduler, queue, {work.commands, slots, work.owner, work.origin}));
  for (const auto& [buffer, substitute] : substitutes) {
    HALYARD_TRY(substitute.put_back());
  }
  return {};
}

}  // namespace halyard::detail
