// The meaning of each instruction, from the PTX ISA.
#include <algorithm>

#include "memory.hpp"
#include "ptx_program.hpp"
#include "twins.hpp"

namespace cuda_double {
namespace {

// Holds any value of 64 bits, signed or not.
using Wide = __int128;
using UnsignedWide = unsigned __int128;

constexpr uint64_t most_steps = uint64_t{1} << 26;

Wide extend(uint64_t value, Type type) {
  const uint32_t spare = 64 - type.bits;
  return type.is_signed ? Wide{static_cast<int64_t>(value << spare) >> spare}
                        : Wide{value << spare >> spare};
}

uint64_t permute(uint64_t bytes, uint64_t selectors) {
  uint64_t result = 0;
  for (uint32_t i = 0; i < 4; ++i) {
    const uint64_t selector = selectors >> (4 * i);
    const uint64_t byte = bytes >> (8 * (selector & 7)) & 0xff;
    result |= (selector & 8 ? (byte >> 7) * 0xff : byte) << (8 * i);
  }
  return result;
}

uint64_t combine(Operation combination, uint64_t compared, uint64_t other) {
  switch (combination) {
    case Operation::bit_and:
      return compared & other;
    case Operation::bit_or:
      return compared | other;
    case Operation::bit_xor:
      return compared ^ other;
    default:
      return compared;
  }
}

class Machine {
 public:
  Machine(const Program& program, const Launch& launch)
      : program_(program), launch_(launch), initial_(program.initial_registers) {
    std::ranges::copy(launch.block, &initial_[Program::block_size]);
    std::ranges::copy(launch.grid, &initial_[Program::grid_size]);
    initial_[Program::shared_size] = launch.shared_memory;
  }

  void run_thread(uint64_t block, uint64_t thread) {
    registers_ = initial_;
    for (size_t axis = 0; axis < 3; ++axis) {
      registers_[Program::block_id + axis] = block % launch_.grid.at(axis);
      registers_[Program::thread_id + axis] = thread % launch_.block.at(axis);
      block /= launch_.grid.at(axis);
      thread /= launch_.block.at(axis);
    }
    uint64_t steps = 0;
    for (size_t next = 0; next < program_.instructions.size();) {
      const Instruction& instruction = program_.instructions[next++];
      if (++steps == most_steps) {
        refuse("device-access", CUDA_ERROR_LAUNCH_TIMEOUT, "a kernel's thread does not end");
      }
      if (((registers_[instruction.guard] & 1) != 0) != instruction.guard_value) {
        continue;
      }
      if (instruction.operation == Operation::finish) {
        return;
      }
      if (instruction.operation == Operation::branch) {
        next = instruction.offset;
      } else {
        execute(instruction);
      }
    }
  }

 private:
  void execute(const Instruction& instruction) {
    const std::vector<uint32_t>& operands = instruction.operands;
    switch (instruction.operation) {
      case Operation::nothing:
        return;
      case Operation::load:
      case Operation::load_parameter:
      case Operation::store:
      case Operation::atomic_add:
        return access(instruction);
      case Operation::unpack: {
        const Type part{instruction.type.bits / static_cast<uint32_t>(operands.size() - 1)};
        const uint64_t whole = registers_[operands.back()];
        for (size_t i = 0; i + 1 < operands.size(); ++i) {
          registers_[operands[i]] = static_cast<uint64_t>(extend(whole >> (i * part.bits), part));
        }
        return;
      }
      default:
        registers_[operands[0]] = static_cast<uint64_t>(
            extend(static_cast<uint64_t>(evaluate(instruction)), instruction.result));
    }
  }

  void access(const Instruction& instruction) {
    const std::vector<uint32_t>& operands = instruction.operands;
    const Operation operation = instruction.operation;
    const size_t width = instruction.type.bits / 8;
    const size_t lanes = operation == Operation::atomic_add ? 1 : operands.size();
    const size_t length = width * lanes;
    const uint64_t address = registers_[instruction.base] + instruction.offset;
    const bool writes = operation == Operation::store || operation == Operation::atomic_add;
    std::byte* memory = operation == Operation::load_parameter
                            ? nullptr
                            : reach(launch_.context(), address, length, length, writes);
    const std::byte* source = memory ? memory : parameter_at(address, length);
    for (size_t lane = 0; lane < lanes; ++lane) {
      uint64_t value = operation == Operation::store ? registers_[operands[lane]] : 0;
      if (operation != Operation::store) {
        const uint64_t addend = writes ? registers_[operands[1]] : 0;
        std::memcpy(&value, source + lane * width, width);
        registers_[operands[lane]] = static_cast<uint64_t>(extend(value, instruction.type));
        value += addend;
      }
      if (writes && memory) {
        std::memcpy(memory + lane * width, &value, width);
      }
    }
  }

  const std::byte* parameter_at(uint64_t offset, size_t length) const {
    const size_t size = launch_.parameters.size();
    if (length == 0 || offset > size || length > size - offset || offset % length != 0) {
      refuse("device-access", CUDA_ERROR_MISALIGNED_ADDRESS,
             text("a kernel reads %zu bytes at offset %lu of its %zu bytes of parameters", length,
                  offset, size));
    }
    return &launch_.parameters[offset];
  }

  Wide evaluate(const Instruction& instruction) const {
    const std::vector<uint32_t>& operands = instruction.operands;
    const auto raw = [&](size_t i) { return i < operands.size() ? registers_[operands[i]] : 0; };
    const Type type = instruction.type;
    const Wide a = extend(raw(1), type);
    const Wide b = extend(raw(2), type);
    const auto product = [&] {
      return static_cast<UnsignedWide>(a) * static_cast<UnsignedWide>(b);
    };
    const auto shift = [&] { return std::min(static_cast<uint32_t>(raw(2)), type.bits); };
    const auto joined = [&] { return raw(2) << 32 | static_cast<uint32_t>(a); };
    const auto turn = [&] {
      const auto count = static_cast<uint32_t>(raw(3));
      return instruction.clamp ? std::min(count, 32U) : count % 32;
    };
    switch (instruction.operation) {
      case Operation::pack: {
        const Type part{type.bits / static_cast<uint32_t>(operands.size() - 1)};
        Wide whole = 0;
        for (size_t i = 1; i < operands.size(); ++i) {
          whole |= extend(raw(i), part) << ((i - 1) * part.bits);
        }
        return whole;
      }
      case Operation::select:
        return raw(3) & 1 ? a : b;
      case Operation::compare: {
        const uint8_t unequal = a < b ? Instruction::less : Instruction::greater;
        const uint8_t outcome = a == b ? uint8_t{Instruction::equal} : unequal;
        return combine(instruction.combination, instruction.outcomes & outcome ? 1 : 0, raw(3) & 1);
      }
      case Operation::add:
        return a + b;
      case Operation::subtract:
        return a - b;
      case Operation::negate:
        return -a;
      case Operation::multiply:
        return static_cast<Wide>(product() >> (instruction.high ? type.bits : 0));
      case Operation::multiply_add:
        return static_cast<Wide>(product() + raw(3));
      case Operation::divide:
        return b == 0 ? -1 : a / b;
      case Operation::remainder:
        return b == 0 ? -1 : a % b;
      case Operation::minimum:
        return std::min(a, b);
      case Operation::maximum:
        return std::max(a, b);
      case Operation::bit_and:
        return a & b;
      case Operation::bit_or:
        return a | b;
      case Operation::bit_xor:
        return a ^ b;
      case Operation::bit_not:
        return ~a;
      case Operation::shift_left:
        return static_cast<Wide>(static_cast<UnsignedWide>(a) << shift());
      case Operation::shift_right:
        return a >> shift();
      case Operation::funnel_left:
        return joined() << turn() >> 32;
      case Operation::funnel_right:
        return joined() >> turn();
      case Operation::permute:
        return permute(joined(), raw(3));
      case Operation::extract: {
        const auto length = std::min<uint32_t>(raw(3) & 0xff, type.bits);
        const auto field = static_cast<uint64_t>(a >> std::min<uint32_t>(raw(2) & 0xff, type.bits));
        return length == 0 ? 0 : extend(field, {length, type.is_signed});
      }
      case Operation::read_clock:
        return device_nanoseconds();
      default:  // a move or a conversion
        return a;
    }
  }

  const Program& program_;
  const Launch& launch_;
  std::vector<uint64_t> initial_;
  std::vector<uint64_t> registers_;
};

}  // namespace

void interpret(const Program& program, const Launch& launch) {
  Machine machine(program, launch);
  const uint64_t threads = volume(launch.block);
  const uint64_t total = volume(launch.grid) * threads;
  const uint64_t first = state().random_below(total);
  const bool backwards = state().random_below(2) == 0;
  for (uint64_t i = 0; i < total; ++i) {
    const uint64_t index = (first + (backwards ? total - i : i)) % total;
    machine.run_thread(index / threads, index % threads);
  }
}

}  // namespace cuda_double
