// Descriptions of drivers, devices and the host.
#pragma once

#include <array>
#include <filesystem>
#include <map>
#include <vector>

#include "halyard/status.hpp"

namespace halyard {

enum class DeviceKind : uint32_t { other, cpu, discrete, integrated };

struct QueueInfo {
  bool dispatch = false;
  bool dispatch_indirect = false;  // without it, an indirect dispatch goes through the host
};

struct HeapInfo {
  bool device_local = false;
  bool mappable = false;
  bool cached = false;
  bool coherent = false;
  uint64_t capacity = 0;
  uint64_t max_allocation = 0;
};

struct Limits {
  std::array<uint32_t, 3> max_workgroups{};
  uint32_t max_bindings = 0;
  uint32_t max_constants = 0;
  uint32_t binding_alignment = 1;
  uint64_t max_binding_length = 0;
};

struct DeviceInfo {
  std::string uri;  // "vulkan://0"
  std::string driver;
  std::string name;
  std::string uuid;  // "6d657361-3232-2e33-2e36-000000000000"
  DeviceKind kind = DeviceKind::other;
  std::vector<std::string> ids;
  std::vector<std::string> formats;
  std::vector<QueueInfo> queues;
  std::vector<HeapInfo> heaps;
  Limits limits;
  int numa_node = -1;
  int io_node = 0;           // the NUMA node whose proactor serves it
  uint32_t concurrency = 0;  // 0 if unknown
  // The optional vtables ("semaphore", "fence") and, once the device is open, extensions in use.
  std::vector<std::string> abilities;
  // Once the device is open: the types that allocate_shared takes.
  std::vector<std::string> shared_types;
  // Further facts, whose names and values the driver's manual gives.
  std::map<std::string, std::string, std::less<>> properties;
  // Whether a thread that waits with no deadline runs the device's work, as on the host's own CPU.
  bool waiters_run_work = false;
};

struct DriverInfo {
  std::string name;
  std::filesystem::path path;
  Status status;  // why it was passed over, or why it has no devices
  std::string summary;
  std::vector<std::string> options;  // the keys that its URIs take
  std::vector<DeviceInfo> devices;
};

struct NumaNodeInfo {
  int id = 0;  // the operating system's number
  uint64_t memory = 0;
  std::vector<int> cpus;  // those that this process may use
  uint32_t workers = 0;   // of the default count, those placed here
};

// Plugin files, or folders of them, searched before HALYARD_DRIVER_PATH and the installed drivers.
using DriverPath = std::vector<std::filesystem::path>;

// Loads every driver found, and lists it with its devices, sorted by name. It opens no device.
HALYARD_API std::vector<DriverInfo> list_drivers(const DriverPath& driver_path = {});

HALYARD_API std::vector<NumaNodeInfo> list_numa_nodes();

}  // namespace halyard
