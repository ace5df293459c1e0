#include "commands/recording.hpp"

#include "support/text.hpp"

namespace halyard {
namespace detail {
namespace {

Status bind_entry(const Backend& backend, const Recording::Slot& slot, const Range& entry,
                  BoundSlot& bound) {
  const std::shared_ptr<BufferState>& buffer = Access::state(entry.buffer);
  if (!buffer) {
    return empty_handle("Buffer");
  }
  HALYARD_TRY(check_usable(backend, *buffer));
  if (slot.write) {
    HALYARD_TRY(check_writable(*buffer, *slot.write));
  }
  HALYARD_ASSIGN(const uint64_t length, buffer->check_range(entry.offset, entry.length));
  if (length < slot.min_length) {
    return error(Code::out_of_range, "the commands reach {} bytes into it, but it has only {}",
                 slot.min_length, length);
  }
  HALYARD_TRY(check_alignment(entry.offset, slot.alignment));
  if (slot.open_binding_offset != whole) {
    HALYARD_TRY(check_binding_length(backend, length - slot.open_binding_offset));
  }
  bound.buffer = buffer;
  bound.offset = entry.offset;
  bound.length = length;
  return {};
}

}  // namespace

Recording::~Recording() {
  for (void* cell : prepared) {
    if (cell && !backend->inherited()) {
      backend->call(backend->abilities().prepared.release, cell);
    }
  }
}

void** Recording::cell_for_submission(uint32_t queue) const {
  return !prepared.empty() && submitted.exchange(true, std::memory_order_relaxed) ? &prepared[queue]
                                                                                  : nullptr;
}

const KernelState* Recording::find_kernel(const void* entry) const {
  std::call_once(indexed, [this] {
    for (const auto& kernel : kernels) {
      kernel_by_entry.emplace(kernel->entry.handle, kernel.get());
    }
  });
  return kernel_by_entry.at(entry);
}

const KernelState* CommandOrigin::kernel_of(const hy_command& command) const {
  if (command.kind != HY_COMMAND_DISPATCH && command.kind != HY_COMMAND_DISPATCH_INDIRECT) {
    return nullptr;
  }
  return recording ? recording->find_kernel(command.as.dispatch.entry) : kernel;
}

Status Recording::bind(List<Range> table, std::span<BoundSlot> bound) const {
  if (table.size() < table_size) {
    return error(Code::invalid_argument, "the commands use {}, but the binding table has {}",
                 counted(table_size, "slot"), table.size());
  }
  for (size_t i = 0; i < slots.size(); ++i) {
    const Slot& slot = slots[i];
    if (slot.buffer) {
      bound[i] = {slot.buffer, 0, slot.buffer->size()};
      continue;
    }
    const Status status = bind_entry(*backend, slot, table[slot.table_index], bound[i]);
    if (!status.ok()) {
      return status.with_context(fmt::format("slot {} of the binding table", slot.table_index));
    }
  }
  for (const auto& [source, target] : copies_through_table) {
    if (bound[source.slot].buffer == bound[target.slot].buffer) {
      HALYARD_TRY(check_no_overlap(bound[source.slot].offset + source.offset,
                                   bound[target.slot].offset + target.offset, source.length));
    }
  }
  for (const auto& [pair, operands] : operands_through_table) {
    if (bound[pair.first].buffer != bound[pair.second].buffer) {
      continue;
    }
    for (auto [result, operand] : operands) {
      result.offset += bound[pair.first].offset;
      operand.offset += bound[pair.second].offset;
      HALYARD_TRY(check_apart(result, operand));
    }
  }
  return {};
}

}  // namespace detail

using detail::Access;

uint32_t CommandBuffer::slot_count() const { return *this ? Access::state(*this)->table_size : 0; }

void CommandBuffer::set_name(std::string_view name) const {
  if (*this) {
    Access::state(*this)->identity.set_name(name);
  }
}

}  // namespace halyard
