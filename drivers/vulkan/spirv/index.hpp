// Look-ups in a valid module: what defines an id, how it is decorated, and what a function reaches.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <unordered_map>

#include "spirv/binary.hpp"

namespace halyard::vulkan::spirv {

struct ParsedInstruction : Instruction {
  uint32_t type = 0;           // the id of its result's type, or 0
  uint32_t result = 0;         // or 0
  std::vector<uint32_t> uses;  // the ids among its operands, the type included
};

class Index {
 public:
  // The module must be valid, have no decoration groups, and outlive the index.
  explicit Index(const Words& module);

  std::span<const ParsedInstruction> instructions() const { return instructions_; }
  const ParsedInstruction& definition(uint32_t id) const;
  const ParsedInstruction& type_of(uint32_t id) const { return definition(definition(id).type); }
  // The type that a variable or another pointer points to.
  const ParsedInstruction& pointee_of(uint32_t id) const { return definition(type_of(id)[3]); }

  // The operand of that decoration, or 0 if it has none. Empty if the id lacks the decoration.
  std::optional<uint32_t> decoration(uint32_t id, uint32_t kind) const;
  std::optional<uint32_t> member_decoration(uint32_t id, uint32_t member, uint32_t kind) const;
  // For messages: the variable's name, or else that of its type, or else its id.
  std::string variable_name(uint32_t id) const;

  // The value of an integer constant. Empty if it is an expression that could not be folded.
  std::optional<uint64_t> constant(uint32_t id) const;

  // The instructions of a function and of all that it calls, with the variables, constants and
  // types that they use.
  std::vector<const ParsedInstruction*> reachable_from(uint32_t function) const;

 private:
  static constexpr uint32_t no_member = UINT32_MAX;

  void add(ParsedInstruction instruction);

  std::vector<ParsedInstruction> instructions_;
  size_t first_function_ = SIZE_MAX;
  std::unordered_map<uint32_t, size_t> positions_;  // in instructions_, by result id
  std::unordered_map<uint32_t, std::string_view> names_;
  std::map<std::tuple<uint32_t, uint32_t, uint32_t>, uint32_t> decorations_;  // id, member, kind
};

}  // namespace halyard::vulkan::spirv
