// The instruction set.
#pragma once

#include <array>
#include <string>
#include <string_view>

#include "vm/bytecode.hpp"

namespace halyard::vm {

inline constexpr uint8_t block_marker = 0x79;
inline constexpr uint8_t f32_prefix = 0xe0;
inline constexpr uint8_t f64_prefix = 0xe1;

// What an operand is in the encoding, beyond the registers that a signature's letters stand for.
namespace field {
inline constexpr char movable = 'm';  // A reference whose move bit counts.
inline constexpr char cases = 'l';    // A list of registers like the one before it.
inline constexpr char constant32 = '4';
inline constexpr char constant64 = '8';
inline constexpr char global32 = 'g';
inline constexpr char global64 = 'G';
inline constexpr char global_ref = 'h';
inline constexpr char rodata = 'd';
inline constexpr char import = 'p';
inline constexpr char type = 't';
inline constexpr char text = 's';
}  // namespace field

// All but the simple forms have a decoder of their own in the verifier.
enum class Form : uint8_t {
  unassigned,
  simple,
  fail,
  branch,
  conditional_branch,
  conditional_break,
  branch_table,
  call,
  variadic_call,
  yieldable_call,
  variadic_yieldable_call,
  leave,
  discard,
  note,
};

struct Opcode {
  std::string name;
  Form form = Form::unassigned;
  // Of the simple forms.
  Handler run = nullptr;
  std::string_view operands;
  char result = 0;
};

// The opcodes with no prefix, and those after each of the two.
using OpcodeTable = std::array<std::array<Opcode, 137>, 3>;
const OpcodeTable& opcode_table();

// The opcode of a translated instruction. Null for the handlers of control.hpp.
const Opcode* opcode_of(const Instruction& instruction);

}  // namespace halyard::vm
