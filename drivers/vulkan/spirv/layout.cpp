#include "spirv/layout.hpp"

#include <algorithm>

namespace halyard::vulkan::spirv {
namespace {

// Past any device's limit, and small enough that the product of two sizes cannot overflow.
constexpr uint64_t huge_size = UINT32_MAX;

uint64_t capped(uint64_t size) { return std::min(size, huge_size); }

TypeLayout repeated(TypeLayout element, uint64_t count) {
  element.declared_size = capped(element.declared_size * capped(count));
  element.packed_size = capped(element.packed_size * capped(count));
  return element;
}

uint32_t member_count(const Instruction& type) {
  return static_cast<uint32_t>(type.words.size() - 2);
}

}  // namespace

// A type is defined after its parts, so one pass is enough. Only a pointer can be defined later.
Layouts::Layouts(const Index& index) : index_(index) {
  for (const ParsedInstruction& instruction : index.instructions()) {
    if (instruction.opcode() == Op::TypePointer) {
      layouts_[instruction.result] = {.declared_size = 8, .packed_size = 8};
    }
  }
  for (const ParsedInstruction& instruction : index.instructions()) {
    if (instruction.opcode() >= Op::TypeBool && instruction.opcode() <= Op::TypeStruct) {
      layouts_[instruction.result] = measure(instruction);
    }
  }
}

TypeLayout Layouts::of(uint32_t type) const {
  const auto found = layouts_.find(type);
  return found == layouts_.end() ? TypeLayout() : found->second;
}

TypeLayout Layouts::measure(const ParsedInstruction& type) const {
  switch (type.opcode()) {
    case Op::TypeBool:
      return {.declared_size = 4, .packed_size = 4};
    case Op::TypeInt:
    case Op::TypeFloat:
      return {type[2] / 8, type[2] / 8, type[2] == 8, type[2] == 16};
    case Op::TypeVector:
    case Op::TypeMatrix:
      return repeated(of(type[2]), type[3]);
    case Op::TypeArray: {
      // A length that could not be folded is left for the device to judge.
      const uint64_t length = capped(index_.constant(type[3]).value_or(0));
      TypeLayout layout = repeated(of(type[2]), length);
      if (const auto stride = index_.decoration(type.result, decoration::ArrayStride)) {
        layout.declared_size = capped(*stride * length);
      }
      return layout;
    }
    case Op::TypeRuntimeArray:
      return repeated(of(type[2]), 0);
    case Op::TypeStruct:
      return measure_struct(type);
    default:
      return {};
  }
}

TypeLayout Layouts::measure_struct(const ParsedInstruction& type) const {
  TypeLayout layout;
  for (uint32_t member = 0; member < member_count(type); ++member) {
    const Part part = member_of(type, member);
    const TypeLayout inner = of(part.type);
    uint64_t size = inner.declared_size;
    if (const Instruction& matrix = index_.definition(part.type);
        matrix.opcode() == Op::TypeMatrix) {
      const uint32_t rows = index_.definition(matrix[2])[3];
      size = uint64_t{part.matrix_stride} * (part.row_major ? rows : matrix[3]);
    }
    layout.declared_size = std::max(layout.declared_size, capped(part.offset + size));
    layout.packed_size = capped(layout.packed_size + inner.packed_size);
    layout.has_8_bit |= inner.has_8_bit;
    layout.has_16_bit |= inner.has_16_bit;
  }
  return layout;
}

Layouts::Part Layouts::member_of(const ParsedInstruction& type, uint32_t member) const {
  const auto find = [&](uint32_t kind) {
    return index_.member_decoration(type.result, member, kind);
  };
  return {type[2 + member], find(decoration::Offset).value_or(0),
          find(decoration::MatrixStride).value_or(0), find(decoration::RowMajor).has_value()};
}

void Layouts::add_parts_of(const Part& whole, std::vector<Part>& parts) const {
  const ParsedInstruction& type = index_.definition(whole.type);
  const auto add_series = [&](uint32_t element, uint64_t offset, uint64_t count, uint64_t stride) {
    for (uint64_t i = 0; i < count && stride > 0; ++i) {
      parts.push_back({element, offset + i * stride, whole.matrix_stride, whole.row_major});
    }
  };
  if (type.opcode() == Op::TypeStruct) {
    for (uint32_t member = 0; member < member_count(type); ++member) {
      parts.push_back(member_of(type, member));
      parts.back().offset += whole.offset;
    }
  } else if (type.opcode() == Op::TypeArray) {
    add_series(type[2], whole.offset, index_.constant(type[3]).value_or(0),
               index_.decoration(type.result, decoration::ArrayStride).value_or(0));
  } else if (type.opcode() == Op::TypeVector) {
    add_series(type[2], whole.offset, type[3], of(type[2]).declared_size);
  } else if (type.opcode() == Op::TypeMatrix) {
    const Instruction& column = index_.definition(type[2]);
    const uint32_t lines = whole.row_major ? column[3] : type[3];
    for (uint64_t line = 0; line < lines; ++line) {
      add_series(column[2], whole.offset + line * whole.matrix_stride,
                 whole.row_major ? type[3] : column[3], of(column[2]).declared_size);
    }
  }
}

std::string Layouts::constant_types(uint32_t block) const {
  std::string letters((of(block).declared_size + 3) / 4, '?');
  std::vector<bool> occupied(letters.size());
  for (std::vector<Part> parts{{block, 0}}; !parts.empty();) {
    const Part part = parts.back();
    parts.pop_back();
    const uint64_t size = of(part.type).declared_size;
    if (size == 0 || part.offset + size > 4 * letters.size()) {
      continue;
    }
    const Op kind = index_.definition(part.type).opcode();
    if (kind != Op::TypeInt && kind != Op::TypeFloat && kind != Op::TypePointer) {
      add_parts_of(part, parts);
      continue;
    }
    const uint64_t word = part.offset / 4;
    occupied[word] = true;
    if (size == 4) {
      letters[word] = kind == Op::TypeFloat ? 'f' : 'i';
    } else if (size == 8) {
      letters.replace(word, 2, kind == Op::TypeFloat ? "F-" : "I-");
    }
  }
  // The core adds the one word of padding that aligns a 64-bit constant.
  for (size_t word = 2; word < letters.size(); word += 2) {
    if ((letters[word] == 'F' || letters[word] == 'I') && !occupied[word - 1]) {
      letters[word - 1] = '-';
    }
  }
  return letters;
}

}  // namespace halyard::vulkan::spirv
