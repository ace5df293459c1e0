#include "executables/spirv_signs.hpp"

#include <algorithm>

#include "support/text.hpp"

namespace halyard::runtime::executables::spirv {
namespace {

// Whether the kernel widens an integer of this width with a conversion of this kind.
bool widens(const Module& module, Op conversion, uint32_t bits) {
  const auto bits_of = [&](uint32_t type) {
    return module[type].op == Op::type_vector ? module[module[type][0]][0] : module[type][0];
  };
  return std::ranges::any_of(module.instructions(), [&](const Instruction& each) {
    return each.op == conversion && bits_of(module[each[0]].type) == bits &&
           bits_of(each.type) > bits;
  });
}

// Whether the operation is linalg.matmul or linalg.batch_matmul. Those treat both operands alike,
// and as signed unless an attribute says otherwise. A generic operation is named "matmul_like".
bool is_named_matmul(const KernelName& name) {
  return (name.operation.starts_with("matmul_") || name.operation.starts_with("batch_matmul_")) &&
         !name.has_word("like");
}

}  // namespace

uint32_t unpacked_bits(const Module& module, const Instruction& instruction) {
  const Instruction& masking = module[instruction[0]];
  const Instruction& shifts = module[instruction[1]];
  const Instruction& masks = module[masking[1]];
  if (instruction.op != Op::shift_right_logical || masking.op != Op::bitwise_and ||
      shifts.op != Op::constant_composite || masks.op != Op::constant_composite) {
    return 0;
  }
  // Each component takes the next field of a word.
  for (const uint32_t bits : {8U, 16U}) {
    bool takes_fields = module[module[instruction.type][0]][0] == 32;
    for (uint32_t i = 0; i < shifts.operands.size(); ++i) {
      const uint32_t shift = i * bits % 32;
      takes_fields = takes_fields && module.constant(shifts[i]) == shift &&
                     module.constant(masks[i]) == ((1U << bits) - 1) << shift;
    }
    if (takes_fields) {
      return bits;
    }
  }
  return 0;
}

Unpacking judge_unpacking(const Module& module, const KernelName& name,
                          std::string_view declaration) {
  uint32_t bits = 0;
  for (const Instruction& each : module.instructions()) {
    bits = std::max(bits, unpacked_bits(module, each));
  }
  if (!module.is_generated() || !name.has_word(fmt::format("i{}", bits))) {
    return Unpacking::right;
  }
  // A named operation's other operand may have been widened properly, which shows the sign of both.
  const bool shows_signed = widens(module, Op::convert_signed, bits);
  const bool shows_unsigned = widens(module, Op::convert_unsigned, bits);
  if (is_named_matmul(name) && shows_signed != shows_unsigned) {
    return shows_signed ? Unpacking::loses_sign : Unpacking::right;
  }
  // An unsigned argument reads "%a: tensor<4xi8> {iree.abi.encoding = tensor<4xui8>}".
  bool takes_signed = false;
  bool takes_unsigned = false;
  for (const std::string_view argument :
       split(declaration.substr(0, declaration.find(") -> (")), '%')) {
    if (argument.find(fmt::format("xui{}>", bits)) != std::string_view::npos) {
      takes_unsigned = true;
    } else if (argument.find(fmt::format("xi{}>", bits)) != std::string_view::npos) {
      takes_signed = true;
    }
  }
  if (takes_unsigned && !takes_signed) {
    return Unpacking::right;
  }
  return takes_signed && !takes_unsigned && is_named_matmul(name) ? Unpacking::loses_sign
                                                                  : Unpacking::sign_unknown;
}

}  // namespace halyard::runtime::executables::spirv
