#include "spirv/matrices.hpp"

#include <algorithm>

#include "error.hpp"

namespace halyard::vulkan::spirv {
namespace {

struct MatrixType {
  const Instruction& component;
  uint32_t scope;
  uint32_t rows;
  uint32_t columns;
  uint32_t use;

  // As MatrixShape names it. Each operation says whether it takes integers as signed.
  std::string component_name(bool is_signed) const {
    if (component.opcode() == Op::TypeInt) {
      return fmt::format("{}{}", is_signed ? 'i' : 'u', component[2]);
    }
    if (component.words.size() == 3) {
      return fmt::format("f{}", component[2]);
    }
    if (component[3] == encoding::BFloat16KHR) {
      return "bf16";
    }
    return component[3] == encoding::Float8E4M3EXT ? "f8e4m3" : "f8e5m2";
  }

  bool fits(uint32_t height, uint32_t width, std::string_view type) const {
    return rows == height && columns == width &&
           (component_name(true) == type || component_name(false) == type);
  }

  bool is_part_of(const MatrixShape& shape) const {
    if (scope != shape.scope) {
      return false;
    }
    if (use == matrix_use::MatrixAKHR) {
      return fits(shape.m, shape.k, shape.a);
    }
    if (use == matrix_use::MatrixBKHR) {
      return fits(shape.k, shape.n, shape.b);
    }
    return fits(shape.m, shape.n, shape.c) || fits(shape.m, shape.n, shape.result);
  }
};

MatrixType read_matrix_type(const Index& index, const Instruction& type) {
  const auto number = [&](size_t word) {
    const std::optional<uint64_t> value = index.constant(type[word]);
    if (!value) {
      throw Error(HY_UNSUPPORTED,
                  "Halyard cannot evaluate the shape of a cooperative matrix; make each size a "
                  "constant or a specialisation constant");
    }
    return static_cast<uint32_t>(*value);
  };
  return {index.definition(type[2]), number(3), number(4), number(5), number(6)};
}

const char* scope_note(uint32_t kind) { return kind == scope::Subgroup ? "" : " in a workgroup"; }

// Two shapes are the same exactly if their descriptions are.
std::string describe_shape(const MatrixShape& shape) {
  return fmt::format("{}x{}x{}:{},{},{},{}{}{}", shape.m, shape.n, shape.k, shape.a, shape.b,
                     shape.c, shape.result, shape.saturating ? " saturating" : "",
                     scope_note(shape.scope));
}

[[noreturn]] void refuse_matrix(std::string_view wanted, const ShaderSupport& support) {
  std::string shapes;
  for (const MatrixShape& shape : support.matrix_shapes) {
    shapes += (shapes.empty() ? "" : "; ") + describe_shape(shape);
  }
  throw Error(HY_UNSUPPORTED,
              "the SPIR-V has {}, but the device's cooperativeMatrix shapes (MxNxK:A,B,C,result) "
              "are {}",
              wanted, shapes.empty() ? "none" : shapes);
}

void check_matrix_type(const MatrixType& type, const ShaderSupport& support) {
  if (std::ranges::any_of(support.matrix_shapes,
                          [&](const MatrixShape& shape) { return type.is_part_of(shape); })) {
    return;
  }
  constexpr std::string_view roles[] = {"A", "B", "C"};
  refuse_matrix(fmt::format("a cooperative matrix {} of {}x{} {}{}", roles[std::min(type.use, 2U)],
                            type.rows, type.columns, type.component_name(type.component[3] != 0),
                            scope_note(type.scope)),
                support);
}

void check_multiply_add(const Index& index, const ParsedInstruction& operation,
                        const ShaderSupport& support) {
  const auto has = [&](uint32_t flag) { return (operation[6] & flag) != 0; };
  const auto type_of = [&](uint32_t id) { return read_matrix_type(index, index.type_of(id)); };
  const MatrixType left = type_of(operation[3]);
  const MatrixType right = type_of(operation[4]);
  const std::string a = left.component_name(has(matrix_operand::MatrixASignedComponentsKHR));
  const std::string b = right.component_name(has(matrix_operand::MatrixBSignedComponentsKHR));
  const std::string c =
      type_of(operation[5]).component_name(has(matrix_operand::MatrixCSignedComponentsKHR));
  const std::string result =
      type_of(operation.result)
          .component_name(has(matrix_operand::MatrixResultSignedComponentsKHR));
  const std::string wanted =
      describe_shape({left.rows, right.columns, left.columns, a, b, c, result,
                      has(matrix_operand::SaturatingAccumulationKHR), left.scope});
  if (std::ranges::count(support.matrix_shapes, wanted, describe_shape) == 0) {
    refuse_matrix("a cooperative matrix multiply-add of " + wanted, support);
  }
}

}  // namespace

void check_matrices(const Index& index, const ShaderSupport& support) {
  // Multiplications come first, because their messages give the whole shape.
  for (const ParsedInstruction& instruction : index.instructions()) {
    if (instruction.opcode() == Op::CooperativeMatrixMulAddKHR) {
      check_multiply_add(index, instruction, support);
    }
  }
  for (const ParsedInstruction& instruction : index.instructions()) {
    if (instruction.opcode() == Op::TypeCooperativeMatrixKHR) {
      check_matrix_type(read_matrix_type(index, instruction), support);
    }
  }
}

}  // namespace halyard::vulkan::spirv
