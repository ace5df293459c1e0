// The part of cuBLAS that the driver uses. The library answers to cuBLAS's file names too.
#include "engine.hpp"
#include "halyard/operations_reference.h"
#include "memory.hpp"

using namespace cuda_double;

namespace {

constexpr int execution_failed = 13;
constexpr int compute_f32 = 68;
constexpr int compute_tf32 = 77;
constexpr int no_reduced_precision_reduction = 16;

struct Blas : Object {
  static constexpr const char* name = "cuBLAS handle";
  const char* kind() const override { return name; }
  CUstream stream = nullptr;
  CUdeviceptr workspace = 0;
  int math_mode = 0;
};

template <class Body>
int blas_call(const char* function, const Body& body, Needs needs = Needs::sound_context) {
  return call(function, needs, body) == CUDA_SUCCESS ? 0 : execution_failed;
}

uint32_t type_for(int data_type) {
  require(data_type == 0 || data_type == 2 || data_type == 14, "the double lacks that data type");
  return data_type == 0 ? HY_TYPE_F32 : data_type == 2 ? HY_TYPE_F16 : HY_TYPE_BF16;
}

// Stored by columns.
struct BlasMatrix {
  CUdeviceptr address;
  uint32_t type;
  bool is_transposed;
  int64_t leading;
  int64_t batch_stride;

  std::byte* at(const Context& context, int64_t batch, int64_t row, int64_t column,
                bool write) const {
    const int64_t index =
        batch * batch_stride + (is_transposed ? row * leading + column : column * leading + row);
    const uint32_t size = hy_size_of_type(type);
    return reach(context, address + index * size, size, size, write);
  }

  double load(const Context& context, int64_t batch, int64_t row, int64_t column) const {
    return hy_reference_load(type, at(context, batch, row, column, false), 0);
  }
};

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

int cublasCreate_v2(Blas** handle) {
  return blas_call("cublasCreate", [&](Call& call) {
    *handle = add_object<Blas>(std::make_shared<Blas>(), &call.context());
  });
}

int cublasDestroy_v2(Blas* handle) {
  const auto destroy = [&](Call& call) {
    call.own<Blas>(handle);
    remove_object(handle);
  };
  return blas_call("cublasDestroy", destroy, Needs::any_context);
}

int cublasSetMathMode(Blas* handle, int mode) {
  return blas_call("cublasSetMathMode",
                   [&](Call& call) { call.own<Blas>(handle)->math_mode = mode; });
}

int cublasSetStream_v2(Blas* handle, CUstream stream) {
  return blas_call("cublasSetStream", [&](Call& call) {
    const std::shared_ptr<Blas> blas = call.own<Blas>(handle);
    blas->stream = stream;
    blas->workspace = 0;
  });
}

int cublasSetWorkspace_v2(Blas* handle, CUdeviceptr workspace, size_t length) {
  return blas_call("cublasSetWorkspace", [&](Call& call) {
    require(workspace % 256 == 0, "the workspace is not aligned to 256 bytes");
    reach(call.context(), workspace, length, 1, true);
    call.own<Blas>(handle)->workspace = workspace;
  });
}

const char* cublasGetStatusString(int /*status*/) { return "the call failed in the double"; }

int cublasGemmStridedBatchedEx(Blas* handle, int transa, int transb, int m, int n, int k,
                               const float* alpha, CUdeviceptr a, int a_type, int lda,
                               long long a_stride, CUdeviceptr b, int b_type, int ldb,
                               long long b_stride, const float* beta, CUdeviceptr c, int c_type,
                               int ldc, long long c_stride, int batches, int compute_type,
                               int algorithm) {
  const bool is_tf32 = compute_type == compute_tf32;
  return blas_call(is_tf32 ? "cublasGemm in TF32" : "cublasGemm", [&](Call& call) {
    const std::shared_ptr<Blas> blas = call.own<Blas>(handle);
    require((transa | transb | 1) == 1 && algorithm == -1, "a transpose or algorithm is unknown");
    require(m > 0 && n > 0 && k > 0 && batches > 0, "an extent is not positive");
    require(lda >= (transa ? k : m) && ldb >= (transb ? n : k) && ldc >= m,
            "a leading dimension is shorter than a column");
    require(a_type == b_type && (c_type == a_type || c_type == 0), "the types do not go together");
    require(compute_type == compute_f32 || (is_tf32 && a_type == 0),
            "the compute type does not suit the data");
    require(blas->math_mode == no_reduced_precision_reduction, "a sum may be kept in 16 bits");
    const std::shared_ptr<Stream> stream = call.stream(blas->stream);
    if (stream->captured && blas->workspace == 0) {
      refuse("blas-workspace", CUDA_ERROR_NOT_SUPPORTED, "the graph would get an allocation node");
    }
    const BlasMatrix left{a, type_for(a_type), transa == 1, lda, a_stride};
    const BlasMatrix right{b, type_for(b_type), transb == 1, ldb, b_stride};
    const BlasMatrix result{c, type_for(c_type), false, ldc, c_stride};
    const auto run = [=, &context = call.context(), scale = *alpha, kept = *beta] {
      for (int64_t i = 0; i < int64_t{batches} * m * n; ++i) {
        const int64_t batch = i / m / n;
        const int64_t row = i % m;
        const int64_t column = i / m % n;
        double sum = 0;
        for (int64_t j = 0; j < k; ++j) {
          sum += left.load(context, batch, row, j) * right.load(context, batch, j, column);
        }
        const double before = kept == 0 ? 0 : kept * result.load(context, batch, row, column);
        hy_reference_store(result.type, result.at(context, batch, row, column, true), 0,
                           scale * sum + before);
      }
    };
    enqueue(call, stream, {.run = run, .addresses = {a, b, c}, .workspace = blas->workspace});
  });
}

}  // extern "C"
#pragma GCC visibility pop
