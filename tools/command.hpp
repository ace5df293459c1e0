// How a subcommand describes itself. Only main.cpp sees the flag library, whose header is huge.
#pragma once

#include <functional>
#include <vector>

#include "halyard/status.hpp"

namespace halyard::tools {

enum class Exit { success = 0, failure = 1, wrong_call = 2 };

// An exit status, and the error to report with it, if any.
struct Outcome {
  Outcome(Exit exit, Status error = {}) : exit(exit), error(std::move(error)) {}
  Outcome(Status status)
      : exit(status.ok() ? Exit::success : Exit::failure), error(std::move(status)) {}

  Exit exit;
  Status error;
};

// Receives each value given for a flag, in order. An error is a wrong call.
using ValueTaker = std::function<Status(std::string_view value)>;

struct Flag {
  enum class Use {
    optional,
    required,
    repeated,
    positional,  // and required
    optional_positional,
    bare_or_valued,  // it is optional, and so is its =value
  };

  std::string name;        // with underscores; dashes work too
  std::string value_name;  // empty for a switch, which also takes =true and =false
  std::string help;
  ValueTaker take;
  Use use = Use::optional;
  char letter = 0;  // for a short form, such as -o
};

// The value of this flag is a flag itself, and any flag that starts with --iree- stands for one.
inline constexpr std::string_view compiler_flag_name = "compiler_flag";

struct Command {
  std::string name;
  std::string summary;
  std::string notes;  // they end its help
  std::vector<Flag> flags;
  std::function<Outcome()> run;
};

Command bench_command();
Command cache_command();
Command check_command();
Command compile_command();
Command conform_command();
Command devices_command();
Command dispatch_command();
Command inspect_command();
Command new_driver_command();
Command replay_command();
Command run_command();

// For a switch. The target must outlive it.
inline ValueTaker turn_on(bool& target) {
  return [&target](std::string_view) {
    target = true;
    return Status();
  };
}

// A taker that keeps what `parse` makes of the value. The target must outlive it.
template <class T, class Parse>
ValueTaker store(T& target, Parse parse) {
  return [&target, parse = std::move(parse)](std::string_view value) -> Status {
    HALYARD_ASSIGN(target, parse(value));
    return {};
  };
}

template <class T, class Parse>
ValueTaker append(std::vector<T>& target, Parse parse) {
  return [&target, parse = std::move(parse)](std::string_view value) -> Status {
    HALYARD_ASSIGN(T parsed, parse(value));
    target.push_back(std::move(parsed));
    return {};
  };
}

}  // namespace halyard::tools
