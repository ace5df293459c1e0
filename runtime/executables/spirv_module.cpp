#include "executables/spirv_module.hpp"

#include <algorithm>
#include <optional>
#include <set>
#include <unordered_map>

namespace halyard::runtime::executables {
namespace {

using Words = std::span<const uint32_t>;

constexpr size_t version_word = 1;
constexpr size_t header_words = 5;
constexpr uint32_t version_1_4 = 0x10400;

enum class Op : uint16_t {
  entry_point = 15,
  capability = 17,
  variable = 59,
  store = 62,
  copy_memory_sized = 64,
  access_chain = 65,
  pointer_access_chain = 67,
  decorate = 71,
  atomic_store = 228,
  atomic_xor = 242,
  matrix_store = 4458,
  matrix_store_nv = 5360,
  atomic_float_min = 5614,
  atomic_float_max = 5615,
  atomic_float_add = 6035,
};

// `visit` gets each instruction's opcode and operands.
void for_each_instruction(Words module, const auto& visit) {
  for (size_t at = header_words; at < module.size();) {
    const size_t length = module[at] >> 16U;
    if (length == 0 || length > module.size() - at) {
      break;
    }
    visit(static_cast<Op>(module[at]), module.subspan(at + 1, length - 1));
    at += length;
  }
}

// The operands of each such instruction that has at least `least` of them.
std::vector<Words> find_all(Words module, Op op, size_t least) {
  std::vector<Words> found;
  for_each_instruction(module, [&](Op each, Words operands) {
    if (each == op && operands.size() >= least) {
      found.push_back(operands);
    }
  });
  return found;
}

// Which operand is the pointer that the instruction writes through, if any.
std::optional<size_t> written_operand(Op op) {
  if ((op >= Op::store && op <= Op::copy_memory_sized) || op == Op::atomic_store ||
      op == Op::matrix_store || op == Op::matrix_store_nv) {
    return 0;
  }
  const bool modifies = (op > Op::atomic_store && op <= Op::atomic_xor) ||
                        op == Op::atomic_float_min || op == Op::atomic_float_max ||
                        op == Op::atomic_float_add;
  return modifies ? std::optional<size_t>(2) : std::nullopt;
}

// Before version 1.4, an entry point lists only its inputs and outputs.
bool entry_lists_a_buffer(Words module) {
  constexpr uint32_t storage_buffer = 12;
  std::set<uint32_t> listed;
  for (const Words operands : find_all(module, Op::entry_point, 3)) {
    const auto ends_name = [](uint32_t word) { return word >> 24U == 0; };
    const auto name_end = std::ranges::find_if(operands.subspan(2), ends_name);
    if (name_end != operands.end()) {
      listed.insert(name_end + 1, operands.end());
    }
  }
  return std::ranges::any_of(find_all(module, Op::variable, 3), [&](Words operands) {
    return operands[2] == storage_buffer && listed.contains(operands[1]);
  });
}

}  // namespace

bool uses_subgroups(Words module) {
  constexpr uint32_t group_non_uniform = 61;
  constexpr uint32_t group_non_uniform_quad = 68;
  return std::ranges::any_of(find_all(module, Op::capability, 1), [](Words operands) {
    return operands[0] >= group_non_uniform && operands[0] <= group_non_uniform_quad;
  });
}

std::vector<uint32_t> with_version_corrected(Words module) {
  std::vector<uint32_t> corrected(module.begin(), module.end());
  if (entry_lists_a_buffer(module)) {
    corrected[version_word] = std::max(module[version_word], version_1_4);
  }
  return corrected;
}

BindingWrites writes_of_spirv_module(Words module) {
  constexpr uint32_t binding_decoration = 33;
  // For each pointer into a variable, the bit of its binding, or 0 if it has none.
  std::unordered_map<uint32_t, uint64_t> pointers;
  BindingWrites writes{0, 0};
  size_t kernels = 0;
  for_each_instruction(module, [&](Op op, Words operands) {
    kernels += op == Op::entry_point ? 1 : 0;
    if (const auto written = written_operand(op); written && *written < operands.size()) {
      const auto pointer = pointers.find(operands[*written]);
      writes.certain |= pointer != pointers.end() ? pointer->second : 0;
      writes.possible |= pointer != pointers.end() ? 0 : UINT64_MAX;
    } else if (operands.size() < 3) {
      return;
    } else if (op == Op::decorate && operands[1] == binding_decoration &&
               operands[2] < BindingWrites::most_bindings) {
      pointers[operands[0]] = uint64_t{1} << operands[2];
    } else if (op == Op::variable) {
      pointers.emplace(operands[1], 0);
    } else if (op >= Op::access_chain && op <= Op::pointer_access_chain &&
               pointers.contains(operands[2])) {
      pointers.emplace(operands[1], pointers.at(operands[2]));
    }
  });
  // With several kernels, a store may be another's.
  return kernels == 1 ? writes : BindingWrites{0, writes.certain | writes.possible};
}

}  // namespace halyard::runtime::executables
