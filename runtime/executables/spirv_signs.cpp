#include "executables/spirv_signs.hpp"

#include <algorithm>

#include "executables/spirv_packed_integers.hpp"
#include "support/text.hpp"

namespace halyard::runtime::executables::spirv {
namespace {

// Counts the tensors that a function takes. One that is declared with a sign reads
// "%a: tensor<4xi8> {iree.abi.encoding = tensor<4xui8>}".
struct DeclaredArguments {
  explicit DeclaredArguments(std::string_view declaration) {
    for (const std::string_view argument :
         split(declaration.substr(0, declaration.find(") -> (")), '%')) {
      const auto has = [&](std::string_view text) {
        return argument.find(text) != std::string_view::npos;
      };
      const bool is_unsigned = has("xui8>") || has("xui16>");
      const bool is_signed = has("xsi8>") || has("xsi16>");
      tensors += has("tensor<") ? 1 : 0;
      narrow += is_unsigned || is_signed || has("xi8>") || has("xi16>") ? 1 : 0;
      narrow_unsigned += is_unsigned ? 1 : 0;
      narrow_signed += is_signed ? 1 : 0;
    }
  }

  size_t tensors = 0;
  size_t narrow = 0;  // of 8- or 16-bit integers
  size_t narrow_unsigned = 0;
  size_t narrow_signed = 0;
};

// Whether the kernel unpacks nothing but the operands of a linalg.matmul or linalg.batch_matmul.
// Those treat both operands alike. A generic operation, which need not, is named "matmul_like".
// Operands of two types prove nothing, since the wider may come from a fused extension.
bool unpacks_named_matmul(const Module& module, const KernelName& name,
                          const PackedIntegers& packed) {
  const auto is_dot_product = [](const Instruction& each) {
    return (each.op >= Op::signed_dot && each.op <= Op::last_integer_dot) ||
           each.op == Op::matrix_multiply_add;
  };
  const std::vector<std::string_view>& types = name.types;
  return (name.operation.starts_with("matmul_") || name.operation.starts_with("batch_matmul_")) &&
         !name.has_word("like") && types.size() == 3 && types[0] == types[1] &&
         (types[0] == "i8" || types[0] == "i16") && !packed.has_other_uses && !packed.times_words &&
         packed.unpacked_buffers + packed.widened_buffers <= 2 &&
         std::ranges::none_of(module.instructions(), is_dot_product);
}

}  // namespace

Unpacking judge_unpacking(const Module& module, const KernelName& name,
                          std::string_view declaration) {
  if (!module.is_generated()) {
    return Unpacking::right;
  }
  const PackedIntegers packed(module);
  if (packed.unpacked_buffers == 0) {
    return Unpacking::right;
  }
  // The other operand may have been widened properly, which shows the sign of both.
  const bool is_named = unpacks_named_matmul(module, name, packed);
  if (is_named && packed.times_signed != packed.times_unsigned) {
    return packed.times_signed ? Unpacking::loses_sign : Unpacking::right;
  }
  // A declaration describes only the arguments. A later kernel may read what an earlier one made of
  // them, as when a quantised model subtracts 128, and any kernel may read a weight.
  const DeclaredArguments declared(declaration);
  const bool unpacks_arguments = name.is_first && declared.narrow > 0 &&
                                 (is_named || (packed.unpacked_buffers == declared.narrow &&
                                               packed.read_bindings == declared.tensors));
  if (unpacks_arguments && declared.narrow_unsigned == declared.narrow) {
    return Unpacking::right;
  }
  if (unpacks_arguments && declared.narrow_signed == declared.narrow) {
    return Unpacking::loses_sign;
  }
  const bool is_plain = is_named && name.types[0] == "i8" && name.types[2] == "i32" &&
                        declared.narrow > 0 && declared.narrow_unsigned == 0;
  return is_plain ? Unpacking::signed_by_default : Unpacking::sign_unknown;
}

}  // namespace halyard::runtime::executables::spirv
