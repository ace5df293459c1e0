#include "executables/spirv_narrow_types.hpp"

#include <algorithm>
#include <unordered_set>

#include "executables/spirv_integers.hpp"
#include "executables/spirv_packed_integers.hpp"
#include "support/text.hpp"

namespace halyard::runtime::executables::spirv {
namespace {

// How many bits the type has in a buffer, if that is fewer than 32, and otherwise 0.
uint32_t narrow_storage_bits(std::string_view type) {
  if (type == "i16" || type == "f16" || type == "bf16") {
    return 16;
  }
  const bool is_byte = type == "i8" || type == "i4" || type == "i2" || type == "i1";
  return is_byte || type.starts_with("f8E") || type.starts_with("f4E") ? 8 : 0;
}

bool mentions_f16(std::string_view types) {
  return types.find("xf16>") != std::string_view::npos ||
         types.find("<f16>") != std::string_view::npos;
}

// Whether the kernel reads floats at an index that it has read from a buffer.
bool gathers_floats(const Module& module) {
  std::unordered_set<uint32_t> from_buffers;
  for (const Instruction& each : module.instructions()) {
    const bool depends = std::ranges::any_of(
        value_operands(each), [&](uint32_t id) { return from_buffers.contains(id); });
    const bool reads_buffer = each.op == Op::load && module.binding(each[0]);
    if (reads_buffer && depends && module[each.type].op == Op::type_float) {
      return true;
    }
    if (each.result != 0 && (depends || reads_buffer)) {
      from_buffers.insert(each.result);
    }
  }
  return false;
}

// The two cases in which an argument or result of f16 can be neither named nor overrun: a table
// that is indexed by data, and a result that shares its buffer with other results.
bool declaration_shows_f16(const Module& module, std::string_view declaration) {
  const size_t arrow = std::min(declaration.find(") -> ("), declaration.size());
  const std::string_view arguments = declaration.substr(0, arrow);
  const std::string_view results = declaration.substr(arrow);
  // A result with the type of an argument may be that argument, which no kernel has touched.
  const auto is_computed_f16 = [&](std::string_view result) {
    const std::string_view rest = result.substr(std::min(result.find("tensor<"), result.size()));
    const std::string_view type = rest.substr(0, rest.find('>') + 1);
    return mentions_f16(type) && arguments.find(type) == std::string_view::npos;
  };
  return (mentions_f16(arguments) && gathers_floats(module)) ||
         (std::ranges::count(results, '%') > 1 &&
          std::ranges::any_of(split(results, '%'), is_computed_f16));
}

bool has_buffer_of_integer_vectors(const Module& module) {
  return std::ranges::any_of(module.instructions(), [&](const Instruction& each) {
    const Instruction& element = module[each[0]];
    return each.op == Op::type_runtime_array && element.op == Op::type_vector &&
           module[element[0]].op == Op::type_int;
  });
}

// Whether the kernel truncates or extends a vector whose components stand for narrow integers.
bool converts_widened_vectors(const Module& module) {
  return std::ranges::any_of(module.instructions(), [&](const Instruction& each) {
    const Instruction& operand = module[each[1]];
    const uint32_t first = module.constant(operand[0]).value_or(0);
    return operand.op == Op::constant_composite && operand[0] == operand[1] &&
           ((each.op == Op::bitwise_and && (first == 0xff || first == 0xffff)) ||
            (each.op == Op::shift_left && (first == 24 || first == 16)));
  });
}

// Whether the kernel is a multiplication whose narrow operands are all loaded several to a word. It
// then addresses them rightly, although its buffers hold vectors of words.
bool packs_its_operands(const Module& module, const KernelName& name) {
  const std::vector<std::string_view>& types = name.types;
  if (types.size() != 3 || narrow_storage_bits(types[2]) != 0 || converts_widened_vectors(module)) {
    return false;
  }
  const PackedIntegers packed(module);
  const bool has_wide_operand = types[0] == "i32" || types[1] == "i32";
  return has_wide_operand ? packed.times_words : packed.times_unpacked && !packed.times_words;
}

// The compiler handles a single narrow element rightly, by picking it out of a word. Vectors are
// where it goes wrong. They are narrow if nothing else in the kernel can account for the narrow
// type in its name, or if no wide integer in its name can account for them.
bool has_widened_vectors(const Module& module, const KernelName& name, uint32_t bits) {
  const bool picks_elements = module.count(Op::atomic_and) > 0 || loads_part_of_word(module, bits);
  // The type "index" is split at its x.
  const bool has_wide_integers =
      name.has_word("i32") || name.has_word("i64") || name.has_word("inde");
  return has_buffer_of_integer_vectors(module) && (!picks_elements || !has_wide_integers) &&
         !packs_its_operands(module, name);
}

}  // namespace

std::string_view miscompiled_type(const Module& module, const KernelName& name,
                                  std::string_view declaration, const VulkanTarget& target) {
  if (!module.is_generated()) {
    return {};
  }
  if (!target.has_f16 && !module.has_type(Op::type_float, 16) &&
      (name.has_word("f16") || declaration_shows_f16(module, declaration))) {
    return "f16";
  }
  for (const std::string_view type : name.words) {
    const uint32_t bits = narrow_storage_bits(type);
    if (bits == 0 || type == "f16" || module.has_type(Op::type_int, bits)) {
      continue;
    }
    const bool is_stored = bits == 16 ? target.has_16_bit_storage : target.has_8_bit_storage;
    if ((!is_stored && has_widened_vectors(module, name, bits)) ||
        ((type == "i8" || type == "i16") && misreads_narrow_integers(module, bits))) {
      return type;
    }
  }
  return {};
}

}  // namespace halyard::runtime::executables::spirv
