#include "spirv/cleanup.hpp"

#include <algorithm>
#include <unordered_set>

namespace halyard::vulkan::spirv {
namespace {

constexpr std::string_view printf_set = "NonSemantic.DebugPrintf";

bool is_extended(const Instruction& instruction) {
  return instruction.opcode() == Op::ExtInst ||
         instruction.opcode() == Op::ExtInstWithForwardRefsKHR;
}

bool is_for_reflection(uint32_t kind) {
  return kind == decoration::CounterBuffer || kind == decoration::UserSemantic ||
         kind == decoration::UserTypeGOOGLE;
}

// The instruction sets that go, and the results of their instructions.
struct RemovedIds {
  RemovedIds(std::span<const Instruction> instructions, bool keep_printf) {
    for (const Instruction& instruction : instructions) {
      if (instruction.opcode() == Op::ExtInstImport) {
        const std::string_view name = instruction.text(2);
        if (keep_printf && name == printf_set) {
          printf_stays = true;
        } else if (name.starts_with("NonSemantic.") || name == "OpenCL.DebugInfo.100" ||
                   name == "DebugInfo") {
          ids.insert(instruction[1]);
        }
      } else if (is_extended(instruction) && ids.contains(instruction[3])) {
        ids.insert(instruction[2]);
      }
    }
  }

  std::unordered_set<uint32_t> ids;
  bool printf_stays = false;
};

bool is_annotation(const Instruction& instruction, const RemovedIds& removed) {
  switch (instruction.opcode()) {
    case Op::Extension: {
      const std::string_view name = instruction.text(1);
      return name == "SPV_GOOGLE_decorate_string" || name == "SPV_GOOGLE_hlsl_functionality1" ||
             name == "SPV_GOOGLE_user_type" || name == "SPV_KHR_relaxed_extended_instruction" ||
             (name == "SPV_KHR_non_semantic_info" && !removed.printf_stays);
    }
    case Op::ExtInstImport:
    case Op::Name:
      return removed.ids.contains(instruction[1]);
    case Op::Decorate:
    case Op::DecorateId:
    case Op::DecorateString:
      return removed.ids.contains(instruction[1]) || is_for_reflection(instruction[2]);
    case Op::MemberDecorateString:
      return is_for_reflection(instruction[3]);
    default:
      return is_extended(instruction) && removed.ids.contains(instruction[2]);
  }
}

}  // namespace

Words without_annotations(const Words& module, bool keep_printf) {
  const std::vector<Instruction> instructions = instructions_of(module);
  const RemovedIds removed(instructions, keep_printf);
  Words cleaned = header_of(module);
  for (const Instruction& instruction : instructions) {
    if (is_annotation(instruction, removed)) {
      continue;
    }
    // The two extensions mean the same, but only the later one is part of Vulkan 1.2.
    if (instruction.opcode() == Op::Extension &&
        instruction.text(1) == "SPV_EXT_physical_storage_buffer") {
      append(cleaned, Op::Extension, literal("SPV_KHR_physical_storage_buffer"));
      continue;
    }
    const size_t start = cleaned.size();
    append(cleaned, instruction);
    if (instruction.opcode() == Op::Source && instruction[1] > language::HLSL) {
      cleaned[start + 1] = language::Unknown;
    }
  }
  return cleaned;
}

bool came_from_hlsl(const Words& module) {
  return std::ranges::any_of(instructions_of(module), [](const Instruction& instruction) {
    return instruction.opcode() == Op::Source &&
           (instruction[1] == language::HLSL || instruction[1] == language::Slang);
  });
}

}  // namespace halyard::vulkan::spirv
