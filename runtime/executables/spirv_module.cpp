#include "executables/spirv_module.hpp"

#include <algorithm>

namespace halyard::runtime::executables::spirv {
namespace {

bool declares_type(Op op) {
  return (op >= Op::type_void && op <= Op::type_function) || op == Op::type_matrix;
}

bool is_subgroup_capability(uint32_t capability) {
  constexpr uint32_t group_non_uniform = 61, group_non_uniform_quad = 68;
  constexpr uint32_t others[] = {
      18,    // Groups
      4423,  // SubgroupBallotKHR
      4431,  // SubgroupVoteKHR
      5297,  // GroupNonUniformPartitionedNV
      5357,  // CooperativeMatrixNV
      6022,  // CooperativeMatrixKHR
      6026,  // GroupNonUniformRotateKHR
  };
  return (capability >= group_non_uniform && capability <= group_non_uniform_quad) ||
         std::ranges::count(others, capability) > 0;
}

}  // namespace

bool is_access_chain(Op op) { return op >= Op::access_chain && op <= Op::pointer_access_chain; }

bool is_atomic_update(Op op) {
  return (op > Op::atomic_store && op <= Op::atomic_xor) || op == Op::atomic_float_min ||
         op == Op::atomic_float_max || op == Op::atomic_float_add;
}

std::span<const uint32_t> value_operands(const Instruction& instruction) {
  const std::span<const uint32_t> all = instruction.operands;
  switch (instruction.op) {
    case Op::constant:
    case Op::variable:
    case Op::function:
      return {};
    case Op::load:
    case Op::composite_extract:
      return all.first(std::min<size_t>(all.size(), 1));
    case Op::store:
    case Op::vector_shuffle:
    case Op::composite_insert:
      return all.first(std::min<size_t>(all.size(), 2));
    case Op::ext_inst:
      return all.subspan(std::min<size_t>(all.size(), 2));
    default:
      return instruction.type != 0 ? all : all.first(0);
  }
}

Module::Module(std::span<const uint32_t> words, Abi abi) : words_(words), abi_(abi) {
  for (size_t at = header_words; at < words.size();) {
    const size_t length = words[at] >> 16U;
    if (length == 0 || length > words.size() - at) {
      break;
    }
    Instruction instruction{.op = static_cast<Op>(words[at]),
                            .words = words.subspan(at, length),
                            .operands = words.subspan(at + 1, length - 1)};
    // After the types have been declared, only an instruction with a result starts with a type.
    if (length >= 2 && (declares_type(instruction.op) || instruction.op == Op::label)) {
      instruction.result = instruction[0];
      instruction.operands = instruction.operands.subspan(1);
    } else if (length >= 3 && declares_type((*this)[instruction[0]].op)) {
      instruction.type = instruction[0];
      instruction.result = instruction[1];
      instruction.operands = instruction.operands.subspan(2);
    }
    if (instruction.result != 0) {
      definitions_.emplace(instruction.result, instructions_.size());
    }
    instructions_.push_back(instruction);
    trace_pointer(instruction);
    at += length;
  }
}

void Module::trace_pointer(const Instruction& instruction) {
  constexpr uint32_t built_in_decoration = 11, binding_decoration = 33;
  const Op op = instruction.op;
  if (op == Op::decorate && instruction[1] == built_in_decoration) {
    built_ins_[instruction[0]] = static_cast<BuiltIn>(instruction[2]);
  } else if (op == Op::decorate && instruction[1] == binding_decoration) {
    bindings_[instruction[0]] = instruction[2];
  } else if (op == Op::variable) {
    bindings_.emplace(instruction.result, no_binding);
  } else if (is_access_chain(op) || op == Op::convert_pointer_to_unsigned ||
             op == Op::convert_unsigned_to_pointer) {
    if (const auto base = bindings_.find(instruction[0]); base != bindings_.end()) {
      const uint32_t binding = base->second;
      bindings_.emplace(instruction.result, binding);
    }
  } else if (op == Op::load && abi_ == Abi::addresses) {
    const Instruction& entry = (*this)[instruction[0]];
    const std::optional<uint32_t> index = constant(entry[1]);
    if (entry.op == Op::access_chain && entry.operands.size() == 2 && index &&
        is_binding_table(entry[0])) {
      bindings_.emplace(instruction.result, *index);
    }
  }
}

// The compiler joins the first two push constants, and converts them to a pointer to a struct
// whose members are the addresses of the bindings.
bool Module::is_binding_table(uint32_t pointer) const {
  const Instruction* step = &(*this)[pointer];
  for (const Op op :
       {Op::convert_unsigned_to_pointer, Op::bitwise_or, Op::convert_unsigned, Op::load}) {
    if (step->op != op) {
      return false;
    }
    step = &(*this)[(*step)[0]];
  }
  return is_generated() && step->op == Op::access_chain &&
         storage(step->result) == Storage::push_constant && constant((*step)[2]) == 0U;
}

size_t Module::count(Op op) const {
  return static_cast<size_t>(std::ranges::count(instructions_, op, &Instruction::op));
}

const Instruction& Module::operator[](uint32_t id) const {
  static constexpr Instruction absent{};
  const auto found = definitions_.find(id);
  return found != definitions_.end() ? instructions_[found->second] : absent;
}

std::optional<uint32_t> Module::constant(uint32_t id) const {
  const Instruction& value = (*this)[id];
  if (value.op != Op::constant || (*this)[value.type].op != Op::type_int || value[1] != 0) {
    return std::nullopt;
  }
  return value[0];
}

std::optional<BuiltIn> Module::built_in(uint32_t variable) const {
  const auto found = built_ins_.find(variable);
  return found != built_ins_.end() ? std::optional(found->second) : std::nullopt;
}

const Instruction& Module::pointee(uint32_t pointer) const {
  return (*this)[(*this)[(*this)[pointer].type][1]];
}

Storage Module::storage(uint32_t pointer) const {
  return static_cast<Storage>((*this)[(*this)[pointer].type][0]);
}

std::optional<uint32_t> Module::binding(uint32_t pointer) const {
  const auto found = bindings_.find(pointer);
  if (found == bindings_.end() || found->second == no_binding) {
    return std::nullopt;
  }
  return found->second;
}

bool Module::is_local(uint32_t pointer) const {
  const auto found = bindings_.find(pointer);
  return found != bindings_.end() && found->second == no_binding;
}

bool Module::is_generated() const {
  constexpr size_t generator_word = 2;
  constexpr uint32_t mlir = 22;  // in Khronos's registry of the tools that write SPIR-V
  return words_.size() > generator_word && words_[generator_word] >> 16U == mlir;
}

bool Module::has_capability(uint32_t capability) const {
  return std::ranges::any_of(instructions_, [&](const Instruction& each) {
    return each.op == Op::capability && each[0] == capability;
  });
}

bool Module::has_type(Op kind, uint32_t bits) const {
  return std::ranges::any_of(
      instructions_, [&](const Instruction& each) { return each.op == kind && each[0] == bits; });
}

// Every subgroup operation and built-in needs one of the capabilities. A barrier needs none.
bool Module::depends_on_subgroups() const {
  constexpr uint32_t subgroup_scope = 3;
  return std::ranges::any_of(instructions_, [&](const Instruction& each) {
    const bool is_barrier = each.op == Op::control_barrier || each.op == Op::memory_barrier;
    return (each.op == Op::capability && is_subgroup_capability(each[0])) ||
           (is_barrier && constant(each[0]) == subgroup_scope);
  });
}

}  // namespace halyard::runtime::executables::spirv
