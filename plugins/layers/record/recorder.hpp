// Turns the events of halyard/layer.h into records. One thread at a time may use a Recorder.
//
// The core's internal objects and operations are left out, because a replay's core repeats them.
#pragma once

#include <memory>
#include <set>
#include <thread>
#include <tuple>
#include <unordered_map>

#include "common/run_outcome.hpp"
#include "halyard/layer.h"
#include "tracked_buffer.hpp"

namespace halyard::record {

struct Settings {
  std::string path;
  FilePolicy policy = FilePolicy::reference;
  capture::FileCheck check = capture::FileCheck::identity;
};

// Each function throws if the capture cannot go on.
class Recorder {
 public:
  explicit Recorder(const Settings& settings);

  void introduce(const hy_layer_object* object);
  void renamed(uint64_t object, const char* name);
  void destroyed(uint64_t object);
  void load(uint64_t device, const hy_executable_source* source);
  void submit(const hy_layer_operation* operation);
  void hand_over(uint64_t operation);
  void complete(uint64_t operation, hy_layer_outcome outcome);
  void host_signal(hy_layer_timepoint timepoint, hy_layer_outcome outcome);
  void wait_begin(const hy_layer_timepoint* timepoints, uint32_t count, bool any);
  void access(const hy_layer_access* access);
  void scope_begin(uint64_t scope, const char* name);
  void scope_end(uint64_t scope);
  void finish();

 private:
  using Id = capture::Id;

  struct Object {
    capture::ObjectKind kind;
    Id id = 0;
    Id group = 0;  // of a device, as the core numbers it
    Id first_of_group = 0;
    bool coherent = true;  // of a device: whether all its mappable memory is
    std::shared_ptr<const capture::CommandList> list;  // of a command buffer, once it is submitted
    std::string name;                                  // of a command buffer, until then
  };

  struct OpenedFile {
    std::string name;
    int fd = -1;
  };

  struct Operation {
    Cause cause;
    capture::OperationKind kind;
    std::vector<capture::BufferRange> slots;
    std::shared_ptr<const capture::CommandList> list;
    OpenedFile file;
    uint64_t file_offset = 0;
    Origin origin;
    std::vector<capture::BufferRange> written;  // from its start on
  };

  struct OpenScope {
    uint64_t core_id;
    Id id;
    std::thread::id thread;
  };

  Id next_id(capture::ObjectKind kind) { return ++counts_[static_cast<size_t>(kind)]; }
  Id id_of(uint64_t object) const;
  Id current_scope() const;
  std::vector<capture::Timepoint> translate(const hy_layer_timepoint* timepoints,
                                            uint32_t count) const;

  void add_device(const hy_layer_object& object);
  void add_buffer(const hy_layer_object& object);
  void add_executable(const hy_layer_object& object);
  Id add_source(uint64_t device, const hy_executable_source& source);

  capture::Command translate(const hy_command& command, const hy_layer_kernel& kernel);
  std::shared_ptr<const capture::CommandList> add_commands(const hy_layer_operation& operation,
                                                           capture::Submit& record);
  void start_commands(Operation& operation);
  void track_definitions(const capture::Command& command, const Operation& operation);

  capture::Writer writer_;
  FileKeeper keeper_;
  plugin::RunOutcome run_;
  std::array<Id, capture::names_of(capture::ObjectKind{}).size()> counts_{};
  Id operation_count_ = 0;
  Id scope_count_ = 0;
  // The keys of these three maps are the core's ids, and not the capture's.
  std::unordered_map<uint64_t, Object> objects_;
  std::unordered_map<uint64_t, OpenedFile> files_;
  std::unordered_map<uint64_t, Operation> operations_;
  std::unordered_map<Id, TrackedBuffer> buffers_;
  std::unordered_map<std::thread::id, Id> loading_;
  std::vector<OpenScope> scopes_;  // oldest first
  // The waits that were recorded since any other kind of record, and the file position after them.
  std::set<std::tuple<std::vector<capture::Timepoint>, Id, bool>> recent_waits_;
  uint64_t recent_waits_end_ = 0;
};

}  // namespace halyard::record
