#include "debug_flags.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <cstdio>
#include <cstdlib>
#include <ranges>

#include "common_flags.hpp"
#include "console.hpp"
#include "formats/layer_output/scope_names.hpp"
#include "halyard/debug.hpp"
#include "halyard/extend.hpp"
#include "support/text.hpp"

namespace halyard::tools {
namespace {

struct LoadedLayer {
  std::string uri;
  Layer layer;
};

auto choice_among(std::vector<std::string_view> choices) {
  return [choices = std::move(choices)](std::string_view text) -> Result<std::string> {
    if (std::ranges::count(choices, text) == 0) {
      return invalid("{} is not one of {}", quote(text), fmt::join(choices, ", "));
    }
    return std::string(text);
  };
}

// The options that have a value, with whatever a URI would misread escaped.
std::string layer_uri(
    std::string uri, std::initializer_list<std::pair<std::string_view, std::string_view>> options) {
  char separator = '?';
  for (const auto& [key, value] : options) {
    if (!value.empty()) {
      uri += fmt::format("{}{}=", std::exchange(separator, '&'), key);
    }
    for (const char each : value) {
      const auto byte = static_cast<unsigned char>(each);
      const bool is_special = each == '%' || each == '&' || std::isspace(byte) != 0;
      uri += is_special ? fmt::format("%{:02X}", byte) : std::string(1, each);
    }
  }
  return uri;
}

Status check_pairings(const DebugFlags& flags) {
  if (flags.capture.empty() && !(flags.file_policy.empty() && flags.file_validation.empty())) {
    return invalid("--device_replay_file_{} needs --device_replay_output",
                   flags.file_policy.empty() ? "validation" : "policy");
  }
  if (!flags.profiling_mode.empty() && flags.profiling_output.empty()) {
    return invalid("--device_profiling_mode needs --device_profiling_output");
  }
  if (!flags.trace.empty() && !flags.profiling_output.empty()) {
    return invalid("--trace and --device_profiling_output write the same trace, so give one");
  }
  return {};
}

// Those of --layer come last, so that the tools also see what one of them refuses.
std::vector<std::string> layer_uris(const DebugFlags& flags) {
  std::vector<std::string> uris;
  if (!flags.capture.empty()) {
    uris.push_back(layer_uri("record", {{"file", flags.capture.native()},
                                        {"file_policy", flags.file_policy},
                                        {"file_validation", flags.file_validation}}));
  }
  const std::filesystem::path& trace = flags.trace.empty() ? flags.profiling_output : flags.trace;
  if (!trace.empty() || flags.profile) {
    uris.push_back(
        layer_uri("trace", {{"file", trace.native()}, {"profile", flags.profile ? "true" : ""}}));
  }
  if (flags.check_hazards) {
    uris.emplace_back("hazards");
  }
  uris.insert(uris.end(), flags.layers.begin(), flags.layers.end());
  return uris;
}

// Only one error can be returned, so the others are reported here. The layers hear of a failure,
// so that they keep the files of an earlier run.
Outcome end_layers(std::span<const LoadedLayer> layers, Outcome outcome) {
  if (outcome.exit != Exit::success) {
    const Scope failure(formats::failure_scope);
  }
  for (const auto& [uri, layer] : std::views::reverse(layers)) {
    const Status ended = layer.detach().with_context("the layer " + uri + " ended with an error");
    if (ended.ok()) {
      continue;
    }
    if (outcome.exit == Exit::success) {
      const Scope failure(formats::failure_scope);
      outcome = ended;
    } else {
      report(ended);
    }
  }
  return outcome;
}

// The job's thread may be inside the very kernel that is stuck, so nothing can be unwound.
[[noreturn]] void end_after_hang(const std::string& explanation,
                                 std::span<const LoadedLayer> layers) {
  std::fputs(fmt::format("{}{}\n", message_prefix(), explanation).c_str(), stderr);
  end_layers(layers, Exit::failure);
  std::_Exit(static_cast<int>(Exit::failure));
}

Outcome refusal_of(const Status& error) {
  return {error.code() == Code::invalid_argument ? Exit::wrong_call : Exit::failure, error};
}

Outcome run_watched(std::optional<double> timeout, std::span<const LoadedLayer> layers,
                    const std::function<Outcome()>& job) {
  if (!timeout) {
    return job();
  }
  const Result<HangWatch> watch =
      watch_for_hangs(std::chrono::duration<double>(*timeout),
                      [layers](const std::string& text) { end_after_hang(text, layers); });
  return watch.ok() ? job() : refusal_of(watch.status().with_context("--hang_timeout"));
}

}  // namespace

void add_debug_flags(std::vector<Flag>& flags, DebugFlags& options) {
  flags.insert(
      flags.end(),
      {{"device_replay_output", "FILE", "Capture all work, for `halyard replay`",
        store(options.capture, as_path)},
       {"device_replay_file_policy", "POLICY",
        "For external files: reference (the default), capture-ranges, capture-all or fail",
        store(options.file_policy,
              choice_among({"reference", "capture-ranges", "capture-all", "fail"}))},
       {"device_replay_file_validation", "CHECK",
        "For referenced files: identity (the default) or digest",
        store(options.file_validation, choice_among({"identity", "digest"}))},
       {"trace", "FILE", "Write a timeline that Perfetto opens", store(options.trace, as_path)},
       {"profile", "", "Print the time of each kernel to standard error", turn_on(options.profile)},
       {"device_profiling_mode", "MODES", "IREE's; every mode gives the same trace",
        store(options.profiling_mode, as_text)},
       {"device_profiling_output", "FILE", "IREE's name for --trace",
        store(options.profiling_output, as_path)},
       {"check_hazards", "", "Report accesses that nothing orders, and fail if there are any",
        turn_on(options.check_hazards)},
       {"hang_timeout", "SECONDS", "Explain a wait or an operation that lasts this long, and fail",
        store(options.hang_timeout, parse_real<double>)},
       {"layer", "URI", "A layer to put over the device, as name[?key=value&...]",
        append(options.layers, as_text), Flag::Use::repeated}});
}

Outcome with_debugging(const DebugFlags& flags, const DriverPath& driver_path,
                       const std::function<Outcome()>& job) {
  if (const Status combination = check_pairings(flags); !combination.ok()) {
    return refusal_of(combination);
  }
  std::vector<LoadedLayer> layers;
  for (const std::string& uri : layer_uris(flags)) {
    const Result<Layer> layer = load_layer(uri, driver_path);
    if (!layer.ok()) {
      const Scope failure(formats::failure_scope);
      return refusal_of(layer.status());
    }
    layers.push_back({uri, *layer});
  }
  return end_layers(layers, run_watched(flags.hang_timeout, layers, job));
}

}  // namespace halyard::tools
