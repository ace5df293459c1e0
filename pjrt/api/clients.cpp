// The client, its devices and their memories.
#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "api/table.hpp"
#include "support/text.hpp"

namespace halyard::pjrt {
namespace {

std::string_view environment_text(const char* name) {
  const char* const value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
  return trim(value ? value : "");
}

std::unique_ptr<Client> make_client(std::span<const c::NamedValue> options) {
  Settings settings;
  bool opens_now = true;
  for (const c::NamedValue& option : options) {
    const std::string_view name(option.name, option.name_size);
    if (option.type == c::NamedValue_kInt64 && name == "open") {
      opens_now = option.int64_value != 0;
    } else if (option.type == c::NamedValue_kString && name == "python") {
      settings.python = std::string_view(option.string_value, option.value_size);
    } else if (option.type == c::NamedValue_kString && name == "driver_path") {
      const auto places = split_nonempty({option.string_value, option.value_size}, ':');
      settings.driver_path.assign(places.begin(), places.end());
    }
  }
  settings.compile = environment_text("HALYARD_JAX_COMPILE");
  std::string names(environment_text("HALYARD_DEVICE"));
  std::ranges::replace_if(names, [](char each) { return each == '\t' || each == '\n'; }, ' ');

  auto client = std::make_unique<Client>();
  for (std::string& uri : split_nonempty(names.empty() ? "local-task" : names, ' ')) {
    const auto& device = client->owned.emplace_back(std::make_shared<DeviceHandle>(
        static_cast<int>(client->owned.size()), std::move(uri), settings));
    client->devices.push_back(device.get());
    client->memories.push_back(device->memory);
    // JAX makes a client of every platform that is installed, unless the user has named some.
    if (opens_now) {
      device->opened();
    }
  }
  return client;
}

void define_device_functions(Table& table) {
  PJRT_FUNCTION(DeviceDescription_Id) { args.id = args.device_description->id; };
  PJRT_FUNCTION(DeviceDescription_ProcessIndex) { args.process_index = 0; };
  PJRT_FUNCTION(DeviceDescription_Attributes) {
    args.attributes = nullptr;
    args.num_attributes = 0;
  };
  PJRT_FUNCTION(DeviceDescription_Kind) {
    give_text(args.device_description->uri(), args.device_kind, args.device_kind_size);
  };
  PJRT_FUNCTION(DeviceDescription_DebugString) {
    give_text(args.device_description->name, args.debug_string, args.debug_string_size);
  };
  PJRT_FUNCTION(DeviceDescription_ToString) {
    give_text(args.device_description->name, args.to_string, args.to_string_size);
  };
  PJRT_FUNCTION(Device_GetDescription) { args.device_description = args.device; };
  PJRT_FUNCTION(Device_GetAttributes) {
    args.attributes = nullptr;
    args.num_attributes = 0;
    args.device_attributes = nullptr;
    args.attributes_deleter = [](void* /*attributes*/) {};
  };
  PJRT_FUNCTION(Device_IsAddressable) { args.is_addressable = true; };
  PJRT_FUNCTION(Device_LocalHardwareId) { args.local_hardware_id = args.device->id; };
  PJRT_FUNCTION(Device_AddressableMemories) {
    args.memories = &args.device->memory;
    args.num_memories = 1;
  };
  PJRT_FUNCTION(Device_DefaultMemory) { args.memory = args.device->memory; };
  PJRT_FUNCTION(Device_MemoryStats) {
    const MemoryStatistics memory = args.device->memory_statistics();
    args.bytes_in_use = static_cast<int64_t>(memory.used);
    args.peak_bytes_in_use = static_cast<int64_t>(memory.peak_used);
    args.bytes_limit = static_cast<int64_t>(std::min<uint64_t>(memory.limit, INT64_MAX));
    args.bytes_reserved = static_cast<int64_t>(memory.reserved);
    args.peak_bytes_in_use_is_set = args.bytes_limit_is_set = args.bytes_reserved_is_set = true;
    args.num_allocs_is_set = args.largest_alloc_size_is_set = false;
    // Later releases add more optional figures, each of which must read as absent.
    const size_t rest = std::max(args.struct_size, sizeof(args)) - sizeof(args);
    std::fill_n(reinterpret_cast<std::byte*>(&args + 1), rest, std::byte{});
  };
  PJRT_FUNCTION(Device_CreateAsyncTrackingEvent) { args.event = nullptr; };
  PJRT_FUNCTION(AsyncTrackingEvent_Destroy){};

  PJRT_FUNCTION(Memory_Id) { args.id = args.memory->device->id; };
  PJRT_FUNCTION(Memory_Kind) { give_text("device", args.kind, args.kind_size); };
  PJRT_FUNCTION(Memory_Kind_Id) { args.kind_id = 0; };
  PJRT_FUNCTION(Memory_DebugString) {
    give_text(args.memory->device->name, args.debug_string, args.debug_string_size);
  };
  PJRT_FUNCTION(Memory_ToString) {
    give_text(args.memory->device->name, args.to_string, args.to_string_size);
  };
  PJRT_FUNCTION(Memory_AddressableByDevices) {
    args.devices = &args.memory->device;
    args.num_devices = 1;
  };
}

}  // namespace

DeviceHandle::DeviceHandle(int id, std::string uri, Settings settings)
    : Accelerator(std::move(uri), std::move(settings)),
      id(id),
      name(fmt::format("HalyardDevice(id={}, uri={})", id, this->uri())) {}

DeviceHandle* Client::device(int64_t id) const {
  if (id < 0 || id >= std::ssize(devices)) {
    fail(Code::not_found, "there is no device {}, since HALYARD_DEVICE names {}", id,
         devices.size());
  }
  return devices[id];
}

void define_client_functions(Table& table) {
  PJRT_FUNCTION(Client_Create) {
    args.client = make_client({args.create_options, args.num_options}).release();
  };
  PJRT_FUNCTION(Client_Destroy) { delete args.client; };
  PJRT_FUNCTION(Client_PlatformName) {
    give_text("halyard", args.platform_name, args.platform_name_size);
  };
  PJRT_FUNCTION(Client_PlatformVersion) {
    give_text(version(), args.platform_version, args.platform_version_size);
  };
  PJRT_FUNCTION(Client_ProcessIndex) { args.process_index = 0; };
  PJRT_FUNCTION(Client_UpdateGlobalProcessInfo){};
  PJRT_FUNCTION(Client_Devices) {
    give_list(args.client->devices, args.devices, args.num_devices);
  };
  PJRT_FUNCTION(Client_AddressableDevices) {
    give_list(args.client->devices, args.addressable_devices, args.num_addressable_devices);
  };
  PJRT_FUNCTION(Client_AddressableMemories) {
    give_list(args.client->memories, args.addressable_memories, args.num_addressable_memories);
  };
  PJRT_FUNCTION(Client_LookupDevice) { args.device = args.client->device(args.id); };
  PJRT_FUNCTION(Client_LookupAddressableDevice) {
    args.addressable_device = args.client->device(args.local_hardware_id);
  };
  PJRT_FUNCTION(Client_DefaultDeviceAssignment) {
    std::iota(args.default_assignment, args.default_assignment + args.default_assignment_size, 0);
  };
  define_device_functions(table);
}

}  // namespace halyard::pjrt
