#include "cublas.hpp"

#include <dlfcn.h>

#include <optional>

namespace halyard::cuda {
namespace {

// The library stays loaded, as libcuda does.
std::optional<Cublas> open_cublas(const std::string& name) {
  void* library = dlopen(name.c_str(), RTLD_LAZY | RTLD_LOCAL);
  Cublas blas{};
  const auto resolve = [&]<class Function>(Function& function, const char* symbol) {
    function = reinterpret_cast<Function>(dlsym(library, symbol));
    return function != nullptr;
  };
#define HALYARD_CUBLAS_RESOLVE(function) resolve(blas.function, "cublas" #function)
  if (library && HALYARD_CUBLAS_RESOLVE(Create_v2) && HALYARD_CUBLAS_RESOLVE(Destroy_v2) &&
      HALYARD_CUBLAS_RESOLVE(SetMathMode) && HALYARD_CUBLAS_RESOLVE(SetStream_v2) &&
      HALYARD_CUBLAS_RESOLVE(SetWorkspace_v2) && HALYARD_CUBLAS_RESOLVE(GetStatusString) &&
      HALYARD_CUBLAS_RESOLVE(GemmStridedBatchedEx)) {
    return blas;
  }
#undef HALYARD_CUBLAS_RESOLVE
  host->log(HY_LOG_INFO, "cuda", "%s is not used: %s", name.c_str(), dlerror());
  return {};
}

}  // namespace

void Cublas::check(int status, const char* action) const {
  constexpr int allocation_failed = 3;
  if (status != 0) [[unlikely]] {
    throw Error(status == allocation_failed ? HY_OUT_OF_MEMORY : HY_INTERNAL,
                fmt::format("cuBLAS could not {}: {}", action, GetStatusString(status)));
  }
}

const Cublas* find_cublas(int architecture) {
  // cuBLAS 13 has no kernels for GPUs before Turing.
  if (cu.version >= 13000 && architecture >= 75) {
    if (static const auto newer = open_cublas("libcublas.so.13"); newer) {
      return &*newer;
    }
  }
  static const auto older = open_cublas("libcublas.so.12");
  return older ? &*older : nullptr;
}

}  // namespace halyard::cuda
