// The suite's own program. `halyard conform` starts it as a worker. Without --channel it is a plain
// GoogleTest program, which suits a debugger.
#include <unistd.h>

#include <iostream>

#include "conformance/harness/crashes.hpp"
#include "conformance/harness/fixture.hpp"
#include "conformance/harness/vendor_cases.hpp"
#include "conformance/harness/worker.hpp"
#include "halyard/log.hpp"

// A race then fails the case in which it is seen. This has no effect without the sanitizer.
extern "C" [[gnu::visibility("default"), gnu::no_sanitize_thread]] const char*
__tsan_default_options() {
  return "halt_on_error=1";
}

namespace halyard::conformance {
namespace {

constexpr const char* usage =
    " --device=URI [--driver_path=PATH]... [--kernels=DIR] [--cases=DIR] [--seed=N] "
    "[--timeout=SECONDS]"
    " [--gtest_...]\nThis runs the cases in one process. See also `halyard conform --help`.\n";

struct Role {
  int channel = -1;
  bool announce = false;
};

Role read_flags(std::span<char*> arguments) {
  Configuration& chosen = configuration();
  chosen.own_kernels =
      std::filesystem::read_symlink("/proc/self/exe").parent_path() / HALYARD_KERNELS_FROM_PROGRAM;
  Role role;
  for (const std::string_view argument : arguments) {
    const std::string_view name = argument.substr(0, argument.find('='));
    const std::string value(argument.substr(std::min(name.size() + 1, argument.size())));
    if (name == "--device") {
      chosen.device_uri = value;
    } else if (name == "--driver_path") {
      chosen.driver_path.emplace_back(value);
    } else if (name == "--kernels") {
      chosen.vendor_kernels = value;
    } else if (name == "--cases") {
      chosen.vendor_cases = value;
    } else if (name == "--launcher") {
      chosen.launcher = value;
    } else if (name == "--one_client") {
      chosen.one_client = true;
    } else if (name == "--seed") {
      chosen.seed = std::stoull(value);
    } else if (name == "--timeout") {
      // So that a case gives up, and says what it was waiting for, before it is stopped.
      patience = std::chrono::milliseconds(static_cast<int64_t>(std::stod(value) * 1000 / 3));
    } else if (name == "--channel") {
      role.channel = std::stoi(value);
    } else if (name == "--announce") {
      role.announce = true;
    } else {
      throw std::invalid_argument("a flag is not known");
    }
  }
  if (role.channel < 0 && chosen.device_uri.empty() && !GTEST_FLAG_GET(list_tests)) {
    throw std::invalid_argument("no device is named");
  }
  return role;
}

// GoogleTest takes flags from the environment, and a worker that obeyed them might run nothing.
void forget_inherited_flags() {
  GTEST_FLAG_SET(repeat, 1);
  GTEST_FLAG_SET(output, "");
  GTEST_FLAG_SET(catch_exceptions, true);
  ::unsetenv("GTEST_TOTAL_SHARDS");
  ::unsetenv("GTEST_SHARD_INDEX");
}

int run_in_one_process() {
  set_log_sink([](LogLevel level, std::string_view source, std::string_view message) {
    std::cerr << source << ": " << message << '\n';
    EXPECT_FALSE(level == LogLevel::error && !log_may_have_errors);
  });
  // It keeps the backend loaded from one case to the next.
  Result<Device> first = open_device(configuration().device_uri, configuration().driver_path);
  if (!first.ok()) {
    std::cerr << first.status().message() << '\n';
    return 1;
  }
  if (has_one_client(*first)) {
    first = Device();
  }
  return RUN_ALL_TESTS();
}

}  // namespace
}  // namespace halyard::conformance

int main(int argc, char** argv) {
  using namespace halyard::conformance;
  try {
    if (std::string_view(argv[argc - 1]).starts_with("--channel=")) {
      forget_inherited_flags();
    }
    GTEST_FLAG_SET(filter, "-Stress*");
    ::testing::InitGoogleTest(&argc, argv);
    const Role role = read_flags(std::span(argv, argc).subspan(1));
    register_vendor_cases();
    if (role.channel < 0) {
      return run_in_one_process();
    }
    print_stacks_on_crashes();
    serve(role.channel, role.announce);
    return 0;
  } catch (const std::invalid_argument&) {
    std::cerr << "usage: " << argv[0] << usage;
    return 2;
  } catch (const std::exception& error) {
    std::cerr << argv[0] << ": " << error.what() << '\n';
    return 1;
  }
}
