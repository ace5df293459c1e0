#include "dot_products.hpp"

namespace halyard::local_task::operations {
namespace {

// One core draws the most from memory when it reads several long streams at once.
constexpr size_t dot_streams = 4;
constexpr size_t dot_columns = 1024;  // in a pass

// Returns a vector of the sums of each of these vectors. Each round halves the vectors, and the
// lanes that hold one of the sums.
HWY_INLINE Vector sums_of(const Vector (&vectors)[lanes]) {
  Vector sums[lanes];
  UNROLLED for (size_t i = 0; i < lanes; ++i) { sums[i] = vectors[i]; }
  UNROLLED for (size_t count = lanes / 2; count > 0; count /= 2) {
    UNROLLED for (size_t i = 0; i < count; ++i) {
      const Unzipped pair = unzip(sums[2 * i], sums[2 * i + 1]);
      sums[i] = hn::Add(pair.even, pair.odd);
    }
  }
  return sums[0];
}

// Sets `lanes` values from `first` on in each of the streams, which are `gap` columns apart. Those
// past the last column repeat it.
template <class T>
void dot_products(const float* input, size_t depth, const T* data, size_t stride, size_t first,
                  size_t gap, size_t last, float* values) {
  Vector products[dot_streams][lanes];
  for (size_t lane = 0; lane < lanes; ++lane) {
    const T* columns[dot_streams];
    Vector sums[dot_streams];
    UNROLLED for (size_t i = 0; i < dot_streams; ++i) {
      columns[i] = data + std::min(first + i * gap + lane, last) * stride;
      sums[i] = zero();
    }
    for_each_vector(depth, [&](size_t at, auto part) INLINED {
      const Vector factor = part.load(input + at);
      UNROLLED for (size_t i = 0; i < dot_streams; ++i) {
        prefetch_stream(columns[i] + at);
        sums[i] = hn::MulAdd(factor, part.load(columns[i] + at), sums[i]);
      }
    });
    UNROLLED for (size_t i = 0; i < dot_streams; ++i) { products[i][lane] = sums[i]; }
  }
  for (size_t i = 0; i < dot_streams; ++i) {
    store(sums_of(products[i]), values + first + i * gap);
  }
}

}  // namespace

void multiply_by_columns(const Rows& rows, const Matrix& matrix, size_t columns,
                         const Ending& ending) {
  for (size_t first = 0; first < columns; first += dot_columns) {
    const size_t count = std::min(dot_columns, columns - first);
    const size_t gap = divide_up(count, dot_streams * lanes) * lanes;
    alignas(64) float values[most_dot_rows * dot_columns];
    with_elements(matrix.from(0, first).data, matrix.type, [&](const auto* data) {
      for (size_t at = 0; at < gap; at += lanes) {
        for (size_t row = 0; row < rows.count; ++row) {
          dot_products(rows.starts[row], rows.depth, data, matrix.column_stride, at, gap, count - 1,
                       values + row * dot_columns);
        }
      }
    });
    finish(ending.from(rows.first, first), values, dot_columns, rows.count, count);
  }
}

}  // namespace halyard::local_task::operations
