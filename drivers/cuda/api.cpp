#include "api.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstring>
#include <mutex>

namespace halyard::cuda {
namespace {

constexpr const char* library_name = "libcuda.so.1";
constexpr int oldest_version = 12000;

// Headers for CUDA 12.0 do not name these.
constexpr int error_contained = 226;
constexpr int error_tensor_memory_leak = 721;

template <class... Arguments>
Error unavailable(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  return {HY_UNAVAILABLE, fmt::format(format, std::forward<Arguments>(arguments)...)};
}

uint32_t code_for(CUresult result) {
  switch (static_cast<int>(result)) {
    case CUDA_ERROR_OUT_OF_MEMORY:
      return HY_OUT_OF_MEMORY;
    case CUDA_ERROR_INVALID_VALUE:
    case CUDA_ERROR_INVALID_HANDLE:
    case CUDA_ERROR_INVALID_IMAGE:
    case CUDA_ERROR_INVALID_PTX:
    case CUDA_ERROR_INVALID_SOURCE:
      return HY_INVALID_ARGUMENT;
    case CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES:
      return HY_OUT_OF_RANGE;
    case CUDA_ERROR_NO_BINARY_FOR_GPU:
    case CUDA_ERROR_JIT_COMPILER_NOT_FOUND:
    case CUDA_ERROR_JIT_COMPILATION_DISABLED:
    case CUDA_ERROR_UNSUPPORTED_PTX_VERSION:
    case CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED:
    case CUDA_ERROR_NOT_PERMITTED:
    case CUDA_ERROR_NOT_SUPPORTED:
      return HY_UNSUPPORTED;
    case CUDA_ERROR_DEVICE_UNAVAILABLE:
    case CUDA_ERROR_DEVICE_NOT_LICENSED:
      return HY_UNAVAILABLE;
    case CUDA_ERROR_DEINITIALIZED:
    case CUDA_ERROR_ECC_UNCORRECTABLE:
    case CUDA_ERROR_NVLINK_UNCORRECTABLE:
    case error_contained:
    case CUDA_ERROR_ILLEGAL_ADDRESS:
    case CUDA_ERROR_LAUNCH_TIMEOUT:
    case CUDA_ERROR_CONTEXT_IS_DESTROYED:
    case CUDA_ERROR_ASSERT:
    case CUDA_ERROR_HARDWARE_STACK_ERROR:
    case CUDA_ERROR_ILLEGAL_INSTRUCTION:
    case CUDA_ERROR_MISALIGNED_ADDRESS:
    case CUDA_ERROR_INVALID_ADDRESS_SPACE:
    case CUDA_ERROR_INVALID_PC:
    case CUDA_ERROR_LAUNCH_FAILED:
    case error_tensor_memory_leak:
    case CUDA_ERROR_MPS_CLIENT_TERMINATED:
    case CUDA_ERROR_EXTERNAL_DEVICE:
      return HY_DEVICE_LOST;
    default:
      return HY_INTERNAL;
  }
}

// The library stays loaded, as the driver's own threads outlive any use of it.
Api load() {
  void* library = dlopen(library_name, RTLD_NOW | RTLD_LOCAL);
  if (!library) {
    const std::string_view cause = dlerror();
    throw cause.find(std::strerror(EMFILE)) != std::string_view::npos
        ? unavailable("there is no file descriptor left to load NVIDIA's driver with: {}", cause)
        : unavailable("NVIDIA's driver is not installed, or is damaged: {}", cause);
  }
  const auto get_version =
      reinterpret_cast<PFN_cuDriverGetVersion_v2020>(dlsym(library, "cuDriverGetVersion"));
  const auto get_address =
      reinterpret_cast<PFN_cuGetProcAddress_v12000>(dlsym(library, "cuGetProcAddress_v2"));
  Api api;
  const CUresult result = get_version ? get_version(&api.version) : CUDA_ERROR_NOT_FOUND;
  if (result == CUDA_ERROR_STUB_LIBRARY) {
    throw unavailable(
        "{} is the CUDA toolkit's stub, not a driver: take its folder out of LD_LIBRARY_PATH",
        library_name);
  }
  if (result != CUDA_SUCCESS) {
    throw unavailable("{} does not give its version (error {})", library_name,
                      static_cast<int>(result));
  }
  if (api.version < oldest_version || !get_address) {
    throw unavailable("NVIDIA's driver is too old: it is for CUDA {}, and {} or later is needed",
                      version_text(api.version), version_text(oldest_version));
  }
  const auto resolve = [&]<class Function>(Function& function, const char* name, int version) {
    void* address = nullptr;
    if (get_address(name, &address, version, CU_GET_PROC_ADDRESS_LEGACY_STREAM, nullptr) !=
            CUDA_SUCCESS ||
        !address) {
      throw unavailable("{} lacks {}", library_name, name);
    }
    function = reinterpret_cast<Function>(address);
  };
#define HALYARD_CUDA_RESOLVE(name, version) resolve(api.name, "cu" #name, version);
  HALYARD_CUDA_FUNCTIONS(HALYARD_CUDA_RESOLVE)
  if (api.version >= 12040) {
    HALYARD_CUDA_RESOLVE(FuncLoad, 12040)
  }
#undef HALYARD_CUDA_RESOLVE
  return api;
}

Error used_before_fork() {
  return unavailable("CUDA cannot be used in a child that was forked after its parent used CUDA");
}

}  // namespace

void initialise() {
  static std::atomic<pid_t> owner = 0;
  if (owner != 0) {
    if (owner != getpid()) {
      throw used_before_fork();
    }
    return;
  }
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  if (owner != 0) {
    return;
  }
  cu = load();
  int count = 0;
  CUresult result = cu.Init(0);
  if (result == CUDA_SUCCESS) {
    result = cu.DeviceGetCount(&count);
  }
  if (result == CUDA_ERROR_NO_DEVICE || (result == CUDA_SUCCESS && count == 0)) {
    throw unavailable("NVIDIA's driver found no GPU, or CUDA_VISIBLE_DEVICES hides them all");
  }
  if (result != CUDA_SUCCESS) {
    // That is also what it answers where another library used CUDA in the parent.
    const char* hint = result == CUDA_ERROR_NOT_INITIALIZED ? "; it never starts after a fork" : "";
    throw Error(HY_UNAVAILABLE, error_for(result, "start", hint).what());
  }
  owner = getpid();
}

std::string version_text(int version) {
  return fmt::format("{}.{}", version / 1000, version % 1000 / 10);
}

Error error_for(CUresult result, std::string_view action, std::string_view detail) {
  const char* name = nullptr;
  const char* text = nullptr;
  cu.GetErrorName(result, &name);
  cu.GetErrorString(result, &text);
  const uint32_t code = code_for(result);
  const bool sticky = code == HY_DEVICE_LOST && result != CUDA_ERROR_DEINITIALIZED;
  return {code, fmt::format(
                    "CUDA could not {}: {} ({}, {}){}{}", action, text ? text : "an unknown error",
                    name ? name : "error", static_cast<int>(result),
                    sticky ? "; the process must restart to use this GPU again" : "", detail)};
}

}  // namespace halyard::cuda
