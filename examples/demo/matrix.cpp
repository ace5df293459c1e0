#include "matrix.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <random>

#include "formats/tensor/atomic_file.hpp"
#include "formats/tensor/npy_header.hpp"
#include "formats/tensor/reader.hpp"
#include "support/text.hpp"

namespace halyard::demo {

using namespace formats;

Status save_random_matrix(const std::filesystem::path& path, uint32_t rows, uint32_t columns,
                          uint32_t seed) {
  HALYARD_ASSIGN(const TensorType type, TensorType::create(f32, {rows, columns}));
  std::vector<float> values(type.element_count());
  std::minstd_rand random(seed);
  std::uniform_real_distribution<float> uniform(-1, 1);
  std::ranges::generate(values, [&] { return uniform(random); });

  const std::string header = format_npy_header(type);
  HALYARD_ASSIGN(const auto file, AtomicFile::open(path));
  HALYARD_TRY(file->write(std::as_bytes(std::span(header))));
  HALYARD_TRY(file->write(std::as_bytes(std::span(values))));
  return file->commit();
}

Result<Matrix> load_matrix(const std::filesystem::path& path) {
  HALYARD_ASSIGN(const Device host, open_device());
  const ValueSpec value = FileValue{path};
  HALYARD_ASSIGN(const auto tensors, read_values(host, {&value, 1}));
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): a file always gives a tensor.
  const auto& [type, buffer, offset] = *tensors.front();
  const std::vector<uint64_t>& shape = type.shape();
  if (type.element() != f32) {
    return invalid("{} holds {}, not f32; convert it with astype('float32')", path.string(),
                   type.name());
  }
  // The kernels index with 32 bits.
  if (shape.size() != 2 || std::max({shape[0], shape[1], type.element_count()}) > INT32_MAX) {
    return invalid("{} holds {}, not a matrix of under 2^31 values", path.string(), type.name());
  }
  Matrix matrix{static_cast<uint32_t>(shape[0]), static_cast<uint32_t>(shape[1]),
                std::vector<float>(type.element_count())};
  HALYARD_TRY(buffer.read(std::as_writable_bytes(std::span(matrix.values)), offset));
  return matrix;
}

ReferenceProduct::ReferenceProduct(const Matrix& a, const Matrix& b)
    : column_norms_(b.columns), depth_(a.columns) {
  for (size_t i = 0; i < b.values.size(); ++i) {
    column_norms_[i % b.columns] += double{b.values[i]} * b.values[i];
  }
  for (double& norm : column_norms_) {
    norm = std::sqrt(norm);
  }
  constexpr size_t affordable_products = size_t{1} << 30;
  const size_t step = 1 + a.rows * b.values.size() / (affordable_products + 1);
  for (size_t index = 0; index < a.rows; index += step) {
    Row row{index, 0, std::vector<double>(b.columns)};
    for (size_t k = 0; k < depth_; ++k) {
      const double factor = a.values[index * depth_ + k];
      const float* b_row = b.values.data() + k * b.columns;
      double* sums = row.values.data();
      for (size_t column = 0; column < b.columns; ++column) {
        sums[column] += factor * b_row[column];
      }
      row.norm += factor * factor;
    }
    row.norm = std::sqrt(row.norm);
    rows_.push_back(std::move(row));
  }
}

Status ReferenceProduct::check(std::span<const float> product) const {
  using Float = std::numeric_limits<float>;
  for (const Row& row : rows_) {
    for (size_t column = 0; column < row.values.size(); ++column) {
      const float actual = product[row.index * row.values.size() + column];
      const double expected = row.values[column];
      // No partial sum exceeds the product of the norms, and each step rounds or flushes one.
      const double largest_sum = row.norm * column_norms_[column];
      const double allowed = depth_ * (Float::epsilon() * largest_sum + Float::min());
      const bool may_overflow = !std::isfinite(static_cast<float>(largest_sum));
      if (std::isfinite(actual) ? !(std::abs(actual - expected) <= allowed) : !may_overflow) {
        return {Code::internal, fmt::format("row {}, column {} of the product is {}, not {}",
                                            row.index, column, actual, expected)};
      }
    }
  }
  return {};
}

}  // namespace halyard::demo
