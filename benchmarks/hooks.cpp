// What the hooks cost with no layer attached, in instructions, against a core built without them.
#include <fmt/format.h>

#include "harness/commands.hpp"
#include "harness/folders.hpp"
#include "subjects.hpp"

namespace halyard::bench {
namespace {

// `library` is the folder of the core to use, and `hooks` what submit_loop must say of it.
double count_instructions(const std::filesystem::path& library, std::string_view hooks,
                          const std::string& kind, uint32_t submissions) {
  const Finished run =
      run_to_success({"env", "LD_LIBRARY_PATH=" + library.string(),
                      "HALYARD_DRIVER_PATH=" + (program_folder().parent_path() / "lib").string(),
                      "valgrind", "--tool=callgrind", "--callgrind-out-file=/dev/null",
                      program_folder() / "submit_loop", kind, std::to_string(submissions)});
  verify(run.output == hooks, "the program ran with the wrong build of the core");
  constexpr std::string_view label = "Collected : ";
  const size_t total = run.errors.find(label);
  verify(total != std::string::npos, "callgrind gave no count");
  return std::stod(run.errors.substr(total + label.size()));
}

// The difference between two runs leaves out start-up.
double instructions_each(const std::filesystem::path& library, std::string_view hooks,
                         const std::string& kind) {
  constexpr uint32_t batch = 20'000;
  return (count_instructions(library, hooks, kind, 2 * batch) -
          count_instructions(library, hooks, kind, batch)) /
         batch;
}

Measurement measure_hooks(const std::string& kind) {
  const std::filesystem::path build = program_folder().parent_path();
  const std::filesystem::path bare = build / "without-hooks/lib";
  if (!std::filesystem::exists(bare / "libhalyard.so") ||
      run_command({"env", "valgrind", "--version"}).status != 0) {
    throw Skipped("needs valgrind and a core without hooks, which ./dev bench provides");
  }
  const double with = instructions_each(build / "lib", "with", kind);
  const double without = instructions_each(bare, "without", kind);
  return {with / without,
          {fmt::format("{:.0f} instructions from submission to signal, and {:.0f} without hooks",
                       with, without)}};
}

}  // namespace

Rows hook_rows() {
  return {
      {"layers off: instructions of a fill", 1.02, [] { return measure_hooks("fill"); }},
      {"layers off: instructions of a dispatch", 1.02, [] { return measure_hooks("dispatch"); }},
      {"layers off: instructions of a command buffer", 1.02,
       [] { return measure_hooks("commands"); }},
  };
}

}  // namespace halyard::bench
