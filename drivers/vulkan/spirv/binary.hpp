// SPIR-V as words and instructions. Everything here is safe on a module that is not yet validated.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>
#include <vector>

#include "spirv/numbers.hpp"

namespace halyard::vulkan::spirv {

using Words = std::vector<uint32_t>;

inline constexpr size_t header_words = 5;

// A view of one instruction. Word 0 holds the opcode and the length, and the operands follow.
struct Instruction {
  std::span<const uint32_t> words;

  Op opcode() const { return static_cast<Op>(words[0] & 0xffff); }
  // Returns 0 past the end of the instruction.
  uint32_t operator[](size_t index) const { return index < words.size() ? words[index] : 0; }
  // The literal string that starts at that word.
  std::string_view text(size_t index) const;
};

// Copies a module into the host's byte order, and checks that it is a whole series of instructions.
Words read_module(std::span<const std::byte> bytes);

// The module must come from read_module, and outlive the result.
std::vector<Instruction> instructions_of(const Words& module);

// The minor part of the module's version: 6 for SPIR-V 1.6.
inline uint32_t minor_version(const Words& module) { return module[1] >> 8 & 0xff; }

// A module with the same header as `module`, and no instructions yet.
Words header_of(const Words& module);
void append(Words& module, const Instruction& instruction);
void append(Words& module, Op opcode, const Words& operands);
// The operands that spell a literal string.
Words literal(std::string_view text);

}  // namespace halyard::vulkan::spirv
