// The microkernels for matrices that are stored as a grid of dense tiles.
#include "support/text.hpp"
#include "vmvx/arrays.hpp"

namespace halyard::vmvx {
namespace {

// The low byte of each function's flags is a type, or for tile sizes an operand.
constexpr uint32_t low_byte = 0xff;

// The stride of whatever lies outside two dense axes.
Result<int64_t> area(int64_t rows, int64_t columns) {
  int64_t product = 0;
  if (rows < 0 || columns < 0 || __builtin_mul_overflow(rows, columns, &product)) {
    return invalid("{} by {} is not a possible size", rows, columns);
  }
  return product;
}

// A grid of tiles, whose axes are in the order in which they are stored.
struct Tiled {
  const vm::Buffer& buffer;
  int64_t offset;
  Axis outer_rows, outer_columns, rows, columns;

  template <class T>
  Result<Array<T>> locate(bool to_write) const {
    const Axes axes = {outer_rows, outer_columns, rows, columns};
    return to_write ? Array<T>::output(buffer, offset, axes)
                    : Array<T>::input(buffer, offset, axes);
  }
  int64_t tile(int64_t row, int64_t column) const {
    return row * outer_rows.stride + column * outer_columns.stride;
  }
};

// Integers are summed unsigned, so that they wrap.
template <class In, class Out>
Status multiply_tiles(const Tiled& left, const Tiled& right, const Tiled& target, bool accumulate) {
  HALYARD_ASSIGN(const auto a, left.locate<In>(false));
  HALYARD_ASSIGN(const auto b, right.locate<In>(false));
  HALYARD_ASSIGN(const auto out, target.locate<Out>(true));
  if (out.empty()) {
    return {};
  }
  const int64_t depth = left.columns.size;
  const int64_t steps = a.empty() ? 0 : left.outer_columns.size;
  const auto add_products = [&](Out sum, int64_t i, int64_t j, int64_t row, int64_t column) {
    for (int64_t step = 0; step < steps; ++step) {
      const int64_t from_a = left.tile(i, step) + row * depth;
      const int64_t from_b = right.tile(j, step) + column * depth;
      for (int64_t k = 0; k < depth; ++k) {
        sum += static_cast<Out>(a.get(from_a + k) * b.get(from_b + k));
      }
    }
    return sum;
  };
  for (int64_t i = 0; i < target.outer_rows.size; ++i) {
    for (int64_t j = 0; j < target.outer_columns.size; ++j) {
      int64_t at = target.tile(i, j);
      for (int64_t row = 0; row < target.rows.size; ++row) {
        for (int64_t column = 0; column < target.columns.size; ++column, ++at) {
          out.set(at, add_products(accumulate ? out.get(at) : Out{}, i, j, row, column));
        }
      }
    }
  }
  return {};
}

// The left matrix times the transpose of the right one. They have m by k and n by k tiles.
Status mmt4d(const vm::Buffer& left, int64_t left_offset, int64_t left_down,
             const vm::Buffer& right, int64_t right_offset, int64_t right_down,
             const vm::Buffer& target, int64_t offset, int64_t down, int64_t m, int64_t n,
             int64_t k, int32_t tile_m, int32_t tile_n, int32_t tile_k, uint32_t flags) {
  const auto dense = [](const vm::Buffer& buffer, int64_t first, Axis outer_rows,
                        int64_t outer_columns, int64_t rows, int64_t columns) {
    return Tiled{buffer,          first,       outer_rows, {outer_columns, rows * columns},
                 {rows, columns}, {columns, 1}};
  };
  const Tiled a = dense(left, left_offset, {m, left_down}, k, tile_m, tile_k);
  const Tiled b = dense(right, right_offset, {n, right_down}, k, tile_n, tile_k);
  const Tiled out = dense(target, offset, {m, down}, n, tile_m, tile_n);
  const bool accumulate = (flags & 0x100) != 0;
  switch (flags & low_byte) {
    case 1:
      return multiply_tiles<float, float>(a, b, out, accumulate);
    case 2:
      return multiply_tiles<int8_t, uint32_t>(a, b, out, accumulate);
    default:
      return {Code::unsupported,
              fmt::format("the microkernel multiplies only f32 or i8, not type {}; compile without "
                          "--iree-vmvx-enable-microkernels",
                          flags & low_byte)};
  }
}

struct Plain {
  const vm::Buffer& buffer;
  int64_t offset;
  Axis rows, columns;
};

// With a padding it fills the tiles, and with none the plain matrix.
template <class T>
Status move_elements(const Plain& plain, const Tiled& tiled, std::optional<uint64_t> padding) {
  const auto locate = padding ? Array<T>::input : Array<T>::output;
  HALYARD_ASSIGN(const auto matrix,
                 locate(plain.buffer, plain.offset, {plain.rows, plain.columns}));
  HALYARD_ASSIGN(const auto tiles, tiled.locate<T>(padding.has_value()));
  HALYARD_ASSIGN(const int64_t rows, area(tiled.outer_rows.size, tiled.rows.size));
  HALYARD_ASSIGN(const int64_t columns, area(tiled.outer_columns.size, tiled.columns.size));
  if (rows < plain.rows.size || columns < plain.columns.size) {
    return invalid("tiles that cover {} by {} elements cannot hold a matrix of {} by {}", rows,
                   columns, plain.rows.size, plain.columns.size);
  }
  for (int64_t row = 0; row < rows && !tiles.empty(); ++row) {
    const int64_t outer_row = row / tiled.rows.size;
    const int64_t in_tile = row % tiled.rows.size * tiled.rows.stride;
    for (int64_t outer = 0, column = 0; outer < tiled.outer_columns.size; ++outer) {
      for (int64_t inner = 0; inner < tiled.columns.size; ++inner, ++column) {
        const int64_t there = tiled.tile(outer_row, outer) + in_tile + inner * tiled.columns.stride;
        if (row >= plain.rows.size || column >= plain.columns.size) {
          if (padding) {
            tiles.set(there, static_cast<T>(*padding));
          }
        } else if (const int64_t here = row * plain.rows.stride + column * plain.columns.stride;
                   padding) {
          tiles.set(there, matrix.get(here));
        } else {
          matrix.set(here, tiles.get(there));
        }
      }
    }
  }
  return {};
}

Status change_layout(const Plain& plain, Tiled tiled, std::optional<uint64_t> padding,
                     uint32_t flags) {
  if ((flags & 0x100) != 0) {
    std::swap(tiled.rows, tiled.columns);
  }
  if ((flags & 0x200) != 0) {
    std::swap(tiled.outer_rows, tiled.outer_columns);
  }
  enum : uint32_t { f32 = 1, i8, i32, f16, bf16 };
  switch (flags & low_byte) {
    case i8:
      return move_elements<uint8_t>(plain, tiled, padding);
    case f16:
    case bf16:
      return move_elements<uint16_t>(plain, tiled, padding);
    case f32:
    case i32:
      return move_elements<uint32_t>(plain, tiled, padding);
    default:
      return {Code::unsupported, fmt::format("the element type {} is unknown", flags & low_byte)};
  }
}

Status pack(const vm::Buffer& source, int64_t offset, int64_t down, int64_t across,
            const vm::Buffer& target, int64_t first_tile, int64_t tile_down, int64_t tile_across,
            int64_t rows, int64_t columns, int64_t outer_rows, int64_t outer_columns,
            int64_t height, int64_t width, uint64_t padding, uint32_t flags) {
  return change_layout({source, offset, {rows, down}, {columns, across}},
                       {target,
                        first_tile,
                        {outer_rows, tile_down},
                        {outer_columns, tile_across},
                        {height, width},
                        {width, 1}},
                       padding, flags);
}

Status unpack(const vm::Buffer& source, int64_t first_tile, int64_t tile_down, int64_t tile_across,
              const vm::Buffer& target, int64_t offset, int64_t down, int64_t across,
              int64_t outer_rows, int64_t outer_columns, int64_t height, int64_t width,
              int64_t rows, int64_t columns, uint32_t flags) {
  return change_layout({target, offset, {rows, down}, {columns, across}},
                       {source,
                        first_tile,
                        {outer_rows, tile_down},
                        {outer_columns, tile_across},
                        {height, width},
                        {width, 1}},
                       std::nullopt, flags);
}

// One shape of tile serves every size and type of product.
Result<std::tuple<int64_t, int64_t>> tile_sizes(int64_t /*rows*/, int64_t /*columns*/,
                                                uint32_t flags) {
  enum : uint32_t { left = 1, right, product };
  const uint32_t operand = flags & low_byte;
  if (operand < left || operand > product) {
    return invalid("a product of matrices has no operand {}", operand);
  }
  constexpr int64_t side = 8;
  return std::tuple(side, side);
}

}  // namespace

std::vector<vm::Export> tile_exports() {
  return {
      vm::native<mmt4d>("mmt4d", "0rIIrIIrIIIIIiiii_v"),
      vm::native<pack>("pack", "0rIIIrIIIIIIIIIIi_v"),
      vm::native<tile_sizes>("query_tile_sizes.2d", "0IIi_II"),
      vm::native<unpack>("unpack", "0rIIIrIIIIIIIIIi_v"),
  };
}

}  // namespace halyard::vmvx
