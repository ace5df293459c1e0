#include "conform/catalogue.hpp"

#include <fnmatch.h>

#include <algorithm>

#include "conform/levels.hpp"
#include "support/text.hpp"

namespace halyard::tools::conform {
namespace {

std::vector<std::string_view> patterns_in(std::string_view text) {
  std::vector<std::string_view> patterns = split(text, ':');
  std::erase(patterns, "");
  return patterns;
}

}  // namespace

bool matches(std::string_view pattern, const std::string& name) {
  return ::fnmatch(std::string(pattern).c_str(), name.c_str(), 0) == 0;
}

Status choose_cases(const Options& options, Catalogue& catalogue) {
  const std::string_view filter = options.filter;
  const size_t dash = std::min(filter.find('-'), filter.size());
  const auto wanted = patterns_in(filter.substr(0, dash));
  const auto unwanted = patterns_in(filter.substr(std::min(dash + 1, filter.size())));

  // Which variants there are depends on the device, so leaving out an absent one is no mistake.
  std::vector<std::string_view> must_match = wanted;
  std::ranges::copy_if(unwanted, std::back_inserter(must_match), [](std::string_view pattern) {
    return pattern.find('/') == std::string_view::npos;
  });
  for (const std::string_view pattern : must_match) {
    if (std::ranges::none_of(catalogue.cases,
                             [&](const Case& each) { return matches(pattern, each.name); })) {
      return invalid("--filter: {} matches no case; --list shows them", quote(pattern));
    }
  }
  for (const std::string& rule : options.rules) {
    if (!catalogue.sentences.contains(rule)) {
      return invalid("--rule: there is no rule {}; --list shows them", quote(rule));
    }
  }
  std::erase_if(catalogue.cases, [&](const Case& each) {
    const auto names_it = [&](std::string_view pattern) { return matches(pattern, each.name); };
    return (!wanted.empty() && std::ranges::none_of(wanted, names_it)) ||
           std::ranges::any_of(unwanted, names_it) ||
           (!options.rules.empty() && std::ranges::count(options.rules, each.rule) == 0) ||
           (!options.levels.empty() && std::ranges::count(options.levels, each.level) == 0);
  });
  if (catalogue.cases.empty()) {
    return invalid("--filter, --rule and --level leave no case to run");
  }
  std::erase_if(catalogue.cases,
                [&](const Case& each) { return is_stress(each.name) && !options.stress; });
  return catalogue.cases.empty() ? invalid("the chosen cases run only with --stress") : Status();
}

}  // namespace halyard::tools::conform
