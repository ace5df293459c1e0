// An interpreter for PTX kernels that use only integers and global memory, and no barriers.
#pragma once

#include "launch.hpp"

namespace cuda_double {

enum class Operation : uint8_t {
  move,
  pack,
  unpack,
  convert,
  select,
  compare,
  add,
  subtract,
  negate,
  multiply,
  multiply_add,
  divide,
  remainder,
  minimum,
  maximum,
  bit_and,
  bit_or,
  bit_xor,
  bit_not,
  shift_left,
  shift_right,
  funnel_left,
  funnel_right,
  permute,
  extract,
  load,
  load_parameter,
  store,
  atomic_add,
  read_clock,
  branch,
  finish,
  nothing
};

struct Type {
  uint32_t bits = 0;
  bool is_signed = false;
};

struct Instruction {
  enum : uint8_t { less = 1, equal = 2, greater = 4 };

  Operation operation = Operation::nothing;
  Type type;
  Type result;
  bool high = false;     // the upper half of a product
  bool clamp = false;    // the count of a funnel shift
  uint8_t outcomes = 0;  // for which a comparison is true
  // How a comparison is combined with its last operand, if it is.
  Operation combination = Operation::nothing;
  uint32_t guard = 0;  // the register that must be `guard_value`
  bool guard_value = false;
  // Registers, in the order of the text. That of an address is in `base` instead.
  std::vector<uint32_t> operands;
  uint32_t base = 0;
  uint64_t offset = 0;  // from `base`, or the instruction to branch to
};

// Constants and special registers live among the others.
struct Program {
  enum : uint32_t {
    zero = 0,
    thread_id = 1,
    block_size = 4,
    block_id = 7,
    grid_size = 10,
    shared_size = 13,
    fixed = 14
  };
  std::vector<Instruction> instructions;
  std::vector<uint64_t> initial_registers;
};

struct Undecodable {
  std::string why;
};

Program decode(const Kernel& kernel);
// Runs every thread, in a varying order, and checks each access.
void interpret(const Program& program, const Launch& launch);

}  // namespace cuda_double
