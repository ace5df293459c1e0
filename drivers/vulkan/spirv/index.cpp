#include "spirv/index.hpp"

#include <algorithm>
#include <spirv-tools/libspirv.hpp>
#include <unordered_set>

#include "error.hpp"

namespace halyard::vulkan::spirv {
namespace {

struct ParseState {
  std::span<const uint32_t> unread;
  std::vector<ParsedInstruction> instructions;
};

spv_result_t add_parsed(void* context, const spv_parsed_instruction_t* parsed) {
  ParseState& state = *static_cast<ParseState*>(context);
  ParsedInstruction instruction{
      {state.unread.first(parsed->num_words)}, parsed->type_id, parsed->result_id, {}};
  state.unread = state.unread.subspan(parsed->num_words);
  for (const spv_parsed_operand_t& operand : std::span(parsed->operands, parsed->num_operands)) {
    if (operand.type == SPV_OPERAND_TYPE_ID || operand.type == SPV_OPERAND_TYPE_TYPE_ID) {
      instruction.uses.push_back(instruction[operand.offset]);
    }
  }
  state.instructions.push_back(std::move(instruction));
  return SPV_SUCCESS;
}

}  // namespace

Index::Index(const Words& module) {
  ParseState state{std::span(module).subspan(header_words), {}};
  const spvtools::Context parser(SPV_ENV_UNIVERSAL_1_6);
  if (spvBinaryParse(parser.CContext(), &state, module.data(), module.size(), nullptr, add_parsed,
                     nullptr) != SPV_SUCCESS) {
    throw Error(HY_INTERNAL, "SPIR-V that passed validation does not parse");
  }
  instructions_.reserve(state.instructions.size());
  for (ParsedInstruction& instruction : state.instructions) {
    add(std::move(instruction));
  }
}

void Index::add(ParsedInstruction instruction) {
  if (instruction.result != 0) {
    positions_[instruction.result] = instructions_.size();
  }
  if (instruction.opcode() == Op::Name) {
    names_[instruction[1]] = instruction.text(2);
  } else if (instruction.opcode() == Op::Decorate) {
    decorations_[{instruction[1], no_member, instruction[2]}] = instruction[3];
  } else if (instruction.opcode() == Op::MemberDecorate) {
    decorations_[{instruction[1], instruction[2], instruction[3]}] = instruction[4];
  } else if (instruction.opcode() == Op::Function) {
    first_function_ = std::min(first_function_, instructions_.size());
  }
  instructions_.push_back(std::move(instruction));
}

const ParsedInstruction& Index::definition(uint32_t id) const {
  const auto found = positions_.find(id);
  if (found == positions_.end()) {
    throw Error(HY_INVALID_ARGUMENT, "the SPIR-V is invalid: nothing defines the id {}", id);
  }
  return instructions_[found->second];
}

std::optional<uint32_t> Index::decoration(uint32_t id, uint32_t kind) const {
  return member_decoration(id, no_member, kind);
}

std::optional<uint32_t> Index::member_decoration(uint32_t id, uint32_t member,
                                                 uint32_t kind) const {
  const auto found = decorations_.find({id, member, kind});
  return found == decorations_.end() ? std::nullopt : std::optional(found->second);
}

std::string Index::variable_name(uint32_t id) const {
  for (const uint32_t named : {id, pointee_of(id).result}) {
    if (const auto found = names_.find(named); found != names_.end() && !found->second.empty()) {
      return std::string(found->second);
    }
  }
  return fmt::format("%{}", id);
}

std::optional<uint64_t> Index::constant(uint32_t id) const {
  const ParsedInstruction& value = definition(id);
  if (value.opcode() == Op::ConstantNull) {
    return 0;
  }
  if (value.opcode() == Op::Constant) {
    return uint64_t{value[4]} << 32 | value[3];
  }
  return std::nullopt;
}

std::vector<const ParsedInstruction*> Index::reachable_from(uint32_t function) const {
  std::vector<const ParsedInstruction*> reached{&definition(function)};
  std::unordered_set<uint32_t> seen{function};
  // The list is also the queue of instructions whose operands are still to be followed.
  for (size_t next = 0; next < reached.size(); ++next) {
    const ParsedInstruction* const instruction = reached[next];
    if (instruction->opcode() == Op::Function) {
      for (const auto* body = instruction + 1; body->opcode() != Op::FunctionEnd; ++body) {
        reached.push_back(body);
      }
    }
    for (const uint32_t id : instruction->uses) {
      const ParsedInstruction& used = definition(id);
      const bool is_global = positions_.at(id) < first_function_ || used.opcode() == Op::Function;
      if (is_global && seen.insert(id).second) {
        reached.push_back(&used);
      }
    }
  }
  return reached;
}

}  // namespace halyard::vulkan::spirv
