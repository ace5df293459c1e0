// Physical devices: what each can do, and which is best.
#pragma once

#include <optional>
#include <string_view>

#include "instance.hpp"

namespace halyard::vulkan {

struct Adapter {
  VkPhysicalDevice handle = VK_NULL_HANDLE;
  uint32_t version = 0;  // the newest that the instance shares with it
  VkPhysicalDeviceProperties properties{};
  VkPhysicalDeviceVulkan11Properties properties11{};
  VkPhysicalDeviceVulkan12Properties properties12{};
  VkPhysicalDeviceMemoryProperties memory{};
  std::vector<VkExtensionProperties> extensions;
  uint64_t max_allocation = 0;    // of memory, and of the buffer that spans it
  uint32_t import_alignment = 0;  // 0 without VK_EXT_external_memory_host
  int32_t numa_node = -1;
  uint32_t compute_family = 0;
  uint32_t timestamp_bits = 0;              // of that family
  std::optional<uint32_t> transfer_family;  // a copy engine that runs beside kernels

  bool has_extension(std::string_view name) const;
  // Whether it runs on the host's processor, and so reaches memory as any other thread does.
  bool is_software() const { return properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU; }
  uint32_t binding_alignment() const;  // of storage buffers
  uint32_t max_bindings() const;
  // Pretends to be the weakest device that the Vulkan specification allows.
  void lower_limits();
};

inline constexpr uint32_t most_bindings = 128;  // so that any set fits in a descriptor pool

// Has kernels run on a family that cannot draw. Throws HY_UNSUPPORTED if there is none.
void use_compute_only_family(const Instance& instance, Adapter& adapter);

struct MemoryBudget {
  uint64_t allowed;  // of this process, in bytes
  uint64_t used;
};

// Of the heap of a memory type. The adapter needs VK_EXT_memory_budget.
MemoryBudget read_budget(const Instance& instance, const Adapter& adapter, uint32_t type);

// The usable devices, best first and each once. Throws HY_UNAVAILABLE if there is none.
std::vector<Adapter> list_adapters(const Instance& instance);

}  // namespace halyard::vulkan
