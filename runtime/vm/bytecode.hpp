// A bytecode module as the interpreter runs it: verified, and translated into instructions of one
// size that each point at the code that carries them out.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "vm/buffer.hpp"

namespace halyard::vm {

class Machine;
struct Instruction;

// Carries out an instruction, and perhaps those after it. Returns the next one to run, or null
// when the call has returned or failed. `values` is the frame's bank of 32-bit registers.
using Handler = const Instruction* (*)(const Instruction* at, uint32_t* values, Machine& machine);

struct Instruction {
  Handler run = nullptr;
  // Indices into their banks, in the order of the encoding.
  std::array<uint16_t, 6> registers = {};
  uint32_t offset = 0;  // Of the original, in its function.
  // A constant, indices into tables, or the distances to branch.
  std::array<uint32_t, 2> words = {};
};

// A register in a list of arguments, results or cases.
struct Slot {
  static constexpr char count = 'n';

  char kind = 0;  // A signature's letter, or `count` for the size of a repeated group.
  bool move = false;
  uint16_t index = 0;  // Or that size.
};

// What a trace says of one instruction.
struct Listing {
  struct Operand {
    std::string text;  // If it is no register.
    Slot slot;
  };

  std::string_view opcode;
  std::vector<Slot> results;
  std::vector<Operand> operands;
};

// The translation of one function.
struct Routine {
  uint32_t function = 0;
  uint32_t value_count = 0;
  uint32_t ref_count = 0;
  bool stores_refs = false;  // in a global or a list, where they may outlive the call
  std::vector<Instruction> instructions;
  std::vector<std::vector<Slot>> lists;
  std::vector<Listing> listings;
};

// A function as the file has it.
struct FunctionBody {
  std::string name;
  std::string signature;
  std::span<const std::byte> code;
  uint16_t value_count = 0;
  uint16_t ref_count = 0;
};

struct Bytecode {
  std::shared_ptr<const void> owner;  // Of the bytes that the spans are in.
  std::span<const std::byte> flatbuffer;
  std::vector<std::string> type_names;
  std::vector<Ref<Buffer>> rodata;
  uint32_t global_bytes = 0;
  uint32_t global_refs = 0;
  std::vector<FunctionBody> functions;
  std::vector<Routine> routines;
};

}  // namespace halyard::vm
