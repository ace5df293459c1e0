#include "conform/display.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <cstdio>
#include <map>

#include "console.hpp"

namespace halyard::tools::conform {
namespace {

void replace_progress(const std::string& line) {
  static const bool on_terminal = ::isatty(STDERR_FILENO) != 0;
  if (on_terminal) {
    std::fputs(("\r" + line + "\x1b[K").c_str(), stderr);
  }
}

}  // namespace

std::string printable_lines(std::string_view text, std::string_view indent) {
  std::string lines;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    lines += fmt::format("{}{}\n", indent, printable(line));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
  }
  return lines;
}

std::string as_markup(std::string_view text) {
  std::string escaped;
  for (const char character : text) {
    if (std::string_view("<>&\"'").find(character) == std::string_view::npos) {
      escaped += character;
    } else {
      escaped += fmt::format("&#{};", int{character});
    }
  }
  return escaped;
}

std::string explain_failure(const Verdict& verdict) {
  std::string text = fmt::format("  rule: {}: {}\n  expected: {}\n  seen: {}\n{}", verdict.rule,
                                 verdict.sentence, printable(verdict.expected),
                                 printable(verdict.seen), printable_lines(verdict.detail, "  "));
  if (!verdict.output.empty()) {
    text += "  output:\n" + printable_lines(verdict.output, "    ");
  }
  return text + fmt::format("  repeat: {}\n", verdict.command);
}

void show_progress(const Totals& totals, uint64_t planned) {
  replace_progress(fmt::format("{} of {} cases, {} failed",
                               totals.passed + totals.failed + totals.skipped, planned,
                               totals.failed));
}

void clear_progress() { replace_progress(""); }

std::string describe_level(const LevelResult& level) {
  if (level.is_reached()) {
    return "reached";
  }
  return level.is_claimed || level.totals.failed > 0 ? "not reached: " + level.obstacle
                                                     : "not claimed";
}

std::string summarise(const Record& record) {
  std::map<std::string, uint64_t> skips;
  for (const Verdict& verdict : record.verdicts) {
    if (verdict.counts_as_skipped()) {
      ++skips[verdict.reason];
    }
  }
  std::string text;
  for (const auto& [reason, count] : skips) {
    text += fmt::format("skipped {}: {}\n", count, printable(reason));
  }
  const Options& options = record.options;
  // A run of chosen cases reaches no level, which hardly needs saying.
  if (!options.required.empty() || (options.filter.empty() && options.rules.empty())) {
    for (const LevelResult& level : record.levels) {
      text += fmt::format("level {}: {}\n", level.name, printable(describe_level(level)));
    }
  }
  return text + fmt::format("{} passed, {} failed, {} skipped\n", record.totals.passed,
                            record.totals.failed, record.totals.skipped);
}

}  // namespace halyard::tools::conform
