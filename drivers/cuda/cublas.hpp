// cuBLAS, opened at run time. Its declarations are repeated here, so the build needs none of it.
#pragma once

#include "api.hpp"

namespace halyard::cuda {

struct CublasContext;

// Each function returns a cublasStatus_t. The enumerations are cuBLAS's, and have the size of int.
struct Cublas {
  enum Transpose : int { as_stored = 0, transposed = 1 };
  enum DataType : int { f32 = 0, f16 = 2, bf16 = 14 };
  enum ComputeType : int { in_f32 = 68, in_tf32 = 77 };
  static constexpr int default_algorithm = -1;
  static constexpr int no_reduced_precision_reduction = 16;

  int (*Create_v2)(CublasContext** handle);
  int (*Destroy_v2)(CublasContext* handle);
  int (*SetMathMode)(CublasContext* handle, int mode);
  int (*SetStream_v2)(CublasContext* handle, CUstream stream);
  int (*SetWorkspace_v2)(CublasContext* handle, CUdeviceptr workspace, size_t length);
  const char* (*GetStatusString)(int status);
  int (*GemmStridedBatchedEx)(CublasContext* handle, Transpose, Transpose, int m, int n, int k,
                              const float* alpha, CUdeviceptr a, DataType, int lda,
                              long long a_stride, CUdeviceptr b, DataType, int ldb,
                              long long b_stride, const float* beta, CUdeviceptr c, DataType,
                              int ldc, long long c_stride, int batches, ComputeType, int algorithm);

  // `action` completes "cuBLAS could not ...".
  void check(int status, const char* action) const;
};

// The newest library that NVIDIA's driver can run on that architecture, or null. Call `initialise`
// first.
const Cublas* find_cublas(int architecture);

}  // namespace halyard::cuda
