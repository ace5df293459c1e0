// CUDA's driver API, opened at run time, and its errors.
#pragma once

#include <cuda.h>
#include <cudaTypedefs.h>
#include <fmt/core.h>

#include "halyard/driver.hpp"

// Each is resolved at the version of its typedef, so that a newer driver cannot change a signature.
#define HALYARD_CUDA_FUNCTIONS(X)            \
  X(CtxPopCurrent, 4000)                     \
  X(CtxPushCurrent, 4000)                    \
  X(DeviceGet, 2000)                         \
  X(DeviceGetAttribute, 2000)                \
  X(DeviceGetCount, 2000)                    \
  X(DeviceGetName, 2000)                     \
  X(DeviceGetUuid, 11040)                    \
  X(DevicePrimaryCtxRelease, 11000)          \
  X(DevicePrimaryCtxRetain, 7000)            \
  X(MemGetInfo, 3020)                        \
  X(DeviceTotalMem, 3020)                    \
  X(EventCreate, 2000)                       \
  X(EventDestroy, 4000)                      \
  X(EventQuery, 2000)                        \
  X(EventRecord, 2000)                       \
  X(EventSynchronize, 2000)                  \
  X(FuncGetAttribute, 2020)                  \
  X(FuncSetAttribute, 9000)                  \
  X(GetErrorName, 6000)                      \
  X(GetErrorString, 6000)                    \
  X(GraphAddChildGraphNode, 10000)           \
  X(GraphAddEmptyNode, 10000)                \
  X(GraphAddKernelNode, 12000)               \
  X(GraphCreate, 10000)                      \
  X(GraphDestroy, 10000)                     \
  X(GraphExecChildGraphNodeSetParams, 11010) \
  X(GraphExecDestroy, 10000)                 \
  X(GraphExecKernelNodeSetParams, 12000)     \
  X(GraphInstantiateWithFlags, 11040)        \
  X(GraphLaunch, 10000)                      \
  X(Init, 2000)                              \
  X(LaunchKernel, 4000)                      \
  X(MemAddressFree, 10020)                   \
  X(MemAddressReserve, 10020)                \
  X(MemAlloc, 3020)                          \
  X(MemCreate, 10020)                        \
  X(MemExportToShareableHandle, 10020)       \
  X(MemFree, 3020)                           \
  X(MemFreeHost, 2000)                       \
  X(MemGetAddressRange, 3020)                \
  X(MemGetAllocationGranularity, 10020)      \
  X(MemHostAlloc, 2020)                      \
  X(MemHostGetDevicePointer, 3020)           \
  X(MemHostRegister, 6050)                   \
  X(MemHostUnregister, 4000)                 \
  X(MemImportFromShareableHandle, 10020)     \
  X(MemMap, 10020)                           \
  X(MemRelease, 10020)                       \
  X(MemSetAccess, 10020)                     \
  X(MemUnmap, 10020)                         \
  X(MemcpyAsync, 4000)                       \
  X(MemsetD2D8Async, 3020)                   \
  X(ModuleGetFunction, 2000)                 \
  X(ModuleLoadDataEx, 2010)                  \
  X(ModuleUnload, 2000)                      \
  X(PointerGetAttributes, 7000)              \
  X(StreamBeginCapture, 10010)               \
  X(StreamCreateWithPriority, 5050)          \
  X(StreamDestroy, 4000)                     \
  X(StreamEndCapture, 10000)                 \
  X(StreamIsCapturing, 10000)                \
  X(StreamSynchronize, 2000)                 \
  X(StreamWaitEvent, 3020)                   \
  X(ThreadExchangeStreamCaptureMode, 10010)

namespace halyard::cuda {

using plugin::Error;
using plugin::guarded;
using plugin::host;

struct Api {
#define HALYARD_CUDA_DECLARE(name, version) PFN_cu##name##_v##version name = nullptr;
  HALYARD_CUDA_FUNCTIONS(HALYARD_CUDA_DECLARE)
#undef HALYARD_CUDA_DECLARE
  CUresult (*FuncLoad)(CUfunction) = nullptr;  // null before CUDA 12.4
  int version = 0;                             // the driver's, such as 12040
};

// Filled by the first call of initialise that succeeds, and never changed again.
inline Api cu;

// Throws HY_UNAVAILABLE with the reason. It creates no context.
void initialise();

// "12.4".
std::string version_text(int version);

// `action` completes "CUDA could not ...". A sticky error is HY_DEVICE_LOST.
Error error_for(CUresult result, std::string_view action, std::string_view detail = {});

inline void check(CUresult result, const char* action) {
  if (result != CUDA_SUCCESS) [[unlikely]] {
    throw error_for(result, action);
  }
}

}  // namespace halyard::cuda
