// Initialisation, devices and their primary contexts.
#include <pthread.h>

#include <algorithm>
#include <cstdio>
#include <cstring>

#include "call.hpp"
#include "memory.hpp"
#include "properties.hpp"

using namespace cuda_double;

namespace {

Context& context_of(CUdevice device) {
  if (device < 0 || device >= std::min(state().settings.devices, State::max_devices)) {
    refuse("valid-argument", CUDA_ERROR_INVALID_DEVICE, text("there is no device %d", device));
  }
  return state().contexts.at(device);
}

Context* active_context(CUcontext handle) {
  for (Context& context : state().contexts) {
    if (static_cast<void*>(&context) == handle && context.references > 0) {
      return &context;
    }
  }
  refuse("live-handle", CUDA_ERROR_INVALID_CONTEXT, "that is no context, or one that was released");
}

void check_stack_at_thread_exit() {
  static const pthread_key_t key = [] {
    pthread_key_t made;
    pthread_key_create(&made, [](void*) {
      // Without the lock unless it is needed: ThreadSanitizer may have let go of the thread.
      if (this_thread().pushes > 0) {
        const Call call("the end of a thread");
        if (!state().deinitialized) {
          report("context-stack", "a context that the thread pushed was never popped");
        }
      }
    });
    return made;
  }();
  pthread_setspecific(key, &key);
}

void destroy(Context& context) {
  State& all = state();
  --all.statistics.active_contexts;
  all.progressed.notify_all();
  std::map<std::string, int> leaks = take_memory_of(context);
  std::erase_if(all.objects, [&](const auto& entry) {
    const Object& object = *entry.second;
    const bool orphan =
        object.context ? object.context == &context : all.statistics.active_contexts == 0;
    if (orphan && std::string_view(object.kind()) != "function") {
      ++leaks[object.kind()];
    }
    return orphan;
  });
  // After a fault the functions that destroy things fail, so a client need not call them.
  if (!leaks.empty() && context.fault == CUDA_SUCCESS) {
    std::string list;
    for (const auto& [kind, count] : leaks) {
      list += text("%s%d of kind %s", list.empty() ? "" : ", ", count, kind.c_str());
    }
    report("no-leak", "the last reference to the context leaves " + list);
  }
}

int attribute_of(CUdevice_attribute attribute, CUdevice device) {
  const Settings& settings = state().settings;
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK:
      return max_threads;
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X:
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y:
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z:
      return static_cast<int>(max_block.at(attribute - CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X));
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X:
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y:
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z:
      return static_cast<int>(max_grid.at(attribute - CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X));
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK:
      return default_shared_memory;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN:
      return max_shared_memory;
    case CU_DEVICE_ATTRIBUTE_WARP_SIZE:
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR:
      return 32;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR:
      return 2048;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT:
    case CU_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT:
      return 2;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
      return settings.architecture / 10;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR:
      return settings.architecture % 10;
    case CU_DEVICE_ATTRIBUTE_PCI_BUS_ID:
      return 0xf0 + device;
    case CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM:
      return settings.host_pointers ? 1 : 0;
    case CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY:
    case CU_DEVICE_ATTRIBUTE_CONCURRENT_KERNELS:
    case CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING:
    case CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_READ_ONLY_HOST_REGISTER_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED:
      return 1;
    case CU_DEVICE_ATTRIBUTE_INTEGRATED:
      return settings.integrated ? 1 : 0;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_MODE:
    case CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT:
    case CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS:
    case CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID:
    case CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID:
      return 0;
    default:
      refuse("modelled", CUDA_ERROR_INVALID_VALUE,
             text("the double lacks attribute %d", attribute));
  }
}

}  // namespace

CUresult cuInit(unsigned Flags) {
  return call("cuInit", Needs::nothing, [&](Call&) {
    require(Flags == 0, "the flags must be 0");
    State& all = state();
    if (all.deinitialized) {
      return CUDA_ERROR_DEINITIALIZED;
    }
    if (all.settings.devices == 0) {
      return CUDA_ERROR_NO_DEVICE;
    }
    if (!all.initialized) {
      all.initialized = true;
      reserve_device_addresses();
      pthread_atfork(nullptr, nullptr, [] { state().forked = true; });
      // So a static object that is older than this call outlives the driver, as with the real one.
      std::atexit([] {
        if (!state().forked) {
          deinitialize();
        }
      });
    }
    return CUDA_SUCCESS;
  });
}

CUresult cuDriverGetVersion(int* driverVersion) {
  return call("cuDriverGetVersion", Needs::nothing,
              [&](Call&) { *driverVersion = state().settings.version; });
}

CUresult cuDeviceGetCount(int* count) {
  return call("cuDeviceGetCount", Needs::init, [&](Call&) { *count = state().settings.devices; });
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return call("cuDeviceGet", Needs::init, [&](Call&) { *device = context_of(ordinal).device(); });
}

CUresult cuDeviceGetName(char* name, int len, CUdevice dev) {
  return call("cuDeviceGetName", Needs::init, [&](Call&) {
    std::snprintf(name, len, "CUDA test double %d", context_of(dev).device());
  });
}

CUresult cuDeviceGetUuid(CUuuid* uuid, CUdevice dev) {
  return call("cuDeviceGetUuid", Needs::init, [&](Call&) {
    std::memset(uuid->bytes, 0xd0 + context_of(dev).device(), sizeof uuid->bytes);
  });
}

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice dev) {
  return call("cuDeviceTotalMem", Needs::init, [&](Call&) {
    context_of(dev);
    *bytes = state().settings.memory;
  });
}

CUresult cuDeviceGetAttribute(int* pi, CUdevice_attribute attrib, CUdevice dev) {
  return call("cuDeviceGetAttribute", Needs::init,
              [&](Call&) { *pi = attribute_of(attrib, context_of(dev).device()); });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* pctx, CUdevice dev) {
  return call("cuDevicePrimaryCtxRetain", Needs::init, [&](Call&) {
    Context& context = context_of(dev);
    if (context.references == 0) {
      check_sound(context);
      context.null_stream = std::make_shared<Stream>();
      context.null_stream->context = &context;
      ++state().statistics.contexts_created;
      ++state().statistics.active_contexts;
    }
    ++context.references;
    *pctx = reinterpret_cast<CUcontext>(&context);
  });
}

CUresult cuDevicePrimaryCtxRelease(CUdevice dev) {
  return call("cuDevicePrimaryCtxRelease", Needs::init, [&](Call& call) {
    Context& context = context_of(dev);
    if (context.references == 1) {
      call.wait_for_context(context);
    }
    if (context.references == 0) {
      refuse("live-handle", CUDA_ERROR_INVALID_CONTEXT, "the context is not retained");
    }
    if (--context.references == 0) {
      destroy(context);
    }
  });
}

CUresult cuDevicePrimaryCtxReset(CUdevice) {
  return call("cuDevicePrimaryCtxReset", Needs::init, [&](Call&) {
    report("no-reset", "it would destroy what other libraries have in the primary context");
  });
}

CUresult cuCtxPushCurrent(CUcontext ctx) {
  return call("cuCtxPushCurrent", Needs::init, [&](Call&) {
    Thread& thread = this_thread();
    Context* context = active_context(ctx);
    if (thread.depth == thread.contexts.size()) {
      refuse("context-stack", CUDA_SUCCESS, "the thread keeps pushing contexts without popping");
    }
    thread.contexts.at(thread.depth++) = context;
    ++thread.pushes;
    check_stack_at_thread_exit();
  });
}

CUresult cuCtxPopCurrent(CUcontext* pctx) {
  return call("cuCtxPopCurrent", Needs::init, [&](Call&) {
    Thread& thread = this_thread();
    if (thread.pushes == 0) {
      refuse("context-stack", CUDA_ERROR_INVALID_CONTEXT, "this thread has pushed no context");
    }
    if (pctx) {
      *pctx = reinterpret_cast<CUcontext>(thread.current());
    }
    --thread.depth;
    --thread.pushes;
  });
}

CUresult cuCtxSetCurrent(CUcontext ctx) {
  return call("cuCtxSetCurrent", Needs::init, [&](Call&) {
    Thread& thread = this_thread();
    if (ctx) {
      Context* context = active_context(ctx);
      thread.depth = std::max<size_t>(thread.depth, 1);
      thread.contexts.at(thread.depth - 1) = context;
    } else if (thread.depth > 0) {
      thread.pushes = std::min(thread.pushes, --thread.depth);
    }
  });
}

CUresult cuCtxGetCurrent(CUcontext* pctx) {
  return call("cuCtxGetCurrent", Needs::init,
              [&](Call&) { *pctx = reinterpret_cast<CUcontext>(this_thread().current()); });
}

CUresult cuCtxGetDevice(CUdevice* device) {
  return call("cuCtxGetDevice", Needs::any_context,
              [&](Call& call) { *device = call.context().device(); });
}

CUresult cuCtxSynchronize() {
  return call("cuCtxSynchronize", Needs::any_context,
              [&](Call& call) { call.wait_for_context(call.context()); });
}
