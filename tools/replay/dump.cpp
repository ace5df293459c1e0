#include "replay/dump.hpp"

#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "console.hpp"
#include "formats/capture/encoding.hpp"
#include "formats/capture/footprint.hpp"
#include "replay/wording.hpp"
#include "support/text.hpp"

namespace halyard::tools::replay {
namespace {

using DumpJson = nlohmann::ordered_json;

template <class T>
DumpJson as_json(const T& value) {
  if constexpr (capture::Structure<T>) {
    DumpJson object = DumpJson::object();
    T::fields(value, [&](const char* name, const auto& field) { object[name] = as_json(field); });
    return object;
  } else if constexpr (std::is_enum_v<T>) {
    return name_of(value);
  } else if constexpr (std::is_same_v<T, std::string> || std::is_arithmetic_v<T>) {
    return value;
  } else {
    DumpJson list = DumpJson::array();
    for (const auto& element : value) {
      list.push_back(as_json(element));
    }
    return list;
  }
}

std::string json_text(const DumpJson& value) {
  return value.dump(-1, ' ', /*ensure_ascii=*/true, DumpJson::error_handler_t::replace);
}

std::string record_as_json(const capture::Reader& reader, const capture::Record& record) {
  DumpJson object = {{"record", nullptr}, {"position", reader.position()}};
  std::visit(
      [&](const auto& each) {
        object["record"] = each.type.name;
        object.update(as_json(each));
      },
      record);
  if (const auto* submit = std::get_if<capture::Submit>(&record)) {
    DumpJson& commands = object["commands"] = DumpJson::array();
    for (const capture::Command& command : reader.operation(submit->id).list->commands) {
      commands.push_back(as_json(command));
      if (command.dispatches()) {
        commands.back()["kernel_name"] = reader.kernel_name(command);
      }
    }
  }
  return json_text(object);
}

// Gives each record's line. The caller leaves out a record whose line is empty.
class RecordAsText {
 public:
  explicit RecordAsText(const capture::Reader& reader) : reader_(reader) {}

  std::string operator()(const capture::Content&) const { return {}; }
  std::string operator()(const capture::End&) const { return "end"; }

  std::string operator()(const capture::Begin& record) const {
    return "recorded by Halyard " + printable(record.release);
  }

  std::string operator()(const capture::Device& record) const {
    return fmt::format("device {}: {} {}", record.id, printable(record.uri),
                       formats::quoted(record.description));
  }

  std::string operator()(const capture::Semaphore& record) const {
    return fmt::format("semaphore {}: at {}", record.id, record.value);
  }

  std::string operator()(const capture::Buffer& record) const {
    const char* place = record.imported ? ", imported" : record.host_memory ? ", mappable" : "";
    return fmt::format(
        "buffer {}: {} on device {}{}{}{}{}", record.id, counted(record.length, "byte"),
        record.device, place, record.constant ? ", constant" : "",
        record.queue_ordered ? ", queue-ordered" : "", record.unseen_writers ? ", shared" : "");
  }

  std::string operator()(const capture::Executable& record) const {
    uint64_t length = 0;
    for (const capture::Piece& piece : record.data) {
      length += piece.length;
    }
    return fmt::format("executable {}: {} of {} on device {}", record.id, counted(length, "byte"),
                       printable(record.format), record.device);
  }

  std::string operator()(const capture::Loaded& record) const {
    return fmt::format("loaded executable {}: {}", record.executable,
                       joined(record.kernels, formats::quoted));
  }

  std::string operator()(const capture::CommandBuffer& record) const {
    return fmt::format("command_buffer {}", record.id);
  }

  std::string operator()(const capture::File& record) const {
    return fmt::format("file {}: {}, {}, {}", record.id, formats::quoted(record.path),
                       counted(record.length, "byte"),
                       record.check == capture::FileCheck::none
                           ? "embedded"
                           : fmt::format("checked by {}", name_of(record.check)));
  }

  std::string operator()(const capture::Name& record) const {
    return fmt::format("name {} {}: {}", name_of(record.kind), record.id,
                       formats::quoted(record.name));
  }

  std::string operator()(const capture::Release& record) const {
    return fmt::format("release {} {}", name_of(record.kind), record.id);
  }

  std::string operator()(const capture::Submit& record) const {
    const capture::Operation& operation = reader_.operation(record.id);
    std::string text =
        fmt::format("submit {} to device {} queue {}", describe_operation(reader_, operation),
                    record.device, record.queue);
    if (record.kind != capture::OperationKind::commands && !record.slots.empty()) {
      text += ", " + range_text(record.slots.front());
    }
    if (!record.file_name.empty()) {
      text += fmt::format(", {} at {}", formats::quoted(record.file_name), record.file_offset);
    }
    if (!record.waits.empty()) {
      text += ", waits for " + joined(record.waits, timepoint_text);
    }
    if (!record.signals.empty()) {
      text += ", signals " + joined(record.signals, timepoint_text);
    }
    for (size_t index = 0; const capture::Command& command : operation.list->commands) {
      text += fmt::format("\n  command {}: {}", index++, command_text(command, record));
    }
    return text;
  }

  std::string operator()(const capture::Start& record) const {
    return fmt::format("start operation {}", record.operation);
  }

  std::string operator()(const capture::Complete& record) const {
    const std::string how = record.refused ? ": refused with " : ": failed with ";
    return fmt::format("complete operation {}{}", record.operation,
                       record.code == 0 ? "" : how + formats::quoted(record.message));
  }

  std::string operator()(const capture::Write& record) const {
    return "write " + access_text(record);
  }

  std::string operator()(const capture::Read& record) const {
    return "read " + access_text(record);
  }

  std::string operator()(const capture::Signal& record) const {
    return record.code == 0 ? "signal " + timepoint_text(record.timepoint)
                            : fmt::format("fail semaphore {}: {}", record.timepoint.semaphore,
                                          formats::quoted(record.message));
  }

  std::string operator()(const capture::Wait& record) const {
    return fmt::format("wait for {}{}", record.any ? "any of " : "",
                       joined(record.timepoints, timepoint_text));
  }

  std::string operator()(const capture::ScopeBegin& record) const {
    return fmt::format("begin scope {}: {}", record.scope, formats::quoted(record.name));
  }

  std::string operator()(const capture::ScopeEnd& record) const {
    return fmt::format("end scope {}", record.scope);
  }

 private:
  static std::string joined(const auto& list, const auto& describe) {
    std::string text;
    for (const auto& element : list) {
      text += (text.empty() ? "" : ", ") + describe(element);
    }
    return text;
  }

  static std::string timepoint_text(const capture::Timepoint& timepoint) {
    return fmt::format("semaphore {}={}", timepoint.semaphore, timepoint.value);
  }

  static std::string range_text(const capture::BufferRange& range) {
    return fmt::format("buffer {}[{}:{}]", range.buffer, range.offset, range.offset + range.length);
  }

  static std::string access_text(const capture::HostAccess& access) {
    const capture::Piece& data = access.data;
    const std::string range = range_text({access.buffer, access.offset, data.length});
    return data.file == 0 ? range
                          : fmt::format("{} from file {} at {}", range, data.file, data.offset);
  }

  std::string command_text(const capture::Command& command, const capture::Submit& submit) const {
    std::string text = describe_command(reader_, command);
    if (!command.grid.empty()) {
      text += fmt::format(" {}", fmt::join(command.grid, "x"));
    }
    if (!command.ranges.empty()) {
      text += ' ' + joined(command.ranges, [&](const capture::SlotRange& range) {
                return range_text(resolve(range, submit.slots));
              });
    }
    if (!command.words.empty()) {
      text += fmt::format(" with {:#x}", fmt::join(command.words, " "));
    }
    return text;
  }

  const capture::Reader& reader_;
};

void print_records(capture::Reader& reader, DumpForm form, Selection& selection) {
  const char* separator = "\n";
  while (const std::optional<capture::Record> record = reader.next()) {
    if (const auto* scope = std::get_if<capture::ScopeBegin>(&*record)) {
      selection.note(*scope);
    }
    if (!selection.has(*record, reader)) {
      continue;
    }
    if (form == DumpForm::json) {
      print(std::exchange(separator, ",\n") + record_as_json(reader, *record)).check();
    } else if (const std::string line = std::visit(RecordAsText(reader), *record); !line.empty()) {
      print(line + "\n").check();
    }
  }
}

}  // namespace

void dump(capture::RecordFile& file, DumpForm form, Selection selection) {
  const auto print_json = [&](const std::string& text) {
    if (form == DumpForm::json) {
      print(text).check();
    }
  };
  capture::Reader reader(file, capture::Reader::Contents::check);
  print_json(fmt::format(R"({{"version":{},"records":[)", file.version()));
  try {
    print_records(reader, form, selection);
    selection.check_matched();
  } catch (const capture::Error& error) {
    print_json(fmt::format("\n],\"error\":{}}}\n", json_text(error.what())));
    throw;
  }
  print_json(fmt::format("\n],\"cut_short\":{}}}\n", !reader.ended()));
  if (const std::optional<std::string> unfinished = describe_unfinished(reader)) {
    report(Status(Code::out_of_range, "warning: " + *unfinished));
  }
}

}  // namespace halyard::tools::replay
