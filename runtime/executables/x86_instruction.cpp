// Opcodes are as in the maps of Intel's Software Developer's Manual, volume 2, appendix A.
#include "executables/x86_instruction.hpp"

#include <algorithm>
#include <initializer_list>

namespace halyard::runtime::executables::x86 {
namespace {

using Decoded = std::optional<Instruction>;

constexpr Operand in_register(unsigned number) {
  return {Operand::Kind::in_register, static_cast<Register>(number)};
}

class Decoder {
 public:
  explicit Decoder(std::span<const std::byte> code) : code_(code) {}

  Decoded decode() && {
    read_opcode();
    Decoded instruction;
    if (map_ == 0 && !has_vex_) {
      instruction = opcode_ < 0x40 ? arithmetic() : one_byte();
    } else {
      instruction = is_vector() ? vector() : map_ == 1 ? two_bytes() : bit_manipulation();
    }
    if (!instruction || length_ > code_.size()) {
      return std::nullopt;
    }
    instruction->length = length_;
    return instruction;
  }

 private:
  uint8_t next() {
    return ++length_ <= code_.size() ? static_cast<uint8_t>(code_[length_ - 1]) : 0;
  }

  int64_t next_signed(unsigned size) {
    uint64_t bits = 0;
    for (unsigned i = 0; i < size; ++i) {
      bits |= uint64_t{next()} << (8 * i);
    }
    const unsigned unused = size == 0 ? 0 : 64 - 8 * size;
    return static_cast<int64_t>(bits << unused) >> unused;
  }

  bool is(std::initializer_list<int> opcodes) const {
    return std::ranges::count(opcodes, opcode_) > 0;
  }
  bool within(int first, int last) const { return opcode_ >= first && opcode_ <= last; }
  bool is_scalar() const { return prefix_ == 0xf2 || prefix_ == 0xf3; }
  unsigned full_immediate() const { return is_16_bit_ && !wide_ ? 2 : 4; }

  void read_opcode() {
    // 0x26, 0x2e, 0x36 and 0x3e are segments that mean nothing, and 0x64 is the thread's.
    for (opcode_ = next(); is({0x26, 0x2e, 0x36, 0x3e, 0x64, 0x66, 0xf0, 0xf2, 0xf3});
         opcode_ = next()) {
      is_16_bit_ |= opcode_ == 0x66;
      prefix_ = is({0xf2, 0xf3}) || (opcode_ == 0x66 && prefix_ == 0) ? opcode_ : prefix_;
    }
    if (within(0x40, 0x4f)) {
      wide_ = (opcode_ & 8) != 0;
      extensions_ = opcode_ & 7;
      opcode_ = next();
    }
    if (is({0x62, 0xc4, 0xc5})) {
      read_vex();
    } else if (opcode_ == 0x0f) {
      opcode_ = next();
      map_ = opcode_ == 0x38 ? 2 : opcode_ == 0x3a ? 3 : 1;
      opcode_ = map_ == 1 ? opcode_ : next();
    }
  }

  void read_vex() {
    has_vex_ = true;
    has_evex_ = opcode_ == 0x62;
    const bool is_short = opcode_ == 0xc5;
    const unsigned first = next();
    const unsigned second = is_short ? first & 0x7f : next();
    extensions_ = ~first >> 5 & (is_short ? 4 : 7);
    map_ = is_short ? 1 : first & (has_evex_ ? 0x0f : 0x1f);
    wide_ = (second & 0x80) != 0;
    extra_register_ = ~second >> 3 & 15;
    constexpr int prefixes[] = {0, 0x66, 0xf3, 0xf2};
    prefix_ = prefixes[second & 3];
    vector_size_ = (second & 4) != 0 ? 32 : 16;
    if (has_evex_) {
      const unsigned third = next();
      vector_size_ = 16U << (third >> 5 & 3);
      broadcasts_ = (third & 0x10) != 0;
      is_masked_ = (third & 7) != 0;
    }
    opcode_ = next();
  }

  // Reads the ModRM byte and its address. EVEX scales a one-byte displacement, and 0 is an unknown
  // scale.
  void read_operands(unsigned scale = 1, bool has_vector_index = false) {
    const unsigned byte = next();
    const unsigned mode = byte >> 6;
    group_ = byte >> 3 & 7;
    reg_ = in_register(group_ | (extensions_ & 4) << 1);
    unsigned base = byte & 7;
    if (mode == 3) {
      rm_ = in_register(base | (extensions_ & 1) << 3);
      return;
    }
    rm_.kind = Operand::Kind::in_memory;
    if (base == rsp) {
      const unsigned scaled = next();
      const unsigned index = (scaled >> 3 & 7) | (extensions_ & 2) << 2;
      rm_.index = has_vector_index ? vectors
                  : index == rsp   ? no_register
                                   : static_cast<Register>(index);
      base = scaled & 7;
    }
    const bool lacks_base = mode == 0 && base == rbp;
    rm_.base = lacks_base ? no_register : static_cast<Register>(base | (extensions_ & 1) << 3);
    rm_.displacement = next_signed(mode == 1 ? 1 : mode == 2 || lacks_base ? 4 : 0);
    if (mode == 1 && has_evex_) {
      rm_.displacement *= scale;
      rm_.is_exact = scale != 0;
    }
  }

  static Instruction clear(const Operand& target, uint32_t clobbered = 0) {
    return {.action = Action::move, .target = target, .clobbered = clobbered};
  }

  // A result of 32 bits is no pointer, and a narrower one leaves the rest of its register.
  Instruction integer(Action action, const Operand& target, const Operand& source, bool is_byte,
                      int64_t immediate = 0) const {
    if (wide_ && !is_byte) {
      return {action, target, source, immediate};
    }
    return is_byte || is_16_bit_ || target.kind == Operand::Kind::in_memory
               ? Instruction{Action::touch, target}
               : clear(target);
  }

  // `operation` counts add, or, adc, sbb, and, sub, xor and cmp.
  Instruction with_constant(unsigned operation, const Operand& target, bool is_byte,
                            unsigned size) {
    const int64_t constant = next_signed(is_byte ? 1 : size);
    if (operation == 7) {
      return {};
    }
    const Action action = operation == 0 || operation == 5 ? Action::add
                          : operation == 4                 ? Action::mask
                                                           : Action::combine;
    return integer(action, target, {}, is_byte, operation == 5 ? -constant : constant);
  }

  Decoded arithmetic() {
    const unsigned operation = opcode_ >> 3;
    const unsigned form = opcode_ & 7;
    const bool is_byte = form % 2 == 0;
    if (form >= 6) {
      return std::nullopt;
    }
    if (form >= 4) {
      return with_constant(operation, in_register(rax), is_byte, full_immediate());
    }
    read_operands();
    if (operation == 7) {
      return Instruction();
    }
    if (operation >= 5 && rm_.kind == reg_.kind && rm_.base == reg_.base) {
      return integer(Action::move, reg_, {}, is_byte);
    }
    return form < 2 ? integer(Action::combine, rm_, reg_, is_byte)
                    : integer(Action::combine, reg_, rm_, is_byte);
  }

  Decoded one_byte() {
    const Operand named = in_register((opcode_ & 7) | (extensions_ & 1) << 3);
    if (within(0x50, 0x5f)) {
      return Instruction{opcode_ < 0x58 ? Action::push : Action::pop, named, named};
    }
    if (is({0x68, 0x6a})) {
      return Instruction{.action = Action::push, .immediate = next_signed(opcode_ == 0x68 ? 4 : 1)};
    }
    if (within(0x70, 0x7f) || is({0xe8, 0xe9, 0xeb})) {
      const Action action = opcode_ < 0x80    ? Action::branch
                            : opcode_ == 0xe8 ? Action::call
                                              : Action::jump;
      return Instruction{.action = action, .immediate = next_signed(is({0xe8, 0xe9}) ? 4 : 1)};
    }
    if (within(0xb0, 0xbf)) {
      const bool is_byte = opcode_ < 0xb8;
      next_signed(is_byte ? 1 : wide_ ? 8 : full_immediate());
      return integer(Action::move, named, {}, is_byte);
    }
    if (is({0xa8, 0xa9})) {  // test
      next_signed(opcode_ == 0xa8 ? 1 : full_immediate());
      return Instruction();
    }
    if (is({0xa4, 0xa5, 0xaa, 0xab})) {  // movs and stos
      return Instruction{Action::touch, {Operand::Kind::in_memory, rdi, no_register, 0, false}};
    }
    if (opcode_ == 0x90 && named.base == rax) {
      return Instruction();
    }
    if (is({0x98, 0x99})) {  // extending the sign of rax
      return clear(in_register(opcode_ == 0x98 ? rax : rdx));
    }
    if (is({0xc3, 0xc9, 0xcc})) {
      return Instruction{opcode_ == 0xc3   ? Action::ret
                         : opcode_ == 0xc9 ? Action::leave
                                           : Action::trap};
    }
    read_operands();
    return one_byte_with_operands();
  }

  Decoded one_byte_with_operands() {
    const bool is_byte = opcode_ % 2 == 0;
    if (is({0x63, 0x69, 0x6b})) {  // movsxd and imul
      next_signed(opcode_ == 0x63 ? 0 : opcode_ == 0x6b ? 1 : full_immediate());
      return clear(reg_);
    }
    if (is({0x80, 0x81, 0x83})) {
      return with_constant(group_, rm_, is_byte, opcode_ == 0x83 ? 1 : full_immediate());
    }
    if (is({0x84, 0x85})) {  // test
      return Instruction();
    }
    if (is({0x86, 0x87})) {
      return Instruction{Action::exchange, rm_, reg_};
    }
    if (within(0x88, 0x8b)) {
      return opcode_ < 0x8a ? integer(Action::move, rm_, reg_, is_byte)
                            : integer(Action::move, reg_, rm_, is_byte);
    }
    if (opcode_ == 0x8d) {
      return integer(Action::load_address, reg_, rm_, false);
    }
    if (is({0xc0, 0xc1}) || within(0xd0, 0xd3)) {  // shifts
      next_signed(opcode_ < 0xd0 ? 1 : 0);
      return integer(Action::combine, rm_, {}, is_byte);
    }
    if (is({0xc6, 0xc7}) && group_ == 0) {
      next_signed(is_byte ? 1 : full_immediate());
      return integer(Action::move, rm_, {}, is_byte);
    }
    if (is({0xf6, 0xf7})) {  // test, not, neg, and then multiplications and divisions
      next_signed(group_ >= 2 ? 0 : is_byte ? 1 : full_immediate());
      if (group_ == 2 || group_ == 3) {
        return integer(Action::combine, rm_, {}, is_byte);
      }
      return group_ < 2 ? Instruction() : clear(in_register(rax), is_byte ? 0 : 1U << rdx);
    }
    if (is({0xfe, 0xff}) && group_ < 2) {
      return integer(Action::add, rm_, {}, is_byte, group_ == 0 ? 1 : -1);
    }
    if (opcode_ == 0xff && group_ == 6) {
      return Instruction{Action::push, {}, rm_};
    }
    return std::nullopt;
  }

  Decoded two_bytes() {
    if (opcode_ == 0x0b) {
      return Instruction{Action::trap};
    }
    if (within(0x80, 0x8f)) {
      return Instruction{.action = Action::branch, .immediate = next_signed(4)};
    }
    if (within(0xc8, 0xcf)) {  // bswap
      return clear(in_register((opcode_ & 7) | (extensions_ & 1) << 3));
    }
    read_operands();
    next_signed(is({0xa4, 0xac, 0xba}) ? 1 : 0);
    if (is({0x0d, 0xa3}) || within(0x18, 0x1f) || (opcode_ == 0xba && group_ == 4)) {
      return Instruction();  // prefetch, bt and nop
    }
    if (within(0x40, 0x4f)) {  // cmov
      return integer(Action::combine, reg_, rm_, false);
    }
    if (within(0x90, 0x9f) || is({0xa4, 0xa5, 0xab, 0xac, 0xad, 0xb3, 0xba, 0xbb})) {
      return Instruction{Action::touch, rm_};  // set, double shifts and changes of one bit
    }
    if (is({0xaf, 0xb6, 0xb7, 0xb8, 0xbc, 0xbd, 0xbe, 0xbf})) {
      return clear(reg_);  // imul, extensions and counts of bits
    }
    return std::nullopt;
  }

  Decoded bit_manipulation() {
    if (!has_vex_ || has_evex_ || map_ > 3) {
      return std::nullopt;
    }
    read_operands();
    next_signed(map_ == 3 ? 1 : 0);
    if (opcode_ == 0xf3) {  // blsr and its like
      return clear(in_register(extra_register_));
    }
    return clear(reg_, opcode_ == 0xf6 ? 1U << extra_register_ : 0);  // mulx has two results
  }

  bool is_vector() const {
    if (map_ == 2 || map_ == 3) {
      return opcode_ < 0xf0;
    }
    if (has_vex_) {
      return map_ == 1 || map_ == 5 || map_ == 6;
    }
    return within(0x10, 0x17) || within(0x28, 0x2f) || within(0x50, 0x7f) ||
           is({0xc2, 0xc4, 0xc5, 0xc6}) || within(0xd0, 0xfe);
  }

  // Whether the operand that may be memory is the target.
  bool vector_writes_rm() const {
    if (map_ == 2) {
      // Masked, compressing, scattering and narrowing stores.
      return is({0x2e, 0x2f, 0x63, 0x8a, 0x8b, 0x8e}) || within(0xa0, 0xa3) ||
             (has_evex_ && prefix_ == 0xf3 && within(0x10, 0x35) && (opcode_ & 15) <= 5);
    }
    if (map_ == 3) {
      return within(0x14, 0x17) || is({0x19, 0x1b, 0x1d, 0x39, 0x3b});  // extractions
    }
    return map_ != 6 && (is({0x11, 0x13, 0x17, 0x29, 0x2b, 0x7f, 0x91, 0xd6, 0xe7}) ||
                         (opcode_ == 0x7e && prefix_ != 0xf3));
  }

  // How many bytes it moves to or from a vector, if those may be pointers, and otherwise 0.
  uint32_t pointer_bytes() const {
    const bool one = (map_ == 1 && (is({0x12, 0x13, 0x16, 0x17, 0xd6}) ||
                                    (is({0x10, 0x11}) && prefix_ == 0xf2) ||
                                    (is({0x6e, 0x7e}) && (wide_ || prefix_ == 0xf3)))) ||
                     (map_ == 2 && (is({0x19, 0x59}) || (opcode_ == 0x7c && wide_))) ||
                     (map_ == 3 && is({0x16, 0x22}) && wide_);
    // Moves, interleaving, and sums of 64-bit integers.
    const bool all = map_ == 1 && (is({0x28, 0x29, 0x6c, 0x6d, 0x6f, 0x7f, 0xd4, 0xeb, 0xfb}) ||
                                   (is({0x10, 0x11}) && !is_scalar()));
    return one || (all && broadcasts_) ? 8 : all ? vector_size_ : 0;
  }

  Decoded vector() {
    if (map_ == 1 && opcode_ == 0x77) {  // vzeroupper
      return Instruction();
    }
    // These store with no operand to say where, or are for control registers and matrix tiles.
    if ((map_ == 1 && is({0xae, 0xf7})) || (map_ == 2 && is({0x49, 0x4b}))) {
      return std::nullopt;
    }
    const uint32_t width = pointer_bytes();
    read_operands(width, map_ == 2 && (within(0x90, 0x93) || within(0xa0, 0xa3)));
    const bool has_immediate =
        map_ == 3 || (map_ == 1 && (within(0x70, 0x73) || is({0xc2, 0xc4, 0xc5, 0xc6})));
    next_signed(has_immediate ? 1 : 0);

    if ((map_ == 1 || map_ == 5) &&
        (is({0x50, 0x93, 0xc5, 0xd7}) || (is({0x2c, 0x2d, 0x78, 0x79}) && is_scalar()))) {
      return clear(reg_);  // masks and conversions to integers
    }
    const bool rm_is_integer = map_ == 2   ? opcode_ == 0x7c
                               : map_ == 3 ? within(0x14, 0x17) || opcode_ == 0x22
                                           : opcode_ == 0x6e || (opcode_ == 0x7e && !is_scalar());
    if (rm_.kind == Operand::Kind::in_register && !rm_is_integer) {
      return Instruction();
    }
    if (!vector_writes_rm()) {
      return width == 0 ? Instruction()
                        : Instruction{Action::combine, in_register(vectors), rm_, 0, width};
    }
    if (width == 0 || is_masked_) {
      return rm_.kind == Operand::Kind::in_memory ? Instruction{Action::touch, rm_} : clear(rm_);
    }
    return Instruction{Action::move, rm_, in_register(vectors), 0, width};
  }

  std::span<const std::byte> code_;
  uint32_t length_ = 0;
  int opcode_ = 0;
  unsigned map_ = 0;
  int prefix_ = 0;           // the one that selects among vector instructions
  unsigned extensions_ = 0;  // the top bits of reg, the index and the base: 4, 2 and 1
  bool wide_ = false;
  bool is_16_bit_ = false;
  bool has_vex_ = false;  // or EVEX
  bool has_evex_ = false;
  bool broadcasts_ = false;
  bool is_masked_ = false;
  unsigned extra_register_ = 0;
  uint32_t vector_size_ = 16;
  unsigned group_ = 0;  // the reg field, where it extends the opcode
  Operand reg_;
  Operand rm_;
};

}  // namespace

std::optional<Instruction> decode(std::span<const std::byte> code) {
  return Decoder(code).decode();
}

}  // namespace halyard::runtime::executables::x86
