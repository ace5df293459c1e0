#include "spirv.hpp"

#include <algorithm>
#include <cstring>
#include <map>
#include <spirv-tools/libspirv.hpp>
#include <spirv-tools/optimizer.hpp>

namespace halyard::vulkan {
namespace {

constexpr size_t header_words = 5;
constexpr spv_target_env any_version = SPV_ENV_UNIVERSAL_1_6;

// Keeps the first line of the first error; the lines after it list instructions.
spvtools::MessageConsumer keep_first_error(std::string& error) {
  return [&error](spv_message_level_t level, const char*, const spv_position_t&, const char* text) {
    if (level <= SPV_MSG_ERROR && error.empty()) {
      error.assign(text, std::strcspn(text, "\n"));
      error.erase(error.find_last_not_of(".: ") + 1);
    }
  };
}

void validate(const Context& context, const Words& module, const char* subject) {
  const ShaderSupport& enabled = context.features.shaders;
  spvtools::ValidatorOptions options;
  options.SetScalarBlockLayout(enabled.has("scalarBlockLayout"));
  options.SetUniformBufferStandardLayout(enabled.has("uniformBufferStandardLayout"));
  options.SetAllowLocalSizeId(enabled.has("maintenance4"));
  spvtools::SpirvTools tools(context.adapter.version >= VK_API_VERSION_1_3 ? SPV_ENV_VULKAN_1_3
                                                                           : SPV_ENV_VULKAN_1_2);
  std::string error;
  tools.SetMessageConsumer(keep_first_error(error));
  if (!tools.Validate(module.data(), module.size(), options)) {
    throw Error(HY_INVALID_ARGUMENT, "{} is invalid: {}", subject, error);
  }
}

template <class... Passes>
Words transform(const Words& module, Passes... passes) {
  spvtools::Optimizer optimizer(any_version);
  std::string error;
  optimizer.SetMessageConsumer(keep_first_error(error));
  (optimizer.RegisterPass(std::move(passes)), ...);
  spvtools::OptimizerOptions options;
  options.set_run_validator(false);
  Words result;
  if (!optimizer.Run(module.data(), module.size(), &result, options)) {
    throw Error(HY_INVALID_ARGUMENT, "the SPIR-V cannot be specialised: {}", error);
  }
  return result;
}

bool is_text(std::span<const std::byte> bytes) {
  return std::ranges::none_of(bytes, [](std::byte byte) { return byte < std::byte{'\t'}; });
}

// What each function mentions, to find what an entry point can reach.
struct References {
  std::string_view entry_name;
  SpvId entry = 0;
  SpvId function = 0;
  std::map<SpvId, std::vector<SpvId>> mentions;
  std::map<SpvId, SpvId> shared_variable_types;

  void add(const spv_parsed_instruction_t& instruction) {
    const uint32_t* words = instruction.words;
    if (instruction.opcode == SpvOpEntryPoint && words[1] == SpvExecutionModelGLCompute &&
        reinterpret_cast<const char*>(words + 3) == entry_name) {
      entry = words[2];
    } else if (instruction.opcode == SpvOpVariable && words[3] == SpvStorageClassWorkgroup) {
      shared_variable_types[instruction.result_id] = instruction.type_id;
    } else if (instruction.opcode == SpvOpFunction) {
      function = instruction.result_id;
    }
    for (const auto& operand : std::span(instruction.operands, instruction.num_operands)) {
      if (function != 0 && operand.type == SPV_OPERAND_TYPE_ID) {
        mentions[function].push_back(words[operand.offset]);
      }
    }
  }
};

}  // namespace

Words read_spirv(const Context& context, std::span<const std::byte> bytes) {
  if (bytes.empty()) {
    throw Error(HY_INVALID_ARGUMENT, "the executable is empty, so it is not SPIR-V");
  }
  Words module((bytes.size() - 1) / 4 + 1);
  std::memcpy(module.data(), bytes.data(), bytes.size());
  if (module[0] == __builtin_bswap32(SpvMagicNumber)) {
    std::ranges::transform(module, module.begin(), [](uint32_t w) { return __builtin_bswap32(w); });
  }
  if (module[0] != SpvMagicNumber) {
    throw Error(HY_INVALID_ARGUMENT, "the executable is {}",
                is_text(bytes) ? "text and not SPIR-V; compile GLSL with glslangValidator -V"
                               : "not SPIR-V, as it lacks the magic number");
  }
  size_t end = header_words;
  while (end < module.size() && module[end] >> SpvWordCountShift != 0) {
    end += module[end] >> SpvWordCountShift;
  }
  if (end * 4 > bytes.size() || bytes.size() % 4 != 0) {
    throw Error(HY_INVALID_ARGUMENT, "the SPIR-V is truncated after {} bytes", bytes.size());
  }
  const bool ends_well = module.back() == (1U << SpvWordCountShift | SpvOpFunctionEnd);
  validate(context, module, ends_well ? "the SPIR-V" : "the SPIR-V looks truncated, and");
  return module;
}

Words assemble_spirv(const char* text) {
  Words module;
  if (!spvtools::SpirvTools(SPV_ENV_VULKAN_1_1).Assemble(text, &module)) {
    throw Error(HY_INTERNAL, "a built-in shader does not assemble");
  }
  return module;
}

Words specialize(const Words& module, std::span<const hy_specialization> values) {
  std::unordered_map<uint32_t, Words> defaults;
  for (const auto& [id, value] : values) {
    defaults[id] = {value};
  }
  return transform(module, spvtools::CreateSetSpecConstantDefaultValuePass(defaults));
}

Words fold_constants(const Context& context, const Words& module) {
  Words folded = transform(module, spvtools::CreateFreezeSpecConstantValuePass(),
                           spvtools::CreateFoldSpecConstantOpAndCompositePass());
  validate(context, folded, "with these specialisation constants, the SPIR-V");
  return folded;
}

std::vector<SpvId> shared_variable_types(const Words& module, std::string_view entry) {
  References references{.entry_name = entry};
  const spvtools::Context parser(any_version);
  const auto add = [](void* self, const spv_parsed_instruction_t* instruction) {
    static_cast<References*>(self)->add(*instruction);
    return SPV_SUCCESS;
  };
  if (spvBinaryParse(parser.CContext(), &references, module.data(), module.size(), nullptr, add,
                     nullptr) != SPV_SUCCESS) {
    throw Error(HY_INTERNAL, "SPIR-V that passed validation does not parse");
  }
  std::vector<SpvId> types;
  // Each id is taken out of its map when first reached, so none counts twice.
  for (std::vector<SpvId> pending{references.entry}; !pending.empty();) {
    const SpvId id = pending.back();
    pending.pop_back();
    if (const auto function = references.mentions.extract(id)) {
      pending.insert(pending.end(), function.mapped().begin(), function.mapped().end());
    } else if (const auto variable = references.shared_variable_types.extract(id)) {
      types.push_back(variable.mapped());
    }
  }
  return types;
}

// SPIRV-Tools gives names only through its disassembler.
std::string capability_name(SpvCapability capability) {
  const Words module{SpvMagicNumber, 0x10000, 0, 1, 0, 2U << SpvWordCountShift | SpvOpCapability,
                     capability};
  std::string text;
  if (!spvtools::SpirvTools(any_version)
           .Disassemble(module, &text, SPV_BINARY_TO_TEXT_OPTION_NO_HEADER)) {
    return std::to_string(capability);
  }
  const size_t start = text.find(' ') + 1;
  return text.substr(start, text.find('\n') - start);
}

}  // namespace halyard::vulkan
