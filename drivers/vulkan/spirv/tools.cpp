#include "spirv/tools.hpp"

#include <algorithm>
#include <cstring>
#include <optional>
#include <spirv-tools/libspirv.hpp>
#include <spirv-tools/optimizer.hpp>

#include "error.hpp"

namespace halyard::vulkan::spirv {
namespace {

constexpr spv_target_env any_version = SPV_ENV_UNIVERSAL_1_6;

// The features that allow looser block layouts, each with the validator's switch for it.
struct LayoutFeature {
  std::string_view name;
  void (spvtools::ValidatorOptions::*allow)(bool);
};

constexpr LayoutFeature layout_features[] = {
    {"uniformBufferStandardLayout", &spvtools::ValidatorOptions::SetUniformBufferStandardLayout},
    {"scalarBlockLayout", &spvtools::ValidatorOptions::SetScalarBlockLayout},
    {"workgroupMemoryExplicitLayoutScalarBlockLayout",
     &spvtools::ValidatorOptions::SetWorkgroupScalarBlockLayout}};

// Keeps the first line of the first message that is at least as severe as `least`. The lines after
// the first list instructions.
spvtools::MessageConsumer keep_first(std::string& message,
                                     spv_message_level_t least = SPV_MSG_ERROR) {
  return [&message, least](spv_message_level_t level, const char*, const spv_position_t&,
                           const char* text) {
    if (level <= least && message.empty()) {
      message.assign(text, std::strcspn(text, "\n"));
      message.erase(message.find_last_not_of(".: ") + 1);
    }
  };
}

std::optional<std::string> first_error(const Words& module, spv_target_env environment,
                                       const spvtools::ValidatorOptions& options) {
  spvtools::SpirvTools tools(environment);
  std::string error;
  tools.SetMessageConsumer(keep_first(error));
  return tools.Validate(module.data(), module.size(), options) ? std::nullopt
                                                               : std::optional(error);
}

// naga and older versions of other compilers put strides and offsets on the types of shared and
// private variables. Devices ignore those, and validators accepted them until 2025. The validator
// tests that rule after the layouts of buffers, so only SPIR-V's general rules remain to be tested.
std::optional<std::string> first_real_error(const Words& module, spv_target_env environment,
                                            const spvtools::ValidatorOptions& options) {
  std::optional<std::string> error = first_error(module, environment, options);
  if (error && error->starts_with("[VUID-StandaloneSpirv-None-10684]")) {
    return first_error(module, any_version, options);
  }
  return error;
}

Words empty_module() { return {0x07230203, 0x10000, 0, 1, 0}; }

// The validator warns of an extension that it does not know.
bool knows_extension(std::string_view name) {
  constexpr uint32_t shader_capability = 1;
  Words module = empty_module();
  append(module, Op::Capability, {shader_capability});
  append(module, Op::Extension, literal(name));
  spvtools::SpirvTools tools(any_version);
  std::string message;
  tools.SetMessageConsumer(keep_first(message, SPV_MSG_WARNING));
  tools.Validate(module);
  return !message.starts_with("Found unrecognized extension");
}

void refuse_if_newer_than_validator(const Words& module) {
  const auto too_new = [](const std::string& what) {
    return Error(HY_UNSUPPORTED,
                 "the SPIR-V needs {}, but this build of Halyard cannot check that, because its "
                 "SPIRV-Tools ({}) is too old; build it with a newer one",
                 what, spvSoftwareVersionString());
  };
  const std::vector<Instruction> instructions = instructions_of(module);
  // Extensions come first, because they have names that the user can look up.
  for (const Instruction& instruction : instructions) {
    if (instruction.opcode() == Op::Extension && !knows_extension(instruction.text(1))) {
      throw too_new(fmt::format("the extension {}", instruction.text(1)));
    }
  }
  for (const Instruction& instruction : instructions) {
    if (instruction.opcode() == Op::Capability && capability_name(instruction[1]).empty()) {
      throw too_new(fmt::format("the capability {}", instruction[1]));
    }
  }
}

template <class... Passes>
Words transform(const Words& module, const char* action, Passes... passes) {
  spvtools::Optimizer optimizer(any_version);
  std::string error;
  optimizer.SetMessageConsumer(keep_first(error));
  (optimizer.RegisterPass(std::move(passes)), ...);
  spvtools::OptimizerOptions options;
  options.set_run_validator(false);
  Words result;
  if (!optimizer.Run(module.data(), module.size(), &result, options)) {
    throw Error(HY_INVALID_ARGUMENT, "the SPIR-V cannot be {}: {}", action, error);
  }
  return result;
}

}  // namespace

void validate(const Words& module, const ShaderSupport& support, uint32_t vulkan_version,
              std::string_view subject) {
  const spv_target_env environment =
      vulkan_version >= VK_API_VERSION_1_3 ? SPV_ENV_VULKAN_1_3 : SPV_ENV_VULKAN_1_2;
  spvtools::ValidatorOptions options;
  options.SetAllowLocalSizeId(true);  // the device gets LocalSize in its place
  for (const auto& [name, allow] : layout_features) {
    (options.*allow)(support.has(name));
  }
  const std::optional<std::string> error = first_real_error(module, environment, options);
  if (!error) {
    return;
  }
  refuse_if_newer_than_validator(module);
  for (const auto& [name, allow] : layout_features) {
    if (const std::optional<std::string> cause = support.why_not_feature(name)) {
      (options.*allow)(true);
      if (!first_real_error(module, environment, options)) {
        throw Error(HY_UNSUPPORTED, "the SPIR-V has a block whose layout needs {}, but {}", name,
                    *cause);
      }
    }
  }
  throw Error(HY_INVALID_ARGUMENT, "{} is invalid: {}", subject, *error);
}

Words without_decoration_groups(Words module) {
  if (std::ranges::count(instructions_of(module), Op::DecorationGroup, &Instruction::opcode) == 0) {
    return module;
  }
  return transform(module, "read", spvtools::CreateFlattenDecorationPass());
}

Words fold_constants(const Words& module) {
  return transform(module, "specialised", spvtools::CreateFreezeSpecConstantValuePass(),
                   spvtools::CreateFoldSpecConstantOpAndCompositePass());
}

Words assemble(const char* text) {
  Words module;
  if (!spvtools::SpirvTools(SPV_ENV_VULKAN_1_1).Assemble(text, &module)) {
    throw Error(HY_INTERNAL, "a built-in shader does not assemble");
  }
  return module;
}

// SPIRV-Tools gives names only through its disassembler.
std::string capability_name(uint32_t capability) {
  Words module = empty_module();
  append(module, Op::Capability, {capability});
  std::string text;
  if (!spvtools::SpirvTools(any_version)
           .Disassemble(module, &text, SPV_BINARY_TO_TEXT_OPTION_NO_HEADER)) {
    return {};
  }
  const size_t start = text.find(' ') + 1;
  return text.substr(start, text.find('\n') - start);
}

}  // namespace halyard::vulkan::spirv
