// `halyard replay`: inspects or reruns a capture.
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "common_flags.hpp"
#include "console.hpp"
#include "debug_flags.hpp"
#include "formats/layer_output/layer_file.hpp"
#include "replay/dump.hpp"
#include "replay/pass.hpp"
#include "support/text.hpp"

namespace halyard::tools {
namespace replay {
namespace {

struct ReplayOptions {
  std::filesystem::path path;
  std::optional<DumpForm> dump;
  Selection selection;
  EnvironmentOptions first{.substitute_flag = "substitute"};
  EnvironmentOptions second{.substitute_flag = "compare_substitute"};
  std::vector<capture::Relocation> relocations;
  FloatTolerance tolerance;
  std::optional<uint64_t> repeat;
  DriverPath driver_path;
  DebugFlags debugging;
};

Result<DumpForm> parse_dump_form(std::string_view text) {
  if (text.empty() || text == "text" || text == "json") {
    return text == "json" ? DumpForm::json : DumpForm::text;
  }
  return invalid("{} is neither text nor json", quote(text));
}

Result<capture::Relocation> parse_relocation(std::string_view text) {
  const size_t equals = text.find('=');
  if (equals == 0 || equals == std::string_view::npos || equals + 1 == text.size()) {
    return invalid("{} is not OLD=NEW", quote(text));
  }
  return capture::Relocation{std::string(text.substr(0, equals)),
                             std::string(text.substr(equals + 1))};
}

Result<formats::ElementType> parse_float_type(std::string_view text) {
  HALYARD_ASSIGN(const formats::ElementType type, formats::parse_element_type(text));
  if (!type.is_real()) {
    return invalid("{} is not a type of floats", quote(text));
  }
  return type;
}

Result<uint64_t> parse_repeat(std::string_view text) {
  constexpr uint64_t most = 1'000'000;
  const Result<uint64_t> count = parse_integer(text, 0, most);
  return count.ok() && *count > 0 ? count
                                  : invalid("{} is not a count from 1 to {}", quote(text), most);
}

Status check_combination(const ReplayOptions& options) {
  const bool compares = !options.second.uris.empty();
  if (options.dump && (compares || options.repeat || !options.first.uris.empty() ||
                       !options.first.substitutes.empty())) {
    return invalid(
        "--dump runs nothing, so it takes no --device, --substitute, --compare or --repeat");
  }
  if (compares && options.repeat) {
    return invalid("--compare stops after every operation, so --repeat cannot time it");
  }
  if (!compares && !options.second.substitutes.empty()) {
    return invalid("--compare_substitute needs --compare");
  }
  if (options.debugging.check_hazards) {
    return invalid(
        "a replay orders work as it happened to run, which hides races, so give --check_hazards to "
        "the program itself");
  }
  return {};
}

Status check_environment(const EnvironmentOptions& environment, std::string_view device_flag,
                         const Survey& found) {
  if (environment.uris.size() > 1 && environment.uris.size() != found.devices) {
    return invalid("--{} is given {} times, but the capture has {}", device_flag,
                   environment.uris.size(), counted(found.devices, "device"));
  }
  std::set<capture::Id> seen;
  for (const Substitute& substitute : environment.substitutes) {
    if (substitute.executable == 0 || substitute.executable > found.executables) {
      return invalid("--{}: there is no executable {}, as the capture has {}, counted from 1",
                     environment.substitute_flag, substitute.executable, found.executables);
    }
    if (!seen.insert(substitute.executable).second) {
      return invalid("--{} names executable {} twice", environment.substitute_flag,
                     substitute.executable);
    }
  }
  return {};
}

std::string summary_of(const Tally& tally, std::span<const Environment> environments, bool exact) {
  const auto devices = [](const Environment& environment) {
    return environment.uris().empty() ? "no device"
                                      : fmt::to_string(fmt::join(environment.uris(), " and "));
  };
  const std::string operations = counted(tally.operations, "operation");
  const std::string_view how = exact ? "bit for bit" : "within the tolerance";
  const std::string text =
      environments.size() == 1
          ? fmt::format("replayed {} on {}\n", operations, devices(environments[0]))
          : fmt::format("{} agrees with {} {} over {}\n", devices(environments[1]),
                        devices(environments[0]), how, operations);
  if (tally.reads == 0) {
    return text + "the host read nothing back, so nothing was checked against the capture\n";
  }
  return text + fmt::format("what the host read back matches the capture {}: {} in {}\n", how,
                            counted(tally.bytes_read, "byte"), counted(tally.reads, "read"));
}

std::string spread_of(std::vector<std::chrono::duration<double, std::milli>> times) {
  std::ranges::sort(times);
  return fmt::format("median {:.3f} ms, from {:.3f} to {:.3f}",
                     (times[(times.size() - 1) / 2] + times[times.size() / 2]).count() / 2,
                     times.front().count(), times.back().count());
}

Status verdict_of(const Tally& tally) {
  if (tally.devices_differ) {
    return {Code::aborted, "the two devices differ"};
  }
  if (tally.failures > 0) {
    return {Code::aborted, counted(tally.failures, "operation") + " failed"};
  }
  return {Code::aborted, fmt::format("the replay differs from the capture in {} of {}",
                                     tally.differing_reads, counted(tally.reads, "read"))};
}

Status run_passes(const ReplayOptions& options, const PassInputs& inputs) {
  std::vector<Environment> environments;
  environments.emplace_back(options.first, options.driver_path, options.repeat.has_value());
  if (!options.second.uris.empty()) {
    environments.emplace_back(options.second, options.driver_path, false);
  }
  std::vector<std::chrono::duration<double, std::milli>> busy;
  std::vector<std::chrono::duration<double, std::milli>> whole_pass;
  // The first opens the devices and loads the executables, and is not timed.
  for (uint64_t pass = 0; pass <= options.repeat.value_or(0); ++pass) {
    const auto start = std::chrono::steady_clock::now();
    const Tally tally = Pass(inputs, environments).run();
    if (!tally.clean()) {
      return pass == 0 ? verdict_of(tally)
                       : verdict_of(tally).with_context(fmt::format("in repeat {}", pass));
    }
    if (pass == 0) {
      HALYARD_TRY(print(summary_of(tally, environments, options.tolerance.amount == 0)));
    } else {
      whole_pass.emplace_back(std::chrono::steady_clock::now() - start);
      busy.emplace_back(tally.busy);
    }
  }
  if (!options.repeat) {
    return {};
  }
  return print(fmt::format("{}\n  operations in flight  {}\n  the whole pass        {}\n",
                           counted(*options.repeat, "repeat"), spread_of(busy),
                           spread_of(whole_pass)));
}

// The code under it throws.
Outcome reporting_errors(const ReplayOptions& options, const std::function<Outcome()>& job) {
  try {
    return job();
  } catch (const capture::Error& error) {
    return Status(Code::invalid_argument, error.what()).with_context(options.path);
  } catch (const Exception& error) {
    return error.status().with_context(options.path);
  }
}

// A run that crashed could not say that it left its capture beside the earlier one.
void warn_of_later_capture(const std::filesystem::path& path) {
  namespace fs = std::filesystem;
  std::error_code error;
  const std::string real = fs::canonical(path, error);
  const fs::file_time_type written = fs::last_write_time(real, error);
  std::string later;
  for (uint64_t number = 1; !error; ++number) {
    const std::string beside = formats::numbered_path(real, number);
    if (fs::last_write_time(beside, error) > written && !error) {
      later = beside;
    }
  }
  if (!later.empty()) {
    report(invalid("warning: a later run did not succeed, and its capture is {}", later));
  }
}

Outcome run_replay(const ReplayOptions& options) {
  if (const Status combined = check_combination(options); !combined.ok()) {
    return {Exit::wrong_call, combined};
  }
  capture::RecordFile file(options.path);
  warn_of_later_capture(options.path);
  if (options.dump) {
    dump(file, *options.dump, options.selection);
    return Exit::success;
  }
  capture::ExternalFiles external(options.relocations);
  Selection selection = options.selection;
  const Survey found = survey(file, external, selection);
  for (const Status& suits : {check_environment(options.first, "device", found),
                              check_environment(options.second, "compare", found)}) {
    if (!suits.ok()) {
      return {Exit::wrong_call, suits};
    }
  }
  for (const std::string& warning : found.warnings) {
    report(Status(Code::out_of_range, "warning: " + warning));
  }
  const PassInputs inputs{file, external, selection, found.last_position, options.tolerance};
  return with_debugging(options.debugging, options.driver_path, [&] {
    return reporting_errors(options, [&] { return run_passes(options, inputs); });
  });
}

Command describe_replay() {
  const auto options = std::make_shared<ReplayOptions>();
  constexpr Flag::Use repeated = Flag::Use::repeated;
  std::vector<Flag> flags = {
      {"file", "FILE", "A capture, as --device_replay_output writes it",
       store(options->path, as_path), Flag::Use::positional},
      {"dump", "FORM", "Print it as text, or with =json as JSON, and run nothing",
       store(options->dump, parse_dump_form), Flag::Use::bare_or_valued},
      {"scope", "NAME[#N]", "Only the scopes with this name or first word, or the Nth of them",
       store(options->selection, Selection::parse)},
      {"device", "URI", "Replaces all recorded devices or, given once for each, them in order",
       append(options->first.uris, as_text), repeated},
      {"substitute", "N[:FORMAT]=FILE", "Load this file in place of executable N",
       append(options->first.substitutes, Substitute::parse), repeated},
      {"compare", "URI", "Run on this device too, and name the first operation that differs",
       append(options->second.uris, as_text), repeated},
      {"compare_substitute", "N[:FORMAT]=FILE", "As --substitute, on the device of --compare",
       append(options->second.substitutes, Substitute::parse), repeated},
      {"tolerance", "T", "Let floats differ by T * (1 + |expected|); by default, not at all",
       store(options->tolerance.amount, parse_tolerance)},
      {"float_type", "TYPE", "The type that --tolerance takes buffers to hold (default f32)",
       store(options->tolerance.type, parse_float_type)},
      {"repeat", "N", "Run it N more times, and print how long they take",
       store(options->repeat, parse_repeat)},
      {"relocate", "OLD=NEW", "Look for an external file, or a folder of them, in a new place",
       append(options->relocations, parse_relocation), repeated},
      driver_path_flag(options->driver_path)};
  add_debug_flags(flags, options->debugging);
  return {"replay", "Inspect or rerun a capture",
          "A capture holds native code, so replay only one that you trust. --dump runs none of it.",
          std::move(flags),
          [options] { return reporting_errors(*options, [&] { return run_replay(*options); }); }};
}

}  // namespace
}  // namespace replay

Command replay_command() { return replay::describe_replay(); }

}  // namespace halyard::tools
