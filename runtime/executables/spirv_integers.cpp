#include "executables/spirv_integers.hpp"

#include <algorithm>
#include <array>

namespace halyard::runtime::executables::spirv {
namespace {

// What a 32-bit value holds. Combining two values gives the later of their states.
enum class Held : uint8_t {
  either,     // a constant, or a value that a loop has not yet computed
  exact,      // a narrow integer with its sign extended
  unwrapped,  // a narrow integer in the low bits, with anything above them
  wrong,      // a narrow integer whose own top bits are wrong
  wide,       // anything else
};

uint32_t mask_of(uint32_t bits) { return (1U << bits) - 1; }

// The value whose sign the instruction extends, by shifting it left and back again, or 0.
uint32_t extended_value(const Module& module, const Instruction& shift) {
  const Instruction& left = module[shift[0]];
  const bool extends = shift.op == Op::shift_right_arithmetic && left.op == Op::shift_left &&
                       left[1] == shift[1] && module.constant(shift[1]) >= 16U;
  return extends ? left[0] : 0;
}

bool is_masked(const Module& module, const Instruction& value, uint32_t bits) {
  return value.op == Op::bitwise_and && module.constant(value[1]) == mask_of(bits);
}

// The last of these steps: load a word, shift it unless the element is the first, mask it, and
// extend its sign.
bool ends_narrow_load(const Module& module, const Instruction& instruction, uint32_t bits) {
  const Instruction& masked = module[extended_value(module, instruction)];
  const Instruction& word = module[masked[0]];
  return is_masked(module, masked, bits) &&
         (word.op == Op::shift_right_arithmetic ? module[word[0]] : word).op == Op::load;
}

// The compiler's remainder finds a sign by comparing a value with its magnitude, which is meant to
// have 32 bits.
bool tests_sign(const Module& module, const Instruction& comparison) {
  const Instruction& magnitude = module[comparison[1]];
  return comparison.op == Op::equal && magnitude.op == Op::ext_inst &&
         static_cast<Extended>(magnitude[1]) == Extended::signed_abs &&
         magnitude[2] == comparison[0];
}

class NarrowIntegers {
 public:
  NarrowIntegers(const Module& module, uint32_t bits) : module_(module), bits_(bits) {}

  bool are_misread() {
    // The second pass sees what each loop carries from one iteration to the next.
    for (int pass = 0; pass < 2; ++pass) {
      misread_ = false;
      for (const Instruction& each : module_.instructions()) {
        if (each.op == Op::store && module_.storage(each[0]) == Storage::function) {
          held_[each[0]] = held(each[1]);
        } else if (each.type != 0 && each.op != Op::constant && each.op != Op::variable) {
          const Held result = follow(each);
          held_[each.result] = result;
        }
      }
    }
    return misread_;
  }

 private:
  Held held(uint32_t id) const {
    const auto found = held_.find(id);
    return found != held_.end() ? found->second : Held::either;
  }

  // Operands of one instruction have one type. So beside a narrow operand, a masked one is a wide
  // value that has been truncated, without the extension of its sign.
  Held combined(std::span<const uint32_t> operands) const {
    Held all = Held::either;
    bool has_truncated = false;
    for (const uint32_t id : operands) {
      if (is_masked(module_, module_[id], bits_)) {
        has_truncated = true;
      } else if (module_[id].op != Op::label) {
        all = std::max(all, held(id));
      }
    }
    if (!has_truncated) {
      return all;
    }
    return all == Held::either ? Held::wide : std::max(all, Held::unwrapped);
  }

  static bool is_narrow(Held value) { return value != Held::either && value != Held::wide; }
  static Held at_least(Held value, Held least) {
    return is_narrow(value) ? std::max(value, least) : value;
  }

  // For an instruction that looks at all 32 bits of its operands.
  Held read_whole(Held value) {
    misread_ |= value == Held::unwrapped || value == Held::wrong;
    return value;
  }

  // For an instruction whose result depends on the width of its operand's type.
  Held read_width(Held value) {
    misread_ |= is_narrow(value);
    return Held::wide;
  }

  Held follow(const Instruction& each) {
    if (each.op >= Op::equal && each.op <= Op::signed_less_equal) {
      if (!tests_sign(module_, each)) {
        read_whole(combined(each.operands));
      }
      return Held::wide;
    }
    switch (each.op) {
      case Op::load:
        return module_.storage(each[0]) == Storage::function ? held(each[0]) : Held::wide;
      case Op::add:
      case Op::subtract:
      case Op::multiply:
      case Op::negate:
        return at_least(combined(each.operands), Held::unwrapped);
      case Op::shift_left:
        return at_least(held(each[0]), Held::unwrapped);
      case Op::shift_right_logical:
        return at_least(held(each[0]), Held::wrong);
      case Op::shift_right_arithmetic:
        return follow_arithmetic_shift(each);
      case Op::bitwise_and:
        // A mask ends the narrow value: the result is stored, or is a wide integer.
        if (const auto mask = module_.constant(each[1]); mask && *mask <= mask_of(bits_)) {
          misread_ |= held(each[0]) == Held::wrong && *mask > mask_of(bits_ - 1);
          return Held::wide;
        }
        [[fallthrough]];
      case Op::bitwise_or:
      case Op::bitwise_xor:
      case Op::bitwise_not:
      case Op::phi:
        return combined(each.operands);
      case Op::select:
        return combined(std::array{each[1], each[2]});
      case Op::signed_divide:
      case Op::signed_remainder:
      case Op::signed_modulo:
        return read_whole(combined(each.operands));
      case Op::convert_signed_to_float:
      case Op::convert_unsigned_to_float:
        read_whole(held(each[0]));
        return Held::wide;
      case Op::bit_count:
      case Op::bitcast:
        return read_width(held(each[0]));
      case Op::ext_inst:
        return follow_extended(static_cast<Extended>(each[1]), combined(value_operands(each)));
      default:
        return Held::wide;
    }
  }

  Held follow_arithmetic_shift(const Instruction& shift) {
    if (ends_narrow_load(module_, shift, bits_)) {
      return Held::exact;
    }
    if (const uint32_t value = extended_value(module_, shift); value != 0) {
      misread_ |= held(value) == Held::wrong && module_.constant(shift[1]) == 32 - bits_;
      return Held::wide;
    }
    return read_whole(held(shift[0]));
  }

  Held follow_extended(Extended instruction, Held operands) {
    switch (instruction) {
      case Extended::signed_abs:
        return at_least(read_whole(operands), Held::unwrapped);
      case Extended::unsigned_min:
      case Extended::signed_min:
      case Extended::unsigned_max:
      case Extended::signed_max:
      case Extended::unsigned_clamp:
      case Extended::signed_clamp:
        return read_whole(operands);
      case Extended::find_unsigned_msb:
        return read_width(operands);
    }
    return Held::wide;
  }

  const Module& module_;
  const uint32_t bits_;
  std::unordered_map<uint32_t, Held> held_;  // of values, and of the function's variables
  bool misread_ = false;
};

}  // namespace

bool loads_part_of_word(const Module& module, uint32_t bits) {
  return std::ranges::any_of(module.instructions(), [&](const Instruction& each) {
    return ends_narrow_load(module, each, bits);
  });
}

bool misreads_narrow_integers(const Module& module, uint32_t bits) {
  return NarrowIntegers(module, bits).are_misread();
}

}  // namespace halyard::runtime::executables::spirv
