// What became of the cases.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "conform/catalogue.hpp"

namespace halyard::tools::conform {

struct Verdict {
  enum class Outcome { passed, failed, skipped, known_failure, unexpected_pass };

  bool counts_as_failed() const {
    return outcome == Outcome::failed || outcome == Outcome::unexpected_pass;
  }
  bool counts_as_skipped() const {
    return outcome == Outcome::skipped || outcome == Outcome::known_failure;
  }

  std::string name;
  std::string rule;
  std::string level;
  std::string sentence;
  uint64_t seed = 0;
  Outcome outcome = Outcome::passed;
  double seconds = 0;
  std::string output;        // what the worker printed meanwhile
  std::string reason;        // why it counts as skipped
  bool is_required = false;  // it was skipped for want of something that the device claims

  // If it failed, or should have:
  std::string expected;
  std::string seen;
  std::string detail;
  std::string command;
};

struct Totals {
  void add(const Verdict& verdict) {
    ++(verdict.counts_as_failed() ? failed : verdict.counts_as_skipped() ? skipped : passed);
  }

  uint64_t passed = 0;
  uint64_t failed = 0;
  uint64_t skipped = 0;
};

struct LevelResult {
  bool is_reached() const { return obstacle.empty(); }

  std::string name;
  bool is_claimed = false;
  Totals totals;
  std::string obstacle;  // why it is not reached
};

struct Record {
  std::string fact(const std::string& key) const {
    const auto found = catalogue.facts.find(key);
    return found == catalogue.facts.end() ? "" : found->second;
  }

  Options options;
  Catalogue catalogue;  // with every case, chosen or not
  std::string date;
  std::string driver_hash;
  std::vector<LevelResult> levels;
  Totals totals;
  std::vector<Verdict> verdicts;  // in the order in which they came
};

}  // namespace halyard::tools::conform
