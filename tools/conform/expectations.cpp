#include "conform/expectations.hpp"

#include <algorithm>
#include <cctype>

#include "formats/tensor/input_file.hpp"
#include "support/text.hpp"

namespace halyard::tools::conform {
namespace {

constexpr size_t longest_file = 1 << 20;
constexpr size_t most_patterns = 10'000;

// Takes a line, which LF, CRLF or CR ends, and gives it without its comment.
std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
  text.remove_prefix(line.size());
  text.remove_prefix(std::min<size_t>(text.starts_with("\r\n") ? 2 : 1, text.size()));
  return trim(line.substr(0, line.find('#')));
}

Status check_version(std::string_view line) {
  constexpr std::string_view word = "version";
  if (!line.starts_with(word)) {
    return invalid("the file must start with \"version 1\", not {}", quote(line));
  }
  if (const std::string_view version = trim(line.substr(word.size())); version != "1") {
    return invalid("the version is {}, but this program reads version 1", quote(version));
  }
  return {};
}

Status check_pattern(std::string_view line) {
  if (std::ranges::all_of(line, [](unsigned char character) {
        return std::isalnum(character) != 0 ||
               std::ranges::count(std::string_view("._/*?"), character) != 0;
      })) {
    return {};
  }
  return invalid(
      "{} is not a pattern: write one case's name, with * or ? if you like, and # before a comment",
      quote(line));
}

}  // namespace

Result<std::vector<Expectation>> read_expectations(const std::filesystem::path& path) {
  HALYARD_ASSIGN(formats::InputFile file, formats::InputFile::open(path));
  HALYARD_ASSIGN(std::string_view text, file.peek(longest_file + 1));
  if (text.size() > longest_file) {
    return invalid("the file is larger than the limit of 1 MiB");
  }
  if (text.find('\0') != std::string_view::npos) {
    return invalid("the file is UTF-16, or is not text; save it as UTF-8");
  }
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  text.remove_prefix(text.starts_with(byte_order_mark) ? byte_order_mark.size() : 0);

  std::vector<Expectation> expectations;
  bool has_version = false;
  for (uint32_t number = 1; !text.empty(); ++number) {
    const std::string_view line = take_line(text);
    if (line.empty()) {
      continue;
    }
    const Status checked = has_version ? check_pattern(line) : check_version(line);
    HALYARD_TRY(checked.with_context(fmt::format("line {}", number)));
    if (std::exchange(has_version, true)) {
      expectations.push_back({std::string(line), number});
    }
  }
  if (!has_version) {
    return invalid("the file must start with \"version 1\", but it is empty");
  }
  if (expectations.size() > most_patterns) {
    return invalid("the file has more than the limit of {} patterns", most_patterns);
  }
  return expectations;
}

Status mark_known_failures(const std::vector<Expectation>& expectations, std::vector<Case>& cases) {
  std::vector<std::string> idle;
  for (const Expectation& expectation : expectations) {
    bool used = false;
    for (Case& each : cases) {
      if (matches(expectation.pattern, each.name)) {
        each.expectation = each.expectation == 0 ? expectation.line : each.expectation;
        used = true;
      }
    }
    if (!used) {
      idle.push_back(fmt::format("line {}: {:?} matches no case", expectation.line,
                                 expectation.pattern.substr(0, 200)));
    }
  }
  return idle.empty() ? Status() : invalid("{}; --list shows the cases", fmt::join(idle, "; "));
}

}  // namespace halyard::tools::conform
