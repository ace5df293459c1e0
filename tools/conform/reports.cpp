#include "conform/reports.hpp"

#include <fmt/format.h>

#include <array>
#include <nlohmann/json.hpp>

#include "conform/display.hpp"
#include "console.hpp"

namespace halyard::tools::conform {
namespace {

using Json = nlohmann::ordered_json;

// In the order of Verdict::Outcome.
constexpr std::array outcome_names{"passed", "failed", "skipped", "known_failure",
                                   "unexpected_pass"};

std::string junit_case(const Verdict& verdict) {
  std::string inside;
  if (verdict.counts_as_failed()) {
    inside = fmt::format(R"(<failure type="{0}" message="{0}: {1}">{2}</failure>)",
                         as_markup(verdict.rule), as_markup(verdict.sentence),
                         as_markup(explain_failure(verdict)));
  } else if (verdict.counts_as_skipped()) {
    inside = fmt::format(R"(<skipped message="{}"/>)", as_markup(printable(verdict.reason)));
  }
  if (!verdict.output.empty()) {
    inside +=
        fmt::format("<system-out>{}</system-out>", as_markup(printable_lines(verdict.output)));
  }
  const size_t dot = verdict.name.find('.');
  return fmt::format("    <testcase classname=\"{}\" name=\"{}\" time=\"{:.3f}\">{}</testcase>\n",
                     as_markup(verdict.name.substr(0, dot)),
                     as_markup(verdict.name.substr(dot + 1)), verdict.seconds, inside);
}

}  // namespace

std::string json_report(const Record& record) {
  Json cases = Json::array();
  for (const Verdict& verdict : record.verdicts) {
    Json entry{{"name", verdict.name},
               {"rule", verdict.rule},
               {"level", verdict.level},
               {"outcome", outcome_names.at(static_cast<size_t>(verdict.outcome))},
               {"seed", verdict.seed},
               {"seconds", verdict.seconds}};
    for (const auto& [key, text] :
         {std::pair{"reason", &verdict.reason}, std::pair{"expected", &verdict.expected},
          std::pair{"seen", &verdict.seen}, std::pair{"detail", &verdict.detail},
          std::pair{"output", &verdict.output}, std::pair{"command", &verdict.command}}) {
      if (!text->empty()) {
        entry[key] = *text;
      }
    }
    cases.push_back(std::move(entry));
  }
  Json levels = Json::object();
  Json reached = Json::array();
  for (const LevelResult& level : record.levels) {
    levels[level.name] = {{"claimed", level.is_claimed},
                          {"reached", level.is_reached()},
                          {"obstacle", level.obstacle}};
    if (level.is_reached()) {
      reached.push_back(level.name);
    }
  }
  const Options& options = record.options;
  const Json report{{"version", 1},
                    {"halyard_version", version()},
                    {"date", record.date},
                    {"device", options.device},
                    {"device_name", record.fact("name")},
                    {"device_uuid", record.fact("uuid")},
                    {"one_client", record.catalogue.one_client},
                    {"driver_file", record.fact("driver_file")},
                    {"driver_version", record.fact("driver_version")},
                    {"driver_hash", record.driver_hash},
                    {"firmware_version", record.fact("firmware_version")},
                    {"filter", options.filter},
                    {"rules", options.rules},
                    {"stress", options.stress},
                    {"seed", options.seed},
                    {"levels_reached", std::move(reached)},
                    {"levels", std::move(levels)},
                    {"passed", record.totals.passed},
                    {"failed", record.totals.failed},
                    {"skipped", record.totals.skipped},
                    {"cases", std::move(cases)}};
  return report.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

std::string junit_report(const Record& record) {
  std::string cases;
  double seconds = 0;
  for (const Verdict& verdict : record.verdicts) {
    cases += junit_case(verdict);
    seconds += verdict.seconds;
  }
  return fmt::format(R"(<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="{}" tests="{}" failures="{}" errors="0" skipped="{}" time="{:.3f}">
{}  </testsuite>
</testsuites>
)",
                     as_markup(printable(record.options.device)), record.verdicts.size(),
                     record.totals.failed, record.totals.skipped, seconds, cases);
}

}  // namespace halyard::tools::conform
