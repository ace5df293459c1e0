// Descriptions of drivers, devices and the host.
#pragma once

#include <array>
#include <filesystem>
#include <map>
#include <vector>

#include "halyard/status.hpp"

namespace halyard {

enum class DeviceKind : uint32_t { other, cpu, discrete, integrated };

// What one queue can do. Every queue can do transfers.
struct QueueInfo {
  bool dispatch = false;
  bool dispatch_indirect = false;  // if false, the core reads an indirect grid through the host
};

// One kind of memory that a device allocates from. The sizes are in bytes.
struct HeapInfo {
  bool device_local = false;
  bool mappable = false;
  bool cached = false;
  bool coherent = false;
  uint64_t capacity = 0;
  uint64_t max_allocation = 0;
};

// The limits on one dispatch. Constants are counted in 32-bit words, and the alignment and the
// length in bytes.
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
  // The names by which compiled programs refer to the device.
  std::vector<std::string> ids;
  // The executable formats that the device loads, with the default first.
  std::vector<std::string> formats;
  std::vector<QueueInfo> queues;
  std::vector<HeapInfo> heaps;
  Limits limits;
  // The operating system's number for the nearest NUMA node, or -1 if that is unknown.
  int numa_node = -1;
  int io_node = 0;           // the NUMA node whose proactor serves the device
  uint32_t concurrency = 0;  // how many workgroups can run at once, or 0 if unknown
  // The driver's optional vtables ("semaphore" and "fence"). For an open device, the list has only
  // those in use, and adds the extensions in use and "dispatch_indirect" if a queue has it.
  std::vector<std::string> abilities;
  // The types that allocate_shared accepts. The list is empty until the device is open.
  std::vector<std::string> shared_types;
  // Further facts about the device. The driver's manual gives their names and values.
  std::map<std::string, std::string, std::less<>> properties;
  // Whether a thread that waits with no deadline runs the device's work, as on the host's own CPU.
  bool waiters_run_work = false;
  bool one_client = false;     // whether only one instance can be open at a time
  std::string driver_version;  // these two are empty if the driver does not say
  std::string firmware_version;
};

// One thing that a device measures. halyard/driver.h lists the usual names and units.
struct Counter {
  std::string name;
  std::string unit;
  double value = 0;
};

struct DriverInfo {
  std::string name;
  std::filesystem::path path;
  Status status;  // why the driver was skipped, or why it has no devices
  std::string summary;
  std::vector<std::string> options;  // the keys that the driver's URIs accept
  std::vector<DeviceInfo> devices;
};

struct NumaNodeInfo {
  int id = 0;  // the operating system's number
  uint64_t memory = 0;
  std::vector<int> cpus;  // the node's CPUs that this process may use
  uint32_t workers = 0;   // how many of the default workers are placed on this node
};

// Plugin files, or folders of plugin files, to search before HALYARD_DRIVER_PATH and the installed
// drivers.
using DriverPath = std::vector<std::filesystem::path>;

// Loads every driver that is found, and returns the drivers with their devices, sorted by name. The
// call opens no device. A driver that cannot be used is listed too, with the reason in its
// `status`.
HALYARD_API std::vector<DriverInfo> list_drivers(const DriverPath& driver_path = {});

// The two halves of list_drivers, for a program that examines each driver in a process of its own.
// The first loads nothing, and gives each file's name, path and status, in order of precedence. The
// second loads one of those, and fills in the rest.
HALYARD_API std::vector<DriverInfo> find_drivers(const DriverPath& driver_path = {});
HALYARD_API DriverInfo examine_driver(DriverInfo found);

HALYARD_API std::vector<NumaNodeInfo> list_numa_nodes();

}  // namespace halyard
