// The suite's cases and rules, and the choice among them.
#pragma once

#include <map>
#include <set>

#include "conform/options.hpp"

namespace halyard::tools::conform {

struct Case {
  std::string name;
  std::string rule;
  std::string level;
  uint32_t expectation = 0;  // the line that marks it as a known failure, or 0
};

struct Catalogue {
  std::map<std::string, std::string> facts;  // about the device, as the worker gives them
  std::set<std::string> claims;              // its levels
  bool one_client = false;
  std::map<std::string, std::string> sentences;
  std::vector<Case> cases;
};

// In a pattern, * stands for any text and ? for any character.
bool matches(std::string_view pattern, const std::string& name);

// Drops the cases that the flags leave out. It is an error if one of those chooses nothing.
Status choose_cases(const Options& options, Catalogue& catalogue);

}  // namespace halyard::tools::conform
