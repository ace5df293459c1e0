// Runs one plan, and compares what happened with its model.
#pragma once

#include <map>

#include "soak/station.hpp"

namespace halyard::soak {

struct Tally {
  void add(const Tally& other);

  std::map<std::string, uint64_t> steps_by_kind;  // those that succeeded
  std::map<std::string, uint64_t> steps_by_device;
  uint64_t rounds = 0;
  uint64_t whole_rounds = 0;  // in which nothing failed
  uint64_t failed_steps = 0;
  uint64_t bytes_checked = 0;  // at the ends of rounds
};

// Throws at a wrong byte, a wait that outlasts `patience`, or a failure that nothing asked for.
void run_round(uint64_t seed, std::span<const std::shared_ptr<Station>> stations,
               std::chrono::seconds patience, Tally& tally);

}  // namespace halyard::soak
