// Measures whole programs: Halyard's command, and the peers that it is compared with.
#pragma once

#include <filesystem>

#include "harness/compare.hpp"

namespace halyard::bench {

// A program and its arguments. No shell reads them.
using Command = std::vector<std::string>;

Command operator+(Command command, const Command& arguments);

// Each throws Skipped if it is not there.
std::string halyard_command();
std::string python_command();  // that of build/venv
// The program itself, since its launcher in build/venv/bin would add Python's start to each time.
std::string iree_command(std::string_view tool);

struct Finished {
  int status = 0;  // the exit status, or 128 and the signal
  std::string output;
  std::string errors;
  Cost cost;  // from start to exit
};

// Kills it and throws if it outlasts the limit.
Finished run_command(const Command& command, std::chrono::seconds limit = std::chrono::minutes(3));
// Throws unless the status is 0, so --expected_output makes a command verify itself.
Finished run_to_success(const Command& command);

// Each sample is one successful run, from start to exit. It is named after the program.
Side whole_run(const Command& command);

// The peak resident size of one successful run.
double peak_mebibytes(const Command& command);
Measurement compare_peak_memory(const Command& work, const Command& baseline);

}  // namespace halyard::bench
