#include "replay/player.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "formats/capture/footprint.hpp"
#include "replay/wording.hpp"

namespace halyard::tools::replay {
namespace {

using capture::CommandKind;
using capture::OperationKind;

Memory memory_of(const capture::Buffer& record) {
  return record.host_memory ? Memory::mappable : Memory::device;
}

// Imported memory takes another path through a driver, so it is imported again where it can be.
Result<Buffer> make_recorded_buffer(const Device& device, const capture::Buffer& record) {
  if (record.imported && record.length > 0) {
    constexpr uint64_t page = 4096;
    const std::shared_ptr<void> memory(
        std::aligned_alloc(page, (record.length + page - 1) / page * page), std::free);
    if (memory) {
      Result<Buffer> imported =
          device.import_host_memory({static_cast<std::byte*>(memory.get()), record.length}, memory);
      if (imported.ok()) {
        return imported;
      }
    }
  }
  return device.allocate(record.length, memory_of(record));
}

// Gives the shortest pattern that repeats to make the word, because a fill's length must be a
// multiple of its pattern's.
Pattern shortest_pattern(uint32_t word) {
  if (word == std::rotl(word, 8)) {
    return static_cast<uint8_t>(word);
  }
  return word == std::rotl(word, 16) ? Pattern(static_cast<uint16_t>(word)) : Pattern(word);
}

Range table_range(const capture::SlotRange& range) {
  return Range::of_slot(range.slot, range.offset, range.to_end ? whole : range.length);
}

}  // namespace

void Player::add(const capture::Buffer& record) {
  if (!record.queue_ordered) {
    const Result<Buffer> made = make_recorded_buffer(environment_.device(record.device), record);
    made.status().with_context(fmt::format("making buffer {}", record.id)).check();
    adopt(record, *made);
  }
}

void Player::adopt(const capture::Buffer& record, Buffer made) {
  // The other debugging tools show this name.
  made.set_name(reader_.buffer(record.id).name);
  buffers_[record.id] = std::move(made);
  if (!zeroed_ || record.constant) {
    return;
  }
  // The host writes the zeros, because the driver's fill may be the very fault under study.
  const std::string zeros(std::min(record.length, capture::max_piece_length), '\0');
  for (uint64_t done = 0; done < record.length; done += zeros.size()) {
    buffers_[record.id]
        .write(std::as_bytes(std::span(std::string_view(zeros).substr(0, record.length - done))),
               done)
        .with_context(fmt::format("clearing buffer {}", record.id))
        .check();
  }
}

void Player::rename(const capture::Name& record) {
  if (const auto found = buffers_.find(record.id);
      record.kind == capture::ObjectKind::buffer && found != buffers_.end()) {
    found->second.set_name(record.name);
  }
}

void Player::release(const capture::Release& record) {
  if (record.kind == capture::ObjectKind::buffer) {
    buffers_.erase(record.id);
  } else if (record.kind == capture::ObjectKind::command_buffer) {
    command_buffers_.erase(record.id);
  }
  environment_.release(record);
}

const Buffer& Player::buffer(capture::Id id) {
  if (const auto due = due_allocations_.find(id); due != due_allocations_.end()) {
    allocate_if_due(running_.at(due->second));
  }
  return buffers_[id];
}

void Player::write(capture::Id id, uint64_t offset, std::string_view bytes) {
  if (const Status written = buffer(id).write(std::as_bytes(std::span(bytes)), offset);
      !written.ok()) {
    written.with_context("writing " + describe_buffer(reader_, id)).check();
  }
}

std::string Player::read(const capture::BufferRange& range) {
  std::string bytes(range.length, '\0');
  if (const Status fetched =
          buffer(range.buffer).read(std::as_writable_bytes(std::span(bytes)), range.offset);
      !fetched.ok()) {
    fetched.with_context("reading " + describe_buffer(reader_, range.buffer)).check();
  }
  return bytes;
}

Queue Player::queue_for(const capture::Operation& operation) const {
  const Device& device = environment_.device(operation.device);
  const std::vector<QueueInfo>& queues = device.info().queues;
  const bool suits =
      operation.queue < queues.size() &&
      (queues[operation.queue].dispatch ||
       std::ranges::none_of(operation.list->commands, &capture::Command::dispatches));
  return device.queue(suits ? operation.queue : 0);
}

void Player::prepare(const capture::Operation& operation) {
  if (operation.command_buffer != 0 && !command_buffers_.contains(operation.command_buffer)) {
    command_buffers_.emplace(operation.command_buffer,
                             record_commands(operation.device, operation.list->commands));
  }
}

void Player::start(const capture::Operation& operation) {
  Running running{queue_for(operation), {}, Semaphore::create().at(1), operation.signals};
  for (const capture::Timepoint& wait : operation.waits) {
    if (const auto producer = producers_.find(wait); producer != producers_.end()) {
      Running& earlier = running_.at(producer->second);
      allocate_if_due(earlier);
      running.wait.extend(earlier.done);
    }
  }
  if (operation.kind == OperationKind::allocate) {
    // In a full pool, the recorded allocation may have waited for a free that starts later. So the
    // replay allocates only when the buffer is first needed.
    running.to_allocate = reader_.buffer(operation.slots.front().buffer);
    due_allocations_[running.to_allocate->id] = operation.id;
  } else if (const Status submitted = submit(operation, running); !submitted.ok()) {
    running.done.fail(submitted);
  }
  for (const capture::Timepoint& signal : operation.signals) {
    producers_.emplace(signal, operation.id);
  }
  running_.emplace(operation.id, std::move(running));
}

void Player::allocate_if_due(Running& running) {
  const std::optional<capture::Buffer> record = std::exchange(running.to_allocate, std::nullopt);
  if (!record) {
    return;
  }
  due_allocations_.erase(record->id);
  const Result<Buffer> made =
      running.queue.allocate(running.wait, running.done, record->length, memory_of(*record));
  if (!made.ok()) {
    running.done.fail(made.status());
  } else if (!zeroed_ || running.done.wait().ok()) {
    adopt(*record, *made);
  }
}

Status Player::finish(capture::Id operation) {
  auto node = running_.extract(operation);
  if (!node) {
    return {};
  }
  allocate_if_due(node.mapped());
  for (const capture::Timepoint& signal : node.mapped().signals) {
    if (const auto found = producers_.find(signal);
        found != producers_.end() && found->second == operation) {
      producers_.erase(found);
    }
  }
  return node.mapped().done.wait();
}

Status Player::run_alone(const capture::Operation& operation, const capture::Command& command) {
  const Running running{queue_for(operation), {}, Semaphore::create().at(1)};
  HALYARD_TRY(submit_commands(operation, {&command, 1}, running));
  return running.done.wait();
}

Status Player::submit(const capture::Operation& operation, const Running& running) {
  if (operation.kind == OperationKind::free) {
    return running.queue.free(running.wait, running.done, buffer(operation.slots.front().buffer));
  }
  if (operation.command_buffer == 0) {
    return submit_commands(operation, operation.list->commands, running);
  }
  prepare(operation);
  HALYARD_ASSIGN(const CommandBuffer commands, command_buffers_.at(operation.command_buffer));
  return running.queue.execute(running.wait, running.done, commands, table_of(operation));
}

Status Player::submit_commands(const capture::Operation& operation,
                               std::span<const capture::Command> commands, const Running& running) {
  if (commands.size() == 1 && commands[0].kind == CommandKind::copy) {
    // Queue::copy is the only operation that accepts the buffers of any device.
    const auto range = [&](size_t index) {
      const capture::BufferRange found = resolve(commands[0].ranges[index], operation.slots);
      return buffer(found.buffer).range(found.offset, found.length);
    };
    return running.queue.copy(running.wait, running.done, range(0), range(1));
  }
  HALYARD_ASSIGN(const CommandBuffer recorded, record_commands(operation.device, commands));
  return running.queue.execute(running.wait, running.done, recorded, table_of(operation));
}

std::vector<Range> Player::table_of(const capture::Operation& operation) {
  std::vector<Range> table;
  for (const capture::BufferRange& slot : operation.slots) {
    table.emplace_back(buffer(slot.buffer), slot.offset, slot.length);
  }
  return table;
}

Result<CommandBuffer> Player::record_commands(capture::Id device,
                                              std::span<const capture::Command> commands) {
  CommandRecorder recorder(environment_.device(device));
  for (const capture::Command& command : commands) {
    if (command.dispatches() && !environment_.kernel(command)) {
      capture::fail("executable {} now has no kernel {}", command.executable,
                    formats::quoted(reader_.kernel_name(command)));
    }
    record_command(recorder, command);
  }
  return recorder.finish();
}

void Player::record_command(CommandRecorder& recorder, const capture::Command& command) {
  std::vector<Range> ranges;
  std::ranges::transform(command.ranges, std::back_inserter(ranges), table_range);
  const std::vector<Constant> constants(command.words.begin(), command.words.end());
  switch (command.kind) {
    case CommandKind::barrier:
      recorder.barrier();
      break;
    case CommandKind::fill:
      recorder.fill(ranges[0], shortest_pattern(command.words[0]));
      break;
    case CommandKind::update: {
      const std::string data = file_.load(command.data);
      recorder.update(ranges[0], std::as_bytes(std::span(data)));
      break;
    }
    case CommandKind::copy:
      recorder.copy(ranges[0], ranges[1]);
      break;
    case CommandKind::dispatch:
      recorder.dispatch(environment_.kernel(command),
                        {command.grid[0], command.grid[1], command.grid[2]}, ranges, constants);
      break;
    case CommandKind::dispatch_indirect:
      recorder.dispatch_indirect(environment_.kernel(command), ranges.back(),
                                 std::span<const Range>(ranges).first(ranges.size() - 1),
                                 constants);
      break;
    case CommandKind::timestamp:
      // Timestamps would always differ between two devices, so a comparison writes zeros instead.
      if (zeroed_) {
        recorder.fill(ranges[0], uint8_t{0});
      } else {
        recorder.timestamp(ranges[0]);
      }
      break;
    case CommandKind::await:
      // This command stood for another library's work, which a replay cannot repeat.
      break;
  }
}

}  // namespace halyard::tools::replay
