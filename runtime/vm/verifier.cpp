#include "vm/verifier.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <unordered_map>

#include "vm/control.hpp"
#include "vm/opcodes.hpp"
#include "vm/signature.hpp"

namespace halyard::vm {
namespace {

constexpr uint16_t ref_bit = 0x8000;
constexpr uint16_t move_bit = 0x4000;
constexpr uint32_t import_bit = 0x8000'0000;
// A handler ends by calling the next one. An optimiser makes that a jump, and this bounds the
// stack where none does.
constexpr int max_chain = 64;

// Decodes one function. After the first problem it reads only zeros, and its work is dropped.
class Translator {
 public:
  Translator(const Module& module, uint32_t function, bool traced)
      : module_(module),
        bytecode_(*module.bytecode),
        body_(bytecode_.functions[function]),
        traced_(traced),
        routine_{.function = function} {}

  Result<Routine> translate() && {
    size_frame();
    while (problem_.empty() && position_ < body_.code.size()) {
      start_ = position_;
      translate_next();
    }
    require(block_ended_ && !blocks_.empty(), "the function ends in the middle of a block");
    emit_last({.run = control::overrun});
    resolve_branches();
    if (problem_.empty()) {
      rotate_loops();
    }
    if (!problem_.empty()) {
      return Status(Code::invalid_argument,
                    fmt::format("the program is damaged at {}: {}",
                                describe_place(module_, routine_.function, start_), problem_));
    }
    return std::move(routine_);
  }

 private:
  struct Edge {
    uint32_t block = 0;
    std::vector<std::pair<Slot, Slot>> copies;
  };

  // A word of an instruction that is to hold the distance to a block.
  struct Branch {
    size_t instruction;
    size_t word;
    uint32_t block;
  };

  // Arguments arrive in the first registers of each bank, used or not.
  void size_frame() {
    for (const char kind : arguments_of(body_.signature)) {
      if (kind == 'r') {
        ++routine_.ref_count;
      } else {
        take_value_register(routine_.value_count, kind);
      }
    }
    routine_.ref_count = std::max<uint32_t>(routine_.ref_count, body_.ref_count);
    routine_.value_count = std::max<uint32_t>(routine_.value_count, body_.value_count);
    routine_.value_count += routine_.value_count % 2;
  }

  void translate_next() {
    auto number = read<uint8_t>();
    if (number == block_marker) {
      require(block_ended_, "a block starts before the last has ended");
      block_ended_ = false;
      blocks_[start_] = routine_.instructions.size();
      return;
    }
    require(!block_ended_, "an instruction is outside any block");
    const size_t set = number == f32_prefix ? 1 : number == f64_prefix ? 2 : 0;
    if (set != 0) {
      number = read<uint8_t>();
    }
    const auto& opcodes = opcode_table()[set];
    if (!require(number < opcodes.size() && opcodes[number].form != Form::unassigned,
                 "opcode {:#x} is unknown", number)) {
      return;
    }
    if (traced_) {
      emit({.run = control::trace, .words = {static_cast<uint32_t>(routine_.listings.size())}});
      routine_.listings.push_back({.opcode = opcodes[number].name});
    }
    const std::string_view name = opcodes[number].name;
    routine_.stores_refs |=
        name == "global.store.ref" || name == "global.store.indirect.ref" || name == "list.set.ref";
    block_ended_ = translate_opcode(opcodes[number]);
  }

  // Returns whether the instruction ends its block.
  bool translate_opcode(const Opcode& opcode) {
    switch (opcode.form) {
      case Form::unassigned:
      case Form::simple:
      case Form::fail:
        translate_simple(opcode);
        return opcode.form == Form::fail;
      case Form::call:
      case Form::variadic_call:
        translate_call(opcode.form == Form::variadic_call, false);
        return false;
      case Form::yieldable_call:
      case Form::variadic_yieldable_call:
        translate_call(opcode.form == Form::variadic_yieldable_call, true);
        return true;
      case Form::discard:
      case Form::note:
        translate_releases(opcode.form == Form::discard);
        return false;
      case Form::conditional_break:
        // With no debugger to stop in, it goes on to its block either way.
        operand('i');
        [[fallthrough]];
      case Form::branch:
        emit_edge(read_edge());
        return true;
      case Form::conditional_branch:
        translate_conditional_branch();
        return true;
      case Form::branch_table:
        translate_branch_table();
        return true;
      case Form::leave:
        emit_last({.run = control::leave,
                   .words = {0, keep(operands(results_of(body_.signature), "results"))}});
        return true;
    }
    return false;
  }

  void translate_simple(const Opcode& opcode) {
    Instruction instruction = {.run = opcode.run};
    auto next_register = instruction.registers.begin();
    std::vector<Slot> released;
    char kind = 0;
    for (const char letter : opcode.operands) {
      if (letter == field::cases) {
        std::vector<Slot> cases(read_count());
        for (Slot& slot : cases) {
          slot = operand(kind);
          if (slot.move) {
            released.push_back(slot);
          }
        }
        instruction.words[0] = keep(std::move(cases));
      } else if (!read_immediate(letter, instruction.words)) {
        kind = letter == field::movable ? 'r' : letter;
        const Slot slot = operand(kind);
        *next_register++ = slot.index;
        if (letter == field::movable && slot.move) {
          released.push_back(slot);
        }
      }
    }
    if (opcode.result != 0) {
      *next_register = result(opcode.result).index;
    }
    emit(instruction);
    for (const Slot slot : released) {
      if (opcode.result != 'r' || slot.index != *next_register) {
        emit({.run = control::release, .registers = {slot.index}});
      }
    }
  }

  // False if the letter stands for a register.
  bool read_immediate(char letter, std::array<uint32_t, 2>& words) {
    switch (letter) {
      case field::constant32:
      case field::constant64:
        words[0] = read<uint32_t>();
        words[1] = letter == field::constant64 ? read<uint32_t>() : 0;
        describe("{:#x}", uint64_t{words[1]} << 32 | words[0]);
        return true;
      case field::global32:
      case field::global64:
        words[0] = read<uint32_t>();
        require(uint64_t{words[0]} + (letter == field::global64 ? 8 : 4) <= bytecode_.global_bytes,
                "there is no global at byte {}", words[0]);
        describe("global[{}]", words[0]);
        return true;
      case field::global_ref:
        words[0] = read_index("global", bytecode_.global_refs);
        return true;
      case field::rodata:
        words[0] = read_index("constant", bytecode_.rodata.size());
        return true;
      case field::type:
        words[1] = read_index("type", bytecode_.type_names.size());
        return true;
      case field::import:
        words[0] = read<uint32_t>() ^ import_bit;
        import_signature(words[0]);
        return true;
      case field::text:
        words = read_text();
        return true;
      default:
        return false;
    }
  }

  // An import that blocks has finished when it returns, so no call ever has to be resumed.
  void translate_call(bool variadic, bool yieldable) {
    const auto callee = read<uint32_t>();
    const bool imported = (callee & import_bit) != 0;
    const uint32_t index = callee & ~import_bit;
    const std::string_view signature =
        imported ? import_signature(index) : function_signature(index);
    const uint32_t lists = keep(variadic ? variadic_operands(arguments_of(signature))
                                         : operands(arguments_of(signature), "arguments"));
    const uint32_t block = yieldable ? read_block() : 0;
    std::vector<Slot> results;
    if (has_count(results_of(signature).size(), "results")) {
      for (const char kind : results_of(signature)) {
        results.push_back(result(kind));
      }
    }
    keep(std::move(results));
    emit_last({.run = imported ? control::call_import : control::call, .words = {index, lists}});
    if (yieldable) {
      emit_edge({block});
    }
  }

  std::string_view import_signature(uint32_t index) {
    if (!require(index < module_.imports.size(), "there is no import {}", index)) {
      return "0v_v";
    }
    describe("@{}", module_.imports[index].name);
    return module_.imports[index].signature;
  }

  std::string_view function_signature(uint32_t index) {
    if (!require(index < bytecode_.functions.size(), "there is no function {}", index)) {
      return "0v_v";
    }
    describe("@{}", bytecode_.functions[index].name);
    return bytecode_.functions[index].signature;
  }

  std::vector<Slot> operands(std::string_view kinds, std::string_view what) {
    std::vector<Slot> slots;
    if (require(kinds.find('C') == std::string_view::npos,
                "a call lacks the sizes of its groups") &&
        has_count(kinds.size(), what)) {
      for (const char kind : kinds) {
        slots.push_back(operand(kind));
      }
    }
    return slots;
  }

  // Each parameter has a size, which for a group is its number of tuples.
  std::vector<Slot> variadic_operands(std::string_view kinds) {
    std::vector<uint16_t> sizes(read_count());
    std::ranges::generate(sizes, [&] { return read<uint16_t>(); });
    size_t left = read_count();
    std::vector<Slot> slots;
    for (const uint16_t size : sizes) {
      const bool repeated = kinds.starts_with('C');
      const std::string_view tuple =
          repeated ? kinds.substr(1, kinds.find('D') - 1) : kinds.substr(0, 1);
      const size_t count = tuple.size() * (repeated ? size : 1);
      if (!require(!tuple.empty() && count <= left, "a call's groups do not fit its arguments")) {
        return {};
      }
      if (repeated) {
        slots.push_back({.kind = Slot::count, .index = size});
      }
      for (size_t index = 0; index < count; ++index) {
        slots.push_back(operand(tuple[index % tuple.size()]));
      }
      left -= count;
      kinds.remove_prefix(tuple.size() + (repeated ? 2 : 0));
    }
    require(kinds.empty() && left == 0, "a call's groups do not fit its arguments");
    return slots;
  }

  // discard.refs drops all its references, and the debugging instructions those that they move.
  void translate_releases(bool all) {
    if (!all) {
      read_text();
    }
    for (size_t left = read_count(); left > 0; --left) {
      const auto bits = read<uint16_t>();
      const Slot slot = listed(decode(bits, all || (bits & ref_bit) != 0 ? 'r' : 'i'));
      if (all || slot.move) {
        emit({.run = control::release, .registers = {slot.index}});
      }
    }
  }

  void translate_conditional_branch() {
    const Slot condition = operand('i');
    const Edge taken = read_edge();
    const Edge other = read_edge();
    if (chain_ > 0) {
      chained_branches_.push_back(routine_.instructions.size());
    }
    const size_t branch = emit_last({.run = control::branch, .registers = {condition.index}});
    connect(branch, 0, taken);
    connect(branch, 1, other);
  }

  // A jump for each case follows the instruction, and then one for the default.
  void translate_branch_table() {
    const Slot selector = operand('i');
    Edge fallback = read_edge();
    std::vector<Edge> edges;
    for (size_t left = read<uint16_t>(); left > 0 && problem_.empty(); --left) {
      edges.push_back(read_edge());
    }
    const size_t table = emit_last({.run = control::branch_table,
                                    .registers = {selector.index},
                                    .words = {static_cast<uint32_t>(edges.size())}});
    edges.push_back(std::move(fallback));
    for (size_t index = 0; index < edges.size(); ++index) {
      emit_last({.run = control::jump});
    }
    for (size_t index = 0; index < edges.size(); ++index) {
      connect(table + 1 + index, 0, edges[index]);
    }
  }

  Edge read_edge() {
    Edge edge = {read_block()};
    for (size_t left = read_count(); left > 0; --left) {
      const auto bits = read<uint16_t>();
      const char kind = (bits & ref_bit) != 0 ? 'r' : 'i';
      const Slot from = decode(bits, kind);
      edge.copies.emplace_back(from, decode(read<uint16_t>(), kind));
    }
    return edge;
  }

  void connect(size_t instruction, size_t word, const Edge& edge) {
    if (edge.copies.empty()) {
      branches_.push_back({instruction, word, edge.block});
    } else {
      routine_.instructions[instruction].words[word] = routine_.instructions.size() - instruction;
      emit_edge(edge);
    }
  }

  void emit_edge(const Edge& edge) {
    for (size_t index = 0; index < edge.copies.size(); ++index) {
      const auto& [from, to] = edge.copies[index];
      Handler run = control::copy32;
      if (from.kind == 'r') {
        run = from.move ? control::move_ref : control::copy_ref;
      } else if (index + 1 < edge.copies.size() && are_halves(from, edge.copies[index + 1].first) &&
                 are_halves(to, edge.copies[index + 1].second)) {
        // A processor is slow to load 64 bits that were just stored in two parts.
        run = control::copy64;
        ++index;
      }
      emit({.run = run, .registers = {from.index, to.index}});
    }
    const size_t jump = emit_last({.run = control::jump});
    branches_.push_back({jump, 0, edge.block});
    if (blocks_.contains(edge.block)) {
      backward_jumps_.push_back(jump);
      emit_last({.run = control::overrun});  // room for rotate_loops
    }
  }

  static bool are_halves(Slot low, Slot high) {
    return high.kind != 'r' && low.index % 2 == 0 && high.index == low.index + 1;
  }

  void resolve_branches() {
    for (const Branch& branch : branches_) {
      if (!problem_.empty()) {
        return;
      }
      Instruction& instruction = routine_.instructions[branch.instruction];
      start_ = instruction.offset;
      if (const auto block = blocks_.find(branch.block);
          require(block != blocks_.end(), "no block starts at {:#x}", branch.block)) {
        instruction.words[branch.word] = block->second - branch.instruction;
      }
    }
  }

  // A loop ends with a jump back to its test. A copy of the test saves that jump in every round.
  void rotate_loops() {
    std::vector<Instruction>& code = routine_.instructions;
    for (const uint32_t jump : backward_jumps_) {
      const uint32_t distance = code[jump].words[0];
      const uint32_t test = jump + distance;
      if (std::ranges::binary_search(chained_branches_, test + 1)) {
        code[jump] = code[test];
        code[jump + 1] = code[test + 1];
        for (uint32_t& word : code[jump + 1].words) {
          word += distance;
        }
      }
    }
  }

  // For a handler that goes on to the next instruction by itself.
  void emit(Instruction instruction) {
    if (chain_ == max_chain) {
      emit_last({.run = control::jump, .words = {1}});
    }
    ++chain_;
    instruction.offset = start_;
    routine_.instructions.push_back(instruction);
  }

  // For one that returns to the interpreter's loop.
  size_t emit_last(Instruction instruction) {
    chain_ = 0;
    instruction.offset = start_;
    routine_.instructions.push_back(instruction);
    return routine_.instructions.size() - 1;
  }

  uint32_t keep(std::vector<Slot> slots) {
    routine_.lists.push_back(std::move(slots));
    return routine_.lists.size() - 1;
  }

  Slot operand(char kind) { return listed(decode(read<uint16_t>(), kind)); }

  Slot result(char kind) {
    const Slot slot = decode(read<uint16_t>(), kind);
    if (traced_) {
      routine_.listings.back().results.push_back(slot);
    }
    return slot;
  }

  Slot decode(uint16_t bits, char kind) {
    require(((bits & ref_bit) != 0) == (kind == 'r'), "a register cannot hold the {} it is given",
            kind_name(kind));
    if (kind == 'r') {
      const uint16_t index = bits % move_bit;
      require(index < routine_.ref_count, "there is no register r{}", index);
      return {kind, (bits & move_bit) != 0, index};
    }
    require(bits < routine_.value_count, "there is no register i{}", bits);
    require(!is_wide(kind) || bits % 2 == 0, "a 64-bit value is in the odd register i{}", bits);
    return {kind, false, bits};
  }

  template <class T>
  T read() {
    T value = 0;
    if (has_bytes(sizeof(T))) {
      std::memcpy(&value, body_.code.data() + position_, sizeof(T));
      position_ += sizeof(T);
    }
    return value;
  }

  bool has_bytes(size_t count) {
    return require(position_ + count <= body_.code.size(), "an instruction is cut short");
  }

  // Of a list, whose entries take two bytes or more.
  size_t read_count() {
    position_ += position_ % 2;
    const size_t count = read<uint16_t>();
    return has_bytes(2 * count) ? count : 0;
  }

  bool has_count(size_t wanted, std::string_view what) {
    const size_t count = read_count();
    return require(count == wanted, "there are {} {} where the signature has {}", count, what,
                   wanted);
  }

  uint32_t read_index(std::string_view what, size_t count) {
    const auto index = read<uint32_t>();
    require(index < count, "there is no {} {}", what, index);
    describe("{}[{}]", what, index);
    return index;
  }

  uint32_t read_block() {
    const auto block = read<uint32_t>();
    describe("^{:#x}", block);
    return block;
  }

  // Its offset and size.
  std::array<uint32_t, 2> read_text() {
    const std::array<uint32_t, 2> text = {position_ + 2, read<uint16_t>()};
    if (has_bytes(text[1])) {
      describe(
          "\"{}\"",
          std::string_view(reinterpret_cast<const char*>(body_.code.data()) + position_, text[1]));
      position_ += text[1];
    }
    return text;
  }

  Slot listed(Slot slot) {
    if (traced_) {
      routine_.listings.back().operands.push_back({.slot = slot});
    }
    return slot;
  }

  template <class... T>
  void describe(fmt::format_string<const T&...> format, const T&... values) {
    if (traced_) {
      routine_.listings.back().operands.push_back({.text = fmt::format(format, values...)});
    }
  }

  // False from the first problem on.
  template <class... T>
  bool require(bool sound, fmt::format_string<const T&...> problem, const T&... values) {
    if (!sound) [[unlikely]] {
      report(problem, fmt::make_format_args(values...));
    }
    return sound && problem_.empty();
  }

  [[gnu::cold]] void report(fmt::string_view problem, fmt::format_args values) {
    if (problem_.empty()) {
      problem_ = fmt::vformat(problem, values);
    }
  }

  const Module& module_;
  const Bytecode& bytecode_;
  const FunctionBody& body_;
  bool traced_;
  Routine routine_;
  uint32_t position_ = 0;
  uint32_t start_ = 0;  // Of the current instruction.
  bool block_ended_ = true;
  int chain_ = 0;
  std::unordered_map<uint32_t, size_t> blocks_;  // From their offsets to their first instructions.
  std::vector<Branch> branches_;
  std::vector<uint32_t> backward_jumps_;
  std::vector<uint32_t> chained_branches_;  // those that the instruction before them goes on to
  std::string problem_;
};

}  // namespace

Result<std::vector<Routine>> verify_and_translate(const Module& module, bool traced) {
  std::vector<Routine> routines(module.bytecode->functions.size());
  for (uint32_t function = 0; function < routines.size(); ++function) {
    HALYARD_ASSIGN(routines[function], Translator(module, function, traced).translate());
  }
  return routines;
}

std::string describe_place(const Module& module, uint32_t function, uint32_t offset) {
  const std::string& name = module.bytecode->functions[function].name;
  return name.empty() ? fmt::format("{}.<function {}>+{:#x}", module.name, function, offset)
                      : fmt::format("{}.{}+{:#x}", module.name, name, offset);
}

}  // namespace halyard::vm
