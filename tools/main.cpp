// The `halyard` command: reads the command line, and runs one subcommand.
#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdlib>

#include "command.hpp"
#include "console.hpp"
#include "file_conflicts.hpp"
#include "flag_file.hpp"
#include "halyard/channel.hpp"
#include "halyard/compile.hpp"
#include "iree_flags.hpp"

namespace halyard::tools {
namespace {

// Gives the arguments last first, as CLI11 takes them, and with underscores in flags' names.
std::vector<std::string> normalise(std::span<const std::string> arguments) {
  std::vector<std::string> words;
  const std::string compiler_flag = fmt::format("--{}", compiler_flag_name);
  for (std::string word : arguments) {
    if (word.starts_with("--iree-") && (words.empty() || words.back() != compiler_flag)) {
      word.insert(0, compiler_flag + "=");
    }
    const size_t equals = std::min(word.find('='), word.size());
    const bool is_flag =
        word.starts_with("--") && equals > 2 && (words.empty() || words.back() != compiler_flag);
    if (is_flag) {
      std::replace(&word[2], &word[equals], '-', '_');
    }
    // After "--output=", CLI11 would take the next argument for the value.
    if (is_flag && equals + 1 == word.size()) {
      words.push_back(word.substr(0, equals));
      word.clear();
    }
    words.push_back(std::move(word));
  }
  std::ranges::reverse(words);
  return words;
}

bool is_positional(const Flag& flag) {
  return flag.use == Flag::Use::positional || flag.use == Flag::Use::optional_positional;
}

std::string spelling(const Flag& flag) {
  return is_positional(flag) ? flag.value_name : "--" + flag.name;
}

void declare(CLI::App& app, const Command& command, std::span<const std::string> words) {
  CLI::App* subcommand = app.add_subcommand(command.name, command.summary)->footer(command.notes);
  // CLI11 compares each flag with every other, which for all subcommands would be most of a short
  // run.
  if (std::ranges::find(words, command.name) == words.end()) {
    return;
  }
  for (const Flag& flag : command.flags) {
    if (flag.value_name.empty() || flag.use == Flag::Use::bare_or_valued) {
      subcommand->add_flag("--" + flag.name)->description(flag.help);
      continue;
    }
    if (is_positional(flag)) {
      subcommand->add_option(spelling(flag))
          ->description(flag.help)
          ->required(flag.use == Flag::Use::positional);
      continue;
    }
    const bool repeated = flag.use == Flag::Use::repeated;
    subcommand
        ->add_option((flag.letter != 0 ? fmt::format("-{},--", flag.letter) : "--") + flag.name)
        ->description(flag.help)
        ->type_name(flag.value_name)
        ->option_text(flag.value_name + (repeated ? " ..." : ""))
        ->required(flag.use == Flag::Use::required)
        ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  }
}

// CLI11 gives "true" for a flag that has no value.
Status take_value(const Flag& flag, std::string_view value) {
  if (flag.use == Flag::Use::bare_or_valued) {
    return flag.take(value == "true" ? "" : value);
  }
  if (!flag.value_name.empty()) {
    if (value.starts_with("--") && flag.name != compiler_flag_name) {
      return {Code::invalid_argument,
              fmt::format("it needs a value, but is followed by {}", value)};
    }
    return flag.take(value);
  }
  if (value == "false" || value == "0") {
    return {};
  }
  return value == "true" || value == "1"
             ? flag.take("")
             : Status(Code::invalid_argument, "a switch takes true, false or no value");
}

// Ranks that wrote to one file would replace each other's results.
Status check_own_file(const Flag& flag, std::string_view value) {
  const bool is_written = flag.name == "output"
                              ? value.starts_with('@') || value.starts_with('+')
                              : flag.name == "json" || flag.name == "junit" || flag.name == "html";
  if (is_written && !flag.value_name.empty() && job_place().count > 1 &&
      value.find("{rank}") == std::string_view::npos) {
    return {Code::invalid_argument, "every rank would write this file, so put {rank} in its name"};
  }
  return {};
}

Status take_flags(const CLI::App& parsed, const Command& command,
                  std::span<const std::string> flag_files) {
  FileConflicts& files = command_files();
  files.add_environment();
  for (const std::string& path : flag_files) {
    files.add_flag("flagfile", path);
  }
  for (const Flag& flag : command.flags) {
    const std::string name = spelling(flag);
    const std::vector<std::string>& values = parsed.get_option(name)->results();
    if (values.size() > 1 && flag.use != Flag::Use::repeated) {
      return {Code::invalid_argument, name + " may be given only once"};
    }
    for (const std::string& value : values) {
      HALYARD_TRY(check_own_file(flag, value).with_context(name));
      const std::string expanded = expand_rank(value);
      HALYARD_TRY(take_value(flag, expanded).with_context(name));
      if (!flag.value_name.empty()) {
        files.add_flag(flag.letter != 0 ? std::string(1, flag.letter) : flag.name, expanded);
      }
    }
  }
  return files.check();
}

Outcome wrong_call(const CLI::App& app, std::string_view mistake) {
  const std::vector<CLI::App*> chosen = app.get_subcommands();
  return {Exit::wrong_call,
          Status(Code::invalid_argument,
                 fmt::format("{}; see `halyard {}--help`", mistake,
                             chosen.empty() ? "" : chosen.front()->get_name() + " "))};
}

Outcome run(std::span<char* const> arguments) {
  const std::vector<Command> commands{devices_command(), run_command(),       bench_command(),
                                      compile_command(), cache_command(),     check_command(),
                                      inspect_command(), dispatch_command(),  replay_command(),
                                      conform_command(), new_driver_command()};
  CLI::App app(
      "Runs models, compiled programs and kernels on the devices that Halyard's drivers offer.",
      "halyard");
  app.set_version_flag("--version", fmt::format("halyard {}", version()));
  app.footer(
      "Any subcommand takes --flagfile=FILE, which stands for the flags in it, one to a line.\n"
      "Under mpirun, {rank} in the value of a flag stands for the process's rank.\n"
      "Exit status: 0 success, 1 the job failed or a result did not match, 2 a wrong call.");
  app.get_formatter()->column_width(34);
  app.require_subcommand(0, 1);
  const Result<Arguments> given = expand_flag_files(arguments);
  if (!given.ok()) {
    return {Exit::wrong_call, given.status()};
  }
  for (const Command& command : commands) {
    declare(app, command, given->words);
  }
  try {
    app.parse(normalise(given->words));
  } catch (const CLI::CallForHelp&) {
    return print(app.help());
  } catch (const CLI::CallForVersion& request) {
    return print(fmt::format("{}\n", request.what()));
  } catch (const CLI::ParseError& error) {
    for (const std::string& unknown : app.remaining(true)) {
      if (const auto explanation = explain_iree_flag(unknown)) {
        return wrong_call(app, *explanation);
      }
      if (!unknown.starts_with('-') && (unknown.ends_with(".vmfb") || is_model_source(unknown)) &&
          !app.got_subcommand("inspect") && !app.got_subcommand("compile")) {
        return wrong_call(app, "a program is given as --module=" + unknown);
      }
      if (app.get_subcommands().empty() && !unknown.starts_with('-')) {
        return wrong_call(app, fmt::format("there is no subcommand '{}'", unknown));
      }
    }
    return wrong_call(app, error.what());
  }
  for (const Command& command : commands) {
    if (app.got_subcommand(command.name)) {
      const Status taken =
          take_flags(*app.get_subcommand(command.name), command, given->flag_files);
      return taken.ok() ? command.run() : Outcome(Exit::wrong_call, taken);
    }
  }
  return wrong_call(app, "a subcommand is required");
}

}  // namespace
}  // namespace halyard::tools

int main(int argc, char** argv) {
  using namespace halyard::tools;
  prepare_streams();
  // hwloc's plugins find displays and accelerators, which Halyard does not ask it for. Loading them
  // and all that they need takes milliseconds.
  ::setenv("HWLOC_PLUGINS_PATH", "/nonexistent", /*replace=*/0);
  Outcome outcome = Exit::success;
  try {
    outcome = run({argv + 1, argv + argc});
  } catch (const std::bad_alloc&) {
    outcome = halyard::Status(halyard::Code::out_of_memory, "the host is out of memory");
  } catch (const std::exception& error) {
    outcome = halyard::Status(halyard::Code::internal, error.what());
  }
  if (!outcome.error.ok()) {
    report(outcome.error);
  }
  return static_cast<int>(outcome.exit);
}
