// Everything that a capture can hold, as docs/captures.md describes it.
//
// Later releases must read today's captures. So a number never changes its meaning, and each
// `fields` list grows only at its end, where a zero must mean the same as a missing field. An older
// reader ignores a new field, so a field that changes what a replay does also raises
// format_version.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace halyard::capture {

// The ids of each kind of object count from 1, in the order of their records. 0 means none.
using Id = uint64_t;

enum class ObjectKind : uint32_t { device, semaphore, buffer, executable, command_buffer };
enum class OperationKind : uint32_t {
  commands,
  allocate,
  free,
  host_call,
  file_read,
  file_write,
  collective
};
enum class CommandKind : uint32_t {
  barrier,
  fill,
  update,
  copy,
  dispatch,
  dispatch_indirect,
  timestamp,
  await
};
enum class FileCheck : uint32_t { none, identity, digest };

constexpr auto names_of(ObjectKind) {
  return std::array{"device", "semaphore", "buffer", "executable", "command_buffer"};
}
constexpr auto names_of(OperationKind) {
  return std::array{"commands",  "allocate",   "free",      "host_call",
                    "file_read", "file_write", "collective"};
}
constexpr auto names_of(CommandKind) {
  return std::array{"barrier",           "fill",      "update", "copy", "dispatch",
                    "dispatch_indirect", "timestamp", "await"};
}
constexpr auto names_of(FileCheck) { return std::array{"none", "identity", "digest"}; }

template <class Enum>
std::string_view name_of(Enum value) {
  return names_of(value).at(static_cast<size_t>(value));
}

// ---- Parts of records ---------------------------------------------------------------------------

// Refers to bytes of an earlier Content record, or of an external file.
struct Piece {
  uint64_t length = 0;
  uint64_t offset = 0;   // in that record's bytes, or in the file
  uint64_t content = 0;  // the record's position in the capture
  Id file = 0;
  uint64_t digest_low = 0;  // for a file with FileCheck::digest
  uint64_t digest_high = 0;

  static void fields(auto& self, auto&& field) {
    field("length", self.length);
    field("offset", self.offset);
    field("content", self.content);
    field("file", self.file);
    field("digest_low", self.digest_low);
    field("digest_high", self.digest_high);
  }
};

// Refers to bytes of any length, all of which are inside the capture.
using Blob = std::vector<Piece>;

struct Timepoint {
  Id semaphore = 0;
  uint64_t value = 0;

  auto operator<=>(const Timepoint&) const = default;
  static void fields(auto& self, auto&& field) {
    field("semaphore", self.semaphore);
    field("value", self.value);
  }
};

struct BufferRange {
  Id buffer = 0;
  uint64_t offset = 0;
  uint64_t length = 0;

  static void fields(auto& self, auto&& field) {
    field("buffer", self.buffer);
    field("offset", self.offset);
    field("length", self.length);
  }
};

struct SlotRange {
  uint32_t slot = 0;
  uint64_t offset = 0;
  uint64_t length = 0;
  bool to_end = false;  // instead of a length

  static void fields(auto& self, auto&& field) {
    field("slot", self.slot);
    field("offset", self.offset);
    field("length", self.length);
    field("to_end", self.to_end);
  }
};

struct Command {
  CommandKind kind = CommandKind::barrier;
  // A transfer has its source, if any, and then its target. A dispatch has its bindings, and then
  // its grid if that is indirect.
  std::vector<SlotRange> ranges;
  std::vector<uint32_t> words;  // the constants, or a fill's pattern
  Id executable = 0;
  uint32_t kernel = 0;
  std::vector<uint32_t> grid;
  std::string access;  // an 'r' for each binding that the kernel is known only to read
  Blob data;           // of an update

  bool dispatches() const {
    return kind == CommandKind::dispatch || kind == CommandKind::dispatch_indirect;
  }
  static void fields(auto& self, auto&& field) {
    field("kind", self.kind);
    field("ranges", self.ranges);
    field("words", self.words);
    field("executable", self.executable);
    field("kernel", self.kernel);
    field("grid", self.grid);
    field("access", self.access);
    field("data", self.data);
  }
};

struct CommandList {
  std::vector<Command> commands;

  static void fields(auto& self, auto&& field) { field("commands", self.commands); }
};

struct Specialization {
  uint32_t id = 0;
  uint64_t value = 0;
  bool wide = false;  // it has 64 bits

  static void fields(auto& self, auto&& field) {
    field("id", self.id);
    field("value", self.value);
    field("wide", self.wide);
  }
};

struct Launch {
  std::string kernel;
  std::vector<uint32_t> workgroup_size;
  uint32_t shared_memory = 0;
  uint32_t subgroup_size = 0;

  static void fields(auto& self, auto&& field) {
    field("kernel", self.kernel);
    field("workgroup_size", self.workgroup_size);
    field("shared_memory", self.shared_memory);
    field("subgroup_size", self.subgroup_size);
  }
};

// ---- Records ------------------------------------------------------------------------------------

struct RecordType {
  uint16_t number;
  std::string_view name;
};

// This record's payload is the raw bytes, so `fields` is used only to describe the record.
struct Content {
  static constexpr RecordType type{1, "content"};
  uint64_t length = 0;

  static void fields(auto& self, auto&& field) { field("length", self.length); }
};

struct Begin {
  static constexpr RecordType type{2, "begin"};
  std::string release;

  static void fields(auto& self, auto&& field) { field("release", self.release); }
};

// The last record. A capture without this record was cut short.
struct End {
  static constexpr RecordType type{3, "end"};

  static void fields(auto&, auto&&) {}
};

struct Device {
  static constexpr RecordType type{4, "device"};
  Id id = 0;
  std::string uri;
  std::string description;
  Id group = 0;  // the first device of those that were opened together

  static void fields(auto& self, auto&& field) {
    field("id", self.id);
    field("uri", self.uri);
    field("description", self.description);
    field("group", self.group);
  }
};

struct Semaphore {
  static constexpr RecordType type{5, "semaphore"};
  Id id = 0;
  uint64_t value = 0;

  static void fields(auto& self, auto&& field) {
    field("id", self.id);
    field("value", self.value);
  }
};

struct Buffer {
  static constexpr RecordType type{6, "buffer"};
  Id id = 0;
  Id device = 0;
  uint64_t length = 0;
  bool host_memory = false;
  bool queue_ordered = false;
  bool imported = false;
  bool constant = false;
  bool unseen_writers = false;  // it is shared, and the host cannot see its bytes

  static void fields(auto& self, auto&& field) {
    field("id", self.id);
    field("device", self.device);
    field("length", self.length);
    field("host_memory", self.host_memory);
    field("queue_ordered", self.queue_ordered);
    field("imported", self.imported);
    field("constant", self.constant);
    field("unseen_writers", self.unseen_writers);
  }
};

// This is written before the driver sees the executable, because loading may crash. A Loaded record
// follows if loading succeeds.
struct Executable {
  static constexpr RecordType type{7, "executable"};
  Id id = 0;
  Id device = 0;
  std::string format;
  Blob data;
  std::vector<Specialization> specializations;
  std::vector<Launch> launches;

  static void fields(auto& self, auto&& field) {
    field("id", self.id);
    field("device", self.device);
    field("format", self.format);
    field("data", self.data);
    field("specializations", self.specializations);
    field("launches", self.launches);
  }
};

struct Loaded {
  static constexpr RecordType type{8, "loaded"};
  Id executable = 0;
  std::vector<std::string> kernels;
  bool loose_bindings = false;
  std::vector<uint32_t> raw_address_kernels;  // the indices of those with HY_ENTRY_RAW_ADDRESSES

  static void fields(auto& self, auto&& field) {
    field("executable", self.executable);
    field("kernels", self.kernels);
    field("loose_bindings", self.loose_bindings);
    field("raw_address_kernels", self.raw_address_kernels);
  }
};

struct CommandBuffer {
  static constexpr RecordType type{9, "command_buffer"};
  Id id = 0;
  Blob commands;  // a CommandList

  static void fields(auto& self, auto&& field) {
    field("id", self.id);
    field("commands", self.commands);
  }
};

// Describes an external file at one time. A file that changes gets another record.
struct File {
  static constexpr RecordType type{10, "file"};
  Id id = 0;
  std::string path;
  FileCheck check = FileCheck::none;  // none if `data` holds all of it
  uint64_t length = 0;
  uint64_t inode = 0;
  uint64_t modified = 0;  // nanoseconds since 1970
  Blob data;

  static void fields(auto& self, auto&& field) {
    field("id", self.id);
    field("path", self.path);
    field("check", self.check);
    field("length", self.length);
    field("inode", self.inode);
    field("modified", self.modified);
    field("data", self.data);
  }
};

struct Name {
  static constexpr RecordType type{11, "name"};
  ObjectKind kind = ObjectKind::device;
  Id id = 0;
  std::string name;

  static void fields(auto& self, auto&& field) {
    field("kind", self.kind);
    field("id", self.id);
    field("name", self.name);
  }
};

struct Release {
  static constexpr RecordType type{12, "release"};
  ObjectKind kind = ObjectKind::device;
  Id id = 0;

  static void fields(auto& self, auto&& field) {
    field("kind", self.kind);
    field("id", self.id);
  }
};

struct Submit {
  static constexpr RecordType type{13, "submit"};
  Id id = 0;
  OperationKind kind = OperationKind::commands;
  Id scope = 0;
  Id device = 0;
  uint32_t queue = 0;
  std::vector<Timepoint> waits;
  std::vector<Timepoint> signals;
  std::vector<BufferRange> slots;  // those of the commands, or else the operation's own ranges
  Id command_buffer = 0;
  Blob commands;  // a CommandList, if there is no command buffer
  std::string file_name;
  uint64_t file_offset = 0;

  static void fields(auto& self, auto&& field) {
    field("id", self.id);
    field("kind", self.kind);
    field("scope", self.scope);
    field("device", self.device);
    field("queue", self.queue);
    field("waits", self.waits);
    field("signals", self.signals);
    field("slots", self.slots);
    field("command_buffer", self.command_buffer);
    field("commands", self.commands);
    field("file_name", self.file_name);
    field("file_offset", self.file_offset);
  }
};

// The operation started. Each of its waits is reached, or is signalled by an operation that has
// already started.
struct Start {
  static constexpr RecordType type{14, "start"};
  Id operation = 0;

  static void fields(auto& self, auto&& field) { field("operation", self.operation); }
};

struct Complete {
  static constexpr RecordType type{15, "complete"};
  Id operation = 0;
  uint32_t code = 0;
  std::string message;
  bool refused = false;  // it was never queued, and left its semaphores as they were

  static void fields(auto& self, auto&& field) {
    field("operation", self.operation);
    field("code", self.code);
    field("message", self.message);
    field("refused", self.refused);
  }
};

struct HostAccess {
  Id buffer = 0;
  uint64_t offset = 0;
  Piece data;
  Id scope = 0;
  Id operation = 0;

  static void fields(auto& self, auto&& field) {
    field("buffer", self.buffer);
    field("offset", self.offset);
    field("data", self.data);
    field("scope", self.scope);
    field("operation", self.operation);
  }
};

// The host stored bytes. `operation` is the file read that brought them, if one did.
struct Write : HostAccess {
  static constexpr RecordType type{16, "write"};
};

// The host saw bytes. `operation` is the last one that may have written to the buffer, and `scope`
// is that operation's scope.
struct Read : HostAccess {
  static constexpr RecordType type{17, "read"};
};

struct Signal {
  static constexpr RecordType type{18, "signal"};
  Timepoint timepoint;
  Id scope = 0;
  uint32_t code = 0;  // unless it is 0, the host failed the semaphore
  std::string message;

  static void fields(auto& self, auto&& field) {
    field("timepoint", self.timepoint);
    field("scope", self.scope);
    field("code", self.code);
    field("message", self.message);
  }
};

struct Wait {
  static constexpr RecordType type{19, "wait"};
  std::vector<Timepoint> timepoints;
  Id scope = 0;
  bool any = false;

  static void fields(auto& self, auto&& field) {
    field("timepoints", self.timepoints);
    field("scope", self.scope);
    field("any", self.any);
  }
};

struct ScopeBegin {
  static constexpr RecordType type{20, "scope_begin"};
  Id scope = 0;
  Id parent = 0;
  std::string name;

  static void fields(auto& self, auto&& field) {
    field("scope", self.scope);
    field("parent", self.parent);
    field("name", self.name);
  }
};

struct ScopeEnd {
  static constexpr RecordType type{21, "scope_end"};
  Id scope = 0;

  static void fields(auto& self, auto&& field) { field("scope", self.scope); }
};

using Record = std::variant<Content, Begin, End, Device, Semaphore, Buffer, Executable, Loaded,
                            CommandBuffer, File, Name, Release, Submit, Start, Complete, Write,
                            Read, Signal, Wait, ScopeBegin, ScopeEnd>;

}  // namespace halyard::capture
