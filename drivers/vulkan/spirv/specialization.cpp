#include "spirv/specialization.hpp"

#include <algorithm>

#include "error.hpp"
#include "spirv/index.hpp"

namespace halyard::vulkan::spirv {
namespace {

struct GivenValue {
  uint64_t bits;
  uint32_t width;  // 32 or 64
};

std::unordered_map<uint32_t, GivenValue> given_values(const hy_executable_source& source) {
  std::unordered_map<uint32_t, GivenValue> values;
  for (const auto& each : std::span(source.specializations, source.specialization_count)) {
    values[each.id] = {each.value, 32};
  }
  for (const auto& each :
       std::span(source.wide_specializations, source.wide_specialization_count)) {
    values[each.id] = {each.value, 64};
  }
  return values;
}

// The word for a constant of 8 or 16 bits. SPIR-V fills the rest of that word with the sign of a
// signed integer, and otherwise with zeros. The caller may give an integer in either way.
uint32_t narrow_literal(uint32_t id, const Instruction& type, uint32_t bits) {
  const uint32_t width = type[2];
  const uint32_t mask = (1U << width) - 1;
  const uint32_t zero_extended = bits & mask;
  const uint32_t sign_extended = zero_extended > mask / 2 ? bits | ~mask : zero_extended;
  const bool is_integer = type.opcode() == Op::TypeInt;
  const bool fits = bits == zero_extended || (is_integer && bits == sign_extended);
  if (!fits) {
    throw Error(HY_INVALID_ARGUMENT,
                "specialisation constant {} is {} of {} bits, but its value {:#x} has more", id,
                is_integer ? "an integer" : "a float", width, bits);
  }
  return is_integer && type[3] != 0 ? sign_extended : zero_extended;
}

// `words` are those of the instruction that defines the constant.
void set_default(std::span<uint32_t> words, uint32_t id, const Instruction& type,
                 GivenValue value) {
  const bool is_bool = type.opcode() == Op::TypeBool;
  const uint32_t width = is_bool ? 32 : type[2];
  if (value.width != std::max(width, 32U)) {
    throw Error(HY_INVALID_ARGUMENT,
                "specialisation constant {} has {} bits, but was given a value of {}", id, width,
                value.width);
  }
  const auto low = static_cast<uint32_t>(value.bits);
  if (is_bool) {
    const Op opcode = low != 0 ? Op::SpecConstantTrue : Op::SpecConstantFalse;
    words[0] = (words[0] & ~0xffffU) | static_cast<uint32_t>(opcode);
    return;
  }
  words[3] = width < 32 ? narrow_literal(id, type, low) : low;
  if (width == 64) {
    words[4] = static_cast<uint32_t>(value.bits >> 32);
  }
}

bool is_scalar_spec_constant(const Instruction& instruction) {
  return instruction.opcode() >= Op::SpecConstantTrue && instruction.opcode() <= Op::SpecConstant;
}

}  // namespace

bool specialize(Words& module, const hy_executable_source& source) {
  if (std::ranges::none_of(instructions_of(module), [](const Instruction& instruction) {
        return instruction.opcode() >= Op::SpecConstantTrue &&
               instruction.opcode() <= Op::SpecConstantOp;
      })) {
    return false;
  }
  const auto values = given_values(source);
  const Index index(module);
  for (const ParsedInstruction& constant : index.instructions()) {
    if (!is_scalar_spec_constant(constant)) {
      continue;
    }
    const std::optional<uint32_t> id = index.decoration(constant.result, decoration::SpecId);
    if (id && values.contains(*id)) {
      const auto start = static_cast<size_t>(constant.words.data() - module.data());
      set_default(std::span(module).subspan(start, constant.words.size()), *id,
                  index.definition(constant.type), values.at(*id));
    }
  }
  return true;
}

}  // namespace halyard::vulkan::spirv
