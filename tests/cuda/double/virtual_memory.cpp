// Memory that is made and mapped in separate steps, and can be shared as a file descriptor.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <bit>
#include <cstdio>

#include "memory.hpp"

using namespace cuda_double;

namespace {

constexpr size_t granule = size_t{2} << 20;

struct Allocation : Object {
  static constexpr const char* name = "allocation handle";
  const char* kind() const override { return name; }
  ~Allocation() override { close(fd); }
  int fd = -1;
  size_t size = 0;
  int device = 0;
  bool shareable = false;
};

struct Reservation : Object {
  static constexpr const char* name = "address reservation";
  const char* kind() const override { return name; }
  ~Reservation() override {
    return_device_addresses(address);
    munmap(bytes, size);
  }
  std::byte* bytes = nullptr;  // where its mappings really are
  CUdeviceptr address = 0;
  size_t size = 0;
};

int device_at(const CUmemLocation& location) {
  require(location.type == CU_MEM_LOCATION_TYPE_DEVICE && location.id >= 0 &&
              location.id < state().settings.devices,
          "the location is no device");
  return location.id;
}

int device_for(const CUmemAllocationProp& properties) {
  require(properties.type == CU_MEM_ALLOCATION_TYPE_PINNED, "the type must be pinned");
  return device_at(properties.location);
}

std::shared_ptr<Allocation> find_allocation(CUmemGenericAllocationHandle handle) {
  return find_object<Allocation>(reinterpret_cast<void*>(handle));
}

CUmemGenericAllocationHandle add_allocation(int fd, int device, bool shareable) {
  if (fd < 0) {
    throw Failure{CUDA_ERROR_OPERATING_SYSTEM};
  }
  auto allocation = std::make_shared<Allocation>();
  allocation->fd = fd;
  allocation->size = lseek(fd, 0, SEEK_END);
  allocation->device = device;
  allocation->shareable = shareable;
  return reinterpret_cast<CUmemGenericAllocationHandle>(add_object<void>(allocation, nullptr));
}

// Its handle, and the reservation.
std::pair<void*, const Reservation*> reservation_round(CUdeviceptr address, size_t size) {
  for (const auto& [handle, object] : state().objects) {
    const auto* reservation = dynamic_cast<const Reservation*>(object.get());
    if (reservation && address >= reservation->address &&
        address + size <= reservation->address + reservation->size) {
      return {reinterpret_cast<void*>(handle), reservation};
    }
  }
  refuse("live-handle", CUDA_ERROR_INVALID_VALUE, "those addresses are not reserved");
}

Region& whole_mapping(CUdeviceptr address, size_t size) {
  Region* region = find_region(address);
  require(region && region->kind == Region::Kind::mapped && region->address == address &&
              region->size == size,
          "the range is not the whole of one mapping");
  return *region;
}

}  // namespace

CUresult cuMemGetAllocationGranularity(size_t* granularity, const CUmemAllocationProp* prop,
                                       CUmemAllocationGranularity_flags) {
  return call("cuMemGetAllocationGranularity", Needs::init, [&](Call&) {
    device_for(*prop);
    *granularity = granule;
  });
}

CUresult cuMemCreate(CUmemGenericAllocationHandle* handle, size_t size,
                     const CUmemAllocationProp* prop, unsigned long long flags) {
  return call("cuMemCreate", Needs::init, [&](Call&) {
    require(flags == 0, "the flags must be 0");
    require(size > 0 && size % granule == 0, "the size is no multiple of the granularity");
    const int device = device_for(*prop);
    if (size > state().settings.memory) {
      throw Failure{CUDA_ERROR_OUT_OF_MEMORY};
    }
    const int fd = memfd_create(text("cuda-double-%d", device).c_str(), MFD_CLOEXEC);
    if (fd >= 0 && ftruncate(fd, static_cast<off_t>(size)) != 0) {
      close(fd);
      throw Failure{CUDA_ERROR_OUT_OF_MEMORY};
    }
    *handle = add_allocation(fd, device,
                             prop->requestedHandleTypes & CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR);
  });
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
  return call("cuMemRelease", Needs::init, [&](Call&) {
    find_allocation(handle);
    remove_object(reinterpret_cast<void*>(handle));
  });
}

CUresult cuMemAddressReserve(CUdeviceptr* ptr, size_t size, size_t alignment, CUdeviceptr,
                             unsigned long long flags) {
  return call("cuMemAddressReserve", Needs::init, [&](Call&) {
    require(flags == 0, "the flags must be 0");
    require(size > 0 && size % page == 0, "the size is no multiple of the page size");
    require(alignment == 0 || std::has_single_bit(alignment), "the alignment is no power of two");
    auto reservation = std::make_shared<Reservation>();
    *ptr = reservation->address = take_device_addresses(size, std::max(alignment, granule));
    reservation->bytes = map_inaccessible(nullptr, size);
    reservation->size = size;
    add_object<void>(reservation, nullptr);
  });
}

CUresult cuMemAddressFree(CUdeviceptr ptr, size_t size) {
  return call("cuMemAddressFree", Needs::init, [&](Call&) {
    const auto [handle, reservation] = reservation_round(ptr, size);
    require(reservation->size == size, "the range is not the whole reservation");
    require(!find_region(ptr, size), "the range is still mapped");
    remove_object(handle);
  });
}

CUresult cuMemMap(CUdeviceptr ptr, size_t size, size_t offset, CUmemGenericAllocationHandle handle,
                  unsigned long long flags) {
  return call("cuMemMap", Needs::init, [&](Call&) {
    require(flags == 0 && offset == 0, "the flags and the offset must be 0");
    require(size > 0 && (ptr | size) % granule == 0, "the range is no multiple of the granularity");
    const Reservation& reservation = *reservation_round(ptr, size).second;
    require(!find_region(ptr, size), "the range is mapped already");
    const std::shared_ptr<Allocation> allocation = find_allocation(handle);
    // An importer cannot ask for the size, so a wrong one is no broken rule.
    if (size != allocation->size) {
      return size > allocation->size ? CUDA_ERROR_INVALID_VALUE : CUDA_ERROR_NOT_SUPPORTED;
    }
    void* bytes = mmap(reservation.bytes + (ptr - reservation.address), size,
                       PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, allocation->fd, 0);
    if (bytes == MAP_FAILED) {
      return CUDA_ERROR_OUT_OF_MEMORY;
    }
    Context* owner = this_thread().current();
    add_region({Region::Kind::mapped, ptr, size, static_cast<std::byte*>(bytes),
                owner ? owner : &state().contexts.at(allocation->device), ptr, 0, 0,
                reservation.address, reservation.size});
    return CUDA_SUCCESS;
  });
}

CUresult cuMemUnmap(CUdeviceptr ptr, size_t size) {
  return call("cuMemUnmap", Needs::init,
              [&](Call& call) { remove_region(call, whole_mapping(ptr, size).address); });
}

CUresult cuMemSetAccess(CUdeviceptr ptr, size_t size, const CUmemAccessDesc* desc, size_t count) {
  return call("cuMemSetAccess", Needs::init, [&](Call&) {
    Region& region = whole_mapping(ptr, size);
    for (size_t i = 0; i < count; ++i) {
      const unsigned bit = 1U << device_at(desc[i].location);
      const CUmemAccess_flags flags = desc[i].flags;
      region.readers = (region.readers & ~bit) | (flags != CU_MEM_ACCESS_FLAGS_PROT_NONE ? bit : 0);
      region.writers =
          (region.writers & ~bit) | (flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE ? bit : 0);
    }
  });
}

CUresult cuMemExportToShareableHandle(void* shareableHandle, CUmemGenericAllocationHandle handle,
                                      CUmemAllocationHandleType handleType,
                                      unsigned long long flags) {
  return call("cuMemExportToShareableHandle", Needs::init, [&](Call&) {
    const std::shared_ptr<Allocation> allocation = find_allocation(handle);
    require(flags == 0, "the flags must be 0");
    require(handleType == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR && allocation->shareable,
            "cuMemCreate was not asked for that type of handle");
    const int fd = fcntl(allocation->fd, F_DUPFD_CLOEXEC, 0);
    *static_cast<int*>(shareableHandle) = fd;
    return fd < 0 ? CUDA_ERROR_OPERATING_SYSTEM : CUDA_SUCCESS;
  });
}

CUresult cuMemImportFromShareableHandle(CUmemGenericAllocationHandle* handle, void* osHandle,
                                        CUmemAllocationHandleType shHandleType) {
  return call("cuMemImportFromShareableHandle", Needs::init, [&](Call&) {
    require(shHandleType == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, "that type is not for Linux");
    const auto fd = static_cast<int>(reinterpret_cast<intptr_t>(osHandle));
    char target[64] = {};
    int device = 0;
    if (readlink(text("/proc/self/fd/%d", fd).c_str(), target, sizeof target - 1) < 0 ||
        std::sscanf(target, "/memfd:cuda-double-%d", &device) != 1) {
      throw Failure{CUDA_ERROR_INVALID_VALUE};
    }
    *handle = add_allocation(fcntl(fd, F_DUPFD_CLOEXEC, 0), device, true);
  });
}
