// The rules, the cases that check them, and the other ways in which a case is run again.
#pragma once

#include "conformance/harness/configuration.hpp"

namespace halyard::conformance {

// With no level, a case has that of its rule.
struct Registration {
  Registration(const std::string& test, const char* rule, const char* level = nullptr);
};

struct Rule {
  std::string id;
  std::string sentence;
};

// From docs/rules.md.
std::vector<Rule> all_rules();

// A test, and what sets this run of it apart.
struct Variant {
  std::string name() const;
  Configuration applied_to(Configuration base) const;

  std::string test;
  std::string rule;
  std::string level;
  std::string without;  // an ability to switch off
  bool twin = false;    // the partner is a second instance of the tested device
};

bool is_registered(const std::string& test);
// Returns the level of the test that is running.
std::string current_level();

// Every test, then those for pairs with a twin, then those that each ability of the device affects.
std::vector<Variant> variants_for(const Device& device);

}  // namespace halyard::conformance
