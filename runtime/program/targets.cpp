#include "program/targets.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "executables/cpu_features.hpp"
#include "executables/executables.hpp"
#include "hal/exports.hpp"
#include "halyard/target.hpp"
#include "support/text.hpp"

namespace halyard::detail {
namespace {

using runtime::executables::pieces_after;

// A device with a processor of its own may have a feature that the host lacks.
bool declares_feature(const Device& device, std::string_view feature) {
  const KernelTarget* target = declared_target(device);
  return target && target->settings.contains("features") &&
         std::ranges::count(split(target->settings.at("features"), ','), feature) > 0;
}

// Each once, although a target's settings may list its features several times.
std::vector<std::string_view> lacking_features(const CompiledTarget& target,
                                               std::span<const Device> devices) {
  const auto is_declared = [&](std::string_view feature) {
    return std::ranges::all_of(devices, [&](const Device& device) {
      return !runtime::executables::takes_format(device, target.format) ||
             declares_feature(device, feature);
    });
  };
  std::vector<std::string_view> lacking;
  for (const std::string_view rest : pieces_after(target.settings, "cpu_features = \"")) {
    for (const std::string_view feature : split(rest.substr(0, rest.find('"')), ',')) {
      if (feature.starts_with('+') &&
          !runtime::executables::host_has(feature.substr(1)).value_or(true) &&
          !is_declared(feature) && std::ranges::count(lacking, feature.substr(1)) == 0) {
        lacking.push_back(feature.substr(1));
      }
    }
  }
  return lacking;
}

std::string describe_lack(std::span<const std::string_view> lacking, bool another_runs) {
  const auto is_amx = [](std::string_view feature) { return feature.starts_with("amx-"); };
  return fmt::format(
      "the program was compiled for a processor with {}, which this one lacks{}, so compile it "
      "with "
      "--iree-llvmcpu-target-cpu=generic, or on this machine with --iree-llvmcpu-target-cpu=host{}",
      fmt::join(lacking, ", "),
      std::ranges::all_of(lacking, is_amx) ? " or the kernel does not permit" : "",
      another_runs
          ? "; a later variant would run, but the program takes the first, unless that has "
            "a condition on hal.cpu"
          : "");
}

}  // namespace

bool has_kernels_for(const vm::Module& module, const Device& device) {
  const auto is_its_own = [&](const CompiledTarget& target) {
    return target.format != HY_OPERATIONS_FORMAT &&
           runtime::executables::takes_format(device, target.format);
  };
  return std::ranges::any_of(compiled_targets(module), [&](const auto& targets) {
    return std::ranges::any_of(targets, is_its_own);
  });
}

Status check_processor(const vm::Module& module, std::span<const Device> devices) {
  if (std::ranges::count(module.imports, "hal.executable.create", &vm::Import::name) == 0) {
    return {};
  }
  for (std::vector<CompiledTarget>& targets : compiled_targets(module)) {
    std::erase_if(targets, [&](const CompiledTarget& target) {
      return std::ranges::none_of(devices, [&](const Device& device) {
        return runtime::executables::takes_format(device, target.format);
      });
    });
    // A program takes the first variant that its device can load. One that asks about the processor
    // may pass that over, and a wrong choice then fails its dispatch.
    const auto runs = [&](const CompiledTarget& each) {
      return lacking_features(each, devices).empty();
    };
    if (targets.empty() || runs(targets.front())) {
      continue;
    }
    const bool another_runs = std::ranges::any_of(targets, runs);
    if (!another_runs || !hal::asks_about_processor(module)) {
      return {Code::unsupported,
              describe_lack(lacking_features(targets.front(), devices), another_runs)};
    }
  }
  return {};
}

}  // namespace halyard::detail
