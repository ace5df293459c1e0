// Device memory, pinned memory and registered memory.
#include "memory.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>

using namespace cuda_double;

namespace {

// New memory is not cleared. Spoiling all of a large block would take too long.
std::byte* map_dirty_bytes(size_t size, uint64_t& used) {
  if (size == 0) {
    refuse("not-empty", CUDA_ERROR_INVALID_VALUE, "the size is 0");
  }
  const uint64_t capacity = state().settings.memory;
  void* bytes = size > capacity - std::min(used, capacity)
                    ? MAP_FAILED
                    : mmap(nullptr, size, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (bytes == MAP_FAILED) {
    throw Failure{CUDA_ERROR_OUT_OF_MEMORY};
  }
  used += size;
  std::memset(bytes, 0xcd, std::min(size, 16 * page));
  return static_cast<std::byte*>(bytes);
}

const Region& region_that_starts_at(CUdeviceptr address, Region::Kind kind, CUresult otherwise) {
  const Region* region = find_region(address);
  if (!region || region->address != address || region->kind != kind) {
    refuse("live-handle", otherwise,
           text("%#llx is not the start of such memory, or it was freed", address));
  }
  return *region;
}

template <class T>
void store(void* target, T value) {
  *static_cast<T*>(target) = value;
}

void query(CUpointer_attribute attribute, void* result, CUdeviceptr address) {
  const Region* found = find_region(address);
  const Region region = found ? *found : Region{};
  const CUdeviceptr offset = address - region.address;
  switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT:
      return store<void*>(result, region.kind == Region::Kind::mapped ? nullptr : region.owner);
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE: {
      const unsigned type = region.on_host() ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
      return store<unsigned>(result, found ? type : 0);
    }
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
      return store<CUdeviceptr>(result, region.device_pointer ? region.device_pointer + offset : 0);
    case CU_POINTER_ATTRIBUTE_HOST_POINTER:
      return store<void*>(result, region.on_host() ? region.bytes + offset : nullptr);
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
      return store<unsigned>(result, 0);
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
      return store<int>(result, found ? region.owner->device() : CU_DEVICE_INVALID);
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
      return store<CUdeviceptr>(result, region.reservation ? region.reservation : region.address);
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
      return store<size_t>(result, region.reservation ? region.reservation_size : region.size);
    default:
      refuse("modelled", CUDA_ERROR_INVALID_VALUE,
             text("the double lacks attribute %d", attribute));
  }
}

}  // namespace

CUresult cuMemAlloc(CUdeviceptr* dptr, size_t bytesize) {
  return call("cuMemAlloc", Needs::sound_context, [&](Call& call) {
    constexpr size_t promised_alignment = 256;
    Context& context = call.context();
    std::byte* bytes = map_dirty_bytes(bytesize, context.memory_used);
    *dptr = take_device_addresses(bytesize + promised_alignment, page) + promised_alignment;
    const unsigned users = 1U << context.device();
    add_region({Region::Kind::device, *dptr, bytesize, bytes, &context, *dptr, users, users});
  });
}

CUresult cuMemGetInfo(size_t* free, size_t* total) {
  return call("cuMemGetInfo", Needs::sound_context, [&](Call& call) {
    *total = state().settings.memory;
    *free = *total - call.context().memory_used;
  });
}

CUresult cuMemFree(CUdeviceptr dptr) {
  return call("cuMemFree", Needs::any_context, [&](Call& call) {
    call.check_owner(
        region_that_starts_at(dptr, Region::Kind::device, CUDA_ERROR_INVALID_VALUE).owner,
        "memory");
    remove_region(call, dptr);
  });
}

CUresult cuMemHostAlloc(void** pp, size_t bytesize, unsigned Flags) {
  return call("cuMemHostAlloc", Needs::sound_context, [&](Call& call) {
    if (Flags & ~(CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP)) {
      refuse("modelled", CUDA_ERROR_INVALID_VALUE, text("the double lacks the flags %#x", Flags));
    }
    std::byte* bytes = map_dirty_bytes(bytesize, state().pinned_used);
    const auto address = reinterpret_cast<CUdeviceptr>(bytes);
    add_region({Region::Kind::pinned, address, bytesize, bytes, &call.context(),
                Flags & CU_MEMHOSTALLOC_DEVICEMAP ? address : 0, Region::everyone,
                Region::everyone});
    *pp = bytes;
  });
}

CUresult cuMemFreeHost(void* p) {
  return call("cuMemFreeHost", Needs::any_context, [&](Call& call) {
    const auto address = reinterpret_cast<CUdeviceptr>(p);
    region_that_starts_at(address, Region::Kind::pinned, CUDA_ERROR_INVALID_VALUE);
    remove_region(call, address);
  });
}

CUresult cuMemHostRegister(void* p, size_t bytesize, unsigned Flags) {
  return call("cuMemHostRegister", Needs::sound_context, [&](Call& call) {
    if (bytesize == 0) {
      refuse("not-empty", CUDA_ERROR_INVALID_VALUE, "the size is 0");
    }
    require(Flags < 2 * CU_MEMHOSTREGISTER_READ_ONLY, "a flag is unknown");
    const auto address = reinterpret_cast<CUdeviceptr>(p);
    if (const Region* other = find_region(address, bytesize)) {
      return other->kind == Region::Kind::registered ? CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED
                                                     : CUDA_ERROR_INVALID_VALUE;
    }
    const bool writable = !(Flags & CU_MEMHOSTREGISTER_READ_ONLY);
    if (accessible_host_bytes(p, writable) < bytesize) {
      return CUDA_ERROR_INVALID_VALUE;
    }
    Region region{Region::Kind::registered, address, bytesize, static_cast<std::byte*>(p),
                  &call.context()};
    if (Flags & CU_MEMHOSTREGISTER_DEVICEMAP) {
      region.device_pointer = state().settings.host_pointers
                                  ? address
                                  : take_device_addresses(bytesize + page, page) + address % page;
      Region alias = region;
      alias.address = region.device_pointer;
      alias.readers =
          Flags & CU_MEMHOSTREGISTER_PORTABLE ? Region::everyone : 1U << call.context().device();
      alias.writers = writable ? alias.readers : 0;
      add_region(alias);
    }
    add_region(region);  // unless the alias has taken its address
    ++state().statistics.registrations;
    return CUDA_SUCCESS;
  });
}

CUresult cuMemHostUnregister(void* p) {
  return call("cuMemHostUnregister", Needs::any_context, [&](Call& call) {
    const auto address = reinterpret_cast<CUdeviceptr>(p);
    const Region& region = region_that_starts_at(address, Region::Kind::registered,
                                                 CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED);
    if (accessible_host_bytes(p, false) < region.size) {
      report("free-after-use", "the memory was unmapped while it was registered");
    }
    remove_region(call, address);
  });
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr* pdptr, void* p, unsigned Flags) {
  return call("cuMemHostGetDevicePointer", Needs::sound_context, [&](Call&) {
    require(Flags == 0, "the flags must be 0");
    const auto address = reinterpret_cast<CUdeviceptr>(p);
    const Region* region = find_region(address);
    if (!region || !region->on_host() || !region->device_pointer) {
      return CUDA_ERROR_INVALID_VALUE;
    }
    *pdptr = region->device_pointer + (address - region->address);
    return CUDA_SUCCESS;
  });
}

CUresult cuMemGetAddressRange(CUdeviceptr* pbase, size_t* psize, CUdeviceptr dptr) {
  return call("cuMemGetAddressRange", Needs::sound_context, [&](Call&) {
    const Region* region = find_region(dptr);
    if (!region) {
      return CUDA_ERROR_NOT_FOUND;
    }
    if (pbase) {
      *pbase = region->address;
    }
    if (psize) {
      *psize = region->size;
    }
    return CUDA_SUCCESS;
  });
}

CUresult cuPointerGetAttributes(unsigned numAttributes, CUpointer_attribute* attributes,
                                void** data, CUdeviceptr ptr) {
  return call("cuPointerGetAttributes", Needs::sound_context, [&](Call&) {
    for (unsigned i = 0; i < numAttributes; ++i) {
      query(attributes[i], data[i], ptr);
    }
  });
}
