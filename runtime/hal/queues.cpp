// The functions that submit work, and those of the fences that order it.
#include "hal/exports.hpp"
#include "hal/foreign.hpp"
#include "hal/tensors.hpp"
#include "support/text.hpp"
#include "vm/status_codes.hpp"

namespace halyard::hal {
namespace {

using MaybeFence = const FenceObject*;

// How a program is told the state of a fence.
enum class Answer : int32_t { reached = 0, timed_out = 4, failed = 10, pending = 17 };

Result<Ref<BufferObject>> allocate_on_queue(DeviceObject& device, uint64_t affinity,
                                            MaybeFence wait, MaybeFence signal, uint64_t /*pool*/,
                                            uint32_t memory_types, uint32_t usage, uint64_t size,
                                            uint64_t /*flags*/) {
  HALYARD_ASSIGN(Buffer buffer,
                 device.queue(affinity).allocate(fence_of(wait), fence_of(signal), size,
                                                 AllocatorObject::memory_for(memory_types)));
  return vm::make<BufferObject>(Range(std::move(buffer), 0, size), Ref<DeviceObject>(&device),
                                usage);
}

// A program may free only what it allocated on a queue and shares with no fork. Any other buffer
// goes with its last handle.
Status deallocate(const DeviceObject& device, uint64_t affinity, MaybeFence wait, MaybeFence signal,
                  BufferObject& buffer, uint64_t /*flags*/) {
  const BufferObject& allocation = buffer.allocation();
  if (allocation.origin && !allocation.is_shared_with_fork.load(std::memory_order_relaxed)) {
    return allocation.origin->queue(affinity).free(fence_of(wait), fence_of(signal),
                                                   buffer.range.buffer);
  }
  return device.queue(affinity).barrier(fence_of(wait), fence_of(signal));
}

Status barrier(const DeviceObject& device, uint64_t affinity, MaybeFence wait, MaybeFence signal,
               uint64_t /*flags*/) {
  return device.queue(affinity).barrier(fence_of(wait), fence_of(signal));
}

Status fill(const DeviceObject& device, uint64_t affinity, MaybeFence wait, MaybeFence signal,
            const BufferObject& buffer, uint64_t offset, uint64_t length, uint64_t bits,
            uint32_t size, uint64_t /*flags*/) {
  HALYARD_ASSIGN(Range target, buffer.part(offset, length));
  HALYARD_ASSIGN(const Pattern pattern, make_pattern(bits, size));
  const Queue& queue = device.queue(affinity);
  return submit_anywhere(device, queue, fence_of(wait), fence_of(signal), {&target, 1},
                         [&](const Fence& start, const Fence& end) {
                           return queue.fill(start, end, target, pattern);
                         });
}

Status update(const DeviceObject& device, uint64_t affinity, MaybeFence wait, MaybeFence signal,
              const vm::Buffer& source, int64_t source_offset, const BufferObject& buffer,
              uint64_t offset, int64_t length, uint64_t /*flags*/) {
  HALYARD_ASSIGN(const auto bytes, source.range(source_offset, length));
  HALYARD_ASSIGN(Range target, buffer.part(offset, length));
  const Queue& queue = device.queue(affinity);
  return submit_anywhere(device, queue, fence_of(wait), fence_of(signal), {&target, 1},
                         [&](const Fence& start, const Fence& end) {
                           return queue.update(start, end, target, bytes);
                         });
}

Status copy(const DeviceObject& device, uint64_t affinity, MaybeFence wait, MaybeFence signal,
            const BufferObject& source, uint64_t source_offset, const BufferObject& target,
            uint64_t target_offset, uint64_t length, uint64_t /*flags*/) {
  HALYARD_ASSIGN(const Range from, source.part(source_offset, length));
  HALYARD_ASSIGN(const Range to, target.part(target_offset, from.length));
  return device.queue(affinity).copy(fence_of(wait), fence_of(signal), from, to);
}

Status read_file(const DeviceObject& device, uint64_t affinity, MaybeFence wait, MaybeFence signal,
                 const FileObject& source, uint64_t source_offset, const BufferObject& buffer,
                 uint64_t offset, uint64_t length, uint64_t /*flags*/) {
  HALYARD_ASSIGN(const Range target, buffer.part(offset, length));
  return device.queue(affinity).read(fence_of(wait), fence_of(signal), source.file, source_offset,
                                     target);
}

Status write_file(const DeviceObject& device, uint64_t affinity, MaybeFence wait, MaybeFence signal,
                  const BufferObject& buffer, uint64_t offset, const FileObject& target,
                  uint64_t target_offset, uint64_t length, uint64_t /*flags*/) {
  HALYARD_ASSIGN(const Range source, buffer.part(offset, length));
  return device.queue(affinity).write(fence_of(wait), fence_of(signal), source, target.file,
                                      target_offset);
}

using BindingTable = Repeated<const BufferObject*, uint64_t, uint64_t>;

// `ranges` holds those of the table, and then those of the extra slots.
Status execute_offloaded(const Queue& queue, const Fence& wait, const Fence& signal,
                         const CommandBufferObject& list, BindingTable table,
                         std::span<Range> ranges) {
  Accelerator::Table resolved{ranges, {}};
  for (const auto [buffer, offset, length] : table) {
    // One that is on another device gets a new copy at each execution.
    resolved.is_weight.push_back(buffer != nullptr && buffer->is_weight() &&
                                 list.device->device.can_bind(buffer->range.buffer));
  }
  resolved.is_weight.resize(ranges.size() - list.extra_slots.size());
  resolved.is_weight.resize(ranges.size());
  const auto submit = [&](const Fence& start, const Fence& end) {
    return list.device->accelerator->execute(queue, start, end, list.offloaded, list.commands,
                                             resolved);
  };
  return submit_on_copies(*list.device, queue, wait, signal, ranges, submit, list.uses);
}

Status execute_with_table(const DeviceObject& device, uint64_t affinity, MaybeFence wait,
                          MaybeFence signal, const CommandBufferObject& list, uint64_t /*flags*/,
                          BindingTable table) {
  if (!list.commands) {
    HALYARD_TRY(list.refusal);
    return {Code::failed_precondition, "the command buffer has not been finalised"};
  }
  Scratch scratch;
  for (const auto [buffer, offset, length] : table) {
    Range& entry = scratch.ranges.emplace_back();
    if (buffer != nullptr) {
      HALYARD_ASSIGN(entry, buffer->part(offset, length));
    }
  }
  if (!list.extra_slots.empty()) {
    if (table.size() < list.slot_count) {
      return invalid("the commands have {}, but the binding table has {}",
                     counted(list.slot_count, "slot"), table.size());
    }
    scratch.ranges.resize(list.slot_count);
    for (const Ref<BufferObject>& buffer : list.extra_slots) {
      scratch.ranges.push_back(buffer->range);
    }
  }
  const Queue& queue = device.queue(affinity);
  if (!list.offloaded.empty()) [[unlikely]] {
    return execute_offloaded(queue, fence_of(wait), fence_of(signal), list, table, scratch.ranges);
  }
  return submit_anywhere(
      device, queue, fence_of(wait), fence_of(signal), scratch.ranges,
      [&](const Fence& start, const Fence& end) {
        return queue.execute(start, end, list.commands, scratch.ranges);
      },
      list.uses);
}

Status execute(const DeviceObject& device, uint64_t affinity, MaybeFence wait, MaybeFence signal,
               const CommandBufferObject& list, uint64_t flags) {
  return execute_with_table(device, affinity, wait, signal, list, flags, {nullptr, 0});
}

// The core holds nothing back that could run.
void flush(const DeviceObject&, uint64_t /*affinity*/) {}

Ref<FenceObject> create_fence(const DeviceObject&, uint64_t /*flags*/) {
  return vm::make<FenceObject>(Timepoint{Semaphore::create(), 1});
}

// Entries that are reached stay so. Leaving them out keeps a fence that a loop or a global joins
// again and again from growing.
Fence still_awaited(Repeated<MaybeFence> fences) {
  Fence joined;
  for (const MaybeFence each : fences) {
    for (const Timepoint& point : fence_of(each).timepoints()) {
      const Result<uint64_t> value = point.semaphore.query();
      if (!value.ok() || *value < point.value) {
        joined.insert(point);
      }
    }
  }
  return joined;
}

Ref<FenceObject> join(uint64_t /*flags*/, Repeated<MaybeFence> fences) {
  Fence joined = still_awaited(fences);
  return joined.empty() ? nullptr : vm::make<FenceObject>(std::move(joined));
}

// A failure ends the call, as a number would lose its cause.
Result<Answer> await(State& state, int32_t milliseconds, uint64_t /*flags*/,
                     Repeated<MaybeFence> fences) {
  const Deadline deadline =
      milliseconds == -1 ? Deadline()
                         : Deadline(std::chrono::milliseconds(static_cast<uint32_t>(milliseconds)));
  const Status status = fences.size() == 1
                            ? state.interruption.wait(fence_of(fences[0]), deadline)
                            : state.interruption.wait(still_awaited(fences), deadline);
  if (status.code() == Code::deadline_exceeded && !deadline.never()) {
    // A fence may have failed with that code too.
    HALYARD_TRY(still_awaited(fences).query().status());
    return Answer::timed_out;
  }
  HALYARD_TRY(status);
  return Answer::reached;
}

Answer query_fence(MaybeFence fence) {
  const Result<bool> reached = fence_of(fence).query();
  if (!reached.ok()) {
    return Answer::failed;
  }
  return *reached ? Answer::reached : Answer::pending;
}

Status signal_fence(MaybeFence fence) { return fence_of(fence).signal(); }

void fail(MaybeFence fence, int32_t code) {
  fence_of(fence).fail({vm::from_program_code(code),
                        "the program failed a fence with code " + std::to_string(code)});
}

}  // namespace

ExportList queue_exports() {
  return {
      native<allocate_on_queue>("device.queue.alloca", "0rIrrIiiII_r"),
      native<barrier>("device.queue.barrier", "0rIrrI_v"),
      native<copy>("device.queue.copy", "0rIrrrIrIII_v"),
      native<deallocate>("device.queue.dealloca", "0rIrrrI_v"),
      native<execute>("device.queue.execute", "0rIrrrI_v"),
      native<execute_with_table>("device.queue.execute.indirect", "0rIrrrICrIID_v"),
      native<fill>("device.queue.fill", "0rIrrrIIIiI_v"),
      native<flush>("device.queue.flush", "0rI_v"),
      native<read_file>("device.queue.read", "0rIrrrIrIII_v"),
      native<update>("device.queue.update", "0rIrrrIrIII_v"),
      native<write_file>("device.queue.write", "0rIrrrIrIII_v"),
      native<await>("fence.await", "0iICrD_i"),
      native<create_fence>("fence.create", "0rI_r"),
      native<fail>("fence.fail", "0ri_v"),
      native<join>("fence.join", "0ICrD_r"),
      native<query_fence>("fence.query", "0r_i"),
      native<signal_fence>("fence.signal", "0r_v"),
  };
}

}  // namespace halyard::hal
