// Calls a compiled program with the halyard command and with IREE's tools, for the rows about them.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "harness/commands.hpp"

namespace halyard::bench {

struct ProgramCase {
  std::string name;  // as program_flags.py takes it
  std::string device;
  bool system_library = false;  // its kernels are in a library for dlopen

  auto operator<=>(const ProgramCase&) const = default;
  // A software GPU takes seconds for a model.
  bool is_slow() const { return device == "vulkan" && name != "tiny" && name != "chain"; }
  int rounds() const { return is_slow() ? 3 : 9; }
  std::string row_name(std::string_view measure) const;
};

// The flags of a call, but for the device, and the one that checks its result against IREE's.
struct CallFlags {
  Command call;
  Command check;
};

// Makes the program the first time.
const CallFlags& flags_of(const ProgramCase& program);
// Makes the program, and gives its file. It does not need IREE's runtime.
std::filesystem::path module_of(const ProgramCase& program);

// The flags that make `cost` least, of those that might help IREE's tools on the device. Any with
// which it throws are passed over, but for the plainest.
Command best_iree_settings(const ProgramCase& program, const std::string& device, int workers,
                           const std::function<double(const Command&)>& cost);
Command halyard_settings(const std::string& device, int workers);
// A line for a row's details.
std::string describe_settings(std::string_view tool, const Command& settings);

// Each gives its tool's own mean for a call. `prefix` goes before the command.
Cost halyard_call(const ProgramCase& program, const Command& settings, double seconds = 0.4,
                  const Command& prefix = {});
Cost iree_call(const ProgramCase& program, const Command& settings);
// Exactly that many calls, with no pause between them.
Cost iree_calls(const ProgramCase& program, const Command& settings, int calls,
                const Command& prefix);

nlohmann::json halyard_bench_report(const ProgramCase& program, const Command& settings,
                                    const Command& prefix = {});

}  // namespace halyard::bench
