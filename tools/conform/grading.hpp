// Decides which levels a run has reached.
#pragma once

#include "conform/verdict.hpp"

namespace halyard::tools::conform {

// A level is reached if the device claims it, each of its cases has run, none has failed, none that
// is required was skipped, and the claimed levels that it rests on are reached.
std::vector<LevelResult> grade(const Record& record);

}  // namespace halyard::tools::conform
