#include "description.hpp"

#include <cstring>

#include "context.hpp"

namespace halyard::cuda {
namespace {

constexpr const char* names[] = {"cuda", nullptr};
constexpr hy_queue_info queues[queue_count] = {{sizeof(hy_queue_info), HY_QUEUE_DISPATCH},
                                               {sizeof(hy_queue_info), 0},
                                               {sizeof(hy_queue_info), 0}};

}  // namespace

Description::Description(int ordinal) {
  CUdevice device = 0;
  CUuuid uuid{};
  size_t memory = 0;
  check(cu.DeviceGet(&device, ordinal), "find a GPU");
  check(cu.DeviceGetName(name_.data(), static_cast<int>(name_.size() - 1), device), "name a GPU");
  check(cu.DeviceGetUuid(&uuid, device), "identify a GPU");
  check(cu.DeviceTotalMem(&memory, device), "measure a GPU's memory");
  const auto get = [device](CUdevice_attribute attribute) {
    return static_cast<uint32_t>(attribute_of(device, attribute));
  };

  const uint64_t host_memory = host->host_memory();
  heaps_[device_heap] = {sizeof(hy_heap_info), HY_HEAP_DEVICE_LOCAL, memory, memory};
  heaps_[pinned_heap] = {sizeof(hy_heap_info), HY_HEAP_MAPPABLE | HY_HEAP_CACHED, host_memory,
                         host_memory};
  const bool integrated = get(CU_DEVICE_ATTRIBUTE_INTEGRATED) != 0;
  if (integrated) {
    heaps_[pinned_heap].flags |= HY_HEAP_SHARES_CAPACITY;
  }
  major_ = std::to_string(get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR));
  minor_ = std::to_string(get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR));
  properties_ = {{{"compute_capability_major", major_.c_str()},
                  {"compute_capability_minor", minor_.c_str()},
                  {}}};
  version_text_ = fmt::format("CUDA {}.{}", cu.version / 1000, cu.version % 1000 / 10);
  info_ = {.size = sizeof(info_),
           .kind = integrated ? HY_KIND_INTEGRATED : HY_KIND_DISCRETE,
           .name = name_.data(),
           .ids = names,
           .formats = names,
           .queues = queues,
           .heaps = heaps_.data(),
           .queue_count = queue_count,
           .heap_count = static_cast<uint32_t>(heaps_.size()),
           .numa_node = host->pci_numa_node(get(CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID),
                                            get(CU_DEVICE_ATTRIBUTE_PCI_BUS_ID),
                                            get(CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID), 0),
           .concurrency = get(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
           .max_workgroups = {get(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X),
                              get(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y),
                              get(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z)},
           .max_bindings = max_bindings,
           .max_constants = max_constants,
           .binding_alignment = binding_alignment,
           .max_binding_length = std::max<uint64_t>(memory, host_memory),
           .fill_alignment = 1,
           .update_alignment = 1,
           .max_update_length = max_update_length,
           .properties = properties_.data(),
           .driver_version = version_text_.c_str()};
  std::memcpy(info_.uuid, uuid.bytes, sizeof(info_.uuid));

  driver_version_ = std::to_string(cu.version);
  settings_ = {{properties_[0], properties_[1], {"driver_version", driver_version_.c_str()}, {}}};
  target_ = {sizeof(target_), 0, "cuda", settings_.data()};
}

}  // namespace halyard::cuda
