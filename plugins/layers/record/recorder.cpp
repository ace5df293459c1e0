#include "recorder.hpp"

#include <cstring>
#include <ranges>

#include "common/entries.hpp"
#include "formats/capture/footprint.hpp"

namespace halyard::record {
namespace {

using capture::BufferRange;
using capture::CommandKind;
using capture::ObjectKind;
using capture::OperationKind;

static_assert(static_cast<int>(OperationKind::collective) == HY_OPERATION_COLLECTIVE);
static_assert(static_cast<int>(CommandKind::await) == HY_COMMAND_AWAIT);

// The capture format gives operations and commands the same numbers as the C headers do.
template <class Kind>
Kind known_kind(uint32_t number, std::string_view noun) {
  if (number >= names_of(Kind{}).size()) {
    capture::fail("a capture cannot hold {} of kind {}", noun, number);
  }
  return static_cast<Kind>(number);
}

std::string_view view_of(const void* bytes, uint64_t length) {
  return {static_cast<const char*>(bytes), length};
}

Span span_of(const BufferRange& range) { return Span::of(range.offset, range.length); }

capture::SlotRange slot_range(const hy_range& range) {
  const bool to_end = range.length == HY_WHOLE;
  return {range.slot, range.offset, to_end ? 0 : range.length, to_end};
}

// An operation that may crash the process is flushed to the file before it starts. Flushing for
// allocations and frees too would double the number of writes for a compiled program.
bool may_crash(OperationKind kind) {
  return kind != OperationKind::allocate && kind != OperationKind::free;
}

void refuse_if_earlier(const hy_layer_object& object, std::string_view noun) {
  if (object.flags & HY_OBJECT_EARLIER) {
    capture::fail("the program uses {} from before the recording began, so begin it sooner", noun);
  }
}

}  // namespace

Recorder::Recorder(const Settings& settings)
    : writer_(settings.path), keeper_(writer_, settings.policy, settings.check) {
  writer_.add(capture::Begin{HALYARD_RELEASE});
  writer_.flush();
}

void Recorder::finish() {
  // Buffers do not count as work, because a tool makes them for any program's inputs and results.
  if (operation_count_ == 0 && counts_[static_cast<size_t>(ObjectKind::executable)] == 0) {
    writer_.file().discard();
    capture::fail("the program gave no work to a device, so there is nothing to capture");
  }
  writer_.finish();
  run_.note_work();
  run_.keep_or_replace_earlier(writer_.file(), "record", "capture");
}

capture::Id Recorder::id_of(uint64_t object) const {
  const auto found = objects_.find(object);
  if (found == objects_.end()) {
    capture::fail("the program uses an object that the recording never met");
  }
  return found->second.id;
}

std::vector<capture::Timepoint> Recorder::translate(const hy_layer_timepoint* timepoints,
                                                    uint32_t count) const {
  std::vector<capture::Timepoint> translated;
  for (const hy_layer_timepoint& timepoint : std::span(timepoints, count)) {
    if (objects_.contains(timepoint.semaphore)) {
      translated.push_back({id_of(timepoint.semaphore), timepoint.value});
    }
  }
  return translated;
}

// ---- Objects ------------------------------------------------------------------------------------

void Recorder::introduce(const hy_layer_object* object) {
  if (object->flags & HY_OBJECT_BY_CORE) {
    return;
  }
  switch (object->kind) {
    case HY_OBJECT_DEVICE:
      add_device(*object);
      return;
    case HY_OBJECT_FILE:
      files_[object->id] = {object->name, object->fd};
      return;
    case HY_OBJECT_SEMAPHORE:
      objects_[object->id] = {ObjectKind::semaphore, next_id(ObjectKind::semaphore)};
      writer_.add(capture::Semaphore{id_of(object->id), object->value});
      break;
    case HY_OBJECT_BUFFER:
      add_buffer(*object);
      break;
    case HY_OBJECT_EXECUTABLE:
      add_executable(*object);
      break;
    case HY_OBJECT_COMMAND_BUFFER:
      objects_[object->id] = {ObjectKind::command_buffer};
      break;
    default:
      return;
  }
  if (*object->name != '\0') {
    renamed(object->id, object->name);
  }
}

void Recorder::renamed(uint64_t object, const char* name) {
  const auto found = objects_.find(object);
  if (found == objects_.end()) {
    return;
  }
  if (found->second.id == 0) {
    found->second.name = name;
  } else {
    writer_.add(capture::Name{found->second.kind, found->second.id, name});
  }
}

void Recorder::destroyed(uint64_t object) {
  files_.erase(object);
  const auto node = objects_.extract(object);
  if (!node || node.mapped().id == 0) {
    return;
  }
  if (node.mapped().kind == ObjectKind::buffer) {
    buffers_.erase(node.mapped().id);
  }
  writer_.add(capture::Release{node.mapped().kind, node.mapped().id});
}

void Recorder::add_device(const hy_layer_object& object) {
  Object device{ObjectKind::device, next_id(ObjectKind::device), object.group};
  device.first_of_group = device.id;
  for (const auto& [core_id, other] : objects_) {
    if (other.kind == ObjectKind::device && other.group == object.group) {
      device.first_of_group = other.first_of_group;
    }
  }
  const hy_device_info& info = *object.info;
  for (size_t i = 0; i < info.heap_count; ++i) {
    const char* heap = reinterpret_cast<const char*>(info.heaps) + i * info.heaps->size;
    if (reinterpret_cast<const hy_heap_info*>(heap)->flags & HY_HEAP_NON_COHERENT) {
      device.coherent = false;
    }
  }
  writer_.add(capture::Device{device.id, *object.uri != '\0' ? object.uri : object.name,
                              info.name ? info.name : "", device.first_of_group});
  writer_.flush();
  objects_[object.id] = std::move(device);
}

void Recorder::add_buffer(const hy_layer_object& object) {
  refuse_if_earlier(object, "a buffer");
  const auto has = [&](uint32_t flag) { return (object.flags & flag) != 0; };
  const capture::Buffer record{.id = next_id(ObjectKind::buffer),
                               .device = id_of(object.device),
                               .length = object.length,
                               .host_memory = has(HY_OBJECT_HOST_MEMORY) || object.host != nullptr,
                               .queue_ordered = has(HY_OBJECT_QUEUE_ORDERED),
                               .imported = object.host != nullptr && !has(HY_OBJECT_SHARED),
                               .constant = has(HY_OBJECT_CONSTANT),
                               .unseen_writers = has(HY_OBJECT_SHARED) && object.host == nullptr};
  writer_.add(record);
  objects_[object.id] = {ObjectKind::buffer, record.id};
  const bool coherent = object.host != nullptr || objects_.at(object.device).coherent;
  TrackedBuffer& buffer = buffers_.try_emplace(record.id, writer_, record, coherent).first->second;
  if (!object.host) {
    return;
  }
  const std::string_view bytes = view_of(object.host, object.length);
  if (record.constant) {
    buffer.host_wrote(0, bytes, {current_scope()}, keeper_.of_memory(bytes));
  } else {
    buffer.open_window(TrackedBuffer::imported, {{0, bytes.size()}, bytes.data()}, {});
  }
}

void Recorder::load(uint64_t device, const hy_executable_source* source) {
  Id& loading = loading_[std::this_thread::get_id()];
  // If this thread's previous load is still open, that load failed.
  if (loading != 0) {
    writer_.add(capture::Release{ObjectKind::executable, loading});
  }
  loading = add_source(device, *source);
  writer_.flush();
}

capture::Id Recorder::add_source(uint64_t device, const hy_executable_source& source) {
  capture::Executable record{next_id(ObjectKind::executable), id_of(device), source.format,
                             writer_.store(view_of(source.data, source.length))};
  for (const auto& each : std::span(source.specializations, source.specialization_count)) {
    record.specializations.push_back({each.id, each.value});
  }
  for (const auto& each :
       std::span(source.wide_specializations, source.wide_specialization_count)) {
    record.specializations.push_back({each.id, each.value, /*wide=*/true});
  }
  for (const hy_launch& launch : std::span(source.launches, source.launch_count)) {
    record.launches.push_back({launch.entry ? launch.entry : "",
                               {std::begin(launch.workgroup_size), std::end(launch.workgroup_size)},
                               launch.shared_memory,
                               launch.subgroup_size});
  }
  writer_.add(record);
  return record.id;
}

void Recorder::add_executable(const hy_layer_object& object) {
  refuse_if_earlier(object, "an executable");
  const auto loading = loading_.extract(std::this_thread::get_id());
  capture::Loaded record{loading ? loading.mapped() : add_source(object.device, *object.source)};
  record.loose_bindings = (object.flags & HY_OBJECT_LOOSE_BINDINGS) != 0;
  for (size_t index = 0; index < object.entry_count; ++index) {
    const hy_entry& entry = plugin::entry_at(object, index);
    record.kernels.emplace_back(entry.name);
    if (entry.flags & HY_ENTRY_RAW_ADDRESSES) {
      record.raw_address_kernels.push_back(static_cast<uint32_t>(index));
    }
  }
  writer_.add(record);
  objects_[object.id] = {ObjectKind::executable, record.executable};
}

// ---- Operations ---------------------------------------------------------------------------------

capture::Command Recorder::translate(const hy_command& command, const hy_layer_kernel& kernel) {
  capture::Command result{known_kind<CommandKind>(command.kind, "a command")};
  const auto& as = command.as;
  if (result.dispatches()) {
    std::ranges::transform(std::span(as.dispatch.bindings, as.dispatch.binding_count),
                           std::back_inserter(result.ranges), slot_range);
    result.words.assign(as.dispatch.constants, as.dispatch.constants + as.dispatch.constant_count);
    result.executable = id_of(kernel.executable);
    result.kernel = static_cast<uint32_t>(kernel.index);
    result.access = kernel.entry->access ? kernel.entry->access : "";
  }
  switch (result.kind) {
    case CommandKind::fill:
      result.ranges = {slot_range(as.fill.target)};
      std::memcpy(&result.words.emplace_back(), as.fill.pattern, sizeof(as.fill.pattern));
      break;
    case CommandKind::update:
      result.ranges = {slot_range(as.update.target)};
      result.data = writer_.store(view_of(as.update.data, as.update.target.length));
      break;
    case CommandKind::copy:
      result.ranges = {slot_range(as.copy.source), slot_range(as.copy.target)};
      break;
    case CommandKind::dispatch:
      result.grid.assign(std::begin(as.dispatch.grid.direct), std::end(as.dispatch.grid.direct));
      break;
    case CommandKind::dispatch_indirect:
      result.ranges.push_back(slot_range(as.dispatch.grid.indirect));
      break;
    case CommandKind::timestamp:
      result.ranges = {slot_range(as.timestamp)};
      break;
    default:
      break;
  }
  return result;
}

std::shared_ptr<const capture::CommandList> Recorder::add_commands(
    const hy_layer_operation& operation, capture::Submit& record) {
  Object* reused = operation.command_buffer != 0 ? &objects_.at(operation.command_buffer) : nullptr;
  if (reused && reused->list) {
    record.command_buffer = reused->id;
    return reused->list;
  }
  const auto list = std::make_shared<capture::CommandList>();
  for (uint32_t i = 0; i < operation.command_count; ++i) {
    list->commands.push_back(translate(operation.commands[i], operation.kernels[i]));
  }
  std::string encoded;
  if (!list->commands.empty()) {
    capture::FieldEncoder(encoded).fields(*list);
  }
  if (encoded.size() > capture::max_command_list_length) {
    capture::fail("a list of commands has {} bytes, but the limit is {}", encoded.size(),
                  capture::max_command_list_length);
  }
  if (!reused) {
    record.commands = writer_.store(encoded);
    return list;
  }
  record.command_buffer = reused->id = next_id(ObjectKind::command_buffer);
  reused->list = list;
  writer_.add(capture::CommandBuffer{reused->id, writer_.store(encoded)});
  if (!reused->name.empty()) {
    writer_.add(capture::Name{reused->kind, reused->id, reused->name});
  }
  return list;
}

void Recorder::submit(const hy_layer_operation* operation) {
  if (operation->flags & HY_OPERATION_BY_CORE) {
    return;
  }
  if (operation->flags & HY_OPERATION_BY_DRIVER) {
    capture::fail("a capture cannot see a driver's own collectives, so add ?disable=collectives");
  }
  capture::Submit record{.id = ++operation_count_,
                         .kind = known_kind<OperationKind>(operation->kind, "an operation"),
                         .scope = current_scope(),
                         .device = id_of(operation->device),
                         .queue = operation->queue,
                         .waits = translate(operation->waits, operation->wait_count),
                         .signals = translate(operation->signals, operation->signal_count),
                         .file_offset = operation->file_offset};
  for (const hy_layer_range& slot : std::span(operation->slots, operation->slot_count)) {
    record.slots.push_back({id_of(slot.buffer), slot.offset, slot.length});
  }
  Operation& pending = operations_[operation->id];
  pending.list = add_commands(*operation, record);
  if (operation->file != 0) {
    pending.file = files_.at(operation->file);
    pending.file_offset = operation->file_offset;
    record.file_name = pending.file.name;
  }
  writer_.add(record);
  if (may_crash(record.kind)) {
    writer_.flush();
  }
  pending.cause = {record.scope, record.id};
  pending.kind = record.kind;
  pending.slots = std::move(record.slots);
}

void Recorder::hand_over(uint64_t operation) {
  const auto found = operations_.find(operation);
  if (found == operations_.end()) {
    return;
  }
  Operation& starting = found->second;
  if (starting.kind == OperationKind::commands) {
    start_commands(starting);
  } else if (starting.kind == OperationKind::free) {
    buffers_.at(starting.slots.at(0).buffer).freed();
  } else if (starting.kind == OperationKind::collective) {
    const BufferRange& sent = starting.slots.at(1);
    buffers_.at(sent.buffer).prepare_for_use(span_of(sent), starting.cause);
    starting.written = capture::merged({starting.slots.at(0)});
  } else if (starting.kind == OperationKind::file_read) {
    starting.written = starting.slots;
    if (starting.file.fd >= 0) {
      starting.origin =
          keeper_.of_descriptor(starting.file.fd, starting.file.name, starting.file_offset);
    }
  }
  for (const BufferRange& range : starting.written) {
    buffers_.at(range.buffer).begin_writing(span_of(range), starting.cause);
  }
  writer_.add(capture::Start{starting.cause.operation});
  if (may_crash(starting.kind)) {
    writer_.flush();
  }
}

void Recorder::start_commands(Operation& operation) {
  std::vector<BufferRange> used;
  std::vector<BufferRange> written;
  for (const capture::Command& command : operation.list->commands) {
    for (size_t i = 0; i < command.ranges.size(); ++i) {
      const BufferRange range = resolve(command.ranges[i], operation.slots);
      if (!buffers_.at(range.buffer).constant()) {
        used.push_back(range);
        if (may_write(command, i)) {
          written.push_back(range);
        }
      }
    }
  }
  for (const BufferRange& range : merged(std::move(used))) {
    buffers_.at(range.buffer).prepare_for_use(span_of(range), operation.cause);
  }
  operation.written = merged(std::move(written));
  for (const capture::Command& command : operation.list->commands) {
    track_definitions(command, operation);
  }
}

void Recorder::track_definitions(const capture::Command& command, const Operation& operation) {
  for (size_t i = 0; i < command.ranges.size(); ++i) {
    if (!may_write(command, i)) {
      continue;
    }
    const BufferRange target = resolve(command.ranges[i], operation.slots);
    Coverage& defined = buffers_.at(target.buffer).defined();
    defined.set(span_of(target), command.kind == CommandKind::timestamp ? 0 : 1);
    if (command.kind == CommandKind::copy) {
      const BufferRange source = resolve(command.ranges[0], operation.slots);
      for (const Span gap : buffers_.at(source.buffer).defined().uncovered(span_of(source))) {
        defined.set(Span::of(target.offset + (gap.begin - source.offset), gap.length()), 0);
      }
    }
  }
}

void Recorder::complete(uint64_t operation, hy_layer_outcome outcome) {
  const auto node = operations_.extract(operation);
  if (!node) {
    return;
  }
  const Operation& ended = node.mapped();
  writer_.add(capture::Complete{ended.cause.operation, outcome.code,
                                outcome.code != 0 ? outcome.message : "",
                                (outcome.flags & HY_OUTCOME_REFUSED) != 0});
  for (const BufferRange& range : ended.written) {
    buffers_.at(range.buffer)
        .end_writing(span_of(range), outcome.code == 0, ended.kind != OperationKind::commands);
  }
  if (may_crash(ended.kind)) {
    writer_.flush();
  }
}

// ---- The host -----------------------------------------------------------------------------------

void Recorder::host_signal(hy_layer_timepoint timepoint, hy_layer_outcome outcome) {
  for (const capture::Timepoint& translated : translate(&timepoint, 1)) {
    writer_.add(capture::Signal{translated, current_scope(), outcome.code,
                                outcome.code != 0 ? outcome.message : ""});
  }
}

void Recorder::wait_begin(const hy_layer_timepoint* timepoints, uint32_t count, bool any) {
  if (count == 0) {
    return;
  }
  constexpr size_t most_remembered = 4096;
  if (writer_.position() != recent_waits_end_ || recent_waits_.size() > most_remembered) {
    recent_waits_.clear();
  }
  // A repeated wait is recorded once, because a polling loop would otherwise fill the disk.
  const capture::Wait record{translate(timepoints, count), current_scope(), any};
  if (recent_waits_.emplace(record.timepoints, record.scope, any).second) {
    writer_.add(record);
    recent_waits_end_ = writer_.position();
    // A program that hangs in this wait is likely to be killed, so the record is flushed first.
    writer_.flush();
  }
}

void Recorder::access(const hy_layer_access* access) {
  if (!objects_.contains(access->range.buffer)) {
    return;
  }
  TrackedBuffer& buffer = buffers_.at(id_of(access->range.buffer));
  const uint64_t offset = access->range.offset;
  const std::string_view bytes = view_of(access->bytes, access->range.length);
  const bool writes = (access->access & HY_ACCESS_WRITE) != 0;
  const Cause cause{current_scope()};
  switch (access->kind) {
    case HY_HOST_MAP:
      buffer.open_window(access->mapping,
                         {Span::of(offset, bytes.size()), bytes.data(),
                          (access->access & HY_ACCESS_READ) != 0, writes, buffer.coherent()},
                         cause);
      break;
    case HY_HOST_FLUSH:
      buffer.flush_window(access->mapping, cause);
      break;
    case HY_HOST_INVALIDATE:
      buffer.invalidate_window(access->mapping, cause);
      break;
    case HY_HOST_UNMAP:
      buffer.close_window(access->mapping, cause);
      break;
    case HY_HOST_WRITE:
    case HY_HOST_READ:
    case HY_HOST_TRANSFER:
      if (!writes) {
        buffer.host_read(offset, bytes, cause);
      } else if (const auto found = operations_.find(access->operation);
                 found != operations_.end()) {
        const Operation& read = found->second;
        const uint64_t file_offset = read.origin.offset + (offset - read.slots.at(0).offset);
        buffer.host_wrote(offset, bytes, read.cause, {read.origin.file, file_offset});
      } else {
        buffer.host_wrote(offset, bytes, cause);
      }
      break;
    default:
      break;
  }
  writer_.flush();
}

capture::Id Recorder::current_scope() const {
  for (const OpenScope& scope : std::views::reverse(scopes_)) {
    if (scope.thread == std::this_thread::get_id()) {
      return scope.id;
    }
  }
  return 0;
}

void Recorder::scope_begin(uint64_t scope, const char* name) {
  if (name == formats::failure_scope) {
    run_.note_failure();
    return;
  }
  writer_.add(capture::ScopeBegin{++scope_count_, current_scope(), name});
  scopes_.push_back({scope, scope_count_, std::this_thread::get_id()});
}

void Recorder::scope_end(uint64_t scope) {
  if (const auto found = std::ranges::find(scopes_, scope, &OpenScope::core_id);
      found != scopes_.end()) {
    writer_.add(capture::ScopeEnd{found->id});
    scopes_.erase(found);
  }
}

}  // namespace halyard::record
