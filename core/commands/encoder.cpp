#include "commands/encoder.hpp"

#include "support/operation_names.hpp"
#include "support/text.hpp"

namespace halyard::detail {
namespace {

constexpr uint64_t grid_length = 3 * sizeof(uint32_t);

Status check_count(const KernelState& kernel, size_t given, uint32_t wanted, uint32_t limit,
                   std::string_view noun) {
  if (wanted != HY_ANY_COUNT && given != wanted) {
    return error(Code::invalid_argument, "the kernel '{}' takes {}, but was given {}", kernel.name,
                 counted(wanted, noun), given);
  }
  if (given > limit) {
    return error(Code::out_of_range, "the kernel '{}' was given {}, but the device's limit is {}",
                 kernel.name, counted(given, noun), limit);
  }
  return {};
}

Status wrong_binding_count(const KernelState& kernel, std::span<const uint32_t> numbers,
                           size_t given) {
  const size_t numbered = kernel.entry.numbered_binding_count;
  return error(Code::invalid_argument, "the kernel '{}' takes {}{}, but was given {}", kernel.name,
               counted(numbers.size(), "binding"),
               numbered == numbers.size()
                   ? ""
                   : fmt::format(", or {} with those that it does not use", numbered),
               given);
}

// Neither a 64-bit value nor the padding before it may land on one of the kernel's 32-bit
// constants. Two 32-bit words may stand for a 64-bit constant, since a replay has only the words.
Status check_wide_constants(const KernelState& kernel, List<Constant> constants) {
  const std::string_view types = kernel.entry.constant_types ? kernel.entry.constant_types : "";
  size_t word = 0;
  for (size_t i = 0; i < constants.size(); ++i) {
    const size_t length = constants[i].size == 8 ? word % 2 + 2 : 1;
    const std::string_view covered = types.substr(std::min(word, types.size()), length);
    if (length > 1 && covered.find_first_of("fi") != std::string_view::npos) {
      return error(Code::invalid_argument,
                   "constant {} of the kernel '{}' has 32 bits, but was given 64", i, kernel.name);
    }
    word += length;
  }
  return {};
}

Status check_kernel(const Backend& backend, const Kernel& kernel) {
  const std::shared_ptr<const KernelState>& state = Access::state(kernel);
  if (!state) {
    return empty_handle("Kernel");
  }
  if (state->backend != &backend) {
    return error(Code::invalid_argument, "the kernel '{}' was loaded on another device, {}",
                 state->name, state->backend->uri());
  }
  if (!state->problem.empty()) {
    return error(Code::invalid_argument, "the kernel '{}' cannot run: {}", state->name,
                 state->problem);
  }
  return {};
}

bool is_device_operation(const Kernel& kernel) {
  return kernel && Access::state(kernel)->operation;
}

Status wrong_operation_grid(const Kernel& kernel) {
  return invalid("the operation '{}' takes a direct grid of 1,1,1", kernel.name());
}

// As hy_entry.access. Loose bindings cover more than the kernel touches, so theirs says nothing.
std::string_view declared_access(const KernelState& kernel) {
  return kernel.entry.access && !kernel.executable->has_loose_bindings() ? kernel.entry.access : "";
}

}  // namespace

size_t lay_out(List<Constant> constants, uint32_t* words) {
  size_t count = 0;
  const auto add = [&](uint32_t word) {
    if (words) {
      words[count] = word;
    }
    ++count;
  };
  for (const Constant& constant : constants) {
    if (constant.size != 8) [[likely]] {
      add(constant.bits);
      continue;
    }
    if (count % 2 != 0) {
      add(0);
    }
    add(constant.bits);
    add(constant.high_bits);
  }
  return count;
}

bool needs_copies(Pattern pattern) {
  return pattern.size == 8 && std::memcmp(pattern.bytes.data(), &pattern.bytes[4], 4) != 0;
}

Status check_usable(const Backend& backend, const BufferState& buffer) {
  HALYARD_TRY(buffer.backend().check_process());
  if (buffer.usable_on(backend)) {
    return {};
  }
  return error(Code::unsupported,
               "the buffer belongs to another device ({}), and this one cannot import it, so "
               "bring it over with Queue::copy",
               buffer.backend().uri());
}

Status check_writable(const BufferState& buffer, Use use) {
  if (!buffer.is_constant()) [[likely]] {
    return {};
  }
  return use == Use::written_binding
             ? Status(
                   Code::failed_precondition,
                   "the buffer was imported as constant, but the kernel may write to it: declare "
                   "the binding read-only in the kernel, or bind a copy")
             : buffer.check_host_write();
}

uint32_t alignment_for(const Backend& backend, Use use) {
  if (is_binding(use)) {
    return backend.description().limits.binding_alignment;
  }
  if (use == Use::timestamp) {
    return sizeof(uint64_t);
  }
  return use == Use::grid ? sizeof(uint32_t) : 1;
}

Status check_alignment(uint64_t offset, uint32_t alignment) {
  if ((offset & (alignment - 1)) == 0) {
    return {};
  }
  return error(Code::invalid_argument,
               "the offset {} is not a multiple of the required alignment, {}", offset, alignment);
}

Status check_binding_length(const Backend& backend, uint64_t length) {
  const uint64_t limit = backend.description().limits.max_binding_length;
  if (length <= limit) {
    return {};
  }
  return error(Code::out_of_range, "{} bytes exceed the device's limit for one binding, {}", length,
               limit);
}

Status check_grid(const Backend& backend, std::array<uint32_t, 3> counts) {
  for (size_t axis = 0; axis < counts.size(); ++axis) {
    const uint32_t limit = backend.description().limits.max_workgroups[axis];
    if (counts[axis] > limit) {
      return error(Code::out_of_range, "{} workgroups along {} exceed the device's limit of {}",
                   counts[axis], "xyz"[axis], limit);
    }
  }
  return {};
}

Status check_no_overlap(uint64_t source_offset, uint64_t target_offset, uint64_t length) {
  if (source_offset + length <= target_offset || target_offset + length <= source_offset) {
    return {};
  }
  return error(Code::invalid_argument,
               "a copy of {} bytes from offset {} to offset {} of one buffer overlaps itself",
               length, source_offset, target_offset);
}

Status check_apart(hy_range result, hy_range operand) {
  if (result.offset + result.length <= operand.offset ||
      operand.offset + operand.length <= result.offset) {
    return {};
  }
  return invalid(
      "the result of an operation, {} bytes at offset {}, overlaps another operand in the same "
      "buffer, {} bytes at offset {}",
      result.length, result.offset, operand.length, operand.offset);
}

Result<hy_range> Encoder::encode(const Range& range, uint64_t length, Use use,
                                 uint32_t element_size) {
  const std::shared_ptr<BufferState>& buffer = Access::state(range.buffer);
  const uint32_t alignment = std::max(alignment_for(backend_, use), element_size);
  uint32_t slot = 0;
  if (buffer) {
    HALYARD_ASSIGN(length, buffer->check_range(range.offset, length));
    if (is_write(use)) {
      HALYARD_TRY(check_writable(*buffer, use));
    }
    HALYARD_ASSIGN(slot, slot_for(buffer));
  } else if (range.slot == Range::no_slot) {
    return empty_handle("Buffer");
  } else {
    HALYARD_ASSIGN(slot,
                   slot_for(Range::of_slot(range.slot, range.offset, length), use, alignment));
  }
  HALYARD_TRY(check_alignment(range.offset, alignment));
  if (is_binding(use) && length != whole) {
    HALYARD_TRY(check_binding_length(backend_, length));
  }
  return hy_range{range.offset, length, slot};
}

Result<hy_range> Encoder::encode_target(const Range& target, uint64_t length) {
  if (target.length != whole && target.length != length) {
    return error(Code::invalid_argument, "the source has {} bytes, but the target's length is {}",
                 length, target.length);
  }
  return encode(target, length, Use::target);
}

// For a value of a fixed length at the start of a range.
Result<hy_range> Encoder::encode_start(const Range& range, uint64_t length, Use use,
                                       std::string_view what) {
  if (range.length < length) {
    return error(Code::out_of_range, "{} takes {} bytes, but its range has {}", what, length,
                 range.length);
  }
  const Result<hy_range> encoded =
      encode(range, range.length == whole ? length : range.length, use);
  if (!encoded.ok()) {
    return encoded.status().with_context(std::string(what));
  }
  return hy_range{encoded->offset, length, encoded->slot};
}

Result<hy_range> Encoder::encode_fill_target(const Range& target, Pattern pattern) {
  HALYARD_ASSIGN(const hy_range range, encode(target, target.length, Use::target));
  if (!std::has_single_bit(pattern.size) || pattern.size > pattern.bytes.size()) {
    return error(Code::invalid_argument, "a pattern has 1, 2, 4 or 8 bytes, not {}", pattern.size);
  }
  if ((range.length & (pattern.size - 1)) != 0) {
    return error(Code::invalid_argument,
                 "the length of a fill, {}, is not a multiple of its pattern's {} bytes",
                 range.length, pattern.size);
  }
  return range;
}

Status Encoder::fill(const Range& target, Pattern pattern) {
  HALYARD_ASSERT(!needs_copies(pattern), "a long pattern is recorded as copies");
  hy_command command = {.kind = HY_COMMAND_FILL, .as = {.fill = {}}};
  hy_fill& fill = command.as.fill;
  HALYARD_ASSIGN(fill.target, encode_fill_target(target, pattern));
  for (uint32_t i = 0; i < sizeof(fill.pattern); ++i) {
    fill.pattern[i] = pattern.bytes[i & (pattern.size - 1)];
  }
  if (fill.target.length > 0) {
    emit(command);
  }
  return {};
}

Status Encoder::update(const Range& target, std::span<const std::byte> data) {
  HALYARD_ASSIGN(const hy_range range, encode_target(target, data.size()));
  if (!data.empty()) {
    const void* copy = std::memcpy(reserve(data.size()), data.data(), data.size());
    emit({.kind = HY_COMMAND_UPDATE, .as = {.update = {range, copy}}});
  }
  return {};
}

Status Encoder::copy(const Range& source, const Range& target) {
  const bool target_decides = !source.buffer && source.length == whole;
  HALYARD_ASSIGN(const hy_range from,
                 encode(source, target_decides ? target.length : source.length, Use::source));
  HALYARD_ASSIGN(const hy_range to, encode_target(target, from.length));
  if (source.buffer == target.buffer && (source.buffer || source.slot == target.slot)) {
    HALYARD_TRY(check_no_overlap(from.offset, to.offset, from.length));
  }
  if (from.length > 0) {
    emit({.kind = HY_COMMAND_COPY, .as = {.copy = {from, to}}});
  }
  return {};
}

Result<hy_dispatch> Encoder::encode_call(const Kernel& kernel, List<Range> bindings,
                                         List<Constant> constants) {
  HALYARD_TRY(check_kernel(backend_, kernel));
  const std::shared_ptr<const KernelState>& state = Access::state(kernel);
  const hy_device_info& limits = backend_.description().limits;
  const std::span<const uint32_t> numbers = binding_numbers(state->entry);
  const bool by_number = has_binding_numbers(state->entry) && bindings.size() != numbers.size();
  if (by_number && bindings.size() != state->entry.numbered_binding_count) {
    return wrong_binding_count(*state, numbers, bindings.size());
  }
  const size_t binding_count = by_number ? numbers.size() : bindings.size();
  HALYARD_TRY(check_count(*state, binding_count, state->entry.binding_count, limits.max_bindings,
                          "binding"));
  const size_t word_count = lay_out(constants, nullptr);
  HALYARD_TRY(check_count(*state, word_count, state->entry.constant_count, limits.max_constants,
                          word_count == constants.size() ? "constant" : "32-bit constant word"));
  if (word_count != constants.size()) [[unlikely]] {
    HALYARD_TRY(check_wide_constants(*state, constants));
  }

  auto* ranges = static_cast<hy_range*>(reserve(binding_count * sizeof(hy_range)));
  const std::string_view access = declared_access(*state);
  for (size_t i = 0; i < binding_count; ++i) {
    const size_t given = by_number ? numbers[i] : i;
    const bool written = i < access.size() && (access[i] == 'w' || access[i] == 'a');
    const Result<hy_range> range = encode(bindings[given], bindings[given].length,
                                          written ? Use::written_binding : Use::binding);
    if (!range.ok()) {
      return range.status().with_context(fmt::format("binding {}", given));
    }
    ranges[i] = *range;
  }
  auto* words = static_cast<uint32_t*>(reserve(word_count * sizeof(uint32_t)));
  lay_out(constants, words);
  keep(state);
  needs_ |= HY_QUEUE_DISPATCH;
  return hy_dispatch{state->entry.handle, ranges, words, static_cast<uint32_t>(binding_count),
                     static_cast<uint32_t>(word_count)};
}

Status Encoder::encode_operands(const DeviceOperation& entry, List<Range> bindings,
                                const Footprints& footprints, hy_range* ranges) {
  const Range& result = bindings.front();
  const auto touched = [&](size_t index, Footprint footprint) {
    return hy_range{ranges[index].offset + footprint.start, footprint.end - footprint.start,
                    ranges[index].slot};
  };
  for (size_t role = 0, index = 0; role < HY_OPERAND_COUNT; ++role) {
    const uint32_t type = entry.operation.operands[role].type;
    if (type == 0) {
      continue;
    }
    const Range& given = bindings[index];
    const Footprint footprint = footprints[role];
    // With an explicit length, the entry of the binding table is checked when it is given.
    const uint64_t length = !given.buffer && given.length == whole ? footprint.end : given.length;
    const Result<hy_range> range = encode(
        given, length, index == 0 ? Use::written_binding : Use::binding, hy_size_of_type(type));
    if (!range.ok()) {
      return range.status().with_context(fmt::format("its {}", role_names[role]));
    }
    if (range->length < footprint.end) {
      return error(Code::out_of_range, "its {} takes {} bytes, but the binding has {}",
                   role_names[role], footprint.end, range->length);
    }
    ranges[index] = *range;
    if (index > 0 && footprint.end > 0) {
      const hy_range written = touched(0, footprints[HY_OPERAND_RESULT]);
      if (given.buffer == result.buffer && (given.buffer || given.slot == result.slot)) {
        HALYARD_TRY(check_apart(written, touched(index, footprint)));
      } else if (!given.buffer || !result.buffer) {
        check_apart_later(written, touched(index, footprint));
      }
    }
    ++index;
  }
  return {};
}

Status Encoder::dispatch_operation(const Kernel& kernel, Grid grid, List<Range> bindings,
                                   List<Constant> constants) {
  HALYARD_TRY(check_kernel(backend_, kernel));
  const std::shared_ptr<const KernelState>& state = Access::state(kernel);
  const hy_entry& entry = state->entry;
  HALYARD_TRY(check_count(*state, bindings.size(), entry.binding_count, UINT32_MAX, "binding"));
  HALYARD_TRY(check_count(*state, lay_out(constants, nullptr), entry.constant_count, UINT32_MAX,
                          "32-bit constant"));
  if (std::max({grid.x, grid.y, grid.z}) > 1) {
    return wrong_operation_grid(kernel);
  }
  auto* words = static_cast<uint32_t*>(reserve(sizeof(hy_operation_call)));
  lay_out(constants, words);
  hy_operation_call sizes;
  std::memcpy(&sizes, words, sizeof(sizes));
  auto* ranges = static_cast<hy_range*>(reserve(bindings.size() * sizeof(hy_range)));
  const Result<Footprints> footprints = check_operation_call(*state->operation, sizes);
  const Status encoded = footprints.ok()
                             ? encode_operands(*state->operation, bindings, *footprints, ranges)
                             : footprints.status();
  if (!encoded.ok()) {
    return encoded.with_context(fmt::format("the operation '{}'", state->name));
  }
  keep(state);
  needs_ |= HY_QUEUE_DISPATCH;
  if ((*footprints)[HY_OPERAND_RESULT].end > 0 && std::min({grid.x, grid.y, grid.z}) > 0) {
    emit({.kind = HY_COMMAND_DISPATCH,
          .as = {.dispatch = {entry.handle,
                              ranges,
                              words,
                              entry.binding_count,
                              entry.constant_count,
                              {.direct = {1, 1, 1}}}}});
  }
  return {};
}

Status Encoder::dispatch(const Kernel& kernel, Grid grid, List<Range> bindings,
                         List<Constant> constants) {
  if (is_device_operation(kernel)) {
    return dispatch_operation(kernel, grid, bindings, constants);
  }
  HALYARD_ASSIGN(hy_dispatch call, encode_call(kernel, bindings, constants));
  HALYARD_TRY(check_grid(backend_, {grid.x, grid.y, grid.z}));
  call.grid = {.direct = {grid.x, grid.y, grid.z}};
  if (grid.x > 0 && grid.y > 0 && grid.z > 0) {
    emit({.kind = HY_COMMAND_DISPATCH, .as = {.dispatch = call}});
  }
  return {};
}

Status Encoder::dispatch_indirect(const Kernel& kernel, const Range& grid, List<Range> bindings,
                                  List<Constant> constants) {
  if (is_device_operation(kernel)) {
    return wrong_operation_grid(kernel);
  }
  HALYARD_ASSIGN(hy_dispatch call, encode_call(kernel, bindings, constants));
  HALYARD_ASSIGN(call.grid.indirect,
                 encode_start(grid, grid_length, Use::grid, "the indirect grid"));
  needs_ |= HY_QUEUE_DISPATCH_INDIRECT;
  emit({.kind = HY_COMMAND_DISPATCH_INDIRECT, .as = {.dispatch = call}});
  return {};
}

Status Encoder::timestamp(const Range& target) {
  HALYARD_ASSIGN(const hy_range range,
                 encode_start(target, sizeof(uint64_t), Use::timestamp, "the timestamp"));
  needs_ |= needs_timestamps;
  emit({.kind = HY_COMMAND_TIMESTAMP, .as = {.timestamp = range}});
  return {};
}

}  // namespace halyard::detail
