#include "adapter.hpp"

#include <algorithm>

namespace halyard::vulkan {
namespace {

int rank(const Adapter& adapter) {
  switch (adapter.properties.deviceType) {
    case VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU:
      return 0;
    case VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU:
      return 1;
    case VK_PHYSICAL_DEVICE_TYPE_CPU:
      return 3;
    default:
      return 2;
  }
}

// Returns false if no family can run kernels and lacks the `avoided` flags.
bool choose_families(const Instance& instance, Adapter& adapter, VkQueueFlags avoided = 0) {
  uint32_t count = 0;
  instance.vk.GetPhysicalDeviceQueueFamilyProperties(adapter.handle, &count, nullptr);
  std::vector<VkQueueFamilyProperties> families(count);
  instance.vk.GetPhysicalDeviceQueueFamilyProperties(adapter.handle, &count, families.data());

  const auto find = [&](VkQueueFlags wanted, VkQueueFlags unwanted) -> std::optional<uint32_t> {
    for (uint32_t index = 0; index < count; ++index) {
      if ((families[index].queueFlags & (wanted | unwanted)) == wanted) {
        return index;
      }
    }
    return std::nullopt;
  };
  // Video engines can transfer too, but are no copy engines.
  constexpr VkQueueFlags others =
      ~VkQueueFlags{VK_QUEUE_SPARSE_BINDING_BIT | VK_QUEUE_PROTECTED_BIT};
  adapter.transfer_family = find(VK_QUEUE_TRANSFER_BIT, others);
  const std::optional<uint32_t> compute = find(VK_QUEUE_COMPUTE_BIT, avoided);
  adapter.compute_family = compute.value_or(0);
  adapter.timestamp_bits = compute ? families[*compute].timestampValidBits : 0;
  return compute.has_value();
}

void query_details(const Instance& instance, Adapter& adapter) {
  adapter.extensions = list_of<VkExtensionProperties>(
      "list a device's extensions", instance.vk.EnumerateDeviceExtensionProperties, adapter.handle,
      nullptr);
  instance.vk.GetPhysicalDeviceMemoryProperties(adapter.handle, &adapter.memory);

  VkPhysicalDeviceProperties2 all{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2};
  adapter.properties11.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES;
  adapter.properties12.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES;
  VkPhysicalDeviceMaintenance4Properties buffers{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_4_PROPERTIES,
      .maxBufferSize = UINT64_MAX};
  VkPhysicalDeviceExternalMemoryHostPropertiesEXT imports{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_EXTERNAL_MEMORY_HOST_PROPERTIES_EXT};
  VkPhysicalDevicePCIBusInfoPropertiesEXT slot{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PCI_BUS_INFO_PROPERTIES_EXT};
  chain(all, adapter.properties11);
  chain(all, adapter.properties12);
  if (adapter.version >= VK_API_VERSION_1_3 ||
      adapter.has_extension(VK_KHR_MAINTENANCE_4_EXTENSION_NAME)) {
    chain(all, buffers);
  }
  if (adapter.has_extension(VK_EXT_EXTERNAL_MEMORY_HOST_EXTENSION_NAME)) {
    chain(all, imports);
  }
  const bool on_pci = adapter.has_extension(VK_EXT_PCI_BUS_INFO_EXTENSION_NAME);
  if (on_pci) {
    chain(all, slot);
  }
  instance.vk.GetPhysicalDeviceProperties2(adapter.handle, &all);
  if (on_pci) {
    adapter.numa_node =
        host->pci_numa_node(slot.pciDomain, slot.pciBus, slot.pciDevice, slot.pciFunction);
  }
  adapter.max_allocation =
      std::min(adapter.properties11.maxMemoryAllocationSize, buffers.maxBufferSize);
  adapter.import_alignment = static_cast<uint32_t>(imports.minImportedHostPointerAlignment);
}

}  // namespace

bool Adapter::has_extension(std::string_view name) const {
  return std::ranges::any_of(extensions, [&](auto& offer) { return offer.extensionName == name; });
}

uint32_t Adapter::binding_alignment() const {
  return static_cast<uint32_t>(properties.limits.minStorageBufferOffsetAlignment);
}

uint32_t Adapter::max_bindings() const {
  return std::min(properties.limits.maxPerStageDescriptorStorageBuffers, most_bindings);
}

void Adapter::lower_limits() {
  VkPhysicalDeviceLimits& limits = properties.limits;
  std::ranges::fill(limits.maxComputeWorkGroupCount, 65535);
  std::ranges::copy(std::initializer_list<uint32_t>{128, 128, 64}, limits.maxComputeWorkGroupSize);
  limits.maxComputeWorkGroupInvocations = 128;
  limits.maxComputeSharedMemorySize = 16384;
  limits.maxPushConstantsSize = 128;
  limits.maxPerStageDescriptorStorageBuffers = 4;
  limits.maxPerStageDescriptorUniformBuffers = 12;
  limits.maxStorageBufferRange = 1U << 27;
  limits.maxUniformBufferRange = 16384;
  limits.minStorageBufferOffsetAlignment = 256;
  limits.minUniformBufferOffsetAlignment = 256;
  limits.nonCoherentAtomSize = 256;
  limits.maxMemoryAllocationCount = 4096;
  max_allocation = 1U << 30;
  std::erase_if(extensions, [](auto& offer) {
    return std::string_view(offer.extensionName) == VK_EXT_ROBUSTNESS_2_EXTENSION_NAME;
  });
}

void use_compute_only_family(const Instance& instance, Adapter& adapter) {
  if (!choose_families(instance, adapter, VK_QUEUE_GRAPHICS_BIT)) {
    throw Error(HY_UNSUPPORTED, "{} has no compute-only queue family, so leave out compute_only",
                adapter.properties.deviceName);
  }
}

MemoryBudget read_budget(const Instance& instance, const Adapter& adapter, uint32_t type) {
  VkPhysicalDeviceMemoryBudgetPropertiesEXT budget{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_BUDGET_PROPERTIES_EXT};
  VkPhysicalDeviceMemoryProperties2 memory{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_PROPERTIES_2,
                                           &budget};
  instance.vk.GetPhysicalDeviceMemoryProperties2(adapter.handle, &memory);
  const uint32_t heap = adapter.memory.memoryTypes[type].heapIndex;
  return {budget.heapBudget[heap], budget.heapUsage[heap]};
}

std::vector<Adapter> list_adapters(const Instance& instance) {
  // The loader calls it a failure when none of its drivers finds hardware.
  const auto enumerate = [&](uint32_t* count, VkPhysicalDevice* handles) {
    const VkResult result = instance.vk.EnumeratePhysicalDevices(instance.handle, count, handles);
    if (result != VK_ERROR_INITIALIZATION_FAILED) {
      return result;
    }
    *count = 0;
    return VK_SUCCESS;
  };
  std::vector<Adapter> adapters;
  std::string why_none = "the installed Vulkan drivers found no device";
  for (VkPhysicalDevice handle : list_of<VkPhysicalDevice>("list its devices", enumerate)) {
    Adapter adapter{.handle = handle};
    instance.vk.GetPhysicalDeviceProperties(handle, &adapter.properties);
    adapter.version = std::min(adapter.properties.apiVersion, instance.version);
    if (adapter.version < VK_API_VERSION_1_2 || !choose_families(instance, adapter)) {
      why_none = fmt::format("{} does not offer Vulkan 1.2 with a compute queue",
                             adapter.properties.deviceName);
      log(HY_LOG_INFO, why_none);
      continue;
    }
    query_details(instance, adapter);
    // Two installed drivers can both serve one GPU.
    if (std::ranges::none_of(adapters, [&](const Adapter& other) {
          return std::ranges::equal(other.properties11.deviceUUID, adapter.properties11.deviceUUID);
        })) {
      adapters.insert(std::ranges::upper_bound(adapters, rank(adapter), {}, rank), adapter);
    }
  }
  if (adapters.empty()) {
    throw Error(HY_UNAVAILABLE, "{}", why_none);
  }
  return adapters;
}

}  // namespace halyard::vulkan
