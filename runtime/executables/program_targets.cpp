#include "executables/program_targets.hpp"

#include <algorithm>

#include "support/text.hpp"
#include "vm/bytecode.hpp"
#include "vm/module.hpp"

namespace halyard::runtime::executables {
namespace {

// The items of a list in a target's settings, such as "storage = b32|b16,".
std::vector<std::string_view> list_after(std::string_view settings, std::string_view opening,
                                         char separator, std::string_view closings) {
  const std::vector<std::string_view> pieces = pieces_after(settings, opening);
  if (pieces.empty()) {
    return {};
  }
  return split(pieces[0].substr(0, pieces[0].find_first_of(closings)), separator);
}

VulkanTarget read_vulkan_target(std::string_view settings) {
  const auto has = [&](std::string_view opening, std::string_view item) {
    return std::ranges::count(list_after(settings, opening, '|', ",>"), item) > 0;
  };
  VulkanTarget target{.lacks_subgroups = has("subgroup =", "none"),
                      .has_f16 = has("compute =", "fp16") && has("storage =", "b16"),
                      .has_16_bit_storage = has("storage =", "b16"),
                      .has_8_bit_storage = has("storage =", "b8")};
  // The compiler generates code for the smallest of the sizes.
  for (const std::string_view choice :
       list_after(settings, "subgroup_size_choices = [", ',', "]")) {
    const auto size = static_cast<uint32_t>(parse_unsigned(choice).value_or(0));
    target.subgroup_size = target.subgroup_size == 0 ? size : std::min(target.subgroup_size, size);
  }
  return target;
}

VulkanTarget in_common(const VulkanTarget& a, const VulkanTarget& b) {
  return {.subgroup_size = a.subgroup_size == b.subgroup_size ? a.subgroup_size : 0,
          .lacks_subgroups = a.lacks_subgroups && b.lacks_subgroups,
          .has_f16 = a.has_f16 && b.has_f16,
          .has_16_bit_storage = a.has_16_bit_storage && b.has_16_bit_storage,
          .has_8_bit_storage = a.has_8_bit_storage && b.has_8_bit_storage};
}

// Whether the program has a condition on a variant, or any other question about what kernels may
// use. A program that has none takes the first variant in a format that its device takes.
bool asks_about_features(const vm::Module& program) {
  return std::ranges::any_of(program.bytecode->rodata, [](const auto& constant) {
    const std::string_view category = constant->text();
    return category == "hal.dispatch" || category == "hal.device" || category == "vulkan.device" ||
           category == "vulkan.feature";
  });
}

VulkanTarget find_vulkan_target(const vm::Module& program, std::string_view format) {
  const bool takes_first = !asks_about_features(program);
  const std::vector<std::vector<CompiledTarget>> devices = compiled_targets(program);
  std::optional<VulkanTarget> common;
  // An executable that several devices share has the variants of them all, and each device takes
  // the first in its format, even if that was meant for another device.
  for (const std::vector<CompiledTarget>& targets : devices) {
    for (const CompiledTarget& each : targets) {
      if (each.format != format) {
        continue;
      }
      const VulkanTarget target = read_vulkan_target(each.settings);
      common = common ? in_common(*common, target) : target;
      if (takes_first) {
        break;
      }
    }
  }
  return common.value_or(VulkanTarget());
}

}  // namespace

std::vector<std::string_view> pieces_after(std::string_view text, std::string_view opening) {
  std::vector<std::string_view> pieces;
  for (size_t at = text.find(opening); at != std::string_view::npos;) {
    text.remove_prefix(at + opening.size());
    at = text.find(opening);
    pieces.push_back(text.substr(0, at));
  }
  return pieces;
}

std::vector<std::vector<CompiledTarget>> compiled_targets(const vm::Module& module) {
  std::vector<std::vector<CompiledTarget>> devices;
  if (!module.bytecode) {
    return devices;
  }
  for (const vm::FunctionBody& function : module.bytecode->functions) {
    const std::string_view code(reinterpret_cast<const char*>(function.code.data()),
                                function.code.size());
    for (const auto device : pieces_after(code, "not found or unavailable: #hal.device.")) {
      std::vector<CompiledTarget>& targets = devices.emplace_back();
      // Each goes on as: BACKEND", "FORMAT", {...
      for (const std::string_view target : pieces_after(device, "#hal.executable.target<\"")) {
        const size_t brace = std::min(target.find('{'), target.size());
        if (const auto quoted = split(target.substr(0, brace), '"'); quoted.size() > 2) {
          targets.push_back({quoted[2], target.substr(brace)});
        }
      }
    }
  }
  return devices;
}

VulkanTarget vulkan_target_of(const vm::Module& program, std::string_view format) {
  if (!program.bytecode) {
    return {};
  }
  // A program asks once for each of its executables, and finding the answer reads all its code.
  thread_local struct {
    std::weak_ptr<const vm::Bytecode> program;
    std::string format;
    VulkanTarget target;
  } last;
  if (last.program.lock() != program.bytecode || last.format != format) {
    last = {program.bytecode, std::string(format), find_vulkan_target(program, format)};
  }
  return last.target;
}

}  // namespace halyard::runtime::executables
