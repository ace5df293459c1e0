// Turns a kernel's statements into instructions. Whatever it does not know, it refuses.
#include <algorithm>
#include <cctype>

#include "ptx_program.hpp"

namespace cuda_double {
namespace {

struct Form {
  std::string_view opcode;  // without its types, and without modifiers that change no result
  Operation operation;
  size_t operands;
  uint8_t outcomes = 0;
};

constexpr uint8_t less = Instruction::less;
constexpr uint8_t equal = Instruction::equal;
constexpr uint8_t greater = Instruction::greater;

constexpr Form forms[] = {
    {"mov", Operation::move, 2},
    {"cvta", Operation::move, 2},
    {"cvta.to", Operation::move, 2},
    {"cvt", Operation::convert, 2},
    {"selp", Operation::select, 4},
    {"setp.eq", Operation::compare, 3, equal},
    {"setp.ne", Operation::compare, 3, less | greater},
    {"setp.lt", Operation::compare, 3, less},
    {"setp.lo", Operation::compare, 3, less},
    {"setp.le", Operation::compare, 3, less | equal},
    {"setp.ls", Operation::compare, 3, less | equal},
    {"setp.gt", Operation::compare, 3, greater},
    {"setp.hi", Operation::compare, 3, greater},
    {"setp.ge", Operation::compare, 3, greater | equal},
    {"setp.hs", Operation::compare, 3, greater | equal},
    {"add", Operation::add, 3},
    {"sub", Operation::subtract, 3},
    {"neg", Operation::negate, 2},
    {"mul.lo", Operation::multiply, 3},
    {"mul.hi", Operation::multiply, 3},
    {"mul.wide", Operation::multiply, 3},
    {"mad.lo", Operation::multiply_add, 4},
    {"mad.wide", Operation::multiply_add, 4},
    {"div", Operation::divide, 3},
    {"rem", Operation::remainder, 3},
    {"min", Operation::minimum, 3},
    {"max", Operation::maximum, 3},
    {"and", Operation::bit_and, 3},
    {"or", Operation::bit_or, 3},
    {"xor", Operation::bit_xor, 3},
    {"not", Operation::bit_not, 2},
    {"shl", Operation::shift_left, 3},
    {"shr", Operation::shift_right, 3},
    {"shf.l.wrap", Operation::funnel_left, 4},
    {"shf.l.clamp", Operation::funnel_left, 4},
    {"shf.r.wrap", Operation::funnel_right, 4},
    {"shf.r.clamp", Operation::funnel_right, 4},
    {"prmt", Operation::permute, 4},
    {"bfe", Operation::extract, 4},
    {"ld", Operation::load, 1},
    {"ld.param", Operation::load_parameter, 1},
    {"st", Operation::store, 1},
    {"atom.add", Operation::atomic_add, 2},
    {"bra", Operation::branch, 0},
    {"ret", Operation::finish, 0},
    {"exit", Operation::finish, 0},
    {"membar", Operation::nothing, 0},
};

// The modifiers by which `setp` combines its comparison with another predicate.
constexpr Form combinations[] = {
    {"and", Operation::bit_and, 1}, {"or", Operation::bit_or, 1}, {"xor", Operation::bit_xor, 1}};

constexpr std::string_view neutral_modifiers[] = {"global", "volatile", "nc", "uni", "sys", "gl"};

class Decoder {
 public:
  explicit Decoder(const Kernel& kernel) : kernel_(kernel) {
    program_.initial_registers.resize(Program::fixed);
    for (uint32_t axis = 0; axis < 3; ++axis) {
      const std::string suffix = {'.', static_cast<char>('x' + axis)};
      registers_["%tid" + suffix] = Program::thread_id + axis;
      registers_["%ntid" + suffix] = Program::block_size + axis;
      registers_["%ctaid" + suffix] = Program::block_id + axis;
      registers_["%nctaid" + suffix] = Program::grid_size + axis;
    }
    registers_["%dynamic_smem_size"] = Program::shared_size;
    for (const Parameter& parameter : kernel.parameters) {
      registers_[parameter.name] = add_register(parameter.offset);
    }
  }

  Program decode() {
    std::vector<const Statement*> instructions;
    for (const Statement& statement : kernel_.body) {
      if (statement.back() == ":") {
        labels_[statement[0]] = instructions.size();
      } else if (statement[0] == ".reg") {
        declare(statement);
      } else if (statement[0] != ".pragma") {
        instructions.push_back(&statement);
      }
    }
    for (const Statement* statement : instructions) {
      program_.instructions.push_back(decode(*statement));
    }
    return std::move(program_);
  }

 private:
  [[noreturn]] static void give_up(const std::string& token) {
    throw Undecodable{"the interpreter does not know '" + token + "'"};
  }

  uint32_t add_register(uint64_t value) {
    program_.initial_registers.push_back(value);
    return program_.initial_registers.size() - 1;
  }

  // ".reg .b32 a, %r<3>"
  void declare(const Statement& statement) {
    constexpr uint64_t rubbish = 0xbaadf00ddeadbeef;
    for (size_t i = 2; i < statement.size(); i += 2) {
      if (i + 3 < statement.size() && statement[i + 1] == "<") {
        for (int n = std::min(std::atoi(statement[i + 2].c_str()), 1 << 16); n-- > 0;) {
          registers_[statement[i] + std::to_string(n)] = add_register(rubbish);
        }
        i += 3;
      } else {
        registers_[statement[i]] = add_register(rubbish);
      }
    }
  }

  static uint64_t number(const std::string& token, bool negative) {
    char* end = nullptr;
    const uint64_t value = std::strtoull(token.c_str(), &end, 0);
    if (end == token.c_str() || (*end != 0 && *end != 'U')) {
      give_up(token);
    }
    return negative ? -value : value;
  }

  uint32_t operand(const std::string& token, bool negative) {
    if (std::isdigit(token[0])) {
      return add_register(number(token, negative));
    }
    const auto found = registers_.find(token);
    if (found == registers_.end() || negative) {
      give_up(token);
    }
    return found->second;
  }

  // Returns how many operands it takes.
  static size_t decode_opcode(const std::string& opcode, Instruction& instruction) {
    std::string name;
    size_t lanes = 1;
    size_t further_operands = 0;
    for (size_t at = 0; at < opcode.size();) {
      const std::string part = opcode.substr(at, opcode.find('.', at) - at);
      at += part.size() + 1;
      if (part == "pred" || (part.size() > 1 && std::isdigit(part[1]) &&
                             (part[0] == 'b' || part[0] == 'u' || part[0] == 's'))) {
        const uint32_t bits = part == "pred" ? 1 : std::atoi(&part[1]);
        if (bits == 0 || bits > 64) {
          give_up(opcode);
        }
        instruction.type = {bits, part[0] == 's'};
        instruction.result = instruction.result.bits == 0 ? instruction.type : instruction.result;
      } else if (part == "v2" || part == "v4") {
        lanes = part[1] - '0';
      } else if (const Form* found = std::ranges::find(combinations, part, &Form::opcode);
                 name.starts_with("setp.") && found != std::end(combinations)) {
        instruction.combination = found->operation;
        further_operands = found->operands;
      } else if (std::ranges::count(neutral_modifiers, part) == 0) {
        name += (name.empty() ? "" : ".") + part;
      }
    }
    const Form* form = std::ranges::find(forms, name, &Form::opcode);
    if (form == std::end(forms) || (form->operands > 0 && instruction.type.bits == 0) ||
        (name.ends_with(".wide") && instruction.type.bits > 32)) {
      give_up(opcode);
    }
    instruction.operation = form->operation;
    instruction.outcomes = form->outcomes;
    instruction.high = name == "mul.hi";
    instruction.clamp = name.ends_with(".clamp");
    instruction.result.bits *= name.ends_with(".wide") ? 2 : 1;
    return form->operands * lanes + further_operands;
  }

  Instruction decode(const Statement& statement) {
    Instruction instruction;
    size_t at = 0;
    if (statement[0] == "@") {
      instruction.guard_value = statement[1] != "!";
      at = instruction.guard_value ? 2 : 3;
      instruction.guard = operand(statement[at - 1], false);
    }
    const std::string& opcode = statement[at++];
    size_t wanted = decode_opcode(opcode, instruction);
    if (instruction.operation == Operation::branch) {
      if (!labels_.contains(statement.back())) {
        give_up(statement.back());
      }
      instruction.offset = labels_[statement.back()];
      return instruction;
    }
    const bool is_move = instruction.operation == Operation::move;
    for (bool in_address = false; at < statement.size(); ++at) {
      const std::string& token = statement[at];
      const bool negative = statement[at - 1] == "-";
      if (token == "[" || token == "]") {
        in_address = token == "[";
      } else if (token == "{" && is_move) {
        instruction.operation = instruction.operands.empty() ? Operation::unpack : Operation::pack;
      } else if (token == "%globaltimer" && is_move) {
        instruction.operation = Operation::read_clock;
        wanted = 1;
      } else if (token == "," || token == "-" || token == "{" || token == "}" ||
                 (token == "+" && in_address)) {
        continue;
      } else if (!in_address) {
        instruction.operands.push_back(operand(token, negative));
      } else if (std::isdigit(token[0])) {
        instruction.offset += number(token, negative);
      } else {
        instruction.base = operand(token, negative);
      }
    }
    const bool splits =
        instruction.operation == Operation::pack || instruction.operation == Operation::unpack;
    if (splits ? instruction.operands.size() < 3 : instruction.operands.size() != wanted) {
      give_up(opcode);
    }
    return instruction;
  }

  const Kernel& kernel_;
  Program program_;
  std::map<std::string, uint32_t> registers_;
  std::map<std::string, size_t> labels_;
};

}  // namespace

Program decode(const Kernel& kernel) {
  if (!kernel.has_ptx) {
    throw Undecodable{"the double cannot run machine code"};
  }
  return Decoder(kernel).decode();
}

}  // namespace cuda_double
