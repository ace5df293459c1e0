// cuGetProcAddress, and the names of errors.
#include <algorithm>

#include "call.hpp"

using namespace cuda_double;

// Headers older than CUDA 12.4 do not declare it.
extern "C" CUresult cuFuncLoad(CUfunction function);

namespace {

// The versions are those of the typedefs in cudaTypedefs.h.
struct EntryPoint {
  std::string_view name;
  void* function;
  int since;
  int older_since = 0;  // the first version of the name, if that has another signature
  int newer_since = 0;  // likewise for a later one
};

CUresult other_signature() {
  return call("a function from cuGetProcAddress", Needs::nothing, [](Call&) {
    refuse("function-version", CUDA_ERROR_INVALID_VALUE,
           "the version asked for gives it another signature than its plain name has in cuda.h");
  });
}

#define ENTRY(name, ...) {#name, reinterpret_cast<void*>(&(name)), __VA_ARGS__}

const EntryPoint entry_points[] = {
    ENTRY(cuCtxGetCurrent, 4000),
    ENTRY(cuCtxGetDevice, 2000, 0, 13000),
    ENTRY(cuCtxPopCurrent, 4000, 2000),
    ENTRY(cuCtxPushCurrent, 4000, 2000),
    ENTRY(cuCtxSetCurrent, 4000),
    ENTRY(cuCtxSynchronize, 2000, 0, 13000),
    ENTRY(cuDeviceGet, 2000),
    ENTRY(cuDeviceGetAttribute, 2000),
    ENTRY(cuDeviceGetCount, 2000),
    ENTRY(cuDeviceGetName, 2000),
    ENTRY(cuDeviceGetUuid, 11040, 9020),
    ENTRY(cuDevicePrimaryCtxRelease, 11000, 7000),
    ENTRY(cuDevicePrimaryCtxReset, 11000, 7000),
    ENTRY(cuDevicePrimaryCtxRetain, 7000),
    ENTRY(cuDeviceTotalMem, 3020, 2000),
    ENTRY(cuMemGetInfo, 3020, 2000),
    ENTRY(cuDriverGetVersion, 2020),
    ENTRY(cuEventCreate, 2000),
    ENTRY(cuEventDestroy, 4000, 2000),
    ENTRY(cuEventQuery, 2000),
    ENTRY(cuEventRecord, 2000),
    ENTRY(cuEventSynchronize, 2000),
    ENTRY(cuFuncGetAttribute, 2020),
    ENTRY(cuFuncLoad, 12040),
    ENTRY(cuFuncSetAttribute, 9000),
    ENTRY(cuGetErrorName, 6000),
    ENTRY(cuGetErrorString, 6000),
    ENTRY(cuGetProcAddress, 12000, 11030),
    ENTRY(cuGraphAddChildGraphNode, 10000),
    ENTRY(cuGraphAddEmptyNode, 10000),
    ENTRY(cuGraphAddKernelNode, 12000, 10000),
    ENTRY(cuGraphCreate, 10000),
    ENTRY(cuGraphDestroy, 10000),
    ENTRY(cuGraphExecChildGraphNodeSetParams, 11010),
    ENTRY(cuGraphExecDestroy, 10000),
    ENTRY(cuGraphExecKernelNodeSetParams, 12000, 10010),
    ENTRY(cuGraphInstantiateWithFlags, 11040),
    ENTRY(cuGraphLaunch, 10000),
    ENTRY(cuGraphUpload, 11010),
    ENTRY(cuInit, 2000),
    ENTRY(cuLaunchHostFunc, 10000),
    ENTRY(cuLaunchKernel, 4000),
    ENTRY(cuMemAddressFree, 10020),
    ENTRY(cuMemAddressReserve, 10020),
    ENTRY(cuMemAlloc, 3020, 2000),
    ENTRY(cuMemCreate, 10020),
    ENTRY(cuMemExportToShareableHandle, 10020),
    ENTRY(cuMemFree, 3020, 2000),
    ENTRY(cuMemFreeHost, 2000),
    ENTRY(cuMemGetAddressRange, 3020, 2000),
    ENTRY(cuMemGetAllocationGranularity, 10020),
    ENTRY(cuMemHostAlloc, 2020),
    ENTRY(cuMemHostGetDevicePointer, 3020, 2020),
    ENTRY(cuMemHostRegister, 6050, 4000),
    ENTRY(cuMemHostUnregister, 4000),
    ENTRY(cuMemImportFromShareableHandle, 10020),
    ENTRY(cuMemMap, 10020),
    ENTRY(cuMemRelease, 10020),
    ENTRY(cuMemSetAccess, 10020),
    ENTRY(cuMemUnmap, 10020),
    ENTRY(cuMemcpyAsync, 4000),
    ENTRY(cuMemcpyDtoHAsync, 3020, 2000),
    ENTRY(cuMemcpyHtoDAsync, 3020, 2000),
    ENTRY(cuMemsetD16Async, 3020),
    ENTRY(cuMemsetD2D8Async, 3020),
    ENTRY(cuMemsetD32Async, 3020),
    ENTRY(cuMemsetD8Async, 3020),
    ENTRY(cuModuleGetFunction, 2000),
    ENTRY(cuModuleLoadData, 2000),
    ENTRY(cuModuleLoadDataEx, 2010),
    ENTRY(cuModuleUnload, 2000),
    ENTRY(cuPointerGetAttributes, 7000),
    ENTRY(cuStreamBeginCapture, 10010, 10000),
    ENTRY(cuStreamCreate, 2000),
    ENTRY(cuStreamCreateWithPriority, 5050),
    ENTRY(cuStreamDestroy, 4000, 2000),
    ENTRY(cuStreamEndCapture, 10000),
    ENTRY(cuStreamGetCtx, 9020, 0, 12050),
    ENTRY(cuStreamIsCapturing, 10000),
    ENTRY(cuStreamQuery, 2000),
    ENTRY(cuStreamSynchronize, 2000),
    ENTRY(cuStreamWaitEvent, 3020),
    ENTRY(cuThreadExchangeStreamCaptureMode, 10010),
};

struct Error {
  CUresult result;
  const char* name;
  const char* description;
};

#define ERROR(name, description) {CUDA_##name, "CUDA_" #name, description}

constexpr Error errors[] = {
    ERROR(SUCCESS, "no error"),
    ERROR(ERROR_INVALID_VALUE, "invalid argument"),
    ERROR(ERROR_OUT_OF_MEMORY, "out of memory"),
    ERROR(ERROR_NOT_INITIALIZED, "initialization error"),
    ERROR(ERROR_DEINITIALIZED, "driver shutting down"),
    ERROR(ERROR_STUB_LIBRARY, "CUDA driver is a stub library"),
    ERROR(ERROR_DEVICE_UNAVAILABLE, "the device is busy or unavailable"),
    ERROR(ERROR_NO_DEVICE, "no CUDA-capable device is detected"),
    ERROR(ERROR_INVALID_DEVICE, "invalid device ordinal"),
    ERROR(ERROR_INVALID_IMAGE, "device kernel image is invalid"),
    ERROR(ERROR_INVALID_CONTEXT, "invalid device context"),
    ERROR(ERROR_NO_BINARY_FOR_GPU, "no kernel image is available for the device"),
    ERROR(ERROR_ECC_UNCORRECTABLE, "uncorrectable ECC error encountered"),
    ERROR(ERROR_INVALID_PTX, "a PTX JIT compilation failed"),
    ERROR(ERROR_JIT_COMPILER_NOT_FOUND, "PTX JIT compiler library not found"),
    ERROR(ERROR_UNSUPPORTED_PTX_VERSION, "the PTX is from an unsupported toolchain"),
    ERROR(ERROR_OPERATING_SYSTEM, "OS call failed"),
    ERROR(ERROR_INVALID_HANDLE, "invalid resource handle"),
    ERROR(ERROR_NOT_FOUND, "named symbol not found"),
    ERROR(ERROR_NOT_READY, "device not ready"),
    ERROR(ERROR_ILLEGAL_ADDRESS, "an illegal memory access was encountered"),
    ERROR(ERROR_LAUNCH_OUT_OF_RESOURCES, "too many resources requested for launch"),
    ERROR(ERROR_LAUNCH_TIMEOUT, "the launch timed out and was terminated"),
    ERROR(ERROR_ASSERT, "device-side assert triggered"),
    ERROR(ERROR_HOST_MEMORY_ALREADY_REGISTERED, "part of the range is already mapped"),
    ERROR(ERROR_HOST_MEMORY_NOT_REGISTERED, "the pointer is not registered"),
    ERROR(ERROR_HARDWARE_STACK_ERROR, "hardware stack error"),
    ERROR(ERROR_ILLEGAL_INSTRUCTION, "an illegal instruction was encountered"),
    ERROR(ERROR_MISALIGNED_ADDRESS, "misaligned address"),
    ERROR(ERROR_INVALID_ADDRESS_SPACE, "operation not supported on that address space"),
    ERROR(ERROR_INVALID_PC, "invalid program counter"),
    ERROR(ERROR_LAUNCH_FAILED, "unspecified launch failure"),
    ERROR(ERROR_NOT_PERMITTED, "operation not permitted"),
    ERROR(ERROR_NOT_SUPPORTED, "operation not supported"),
    ERROR(ERROR_SYSTEM_DRIVER_MISMATCH, "unsupported display driver / cuda driver combination"),
    ERROR(ERROR_STREAM_CAPTURE_IMPLICIT, "the null stream would depend on a capturing stream"),
    ERROR(ERROR_UNKNOWN, "unknown error"),
};

CUresult describe(const char* function, CUresult result, const char* Error::* part,
                  const char** answer) {
  return call(function, Needs::nothing, [&](Call&) {
    const Error* error = std::ranges::find(errors, result, &Error::result);
    *answer = error == std::end(errors) ? nullptr : error->*part;
    return *answer ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
  });
}

}  // namespace

CUresult cuGetProcAddress(const char* symbol, void** pfn, int cudaVersion, cuuint64_t flags,
                          CUdriverProcAddressQueryResult* symbolStatus) {
  return call("cuGetProcAddress", Needs::nothing, [&](Call&) {
    const Settings& settings = state().settings;
    require(flags <= CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM, "a flag is unknown");
    if (cudaVersion > settings.version) {
      return CUDA_ERROR_INVALID_VALUE;
    }
    const EntryPoint* entry = std::ranges::find(entry_points, symbol, &EntryPoint::name);
    CUdriverProcAddressQueryResult status = CU_GET_PROC_ADDRESS_SUCCESS;
    *pfn = nullptr;
    if (entry == std::end(entry_points) || entry->since > settings.version ||
        entry->name == settings.without) {
      status = CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    } else if (cudaVersion < (entry->older_since ? entry->older_since : entry->since)) {
      status = CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT;
    } else if (cudaVersion < entry->since ||
               (entry->newer_since && cudaVersion >= entry->newer_since)) {
      *pfn = reinterpret_cast<void*>(&other_signature);
    } else {
      *pfn = entry->function;
    }
    if (symbolStatus) {
      *symbolStatus = status;
    }
    return CUDA_SUCCESS;
  });
}

CUresult cuGetErrorName(CUresult error, const char** pStr) {
  return describe("cuGetErrorName", error, &Error::name, pStr);
}

CUresult cuGetErrorString(CUresult error, const char** pStr) {
  return describe("cuGetErrorString", error, &Error::description, pStr);
}
