// The microkernels that treat each element of a matrix alone. They compute what the VM's
// instructions of the same names do.
#include "vm/arithmetic.hpp"
#include "vmvx/arrays.hpp"

namespace halyard::vmvx {
namespace {

namespace op = vm::operations;

template <class T>
T same(T value) {
  return value;
}

template <class T, auto function>
Status map_one(const vm::Buffer& source, int64_t offset, int64_t down, int64_t across,
               const vm::Buffer& target, int64_t target_offset, int64_t target_down,
               int64_t target_across, int64_t rows, int64_t columns) {
  HALYARD_ASSIGN(const auto in, Array<T>::input(source, offset, {{rows, down}, {columns, across}}));
  HALYARD_ASSIGN(const auto out, Array<T>::output(target, target_offset,
                                                  {{rows, target_down}, {columns, target_across}}));
  for (int64_t row = 0; row < rows && !out.empty(); ++row) {
    for (int64_t column = 0; column < columns; ++column) {
      out.set(row * target_down + column * target_across,
              function(in.get(row * down + column * across)));
    }
  }
  return {};
}

// The function gives a T, or a Result if it can fail.
template <class T, auto function>
Status map_two(const vm::Buffer& left, int64_t left_offset, int64_t left_down, int64_t left_across,
               const vm::Buffer& right, int64_t right_offset, int64_t right_down,
               int64_t right_across, const vm::Buffer& target, int64_t offset, int64_t down,
               int64_t across, int64_t rows, int64_t columns) {
  HALYARD_ASSIGN(const auto a,
                 Array<T>::input(left, left_offset, {{rows, left_down}, {columns, left_across}}));
  HALYARD_ASSIGN(const auto b, Array<T>::input(right, right_offset,
                                               {{rows, right_down}, {columns, right_across}}));
  HALYARD_ASSIGN(const auto out,
                 Array<T>::output(target, offset, {{rows, down}, {columns, across}}));
  for (int64_t row = 0; row < rows && !out.empty(); ++row) {
    for (int64_t column = 0; column < columns; ++column) {
      const auto result = function(a.get(row * left_down + column * left_across),
                                   b.get(row * right_down + column * right_across));
      if constexpr (std::is_same_v<decltype(result), const T>) {
        out.set(row * down + column * across, result);
      } else {
        HALYARD_TRY(result.status());
        out.set(row * down + column * across, *result);
      }
    }
  }
  return {};
}

Status fill_matrix(uint32_t value, const vm::Buffer& target, int64_t offset, int64_t down,
                   int64_t rows, int64_t columns) {
  HALYARD_ASSIGN(const auto out,
                 Array<uint32_t>::output(target, offset, {{rows, down}, {columns, 1}}));
  for (int64_t row = 0; row < rows && !out.empty(); ++row) {
    for (int64_t column = 0; column < columns; ++column) {
      out.set(row * down + column, value);
    }
  }
  return {};
}

template <class T, T (*function)(T)>
vm::Export unary(std::string_view name) {
  return vm::native<map_one<T, function>>(name, "0rIIIrIIIII_v");
}

template <class T, auto function>
vm::Export binary(std::string_view name) {
  return vm::native<map_two<T, function>>(name, "0rIIIrIIIrIIIII_v");
}

}  // namespace

std::vector<vm::Export> elementwise_exports() {
  return {
      vm::native<fill_matrix>("fill.2d.x32", "0irIIII_v"),
      unary<uint8_t, same>("copy.2d.x8"),
      unary<uint16_t, same>("copy.2d.x16"),
      unary<uint32_t, same>("copy.2d.x32"),
      unary<uint64_t, same>("copy.2d.x64"),

      unary<float, ::fabsf>("abs.2d.f32"),
      unary<float, ::ceilf>("ceil.2d.f32"),
      unary<float, ::expf>("exp.2d.f32"),
      unary<float, ::floorf>("floor.2d.f32"),
      unary<float, ::logf>("log.2d.f32"),
      unary<float, op::negate>("neg.2d.f32"),
      unary<float, op::reciprocal_root>("rsqrt.2d.f32"),
      binary<float, op::add<float>>("add.2d.f32"),
      binary<float, op::quotient<float>>("div.2d.f32"),
      binary<float, op::multiply<float>>("mul.2d.f32"),
      binary<float, op::subtract<float>>("sub.2d.f32"),

      unary<uint32_t, op::leading_zeros>("ctlz.2d.i32"),
      binary<uint32_t, op::add<uint32_t>>("add.2d.i32"),
      binary<uint32_t, op::bits_and<uint32_t>>("and.2d.i32"),
      binary<int32_t, op::divide<int32_t>>("divs.2d.i32"),
      binary<uint32_t, op::divide<uint32_t>>("divu.2d.i32"),
      binary<uint32_t, op::multiply<uint32_t>>("mul.2d.i32"),
      binary<uint32_t, op::bits_or<uint32_t>>("or.2d.i32"),
      binary<uint32_t, op::shift_left<uint32_t>>("shl.2d.i32"),
      binary<int32_t, op::shift_right<int32_t>>("shrs.2d.i32"),
      binary<uint32_t, op::shift_right<uint32_t>>("shru.2d.i32"),
      binary<uint32_t, op::subtract<uint32_t>>("sub.2d.i32"),
      binary<uint32_t, op::bits_xor<uint32_t>>("xor.2d.i32"),
  };
}

}  // namespace halyard::vmvx
