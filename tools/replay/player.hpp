// Runs a capture's buffers and operations once, in one environment.
//
// An operation is submitted at its Start record, and awaited at its Complete record. So the driver
// gets the same work in the same order, with the same work still in flight. The core starts an
// operation only when each of its waits is reached, or will be signalled by work in flight. A
// replay therefore waits only for work in flight, and no capture can make it wait for something
// that never comes.
#pragma once

#include "replay/environment.hpp"

namespace halyard::tools::replay {

// Its functions throw on failure, except that an operation's own failure is given as a Status.
class Player {
 public:
  // With `zeroed`, new buffers are cleared, so that players agree on the bytes that nothing writes.
  Player(Environment& environment, const capture::Reader& reader, capture::RecordFile& file,
         bool zeroed)
      : environment_(environment), reader_(reader), file_(file), zeroed_(zeroed) {}

  Environment& environment() const { return environment_; }

  void add(const capture::Buffer& record);
  void rename(const capture::Name& record);
  void release(const capture::Release& record);

  void write(capture::Id id, uint64_t offset, std::string_view bytes);
  std::string read(const capture::BufferRange& range);

  // Records the operation's command buffer ahead of `start`, which is then quick.
  void prepare(const capture::Operation& operation);
  // Submits an operation that is a list of commands, an allocation or a free.
  void start(const capture::Operation& operation);
  // Waits for the operation. One that never started counts as a success.
  Status finish(capture::Id operation);
  // Runs one of the operation's commands, and waits for it.
  Status run_alone(const capture::Operation& operation, const capture::Command& command);

 private:
  struct Running {
    Queue queue;
    Fence wait;
    Fence done;
    std::vector<capture::Timepoint> signals;
    std::optional<capture::Buffer> to_allocate;
  };

  const Buffer& buffer(capture::Id id);
  void adopt(const capture::Buffer& record, Buffer made);
  Queue queue_for(const capture::Operation& operation) const;
  void allocate_if_due(Running& running);
  Status submit(const capture::Operation& operation, const Running& running);
  Status submit_commands(const capture::Operation& operation,
                         std::span<const capture::Command> commands, const Running& running);
  std::vector<Range> table_of(const capture::Operation& operation);
  Result<CommandBuffer> record_commands(capture::Id device,
                                        std::span<const capture::Command> commands);
  void record_command(CommandRecorder& recorder, const capture::Command& command);

  Environment& environment_;
  const capture::Reader& reader_;
  capture::RecordFile& file_;
  bool zeroed_;
  std::map<capture::Id, Buffer> buffers_;
  std::map<capture::Id, capture::Id> due_allocations_;  // the operation for each buffer
  std::map<capture::Id, Result<CommandBuffer>> command_buffers_;
  std::map<capture::Id, Running> running_;
  std::map<capture::Timepoint, capture::Id> producers_;
};

}  // namespace halyard::tools::replay
