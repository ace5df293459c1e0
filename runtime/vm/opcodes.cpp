#include "vm/opcodes.hpp"

#include <unordered_map>

#include "vm/arithmetic.hpp"
#include "vm/handler.hpp"
#include "vm/storage.hpp"

namespace halyard::vm {
namespace {

using namespace operations;

// Adds to one of the table's sets. A "#" in a name stands for `type`.
struct Set {
  OpcodeTable::value_type& opcodes;
  std::string_view type;

  template <auto function>
  void define(size_t number, const char* name, Form form = Form::simple) const {
    using Made = Operation<function>;
    define(number, name, form, Made::run, Made::operands.data(), Made::result);
  }

  // An operation with a number for 32 bits and another for 64.
  template <auto function>
  void define(size_t narrow, size_t wide, const char* name) const {
    define<function>(type.ends_with("64") ? wide : narrow, name);
  }

  [[gnu::noinline]] void define(size_t number, const char* name, Form form, Handler run = nullptr,
                                const char* operands = "", char result = 0) const {
    Opcode& opcode = opcodes.at(number);
    opcode = {name, form, run, operands, result};
    if (const size_t mark = opcode.name.find('#'); mark != std::string::npos) {
      opcode.name.replace(mark, 1, type);
    }
  }
};

template <class U>
void define_integers(const Set& set) {
  using S = std::make_signed_t<U>;
  set.define<load_global<S>>(0, 4, "global.load.#");
  set.define<store_global<S>>(1, 5, "global.store.#");
  set.define<load_global_at<S>>(2, 6, "global.load.indirect.#");
  set.define<store_global_at<S>>(3, 7, "global.store.indirect.#");
  set.define<zero<S>>(12, 14, "const.#.zero");
  set.define<constant<S>>(13, 15, "const.#");
  set.define<get_number<S>>(22, 24, "list.get.#");
  set.define<set_number<S>>(23, 25, "list.set.#");
  set.define<operations::select<S>>(28, 29, "select.#");
  set.define<choose<S>>(31, 32, "switch.#");
  set.define<add<U>>(34, 42, "add.#");
  set.define<subtract<U>>(35, 43, "sub.#");
  set.define<multiply<U>>(36, 44, "mul.#");
  set.define<divide<S>>(37, 45, "div.#.s");
  set.define<divide<U>>(38, 46, "div.#.u");
  set.define<operations::remainder<S>>(39, 47, "rem.#.s");
  set.define<operations::remainder<U>>(40, 48, "rem.#.u");
  set.define<multiply_add<U>>(41, 49, "fma.#");
  set.define<complement<U>>(50, 54, "not.#");
  set.define<bits_and<U>>(51, 55, "and.#");
  set.define<bits_or<U>>(52, 56, "or.#");
  set.define<bits_xor<U>>(53, 57, "xor.#");
  set.define<shift_left<U>>(58, 61, "shl.#");
  set.define<shift_right<S>>(59, 62, "shr.#.s");
  set.define<shift_right<U>>(60, 63, "shr.#.u");
  set.define<equal<U>>(73, 78, "cmp.eq.#");
  set.define<unequal<U>>(74, 79, "cmp.ne.#");
  set.define<less<S>>(75, 80, "cmp.lt.#.s");
  set.define<less<U>>(76, 81, "cmp.lt.#.u");
  set.define<nonzero<U>>(77, 82, "cmp.nz.#");
  set.define<load_element<S>>(102, 103, "buffer.load.#");
  set.define<store_element<S>>(106, 107, "buffer.store.#");
  set.define<fill_elements<S>>(115, 116, "buffer.fill.#");
  set.define<leading_zeros<U>>(117, 118, "ctlz.#");
  set.define<magnitude<U>>(119, 120, "abs.#");
  set.define<minimum<S>>(122, 126, "min.#.s");
  set.define<minimum<U>>(123, 127, "min.#.u");
  set.define<maximum<S>>(124, 128, "max.#.s");
  set.define<maximum<U>>(125, 129, "max.#.u");
}

void define_integer_widths(const Set& set) {
  set.define<low_bits<uint8_t>>(64, "trunc.i32.i8");
  set.define<low_bits<uint16_t>>(65, "trunc.i32.i16");
  set.define<convert<uint32_t, uint64_t>>(66, "trunc.i64.i32");
  set.define<low_bits<int8_t>>(67, "ext.i8.i32.s");
  set.define<low_bits<uint8_t>>(68, "ext.i8.i32.u");
  set.define<low_bits<int16_t>>(69, "ext.i16.i32.s");
  set.define<low_bits<uint16_t>>(70, "ext.i16.i32.u");
  set.define<convert<int64_t, int32_t>>(71, "ext.i32.i64.s");
  set.define<convert<uint64_t, uint32_t>>(72, "ext.i32.i64.u");
  set.define<load_element<uint8_t, int32_t>>(98, "buffer.load.i8.u");
  set.define<load_element<int8_t, int32_t>>(99, "buffer.load.i8.s");
  set.define<load_element<uint16_t, int32_t>>(100, "buffer.load.i16.u");
  set.define<load_element<int16_t, int32_t>>(101, "buffer.load.i16.s");
  set.define<store_element<uint8_t, int32_t>>(104, "buffer.store.i8");
  set.define<store_element<uint16_t, int32_t>>(105, "buffer.store.i16");
  set.define<fill_elements<uint8_t, int32_t>>(113, "buffer.fill.i8");
  set.define<fill_elements<uint16_t, int32_t>>(114, "buffer.fill.i16");
}

void define_references(const Set& set) {
  set.define<load_global_ref>(8, "global.load.ref");
  set.define<store_global_ref>(9, "global.store.ref");
  set.define<load_global_ref_at>(10, "global.load.indirect.ref");
  set.define<store_global_ref_at>(11, "global.store.indirect.ref");
  set.define<null_ref>(16, "const.ref.zero");
  set.define<rodata>(17, "const.ref.rodata");
  set.define<allocate_list>(18, "list.alloc");
  set.define<reserve_list>(19, "list.reserve");
  set.define<list_size>(20, "list.size");
  set.define<resize_list>(21, "list.resize");
  set.define<get_ref>(26, "list.get.ref");
  set.define<set_ref>(27, "list.set.ref");
  set.define<select_ref>(30, "select.ref");
  set.define<choose_ref>(33, "switch.ref");
  set.define<equal<Object*>>(83, "cmp.eq.ref");
  set.define<unequal<Object*>>(84, "cmp.ne.ref");
  set.define<nonzero<Object*>>(85, "cmp.nz.ref");
  set.define<allocate_buffer>(108, "buffer.alloc");
  set.define<clone_buffer>(109, "buffer.clone");
  set.define<buffer_size>(110, "buffer.length");
  set.define<copy_bytes>(111, "buffer.copy");
  set.define<compare_bytes>(112, "buffer.compare");
  set.define<cast_ref>(130, "cast.any.ref");
  set.define<hash_bytes>(132, "buffer.hash");
  set.define(133, "discard.refs", Form::discard);
  set.define<assign_ref>(134, "assign.ref");
}

void define_control(const Set& set) {
  set.define(86, "br", Form::branch);
  set.define(87, "cond_br", Form::conditional_branch);
  set.define(88, "call", Form::call);
  set.define(89, "call.variadic", Form::variadic_call);
  set.define(90, "return", Form::leave);
  set.define<fail>(91, "fail", Form::fail);
  set.define<is_resolved>(92, "import.resolved");
  set.define(93, "yield", Form::branch);
  set.define(94, "trace", Form::note);
  set.define(95, "print", Form::note);
  set.define(96, "cond_break", Form::conditional_break);
  set.define(97, "break", Form::branch);
  set.define(131, "br_table", Form::branch_table);
  set.define(135, "call.yieldable", Form::yieldable_call);
  set.define(136, "call.variadic.yieldable", Form::variadic_yieldable_call);
}

template <class T>
void define_floats(const Set& set) {
  set.define<load_global<T>>(0, "global.load.#");
  set.define<store_global<T>>(1, "global.store.#");
  set.define<load_global_at<T>>(2, "global.load.indirect.#");
  set.define<store_global_at<T>>(3, "global.store.indirect.#");
  set.define<zero<T>>(4, "const.#.zero");
  set.define<constant<T>>(5, "const.#");
  set.define<get_number<T>>(6, "list.get.#");
  set.define<set_number<T>>(7, "list.set.#");
  set.define<operations::select<T>>(8, "select.#");
  set.define<choose<T>>(9, "switch.#");
  set.define<add<T>>(10, "add.#");
  set.define<subtract<T>>(11, "sub.#");
  set.define<multiply<T>>(12, "mul.#");
  set.define<quotient<T>>(13, "div.#");
  set.define<binary<T, std::fmod>>(14, "rem.#");
  set.define<multiply_add<T>>(15, "fma.#");
  set.define<unary<T, std::fabs>>(16, "abs.#");
  set.define<negate<T>>(17, "neg.#");
  set.define<unary<T, std::ceil>>(18, "ceil.#");
  set.define<unary<T, std::floor>>(19, "floor.#");
  set.define<convert<T, int32_t>>(20, 22, "cast.si32.#");
  set.define<convert<T, uint32_t>>(21, 23, "cast.ui32.#");
  set.define<to_integer<int32_t, T>>(22, 24, "cast.#.si32");
  set.define<to_integer<uint32_t, T>>(23, 25, "cast.#.ui32");
  set.define<unary<T, std::atan>>(26, 32, "atan.#");
  set.define<binary<T, std::atan2>>(27, 33, "atan2.#");
  set.define<unary<T, std::cos>>(28, 34, "cos.#");
  set.define<unary<T, std::sin>>(29, 35, "sin.#");
  set.define<unary<T, std::exp>>(30, 36, "exp.#");
  set.define<unary<T, std::exp2>>(31, 37, "exp2.#");
  set.define<unary<T, std::expm1>>(32, 38, "expm1.#");
  set.define<unary<T, std::log>>(33, 39, "log.#");
  set.define<unary<T, std::log10>>(34, 40, "log10.#");
  set.define<unary<T, std::log1p>>(35, 41, "log1p.#");
  set.define<unary<T, std::log2>>(36, 42, "log2.#");
  set.define<binary<T, std::pow>>(37, 43, "pow.#");
  set.define<reciprocal_root<T>>(38, 44, "rsqrt.#");
  set.define<unary<T, std::sqrt>>(39, 45, "sqrt.#");
  set.define<unary<T, std::tanh>>(40, 46, "tanh.#");
  set.define<unary<T, std::erf>>(41, 47, "erf.#");
  set.define<equal<T>>(42, 48, "cmp.eq.#.o");
  set.define<unordered_or<T, equal<T>>>(43, 49, "cmp.eq.#.u");
  set.define<less_or_greater<T>>(44, 50, "cmp.ne.#.o");
  set.define<unequal<T>>(45, 51, "cmp.ne.#.u");
  set.define<less<T>>(46, 52, "cmp.lt.#.o");
  set.define<unordered_or<T, less<T>>>(47, 53, "cmp.lt.#.u");
  set.define<at_most<T>>(48, 54, "cmp.lte.#.o");
  set.define<unordered_or<T, at_most<T>>>(49, 55, "cmp.lte.#.u");
  set.define<is_nan<T>>(50, 56, "cmp.nan.#");
  set.define<load_element<T>>(51, 57, "buffer.load.#");
  set.define<store_element<T>>(52, 58, "buffer.store.#");
  set.define<fill_elements<T>>(53, 59, "buffer.fill.#");
  set.define<unary<T, std::round>>(54, 60, "round.#");
  set.define<minimum<T>>(55, 61, "min.#");
  set.define<maximum<T>>(56, 62, "max.#");
  set.define<unary<T, std::nearbyint>>(57, 63, "round.#.even");
  set.define<to_integer<int64_t, T>>(58, 28, "cast.#.si64");
  set.define<to_integer<uint64_t, T>>(59, 29, "cast.#.ui64");
  set.define<convert<T, int64_t>>(60, 26, "cast.si64.#");
  set.define<convert<T, uint64_t>>(61, 27, "cast.ui64.#");
}

void define_float_widths(const Set& narrow, const Set& wide) {
  narrow.define<reinterpret<float, uint32_t>>(24, "bitcast.i32.f32");
  narrow.define<reinterpret<uint32_t, float>>(25, "bitcast.f32.i32");
  wide.define<convert<float, double>>(20, "trunc.f64.f32");
  wide.define<convert<double, float>>(21, "ext.f32.f64");
  wide.define<reinterpret<double, uint64_t>>(30, "bitcast.i64.f64");
  wide.define<reinterpret<uint64_t, double>>(31, "bitcast.f64.i64");
}

}  // namespace

const OpcodeTable& opcode_table() {
  // Never destroyed, so that a context may outlive main.
  static const OpcodeTable* const table = [] {
    auto& sets = *new OpcodeTable;
    define_integers<uint32_t>({sets[0], "i32"});
    define_integers<uint64_t>({sets[0], "i64"});
    define_integer_widths({sets[0]});
    define_references({sets[0]});
    define_control({sets[0]});
    define_floats<float>({sets[1], "f32"});
    define_floats<double>({sets[2], "f64"});
    define_float_widths({sets[1]}, {sets[2]});
    return &sets;
  }();
  return *table;
}

const Opcode* opcode_of(const Instruction& instruction) {
  // Never destroyed, so that a context may outlive main.
  static const auto* const by_handler = [] {
    auto* map = new std::unordered_map<Handler, const Opcode*>;
    for (const auto& set : opcode_table()) {
      for (const Opcode& opcode : set) {
        map->emplace(opcode.run, &opcode);
      }
    }
    return map;
  }();
  const auto found = by_handler->find(instruction.run);
  return found == by_handler->end() ? nullptr : found->second;
}

}  // namespace halyard::vm
