// Says why a program does not suit this runtime or its devices.
#include <fmt/ranges.h>

#include <algorithm>

#include "hal/exports.hpp"
#include "hal/module.hpp"
#include "halyard/operations.h"
#include "support/text.hpp"

namespace halyard::hal {
namespace {

// Each different text that follows an `opening`, up to the next `closing`.
std::vector<std::string_view> find_all(std::string_view text, std::string_view opening,
                                       std::string_view closing) {
  std::vector<std::string_view> found;
  for (size_t at = text.find(opening); at != std::string_view::npos; at = text.find(opening)) {
    text.remove_prefix(at + opening.size());
    const std::string_view piece = text.substr(0, text.find(closing));
    if (std::ranges::count(found, piece) == 0) {
      found.push_back(piece);
    }
  }
  return found;
}

std::string offers(std::span<const Device> devices) {
  std::vector<std::string> clauses;
  for (const Device& device : devices) {
    clauses.push_back(executables::compile_advice(device));
  }
  return fmt::format("{}", fmt::join(clauses, "; "));
}

// For a device of the right kind that cannot take a format: "vulkan://0 lacks shaderInt64, and ".
std::string lacks(std::span<const Device> devices, std::span<const std::string_view> formats) {
  std::string clauses;
  for (const Device& device : devices) {
    for (const std::string_view format : formats) {
      if (const auto features = executables::features_lacking_for(device, format);
          !features.empty()) {
        clauses +=
            fmt::format("{} lacks {}, and ", device.info().uri, fmt::join(features, " and "));
      }
    }
  }
  return clauses;
}

// The program's own error is the only place in the file that says what it needs. It has the form
// #hal.device.target<"ID", [#hal.executable.target<"BACKEND", "FORMAT", ...
std::string explain_device(std::string_view text, std::span<const Device> devices) {
  const std::vector<std::string_view> ids = find_all(text, "#hal.device.target<\"", "\"");
  std::vector<std::string_view> formats;
  for (const std::string_view target : find_all(text, "#hal.executable.target<\"", "{")) {
    if (const auto quoted = split(target, '"'); quoted.size() > 2) {
      formats.push_back(quoted[2]);
    }
  }
  const auto is_of_the_kind = [&](const Device& device) {
    return std::ranges::any_of(ids, [&](std::string_view id) { return answers_to(device, id); });
  };
  const auto suits = [&](const Device& device) {
    return is_of_the_kind(device) &&
           (formats.empty() || std::ranges::any_of(formats, [&](std::string_view format) {
              return executables::takes_format(device, format);
            }));
  };
  const std::string need =
      fmt::format("{} device{}{}", fmt::join(ids, " or "), formats.empty() ? "" : " that takes ",
                  fmt::join(formats, " or "));
  if (const auto count = std::ranges::count_if(devices, suits); count > 0) {
    return fmt::format("the program needs another {}, besides the {} that it was given", need,
                       count);
  }
  return fmt::format("the program needs a {}, but {}{}{}", need, lacks(devices, formats),
                     offers(devices),
                     std::ranges::any_of(devices, is_of_the_kind) ? "" : ", or add such a device");
}

}  // namespace

Status check_version(const vm::Module& module) {
  // A module states only the newest version that one of its imports needs, and it was dispatches
  // that changed in ours.
  const bool dispatches = std::ranges::any_of(module.imports, [](const vm::Import& each) {
    return each.name.starts_with("hal.command_buffer.dispatch");
  });
  for (const vm::Dependency& needed : module.dependencies) {
    const uint32_t version = needed.minimum_version;
    if (needed.name == module_name &&
        (version > module_version || (version < module_version && dispatches))) {
      return {Code::unsupported,
              fmt::format("the program is for version {} of the hal module, and Halyard has "
                          "version {}; compile it with IREE 3.14",
                          version, module_version)};
    }
  }
  return {};
}

Status explain_start_failure(const Status& failure, std::span<const vm::ModulePtr> modules,
                             std::span<const Device> devices) {
  const std::string_view cause = failure.cause();
  if (cause.find(HY_OPERATIONS_FORMAT) != std::string_view::npos) {
    for (const vm::ModulePtr& module : modules) {
      HALYARD_TRY(executables::check_operations(*module, devices));
    }
  }
  if (cause.find("not found or unavailable: #hal.device.") != std::string_view::npos) {
    return {Code::unsupported, explain_device(cause, devices)};
  }
  if (const auto formats = find_all(cause, "; available formats: [", "]"); !formats.empty()) {
    return {Code::unsupported,
            fmt::format("the program's kernels, in {}, need features that the device lacks: {}",
                        formats.front(), offers(devices))};
  }
  return failure;
}

}  // namespace halyard::hal
