#include "replay/survey.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "replay/wording.hpp"
#include "support/text.hpp"

namespace halyard::tools::replay {
namespace {

constexpr size_t most_listed = 8;

// Finds the first operation that runs a kernel which takes raw device addresses. The recorded
// addresses mean nothing in a replay, and the kernel would read and write whatever is there.
class RawAddressUse {
 public:
  void note(const capture::Record& record, const capture::Reader& reader) {
    if (const auto* loaded = std::get_if<capture::Loaded>(&record)) {
      for (const uint32_t kernel : loaded->raw_address_kernels) {
        kernels_.emplace(loaded->executable, kernel);
      }
    }
    const auto* start = std::get_if<capture::Start>(&record);
    if (!start || kernels_.empty() || position_) {
      return;
    }
    for (const capture::Command& command : reader.operation(start->operation).list->commands) {
      if (command.dispatches() && kernels_.contains({command.executable, command.kernel})) {
        position_ = reader.position();
        operation_ = start->operation;
        kernel_name_ = reader.kernel_name(command);
        return;
      }
    }
  }

  // Throws if a replay that stops after that position would run the operation.
  void check_before(uint64_t last_position) const {
    if (position_ && *position_ <= last_position) {
      capture::fail(
          "operation {} runs the kernel {}, which reaches buffers through raw device addresses, "
          "and a replay's buffers have other addresses; pass the buffers as bindings, or replay "
          "only earlier work with --scope",
          operation_, quote(kernel_name_));
    }
  }

 private:
  std::set<std::pair<capture::Id, uint32_t>> kernels_;  // each with its executable
  std::optional<uint64_t> position_;
  capture::Id operation_ = 0;
  std::string kernel_name_;
};

}  // namespace

Result<Selection> Selection::parse(std::string_view text) {
  Selection selection;
  const size_t mark = text.rfind('#');
  if (mark != std::string_view::npos && mark + 1 < text.size() &&
      text.find_first_not_of("0123456789", mark + 1) == std::string_view::npos) {
    HALYARD_ASSIGN(selection.occurrence_, parse_integer(text.substr(mark + 1), 0, UINT64_MAX));
    if (selection.occurrence_ == 0) {
      return invalid("scopes count from 1");
    }
    text = text.substr(0, mark);
  }
  if (text.empty()) {
    return invalid("the name is empty");
  }
  selection.name_ = text;
  return selection;
}

void Selection::note(const capture::ScopeBegin& scope) {
  if (everything()) {
    return;
  }
  const bool named = scope.name == name_ || scope.name.starts_with(name_ + ' ');
  matches_ += named ? 1 : 0;
  selected_.push_back(has(scope.parent) ||
                      (named && (occurrence_ == 0 || matches_ == occurrence_)));
  if (matches_ == 0 && other_names_.size() < most_listed &&
      std::ranges::count(other_names_, quote(scope.name)) == 0) {
    other_names_.push_back(quote(scope.name));
  }
}

bool Selection::has(capture::Id scope) const { return everything() || selected_.at(scope); }

bool Selection::has(const capture::Record& record, const capture::Reader& reader) const {
  const auto scope_of = [&](const auto& each) -> capture::Id {
    if constexpr (requires { each.scope; }) {
      return each.scope;
    } else if constexpr (requires { each.operation; }) {
      return reader.operation(each.operation).scope;
    } else {
      return 0;
    }
  };
  return has(std::visit(scope_of, record));
}

void Selection::check_matched() const {
  if (everything() || matches_ >= std::max<uint64_t>(occurrence_, 1)) {
    return;
  }
  if (matches_ > 0) {
    capture::fail("it has only {} named {}", counted(matches_, "scope"), quote(name_));
  }
  capture::fail("it has no scope {}{}{}", quote(name_),
                other_names_.empty() ? ", nor any other" : ", but has ",
                fmt::join(other_names_, ", "));
}

Survey survey(capture::RecordFile& file, capture::ExternalFiles& external, Selection& selection) {
  Survey found;
  uint64_t unseen = 0;
  RawAddressUse raw_addresses;
  capture::Reader reader(file, capture::Reader::Contents::check);
  while (const std::optional<capture::Record> record = reader.next()) {
    if (const auto* scope = std::get_if<capture::ScopeBegin>(&*record)) {
      selection.note(*scope);
    } else if (const auto* buffer = std::get_if<capture::Buffer>(&*record)) {
      unseen += buffer->unseen_writers ? 1 : 0;
    } else if (const auto* write = std::get_if<capture::Write>(&*record);
               write && write->data.file != 0) {
      external.check(reader.file(write->data.file), write->data);
    }
    raw_addresses.note(*record, reader);
    found.devices += std::holds_alternative<capture::Device>(*record) ? 1 : 0;
    found.executables += std::holds_alternative<capture::Executable>(*record) ? 1 : 0;
    if (selection.has(*record, reader)) {
      found.last_position = reader.position();
    }
  }
  selection.check_matched();
  raw_addresses.check_before(found.last_position);
  if (std::optional<std::string> unfinished = describe_unfinished(reader)) {
    found.warnings.push_back(std::move(*unfinished));
  }
  if (unseen > 0) {
    found.warnings.push_back(
        fmt::format("the program shared {} with others, whose writes the capture lacks",
                    counted(unseen, "buffer")));
  }
  return found;
}

std::optional<std::string> describe_unfinished(const capture::Reader& reader) {
  if (reader.ended() && reader.operations().empty()) {
    return std::nullopt;
  }
  std::string text =
      reader.ended()
          ? "the recording ended before its work did"
          : fmt::format("the capture was cut short, and its last whole record ends at byte {}",
                        reader.position());
  uint64_t running = 0;
  uint64_t held = 0;
  for (const auto& [id, operation] : reader.operations()) {
    if (!operation.started) {
      ++held;
    } else if (++running <= most_listed) {
      text += fmt::format("; {} was running", describe_operation(reader, operation));
    }
  }
  if (running > most_listed) {
    text += fmt::format(", as were {} more", running - most_listed);
  }
  for (const auto& [id, executable] : reader.executables()) {
    if (!reader.ended() && executable.kernels.empty()) {
      text += fmt::format("; executable {} had not loaded", id);
    }
  }
  if (held > 0) {
    text += fmt::format("; {} had not started", counted(held, "operation"));
  }
  return text;
}

}  // namespace halyard::tools::replay
