#include "multiplier.hpp"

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
  blas_ = find_cublas(context_.architecture());
  workspace_ = allocate_on_device(context_, workspace_length);
  if (!handle_) {
    blas_->check(blas_->Create_v2(&handle_), "start");
  }
  blas_->check(blas_->SetMathMode(handle_, Cublas::no_reduced_precision_reduction),
               "keep its sums in f32");
  capture_stream_ = make_stream(context_);
}

void Multiplier::multiply(const Product& product, CUstream stream) const {
  const auto leading = [&](const Matrix& matrix) {
    return static_cast<int>(product.extents[matrix.across] == 1 ? product.extents[matrix.along]
                                                                : matrix.line_stride);
  };
  const auto& [result, input, weight] = product.matrices;
  const auto [m, n, k] = product.extents;
  if (k == 0) {
    // cuBLAS does not promise to write anything for an empty sum.
    const uint64_t size = hy_size_of_type(result.type);
    check(cu.MemsetD2D8Async(result.address, (m == 1 ? n : result.line_stride) * size, 0, n * size,
                             m, stream),
          "clear a matrix");
    return;
  }
  // cuBLAS stores by columns, so it computes the transposed result, from the weight and the input.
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
  for_each_product(submission, dispatch, [&](const Product& each) { multiply(each, stream); });
}

OwnedGraph Multiplier::capture(const hy_submission& submission, const hy_dispatch& dispatch) {
  // Another library's wait for the whole context spoils a capture, which is then made again.
  constexpr int most_attempts = 16;
  CUstream stream = capture_stream_.get();
  for (int attempt = 1;; ++attempt) {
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
    if (ended == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED && attempt < most_attempts) {
      continue;
    }
    if (failure) {
      std::rethrow_exception(failure);
    }
    check(ended, "capture a multiply");
    return graph;
  }
}

}  // namespace halyard::cuda
