// The functions that record command buffers. The core reports their mistakes at `finalize`.
#include "hal/exports.hpp"
#include "hal/foreign.hpp"
#include "hal/integer_signs.hpp"
#include "hal/tensors.hpp"
#include "halyard/target.hpp"
#include "support/text.hpp"

namespace halyard::hal {
namespace {

// Reserved, slot, buffer, offset and length.
using Bindings = Repeated<uint32_t, uint32_t, const BufferObject*, uint64_t, uint64_t>;

Status check_recording(const CommandBufferObject& list) {
  return list.commands ? Status(Code::failed_precondition, "the command buffer has been finalised")
                       : Status();
}

// With no buffer, it is the slot of the table that is given at submission.
Result<Range> locate(CommandBufferObject& list, const BufferObject* buffer, uint32_t slot,
                     uint64_t offset, uint64_t length, Access access) {
  list.recorder_has_work = true;
  if (buffer != nullptr) {
    HALYARD_ASSIGN(Range range, buffer->part(offset, length));
    // A fork shares reusable commands, and puts its own copy of a mutable buffer in the slot.
    const bool may_be_copied = list.is_reusable && !buffer->is_immutable();
    if (!may_be_copied && (!list.device->has_peers || list.device->device.can_bind(range.buffer))) {
      return range;
    }
    const auto [entry, is_new] = list.extra_slot_of.try_emplace(buffer, list.extra_slots.size());
    if (is_new) {
      list.extra_slots.emplace_back(const_cast<BufferObject*>(buffer));
    }
    slot = list.slot_count + entry->second;
    length = range.length;
  }
  if (list.device->has_peers) {
    list.uses.push_back({slot, offset, length, access});
  }
  return Range::of_slot(slot, offset, length);
}

Ref<CommandBufferObject> create(DeviceObject& device, uint32_t modes, uint32_t /*categories*/,
                                uint64_t /*affinity*/, uint32_t slot_count) {
  constexpr uint32_t one_shot = 0x1;
  return vm::make<CommandBufferObject>(device, slot_count, (modes & one_shot) == 0);
}

Status finalize(CommandBufferObject& list) {
  HALYARD_TRY(check_recording(list));
  if (list.refusal.ok()) {
    HALYARD_ASSIGN(list.commands, list.recorder.finish());
  }
  return {};
}

// Labels and advice change no result, and the core has no use for them.
Status begin_group(const CommandBufferObject& list, const vm::Buffer& /*label*/) {
  return check_recording(list);
}

Status advise(const CommandBufferObject& list, const BufferObject*, uint64_t /*flags*/, uint64_t,
              uint64_t, uint32_t /*slot*/) {
  return check_recording(list);
}

Status record_barrier(CommandBufferObject& list, uint32_t /*source_stages*/,
                      uint32_t /*target_stages*/, uint64_t /*flags*/) {
  list.recorder.barrier();
  return check_recording(list);
}

Status record_fill(CommandBufferObject& list, const BufferObject* buffer, uint64_t offset,
                   uint64_t length, uint32_t slot, uint64_t bits, uint32_t size,
                   uint64_t /*flags*/) {
  HALYARD_ASSIGN(const Range target, locate(list, buffer, slot, offset, length, Access::write));
  HALYARD_ASSIGN(const Pattern pattern, make_pattern(bits, size));
  list.recorder.fill(target, pattern);
  return check_recording(list);
}

Status record_update(CommandBufferObject& list, const vm::Buffer& source, int64_t source_offset,
                     const BufferObject* buffer, uint64_t offset, int64_t length, uint32_t slot,
                     uint64_t /*flags*/) {
  HALYARD_ASSIGN(const auto bytes, source.range(source_offset, length));
  HALYARD_ASSIGN(const Range target, locate(list, buffer, slot, offset, length, Access::write));
  list.recorder.update(target, bytes);
  return check_recording(list);
}

Status record_copy(CommandBufferObject& list, uint32_t source_slot, uint32_t target_slot,
                   const BufferObject* source, uint64_t source_offset, const BufferObject* target,
                   uint64_t target_offset, uint64_t length, uint64_t /*flags*/) {
  HALYARD_ASSIGN(const Range from,
                 locate(list, source, source_slot, source_offset, length, Access::read));
  HALYARD_ASSIGN(const Range to,
                 locate(list, target, target_slot, target_offset, from.length, Access::write));
  list.recorder.copy(from, to);
  return check_recording(list);
}

// The ranges' lengths give the counts. The count of elements that comes with them is no help: for
// an all-gather, the compiler gives that of the result, and IREE's runtime takes it for one part's.
Status record_collective(CommandBufferObject& list, const ChannelObject* channel, uint32_t packed,
                         uint32_t ranks, uint32_t from_slot, uint32_t to_slot,
                         const BufferObject* from, const BufferObject* to, uint64_t from_offset,
                         uint64_t from_length, uint64_t to_offset, uint64_t to_length,
                         uint64_t /*count*/) {
  if (channel == nullptr) {
    return invalid("this rank is in none of the collective's groups, so start fewer ranks");
  }
  // The enumerations are in the same order, except that programs count reductions from 1.
  const uint32_t reduction = packed >> 8 & 0xff;
  Collective collective = {.kind = static_cast<Collective::Kind>(packed & 0xff),
                           .reduction = static_cast<Reduction>(std::max(reduction, 1U) - 1),
                           .type = static_cast<NumberType>(packed >> 16 & 0xff),
                           .target = ranks,
                           .source = ranks};
  HALYARD_TRY(settle_sign(collective));
  if (collective.kind == Collective::Kind::send_receive) {
    const auto rank_in = [](uint16_t half) { return half == UINT16_MAX ? no_rank : half; };
    collective.target = rank_in(ranks);
    collective.source = rank_in(ranks >> 16);
  }
  // A range that the kind lacks comes as nothing of slot 0.
  if (collective.kind != Collective::Kind::receive) {
    HALYARD_ASSIGN(collective.from,
                   locate(list, from, from_slot, from_offset, from_length, Access::read));
  }
  if (collective.kind != Collective::Kind::send) {
    HALYARD_ASSIGN(collective.to, locate(list, to, to_slot, to_offset, to_length, Access::unknown));
  }
  list.recorder.collective(channel->channel, collective);
  return check_recording(list);
}

template <class T>
void keep_first(std::vector<T>& items, std::optional<uint32_t> count) {
  if (count && *count < items.size()) {
    items.erase(items.begin() + *count, items.end());
  }
}

// Gives the kernel, and leaves its arguments in `scratch`.
Result<const Kernel*> prepare_dispatch(Scratch& scratch, CommandBufferObject& list,
                                       const ExecutableObject& executable, uint64_t id,
                                       Repeated<uint32_t> constants, Bindings bindings) {
  for (const auto [reserved, slot, buffer, offset, length] : bindings) {
    HALYARD_ASSIGN(scratch.ranges.emplace_back(),
                   locate(list, buffer, slot, offset, length, Access::unknown));
  }
  return choose_kernel(scratch, executable, id, constants);
}

// A program records the commands of all its functions as it starts. So a kernel that cannot run is
// no error here, and fails only the calls that execute its command buffer.
bool admits(CommandBufferObject& list, const ExecutableObject& executable, uint64_t id, Grid grid,
            const Scratch& scratch) {
  if (list.refusal.ok()) {
    list.refusal = executable.exports.check_dispatch(id, grid, scratch.ranges, scratch.constants);
  }
  return list.refusal.ok();
}

// Ends the CPU's commands so far, and records an operation for its accelerator.
Status offload(CommandBufferObject& list, bool follows_work, const Kernel& kernel,
               const Scratch& scratch, Bindings bindings) {
  HALYARD_TRY(check_recording(list));
  std::vector<OffloadedDispatch::Operand> operands;
  for (const Range& range : scratch.ranges) {
    const BufferObject* buffer = std::get<2>(bindings[operands.size()]);
    operands.push_back({range, buffer != nullptr && buffer->is_weight()});
  }
  HALYARD_ASSIGN(OffloadedDispatch recorded,
                 list.device->accelerator->record(kernel, std::move(operands), scratch.constants));
  if (follows_work) {
    HALYARD_ASSIGN(recorded.before, list.recorder.finish());
    list.recorder = CommandRecorder(list.device->device);
  }
  list.recorder_has_work = false;
  list.offloaded.push_back(std::move(recorded));
  return {};
}

Status dispatch(CommandBufferObject& list, const ExecutableObject& executable, uint64_t id,
                uint32_t x, uint32_t y, uint32_t z, uint64_t /*flags*/,
                Repeated<uint32_t> constants, Bindings bindings) {
  const bool follows_work = list.recorder_has_work;
  Scratch scratch;
  HALYARD_ASSIGN(const Kernel* kernel,
                 prepare_dispatch(scratch, list, executable, id, constants, bindings));
  if (list.device->accelerator && operation_of(*kernel) != nullptr) {
    return offload(list, follows_work, *kernel, scratch, bindings);
  }
  if (admits(list, executable, id, {x, y, z}, scratch)) {
    list.recorder.dispatch(*kernel, {x, y, z}, scratch.ranges, scratch.constants);
  }
  return check_recording(list);
}

Status dispatch_indirect(CommandBufferObject& list, const ExecutableObject& executable, uint64_t id,
                         uint32_t grid_slot, const BufferObject* grid_buffer, uint64_t grid_offset,
                         uint64_t /*flags*/, Repeated<uint32_t> constants, Bindings bindings) {
  Scratch scratch;
  HALYARD_ASSIGN(const Kernel* kernel,
                 prepare_dispatch(scratch, list, executable, id, constants, bindings));
  HALYARD_ASSIGN(const Range grid,
                 locate(list, grid_buffer, grid_slot, grid_offset, sizeof(Grid), Access::read));
  if (admits(list, executable, id, {0, 0, 0}, scratch)) {
    list.recorder.dispatch_indirect(*kernel, grid, scratch.ranges, scratch.constants);
  }
  return check_recording(list);
}

}  // namespace

Result<const Kernel*> choose_kernel(Scratch& scratch, const ExecutableObject& executable,
                                    uint64_t id, Repeated<uint32_t> constants) {
  const std::span<const Kernel> kernels = executable.exports.kernels();
  if (id >= kernels.size()) {
    return invalid("there is no kernel {} in an executable of {}", id, kernels.size());
  }
  for (const uint32_t constant : constants) {
    scratch.constants.emplace_back(constant);
  }
  // A compiled kernel can have lost arguments at the end that it never reads.
  const Kernel& kernel = kernels[id];
  keep_first(scratch.ranges, kernel.binding_count());
  keep_first(scratch.constants, kernel.constant_count());
  return &kernel;
}

Result<Pattern> make_pattern(uint64_t bits, uint32_t size) {
  const auto low = static_cast<uint32_t>(bits);
  if (size == 1) {
    return Pattern(static_cast<uint8_t>(bits));
  }
  if (size == 2) {
    return Pattern(static_cast<uint16_t>(bits));
  }
  if (size == 4 || (size == 8 && low == bits >> 32)) {
    return Pattern(low);
  }
  if (size == 8) {
    return Pattern(bits);
  }
  return Status(Code::unsupported,
                fmt::format("a fill takes a pattern of 1, 2, 4 or 8 bytes, not {}", size));
}

ExportList command_exports() {
  return {
      native<advise>("command_buffer.advise_buffer", "0rrIIIi_v"),
      native<begin_group>("command_buffer.begin_debug_group", "0rr_v"),
      native<record_collective>("command_buffer.collective", "0rriiiirrIIIII_v"),
      native<record_copy>("command_buffer.copy_buffer", "0riirIrIII_v"),
      native<create>("command_buffer.create", "0riiIi_r"),
      native<dispatch>("command_buffer.dispatch", "0rrIiiiICiDCiirIID_v"),
      native<dispatch_indirect>("command_buffer.dispatch.indirect", "0rrIirIICiDCiirIID_v"),
      native<check_recording>("command_buffer.end_debug_group", "0r_v"),
      native<record_barrier>("command_buffer.execution_barrier", "0riiI_v"),
      native<record_fill>("command_buffer.fill_buffer", "0rrIIiIiI_v"),
      native<finalize>("command_buffer.finalize", "0r_v"),
      native<record_update>("command_buffer.update_buffer", "0rrIrIIiI_v"),
  };
}

}  // namespace halyard::hal
