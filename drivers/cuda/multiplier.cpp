#include "multiplier.hpp"

#include <climits>

#include "executable.hpp"

namespace halyard::cuda {
namespace {

// With a workspace of ours, cuBLAS allocates nothing inside a graph, which a child graph may not.
constexpr uint64_t workspace_length = uint64_t{32} << 20;

// The result is always f32, since a product that is cut into pieces keeps its sums there.
constexpr hy_offer multiply_offer(uint32_t type, uint32_t variants) {
  constexpr uint32_t by_rows = HY_LAYOUT_DENSE | HY_LAYOUT_ROWS;
  const hy_operand factor = {type, by_rows | HY_LAYOUT_COLUMNS};
  return {.size = sizeof(hy_offer),
          .kind = HY_OPERATION_MATMUL,
          .operands = {{HY_TYPE_F32, by_rows}, factor, factor},
          .variants = HY_VARIANT_BATCHED | HY_VARIANT_SCALED | variants};
}

constexpr hy_offer multiplies[] = {multiply_offer(HY_TYPE_F32, HY_VARIANT_TF32),
                                   multiply_offer(HY_TYPE_F16, 0), multiply_offer(HY_TYPE_BF16, 0)};

}  // namespace

std::span<const hy_offer> multiply_offers(const Context& context) {
  constexpr int first_with_bf16 = 80;
  return std::span(multiplies).first(context.architecture() >= first_with_bf16 ? 3 : 2);
}

// A batch of matrices, each a sequence of lines whose elements are adjacent. Strides count elements.
struct Multiplier::Matrix {
  enum Axis : size_t { m, n, k };

  CUdeviceptr address;
  uint32_t type;
  Axis along;   // the axis of a line
  Axis across;  // the axis from one line to the next
  uint64_t line_stride;
  uint64_t batch_stride;

  void advance(uint64_t elements) { address += elements * hy_size_of_type(type); }
  uint64_t stride_of(Axis axis) const { return axis == across ? line_stride : axis == along; }

  Cublas::DataType data_type() const {
    return type == HY_TYPE_F32 ? Cublas::f32 : type == HY_TYPE_F16 ? Cublas::f16 : Cublas::bf16;
  }
};

struct Multiplier::Product {
  std::array<uint32_t, 3> extents;  // by Matrix::Axis
  uint32_t batches;
  std::array<Matrix, 3> matrices;  // by role
  float scale;
  Cublas::ComputeType compute_type;
  bool accumulates = false;
};

Multiplier::~Multiplier() {
  if (handle_) {
    if (const Current current(context_, std::nothrow); current) {
      blas_->Destroy_v2(handle_);
    }
  }
}

void Multiplier::start() {
  const std::lock_guard lock(start_mutex_);
  if (capture_stream_) {
    return;
  }
  blas_ = find_cublas();
  workspace_ = allocate_on_device(context_, workspace_length);
  if (!handle_) {
    blas_->check(blas_->Create_v2(&handle_), "start");
  }
  blas_->check(blas_->SetMathMode(handle_, Cublas::no_reduced_precision_reduction),
               "keep its sums in f32");
  capture_stream_ = make_stream(context_);
}

// cuBLAS takes only lines that are apart by at least their length. Lines that overlap, as the
// windows of a convolution do, are cut into pieces that do not. Lines that repeat go one by one.
// NOLINTNEXTLINE(misc-no-recursion): each matrix is cut at most once.
void Multiplier::multiply(const Product& product) const {
  for (const Matrix& matrix : product.matrices) {
    const uint64_t stride = matrix.line_stride;
    if (product.extents[matrix.across] == 1 ||
        (stride >= product.extents[matrix.along] && stride <= INT_MAX)) {
      continue;
    }
    const bool overlaps = stride != 0 && stride <= INT_MAX;
    const Matrix::Axis axis = overlaps ? matrix.along : matrix.across;
    const uint64_t step = overlaps ? stride : 1;
    for (uint64_t start = 0; start < product.extents[axis]; start += step) {
      Product piece = product;
      piece.extents[axis] = std::min(step, product.extents[axis] - start);
      piece.accumulates |= axis == Matrix::k && start > 0;
      for (Matrix& each : piece.matrices) {
        each.advance(start * each.stride_of(axis));
      }
      multiply(piece);
    }
    return;
  }

  const auto leading = [&](const Matrix& matrix) {
    return static_cast<int>(product.extents[matrix.across] == 1 ? product.extents[matrix.along]
                                                                : matrix.line_stride);
  };
  // cuBLAS stores by columns, so it computes the transposed result, from the weight and the input.
  const auto& [result, input, weight] = product.matrices;
  const auto [m, n, k] = product.extents;
  const float beta = product.accumulates ? 1 : 0;
  blas_->check(
      blas_->GemmStridedBatchedEx(
          handle_, weight.along == Matrix::n ? Cublas::as_stored : Cublas::transposed,
          input.along == Matrix::k ? Cublas::as_stored : Cublas::transposed, static_cast<int>(n),
          static_cast<int>(m), static_cast<int>(k), &product.scale, weight.address,
          weight.data_type(), leading(weight), static_cast<long long>(weight.batch_stride),
          input.address, input.data_type(), leading(input),
          static_cast<long long>(input.batch_stride), &beta, result.address, result.data_type(),
          leading(result), static_cast<long long>(result.batch_stride),
          static_cast<int>(product.batches), product.compute_type, Cublas::default_algorithm),
      "multiply");
}

void Multiplier::enqueue(const hy_submission& submission, const hy_dispatch& dispatch,
                         CUstream stream) {
  // Choosing a stream gives up the workspace.
  blas_->check(blas_->SetStream_v2(handle_, stream), "choose a stream");
  blas_->check(blas_->SetWorkspace_v2(handle_, workspace_->address, workspace_length),
               "take its workspace");

  const hy_operation& operation = *operation_of(dispatch);
  const hy_operation_call& call = *hy_call_of(&dispatch);
  const auto [p, q, m, n] = call.result;
  const uint32_t k = call.input[3];
  // cuBLAS takes one axis of batches, so two are joined if they can be, or else the shorter loops.
  const bool joins = uint64_t{p} * q <= INT_MAX &&
                     std::ranges::all_of(std::span(call.views).first(3), [&](const hy_view& view) {
                       return view.strides[0] == uint64_t{view.strides[1]} * call.result[1];
                     });
  const size_t inner = joins || q >= p ? 1 : 0;
  const uint32_t rounds = joins ? 1 : call.result[1 - inner];

  for (uint64_t round = 0; round < rounds; ++round) {
    const auto matrix = [&](uint32_t role, Matrix::Axis rows, Matrix::Axis columns) {
      const hy_view& view = call.views[role];
      const bool by_columns = operation.operands[role].layout == HY_LAYOUT_COLUMNS;
      Matrix found = {address_of(hy_resolve(&submission, dispatch.bindings[role])),
                      operation.operands[role].type,
                      by_columns ? rows : columns,
                      by_columns ? columns : rows,
                      view.strides[by_columns ? 3 : 2],
                      view.strides[inner]};
      found.advance(view.offset + round * view.strides[1 - inner]);
      return found;
    };
    const Product product = {
        {m, n, k},
        joins ? p * q : call.result[inner],
        {matrix(HY_OPERAND_RESULT, Matrix::m, Matrix::n),
         matrix(HY_OPERAND_INPUT, Matrix::m, Matrix::k),
         matrix(HY_OPERAND_WEIGHT, Matrix::k, Matrix::n)},
        operation.variants & HY_VARIANT_SCALED ? operation.scale : 1,
        operation.variants & HY_VARIANT_TF32 ? Cublas::in_tf32 : Cublas::in_f32};
    if (k > 0) {
      multiply(product);
      continue;
    }
    // cuBLAS does not promise to write anything for an empty sum.
    Matrix result = product.matrices.front();
    const uint64_t size = hy_size_of_type(result.type);
    for (uint32_t batch = 0; batch < product.batches; ++batch) {
      check(cu.MemsetD2D8Async(result.address, (m == 1 ? n : result.line_stride) * size, 0,
                               n * size, m, stream),
            "clear a matrix");
      result.advance(result.batch_stride);
    }
  }
}

OwnedGraph Multiplier::capture(const hy_submission& submission, const hy_dispatch& dispatch) {
  CUstream stream = capture_stream_.get();
  check(cu.StreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED), "begin a capture");
  // The capture has to end even if the multiply fails.
  std::exception_ptr failure;
  try {
    enqueue(submission, dispatch, stream);
  } catch (...) {
    failure = std::current_exception();
  }
  CUgraph captured = nullptr;
  const CUresult ended = cu.StreamEndCapture(stream, &captured);
  OwnedGraph graph(captured, {&context_});
  if (failure) {
    std::rethrow_exception(failure);
  }
  check(ended, "capture a multiply");
  return graph;
}

}  // namespace halyard::cuda
