#include "formats/capture/reader.hpp"

#include <utility>

#include "formats/capture/encoding.hpp"

namespace halyard::capture {
namespace {

// Gives nothing for a type of record that this release does not know.
template <class... Types>
std::optional<Record> decode_record(uint16_t type, std::string_view payload,
                                    std::type_identity<std::variant<Types...>>) {
  std::optional<Record> record;
  const auto attempt = [&]<class T>(std::type_identity<T>) {
    if (type == T::type.number) {
      record = FieldDecoder(payload).fields<T>();
    }
  };
  (attempt(std::type_identity<Types>()), ...);
  return record;
}

bool fits(uint64_t offset, uint64_t length, uint64_t room) {
  return offset <= room && length <= room - offset;
}

}  // namespace

template <class T>
T& Reader::Table<T>::add(Id id, T value) {
  if (id != count + 1) {
    fail<Damage>("it makes {} {}, but the next is {}", noun, id, count + 1);
  }
  return alive[++count] = std::move(value);
}

template <class T>
const T& Reader::Table<T>::find(Id id) const {
  const auto found = alive.find(id);
  if (found == alive.end()) {
    fail<Damage>("there is no {} {}", noun, id);
  }
  return found->second;
}

template <class T>
T& Reader::Table<T>::find(Id id) {
  return const_cast<T&>(std::as_const(*this).find(id));
}

template <class T>
void Reader::Table<T>::check_known(Id id) const {
  if (id > count) {
    fail<Damage>("there is no {} {}", noun, id);
  }
}

void Reader::with_table(ObjectKind kind, const auto& use) {
  switch (kind) {
    case ObjectKind::device:
      return use(devices_);
    case ObjectKind::semaphore:
      return use(semaphores_);
    case ObjectKind::buffer:
      return use(buffers_);
    case ObjectKind::executable:
      return use(executables_);
    case ObjectKind::command_buffer:
      return use(command_buffers_);
  }
}

const Device& Reader::device(Id id) const { return devices_.find(id); }
const NamedBuffer& Reader::buffer(Id id) const { return buffers_.find(id); }
const ExecutableWithKernels& Reader::executable(Id id) const { return executables_.find(id); }
const File& Reader::file(Id id) const { return files_.find(id); }
const Operation& Reader::operation(Id id) const { return operations_.find(id); }

const std::string& Reader::kernel_name(const Command& command) const {
  const std::vector<std::string>& kernels = executable(command.executable).kernels;
  if (command.kernel >= kernels.size()) {
    fail<Damage>("executable {} has no kernel {}", command.executable, command.kernel);
  }
  return kernels[command.kernel];
}

std::optional<Record> Reader::next() {
  retire();
  try {
    std::optional<Record> record = read_record();
    if (record) {
      std::visit([this](const auto& each) { this->accept(each); }, *record);
    }
    return record;
  } catch (const Damage& damage) {
    fail("the record at byte {} is damaged: {}", position_, damage.what());
  } catch (const TooNew& novelty) {
    fail("the record at byte {} needs a newer Halyard: {}", position_, novelty.what());
  }
}

std::optional<Record> Reader::read_record() {
  while (true) {
    position_ = next_position_;
    if (ended_ && position_ < file_.length()) {
      fail<Damage>("it follows the end of the capture");
    }
    const std::optional<Frame> frame = file_.frame_at(position_);
    if (!frame) {
      return std::nullopt;
    }
    next_position_ += Frame::size + frame->length;
    const bool is_content = frame->type == Content::type.number;
    if (!is_content || contents_ == Contents::check) {
      file_.read_payload(position_, *frame, payload_);
    }
    if ((frame->flags & ~Frame::skippable) != 0) {
      fail<TooNew>("it has the unknown flags {:#x}", frame->flags);
    }
    if (is_content) {
      return Content{frame->length};
    }
    if (auto record = decode_record(frame->type, payload_, std::type_identity<Record>())) {
      return record;
    }
    if (frame->flags != Frame::skippable) {
      fail<TooNew>("it has the unknown type {}", frame->type);
    }
  }
}

void Reader::retire() {
  operations_.alive.erase(std::exchange(completed_, 0));
  if (released_) {
    with_table(released_->kind, [this](auto& table) { table.alive.erase(released_->id); });
    released_.reset();
  }
}

void Reader::accept(const End&) { ended_ = true; }

void Reader::accept(const Device& record) {
  devices_.add(record.id, record);
  devices_.check_known(record.group);
}

void Reader::accept(const Semaphore& record) { semaphores_.add(record.id, record); }

void Reader::accept(const Buffer& record) {
  devices_.find(record.device);
  if (record.length > INT64_MAX && !record.queue_ordered) {
    fail<Damage>("no buffer has {} bytes", record.length);
  }
  buffers_.add(record.id, {record, {}});
}

void Reader::accept(const Executable& record) {
  devices_.find(record.device);
  check_blob(record.data);
  for (const Launch& launch : record.launches) {
    if (launch.workgroup_size.size() != 3) {
      fail<Damage>("a workgroup has {} axes", launch.workgroup_size.size());
    }
  }
  executables_.add(record.id, {record, {}});
}

void Reader::accept(const Loaded& record) {
  executables_.find(record.executable).kernels = record.kernels;
}

void Reader::accept(const CommandBuffer& record) {
  command_buffers_.add(record.id, read_commands(record.commands));
}

void Reader::accept(const File& record) {
  if (check_pieces(record.data) != (record.check == FileCheck::none ? record.length : 0)) {
    fail<Damage>("the file's contents do not have its length");
  }
  files_.add(record.id, record);
}

void Reader::accept(const Name& record) {
  with_table(record.kind, [&](auto& table) { table.find(record.id); });
  if (record.kind == ObjectKind::buffer) {
    buffers_.find(record.id).name = record.name;
  }
}

void Reader::accept(const Release& record) {
  with_table(record.kind, [&](auto& table) { table.find(record.id); });
  released_ = record;
}

void Reader::accept(const Submit& record) {
  check_timepoints(record.waits);
  check_timepoints(record.signals);
  Operation operation{record, record.command_buffer != 0
                                  ? command_buffers_.find(record.command_buffer)
                                  : read_commands(record.commands)};
  const size_t own_ranges = record.kind == OperationKind::collective ? 2 : 1;
  if (record.kind != OperationKind::commands &&
      (!operation.list->commands.empty() ||
       record.slots.size() != (record.kind == OperationKind::host_call ? 0 : own_ranges))) {
    fail<Damage>("its ranges or commands do not suit a {}", name_of(record.kind));
  }
  if (record.scope != 0) {
    operation.scope_name = scopes_.find(record.scope);
  }
  check_resources(operation);
  operations_.add(record.id, std::move(operation));
}

void Reader::accept(const Start& record) {
  Operation& operation = operations_.find(record.operation);
  if (std::exchange(operation.started, true)) {
    fail<Damage>("operation {} starts twice", record.operation);
  }
  check_resources(operation);
}

void Reader::accept(const Complete& record) {
  operations_.find(record.operation);
  completed_ = record.operation;
}

void Reader::accept(const HostAccess& record) {
  check_range({record.buffer, record.offset, record.data.length});
  scopes_.check_known(record.scope);
  operations_.check_known(record.operation);
  const Piece& piece = record.data;
  if (piece.file == 0) {
    check_pieces({piece});
  } else if (const File& source = files_.find(piece.file);
             source.check == FileCheck::none || piece.length > max_piece_length ||
             !fits(piece.offset, piece.length, source.length)) {
    fail<Damage>("it refers to bytes that file {} cannot give", piece.file);
  }
}

void Reader::accept(const Signal& record) {
  check_timepoints({&record.timepoint, 1});
  scopes_.check_known(record.scope);
}

void Reader::accept(const Wait& record) {
  check_timepoints(record.timepoints);
  scopes_.check_known(record.scope);
}

void Reader::accept(const ScopeBegin& record) {
  scopes_.check_known(record.parent);
  scopes_.add(record.scope, record.name);
}

void Reader::accept(const ScopeEnd& record) {
  scopes_.find(record.scope);
  scopes_.alive.erase(record.scope);
}

uint64_t Reader::check_pieces(const Blob& blob) const {
  uint64_t length = 0;
  for (const Piece& piece : blob) {
    if (piece.content >= position_) {
      fail<Damage>("it refers to contents that come after it");
    }
    file_.content_of(piece);
    length += piece.length;
  }
  return length;
}

uint64_t Reader::check_blob(const Blob& blob) const {
  const uint64_t length = check_pieces(blob);
  if (length > max_blob_length) {
    fail<Damage>("it refers to {} bytes, but the limit is {}", length, max_blob_length);
  }
  return length;
}

void Reader::check_range(const BufferRange& range) const {
  if (!fits(range.offset, range.length, buffer(range.buffer).length)) {
    fail<Damage>("{} bytes at offset {} reach outside buffer {}", range.length, range.offset,
                 range.buffer);
  }
}

void Reader::check_timepoints(std::span<const Timepoint> timepoints) const {
  for (const Timepoint& timepoint : timepoints) {
    semaphores_.check_known(timepoint.semaphore);
  }
}

void Reader::check_shape(const Command& command) const {
  const size_t ranges = command.ranges.size();
  const uint64_t data_length = check_blob(command.data);
  const bool sound = [&] {
    switch (command.kind) {
      case CommandKind::fill:
        return ranges == 1 && command.words.size() == 1;
      case CommandKind::update:
        return ranges == 1 && command.ranges[0].length == data_length;
      case CommandKind::copy:
        return ranges == 2 && command.ranges[0].length == command.ranges[1].length;
      case CommandKind::dispatch:
        return command.grid.size() == 3;
      case CommandKind::dispatch_indirect:
        return ranges >= 1;
      case CommandKind::timestamp:
        return ranges == 1;
      default:
        return ranges == 0;
    }
  }();
  if (!sound) {
    fail<Damage>("the arguments of a command do not suit a {}", name_of(command.kind));
  }
}

void Reader::check_resources(const Operation& operation) const {
  devices_.find(operation.device);
  for (const BufferRange& slot : operation.slots) {
    check_range(slot);
  }
  for (const Command& command : operation.list->commands) {
    for (const SlotRange& range : command.ranges) {
      if (range.slot >= operation.slots.size() ||
          !fits(range.offset, range.length, operation.slots[range.slot].length)) {
        fail<Damage>("a {} reaches outside slot {}", name_of(command.kind), range.slot);
      }
    }
    if (command.dispatches()) {
      kernel_name(command);
    }
  }
}

std::shared_ptr<const CommandList> Reader::read_commands(const Blob& blob) {
  if (const uint64_t length = check_pieces(blob); length > max_command_list_length) {
    fail<Damage>("its commands have {} bytes, but the limit is {}", length,
                 max_command_list_length);
  }
  auto list = std::make_shared<CommandList>(FieldDecoder(file_.load(blob)).fields<CommandList>());
  for (const Command& command : list->commands) {
    check_shape(command);
  }
  return list;
}

}  // namespace halyard::capture
