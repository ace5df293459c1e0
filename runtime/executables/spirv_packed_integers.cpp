#include "executables/spirv_packed_integers.hpp"

#include <algorithm>
#include <unordered_set>

namespace halyard::runtime::executables::spirv {
namespace {

// Where a value comes from. A vector that is built from several values has the latest of theirs.
enum class Origin : uint8_t { computed, loaded, widened_signed, widened_unsigned, unpacked };

struct Traced {
  Origin origin = Origin::computed;
  uint64_t buffer = 0;  // that it was loaded from; 0 if that is not known
};

uint32_t component_bits(const Module& module, uint32_t type) {
  return module[type].op == Op::type_vector ? module[module[type][0]][0] : module[type][0];
}

// A number for the binding or the workgroup variable that the pointer points into, or else 0.
uint64_t buffer_of(const Module& module, uint32_t pointer) {
  if (const std::optional<uint32_t> binding = module.binding(pointer)) {
    return uint64_t{1} << 32U | *binding;
  }
  if (module.storage(pointer) != Storage::workgroup) {
    return 0;
  }
  return is_access_chain(module[pointer].op) ? module[pointer][0] : pointer;
}

// Whether the result holds only components of the operands, in any order.
bool moves_components(Op op) {
  return (op >= Op::vector_shuffle && op <= Op::composite_insert) || op == Op::bitcast;
}

void note_product(Origin other_factor, PackedIntegers& found) {
  found.times_unpacked |= other_factor == Origin::unpacked;
  found.times_signed |= other_factor == Origin::widened_signed;
  found.times_unsigned |= other_factor == Origin::widened_unsigned;
  found.times_words |= other_factor == Origin::loaded;
  found.has_other_uses |= other_factor == Origin::computed;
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

PackedIntegers::PackedIntegers(const Module& module) {
  std::unordered_map<uint32_t, Traced> values;
  const auto traced = [&](uint32_t id) {
    const auto found = values.find(id);
    return found != values.end() ? found->second : Traced();
  };
  std::unordered_set<uint64_t> unpacked;
  std::unordered_set<uint64_t> widened;
  std::unordered_set<uint32_t> bindings;
  for (const Instruction& each : module.instructions()) {
    Traced latest;
    for (const uint32_t id : value_operands(each)) {
      latest = std::ranges::max(latest, traced(id), {}, &Traced::origin);
    }
    if (each.op == Op::load) {
      if (const uint64_t buffer = buffer_of(module, each[0]); buffer != 0) {
        values[each.result] = {Origin::loaded, buffer};
      }
      if (const std::optional<uint32_t> binding = module.binding(each[0])) {
        bindings.insert(*binding);
      }
    } else if (unpacked_bits(module, each) != 0) {
      const uint64_t buffer = traced(module[each[0]][0]).buffer;
      unpacked.insert(buffer);
      values[each.result] = {Origin::unpacked, buffer};
    } else if (each.op == Op::convert_signed || each.op == Op::convert_unsigned) {
      const uint32_t bits = component_bits(module, module[each[0]].type);
      if (latest.origin == Origin::loaded && bits < 32 &&
          bits < component_bits(module, each.type)) {
        widened.insert(latest.buffer);
        latest.origin =
            each.op == Op::convert_signed ? Origin::widened_signed : Origin::widened_unsigned;
      }
      values[each.result] = latest;
    } else if (moves_components(each.op)) {
      values[each.result] = latest;
    } else if (latest.origin == Origin::unpacked && each.op == Op::multiply) {
      note_product(std::min(traced(each[0]).origin, traced(each[1]).origin), *this);
    } else if (latest.origin == Origin::unpacked) {
      has_other_uses = true;
    }
  }
  unpacked_buffers = unpacked.size();
  widened_buffers = widened.size();
  read_bindings = bindings.size();
}

}  // namespace halyard::runtime::executables::spirv
