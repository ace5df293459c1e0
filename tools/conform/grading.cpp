#include "conform/grading.hpp"

#include <algorithm>

#include "conform/levels.hpp"
#include "support/text.hpp"

namespace halyard::tools::conform {
namespace {

std::string find_obstacle(const Record& record, LevelResult& level) {
  std::set<std::string_view> not_run;
  for (const Case& each : record.catalogue.cases) {
    if (each.level == level.name && (record.options.stress || !is_stress(each.name))) {
      not_run.insert(each.name);
    }
  }
  std::set<std::string_view> failed;
  std::string required_skip;
  for (const Verdict& verdict : record.verdicts) {
    if (verdict.level != level.name) {
      continue;
    }
    level.totals.add(verdict);
    not_run.erase(verdict.name);
    if (verdict.counts_as_failed() || verdict.outcome == Verdict::Outcome::known_failure) {
      failed.insert(verdict.name);
    } else if (verdict.is_required) {
      required_skip = fmt::format("{} was skipped, as it {}", verdict.name, verdict.reason);
    }
  }
  if (!failed.empty()) {
    return counted(failed.size(), "case") + " failed";
  }
  if (!level.is_claimed) {
    return "the device does not claim it";
  }
  return required_skip.empty() && !not_run.empty()
             ? counted(not_run.size(), "case") + " did not run"
             : required_skip;
}

}  // namespace

std::vector<LevelResult> grade(const Record& record) {
  std::vector<LevelResult> levels;
  for (const char* name : level_names) {
    LevelResult level{name, record.catalogue.claims.contains(name)};
    level.obstacle = find_obstacle(record, level);
    for (const LevelResult& lower : levels) {
      const bool rests_on_it =
          lower.name == "transfers" || (level.name == "models" && lower.is_claimed);
      if (level.is_reached() && rests_on_it && !lower.is_reached()) {
        level.obstacle = "it rests on " + lower.name;
      }
    }
    levels.push_back(std::move(level));
  }
  return levels;
}

}  // namespace halyard::tools::conform
