// The address space that the device sees.
#pragma once

#include "call.hpp"

namespace cuda_double {

inline constexpr size_t page = 4096;

struct Region {
  enum class Kind { device, pinned, registered, mapped };
  static constexpr unsigned everyone = ~0U;

  Kind kind;
  CUdeviceptr address;
  size_t size;
  std::byte* bytes;  // for device memory, an address that only the double knows
  Context* owner;
  CUdeviceptr device_pointer;  // what cuMemHostGetDevicePointer gives, or 0
  unsigned readers;            // a bit for each device whose kernels can use `address`
  unsigned writers;
  CUdeviceptr reservation;  // round a mapping
  size_t reservation_size;

  bool on_host() const { return kind == Kind::pinned || kind == Kind::registered; }
};

// Anywhere, or in place of what is at that address.
std::byte* map_inaccessible(std::byte* at, size_t size);

// Device addresses lie in a range that the host cannot touch, and come back only after a long time.
void reserve_device_addresses();
CUdeviceptr take_device_addresses(size_t size, size_t alignment);
void return_device_addresses(CUdeviceptr address);

// How many bytes from there on the process can read, or read and write.
size_t accessible_host_bytes(const void* start, bool write);

void add_region(const Region& region);
// The first that holds any of those bytes.
Region* find_region(CUdeviceptr address, size_t length = 1);
// Checks that no work uses it, forgets it, and waits for the context, as a real free may.
void remove_region(Call& call, CUdeviceptr address);
// Frees what the context still has, and counts it by kind.
std::map<std::string, int> take_memory_of(const Context& context);

// What a kernel's load or store reaches. It throws the fault of a bad one.
std::byte* reach(const Context& context, CUdeviceptr address, uint64_t length, size_t alignment,
                 bool write);

}  // namespace cuda_double
