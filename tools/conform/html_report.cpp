#include <fmt/ranges.h>

#include <algorithm>

#include "conform/display.hpp"
#include "conform/reports.hpp"
#include "console.hpp"
#include "support/text.hpp"

namespace halyard::tools::conform {
namespace {

constexpr std::string_view page_style = R"(
:root { color-scheme: light dark; --line: #8884; --good: #1a7f37; --bad: #cf222e; --quiet: #6e7781; }
@media (prefers-color-scheme: dark) { :root { --good: #3fb950; --bad: #ff7b72; --quiet: #9198a1; } }
body { font: 16px/1.5 system-ui, sans-serif; max-width: 60rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere; }
h1 { margin-bottom: 0; line-height: 1.2; } h2 { margin-top: 2rem; }
table { border-collapse: collapse; width: 100%; }
th, td { text-align: left; vertical-align: top; padding: .3rem 1rem .3rem 0; border-top: 1px solid var(--line); white-space: pre-line; }
th { width: 11rem; font-weight: 600; }
.levels { display: grid; grid-template-columns: repeat(auto-fit, minmax(12rem, 1fr)); gap: 1rem; }
.levels div { border: 2px solid; border-radius: .5rem; padding: .6rem .9rem; }
.levels b { display: block; font-size: 1.2rem; text-transform: capitalize; }
.levels small { display: block; color: var(--quiet); }
.good { color: var(--good); } .bad { color: var(--bad); } .quiet { color: var(--quiet); }
details { border-top: 1px solid var(--line); padding: .3rem 0; } summary { cursor: pointer; }
pre { white-space: pre-wrap; background: #8882; padding: .6rem; border-radius: .3rem; font-size: .85rem; }
)";

// Everything that a driver, a file or a flag supplied goes through this.
std::string as_html(std::string_view text) {
  std::string lines = printable_lines(text);
  return as_markup(lines.substr(0, lines.size() - (lines.empty() ? 0 : 1)));
}

std::string counts_of(const Totals& totals) {
  return fmt::format("{} passed, {} failed, {} skipped", totals.passed, totals.failed,
                     totals.skipped);
}

std::string levels_of(const Record& record) {
  std::string html;
  for (const LevelResult& level : record.levels) {
    html += fmt::format("<div class=\"{}\"><b>{}</b>{}<small>{}</small></div>\n",
                        level.is_reached() ? "good"
                        : level.is_claimed ? "bad"
                                           : "quiet",
                        level.name, as_html(describe_level(level)),
                        level.is_claimed ? counts_of(level.totals) : "");
  }
  return html;
}

// The driver's folder would tell a customer only about the vendor's machine.
std::string facts_of(const Record& record) {
  const Options& options = record.options;
  std::string html;
  for (const auto& [name, value] : std::initializer_list<std::pair<const char*, std::string>>{
           {"Device", options.device},
           {"UUID", record.fact("uuid")},
           {"Driver", std::filesystem::path(record.fact("driver_file")).filename()},
           {"Driver version", record.fact("driver_version")},
           {"Driver hash", record.driver_hash},
           {"Firmware version", record.fact("firmware_version")},
           {"Clients at a time", record.catalogue.one_client ? "one" : ""},
           {"Executable formats", record.fact("formats")},
           {"Optional abilities", record.fact("abilities")},
           {"Operations", record.fact("operations")},
           {"Stress tier", options.stress ? "included" : "not run"},
           {"Filter", options.filter},
           {"Only the rules", fmt::to_string(fmt::join(options.rules, ", "))},
           {"Only the levels", fmt::to_string(fmt::join(options.levels, ", "))},
           {"Seed", std::to_string(options.seed)}}) {
    if (!value.empty()) {
      html += fmt::format("<tr><th>{}</th><td>{}</td></tr>\n", name, as_html(value));
    }
  }
  return html;
}

std::string failures_of(const Record& record) {
  std::string html;
  for (const Verdict& verdict : record.verdicts) {
    const bool is_known = verdict.outcome == Verdict::Outcome::known_failure;
    if (verdict.counts_as_failed() || is_known) {
      html += fmt::format(
          "<details open><summary class=\"bad\">{}{}</summary><pre>{}</pre></details>\n",
          as_html(verdict.name), is_known ? " (known to fail)" : "",
          as_markup(explain_failure(verdict)));
    }
  }
  return html.empty() ? html : "<h2>Failures</h2>\n" + html;
}

std::string rules_of(const Record& record) {
  struct RuleResult {
    Totals totals;
    std::string items;
    bool has_failure = false;
  };
  std::map<std::string, RuleResult> rules;
  for (const Verdict& verdict : record.verdicts) {
    RuleResult& rule = rules[verdict.rule];
    rule.totals.add(verdict);
    rule.has_failure = rule.has_failure || !verdict.seen.empty();
    rule.items += fmt::format("<li>{}: {}</li>", as_html(verdict.name),
                              verdict.counts_as_skipped()  ? "skipped: " + as_html(verdict.reason)
                              : verdict.counts_as_failed() ? "failed"
                                                           : "passed");
  }
  std::string html;
  for (const auto& [id, rule] : rules) {
    const auto sentence = record.catalogue.sentences.find(id);
    html += fmt::format(
        "<details><summary><b>{}</b> <span "
        "class=\"{}\">{}</span></summary><p>{}</p><ul>{}</ul></details>\n",
        as_html(id),
        rule.has_failure         ? "bad"
        : rule.totals.passed > 0 ? "good"
                                 : "quiet",
        counts_of(rule.totals),
        sentence == record.catalogue.sentences.end() ? "" : as_html(sentence->second), rule.items);
  }
  return html;
}

}  // namespace

std::string html_report(const Record& record) {
  const std::string name = record.fact("name");
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{0}: Halyard conformance</title>
<style>{1}</style>
<h1>{0}</h1>
<p class="quiet">Conformance report from Halyard {2}, {3}: {4}.</p>
<section class="levels">
{5}</section>
<p>A device is tested at the levels that it claims. A level is reached when none of its cases fails, and
the only ones skipped are for optional abilities that the device does not have.</p>
{6}<h2>What was tested</h2>
<table>
{7}</table>
<h2>Results by rule</h2>
{8}</html>
)",
                     as_html(name.empty() ? record.options.device : name), page_style, version(),
                     record.date, counts_of(record.totals), levels_of(record), failures_of(record),
                     facts_of(record), rules_of(record));
}

}  // namespace halyard::tools::conform
