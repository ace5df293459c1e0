#include "conformance/harness/catalogue.hpp"

#include <algorithm>
#include <map>
#include <sstream>

#include "conform/levels.hpp"
#include "conformance/harness/checks.hpp"

namespace halyard::conformance {
namespace {

using Rules = std::vector<std::string_view>;

constexpr const char* rules_page =
#include "rules_page.inc"
    ;

std::vector<Variant>& registered() {
  static std::vector<Variant> tests;
  return tests;
}

// The rules whose cases take another path when the core stands in for the ability.
Rules affected_by(const std::string& ability) {
  static const std::map<std::string, Rules> affected{
      {"semaphore",
       {"waits-order", "complete-once", "complete-accepted", "complete-after", "complete-status",
        "complete-unprompted", "busy-in-flight", "submit-threads", "queue-every", "storage-reuse",
        "serials-retire"}},
      {"fence", {"fence-returns", "complete-after", "complete-unprompted", "submit-threads"}},
      {"waiters_poll",
       {"fence-returns", "complete-after", "complete-unprompted", "submit-threads"}},
      {"host_import", {"pair-memory"}},
      {"abort", {"abort-completes"}},
      {"prepared", {"prepared-current", "prepared-release", "slots-resolve"}},
      {"timestamps", {"timestamp-clock", "timestamp-place"}},
      {"interop", {"interop-unknown", "sync-descriptor"}},
      {"collectives", {"collective-bytes", "collective-arithmetic"}},
      {"dispatch_indirect", {"indirect-grid", "indirect-limit", "complete-status"}}};
  const auto found = affected.find(ability);
  Rules rules = found == affected.end() ? Rules() : found->second;
  rules.insert(rules.end(), {"graph-model", "tables-complete"});
  return rules;
}

const char* level_of_rule(std::string_view rule) {
  const auto starts = [&](const Rules& starts) {
    return std::ranges::any_of(starts, [&](auto start) { return rule.starts_with(start); });
  };
  if (starts({"dispatch-", "indirect-", "load-", "entries-", "launch-", "kernels-", "limits-",
              "host-kernels", "concurrency-", "fence-helps"})) {
    return "kernels";
  }
  if (starts({"offers-", "operation-"})) {
    return "operations";
  }
  return starts({"model-"}) ? "models" : "transfers";
}

// Turns each "[words](page)" into "words".
std::string without_links(std::string text) {
  for (size_t middle = 0; (middle = text.find("](")) != std::string::npos;) {
    text.erase(middle, text.find(')', middle) + 1 - middle).erase(text.rfind('[', middle - 1), 1);
  }
  return text;
}

void add_variants(std::vector<Variant>& variants, const Rules& rules, Variant change) {
  for (const std::string_view rule : rules) {
    if (std::ranges::count(registered(), rule, &Variant::rule) == 0) {
      throw std::logic_error("no case has the rule " + std::string(rule));
    }
  }
  for (const Variant& plain : registered()) {
    if (std::ranges::count(rules, plain.rule) != 0 && !tools::conform::is_stress(plain.test)) {
      change.test = plain.test;
      change.rule = plain.rule;
      change.level = plain.level;
      variants.push_back(change);
    }
  }
}

}  // namespace

Registration::Registration(const std::string& test, const char* rule, const char* level) {
  registered().push_back({test, rule, level ? level : level_of_rule(rule)});
}

bool is_registered(const std::string& test) {
  return std::ranges::count(registered(), test, &Variant::test) > 0;
}

std::string current_level() {
  const ::testing::TestInfo& test = *::testing::UnitTest::GetInstance()->current_test_info();
  const std::string name = std::string(test.test_suite_name()) + '.' + test.name();
  return std::ranges::find(registered(), name, &Variant::test)->level;
}

std::vector<Rule> all_rules() {
  // Each is a row of a table: | `id` | Sentence. |
  std::vector<Rule> rules;
  std::istringstream page(rules_page);
  for (std::string line; std::getline(page, line);) {
    if (const size_t end = line.find("` | "); line.starts_with("| `") && end != std::string::npos) {
      rules.push_back({line.substr(3, end - 3),
                       without_links(line.substr(end + 4, line.rfind(" |") - end - 4))});
    }
  }
  return rules;
}

std::string Variant::name() const {
  return test + (twin ? "/twin" : "") + (without.empty() ? "" : "/without_" + without);
}

Configuration Variant::applied_to(Configuration base) const {
  if (!without.empty()) {
    base.device_uri = with_option(base.device_uri, "disable", without);
  }
  if (twin) {
    base.partner_uri = base.device_uri;
  }
  return base;
}

std::vector<Variant> variants_for(const Device& device) {
  std::vector<Variant> variants = registered();
  add_variants(variants, {"pair-order", "pair-memory"}, {.twin = true});
  for (const std::string& ability : device.info().abilities) {
    // No case takes another path without these, and those that need them would only skip.
    if (can_be_disabled(ability) && ability != "target" && ability != "operations" &&
        ability != "counters" && ability != "faults") {
      add_variants(variants, affected_by(ability), {.without = ability});
    }
  }
  return variants;
}

}  // namespace halyard::conformance
