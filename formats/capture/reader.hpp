// Reads a capture in order, and checks each record against the earlier ones. So every object that a
// record names can be looked up, and its ranges lie inside their buffers. The reader remembers only
// the objects that are still alive.
#pragma once

#include <map>
#include <memory>

#include "formats/capture/record_file.hpp"

namespace halyard::capture {

// A Submit record that has not completed.
struct Operation : Submit {
  std::shared_ptr<const CommandList> list;  // never null
  std::string scope_name;
  bool started = false;
};

struct NamedBuffer : Buffer {
  std::string name;
};

struct ExecutableWithKernels : Executable {
  std::vector<std::string> kernels;
};

class Reader {
 public:
  // With `skip`, a Content record is checked only when its bytes are loaded.
  enum class Contents { check, skip };

  // The file must outlive the reader.
  Reader(RecordFile& file, Contents contents) : file_(file), contents_(contents) {}

  // Gives nothing after the last whole record. Throws an Error that names any fault and its
  // position.
  std::optional<Record> next();
  // The position of the record that `next` last gave.
  uint64_t position() const { return position_; }
  // Whether the End record was read.
  bool ended() const { return ended_; }

  // The operation or object that a Complete or Release record ends can still be looked up until the
  // next record is read.
  const Device& device(Id id) const;
  const NamedBuffer& buffer(Id id) const;
  const ExecutableWithKernels& executable(Id id) const;
  const File& file(Id id) const;
  const Operation& operation(Id id) const;
  const std::map<Id, ExecutableWithKernels>& executables() const { return executables_.alive; }
  const std::map<Id, Operation>& operations() const { return operations_.alive; }

  const std::string& kernel_name(const Command& command) const;

 private:
  template <class T>
  struct Table {
    T& add(Id id, T value);
    T& find(Id id);
    const T& find(Id id) const;
    // Checks an id that a record may use even after its object has ended.
    void check_known(Id id) const;

    const char* noun;
    Id count = 0;
    std::map<Id, T> alive;
  };

  std::optional<Record> read_record();
  void with_table(ObjectKind kind, const auto& use);
  void retire();

  void accept(const Content&) {}
  void accept(const Begin&) {}
  void accept(const End&);
  void accept(const Device& record);
  void accept(const Semaphore& record);
  void accept(const Buffer& record);
  void accept(const Executable& record);
  void accept(const Loaded& record);
  void accept(const CommandBuffer& record);
  void accept(const File& record);
  void accept(const Name& record);
  void accept(const Release& record);
  void accept(const Submit& record);
  void accept(const Start& record);
  void accept(const Complete& record);
  void accept(const HostAccess& record);
  void accept(const Signal& record);
  void accept(const Wait& record);
  void accept(const ScopeBegin& record);
  void accept(const ScopeEnd& record);

  // These two give the blob's length.
  uint64_t check_pieces(const Blob& blob) const;
  uint64_t check_blob(const Blob& blob) const;
  void check_range(const BufferRange& range) const;
  void check_timepoints(std::span<const Timepoint> timepoints) const;
  void check_shape(const Command& command) const;
  void check_resources(const Operation& operation) const;
  std::shared_ptr<const CommandList> read_commands(const Blob& blob);

  RecordFile& file_;
  Contents contents_;
  uint64_t position_ = 0;
  uint64_t next_position_ = first_record_position;
  bool ended_ = false;
  std::string payload_;

  Table<Device> devices_{"device"};
  Table<Semaphore> semaphores_{"semaphore"};
  Table<NamedBuffer> buffers_{"buffer"};
  Table<ExecutableWithKernels> executables_{"executable"};
  Table<std::shared_ptr<const CommandList>> command_buffers_{"command buffer"};
  Table<File> files_{"file"};
  Table<Operation> operations_{"operation"};
  Table<std::string> scopes_{"scope"};
  Id completed_ = 0;
  std::optional<Release> released_;
};

}  // namespace halyard::capture
