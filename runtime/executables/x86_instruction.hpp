// Decodes x86-64 instructions as far as is needed to follow pointers through them.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

namespace halyard::runtime::executables::x86 {

// By their numbers in the encoding. One more stands for all the vector registers.
enum Register : uint8_t { rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, vectors = 16, no_register };

struct Operand {
  enum class Kind : uint8_t { none, in_register, in_memory };

  Kind kind = Kind::none;
  Register base = no_register;  // or the register itself
  Register index = no_register;
  int64_t displacement = 0;
  // False if the displacement is scaled by a factor that was not worked out.
  bool is_exact = true;
};

enum class Action : uint8_t {
  none,
  move,          // the target becomes the source, which if absent is no pointer
  combine,       // the target becomes something made from itself and the source
  touch,         // the target is written, with data
  add,           // adds `immediate` to the target
  mask,          // ands the target with a constant
  load_address,  // the target becomes the source's address
  exchange,
  push,  // the source
  pop,   // to the target
  leave,
  jump,  // these three go `immediate` bytes past the instruction's end
  branch,
  call,
  ret,
  trap,
};

struct Instruction {
  Action action = Action::none;
  Operand target{};
  Operand source{};
  int64_t immediate = 0;
  uint32_t width = 8;      // the bytes that a `move` moves
  uint32_t clobbered = 0;  // a bit for each further register that is left with no pointer
  uint32_t length = 0;
};

// The first instruction. It is empty for one that is cut short, jumps to a computed address, or is
// not among those that compilers use in kernels.
std::optional<Instruction> decode(std::span<const std::byte> code);

}  // namespace halyard::runtime::executables::x86
