// `halyard check`: runs the self-tests of a compiled program.
#include <fmt/core.h>

#include <ranges>

#include "console.hpp"
#include "program_flags.hpp"

namespace halyard::tools {
namespace {

constexpr std::string_view check_notes =
    R"(Each exported function with no arguments is a test, which starts with fresh globals and ends at
its first failed assertion. The run fails if no assertion ran.

Example:
  halyard check --device=vulkan --module=tests.vmfb)";

Status print_failure(std::string_view test, const Status& failure) {
  std::string text = fmt::format("FAILED  {}\n", printable(test));
  const std::string message = failure.message();
  for (const auto line : std::views::split(message, '\n')) {
    text += fmt::format("  {}\n", printable(std::string(line.begin(), line.end())));
  }
  return print(text);
}

Status run_test(const ProgramParts& parts, std::string_view name, uint64_t& assertions) {
  HALYARD_ASSIGN(const Program program, parts.load());
  HALYARD_ASSIGN(const Function test, program.function(name));
  Status result = test.call().status();
  assertions += program.assertion_count();
  return result;
}

Outcome run_tests(const ProgramParts& parts) {
  uint64_t assertions = 0;
  std::vector<std::pair<std::string, bool>> functions;  // and whether each takes arguments
  {
    // It goes before the tests start, so that the devices hold one copy of its constants.
    HALYARD_ASSIGN(const Program program, parts.load());
    for (const Function& function : program.functions()) {
      functions.emplace_back(function.name(), !function.inputs().empty());
    }
  }

  size_t passed = 0;
  size_t failed = 0;
  for (const auto& [name, takes_arguments] : functions) {
    const uint64_t before = assertions;
    if (takes_arguments) {
      HALYARD_TRY(print(fmt::format("skipped {}: it takes arguments\n", printable(name))));
    } else if (const Status result = run_test(parts, name, assertions); !result.ok()) {
      ++failed;
      HALYARD_TRY(print_failure(name, result));
    } else {
      ++passed;
      HALYARD_TRY(print(fmt::format("passed  {}{}\n", printable(name),
                                    assertions == before ? ", with no assertion" : "")));
    }
  }
  HALYARD_TRY(print(fmt::format("{} passed, {} failed\n", passed, failed)));
  if (failed > 0) {
    return Exit::failure;
  }
  if (assertions == 0) {
    return Status(Code::failed_precondition,
                  "nothing was checked: no test ran an assertion, such as check.expect_eq");
  }
  return Exit::success;
}

}  // namespace

Command check_command() {
  const auto options = std::make_shared<ProgramFlags>();
  return {"check", "Run the self-tests of a program that IREE compiled", std::string(check_notes),
          program_flags(*options), [options] { return with_program_parts(*options, run_tests); }};
}

}  // namespace halyard::tools
