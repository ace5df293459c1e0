#include "context.hpp"

#include "description.hpp"

namespace halyard::vulkan {
namespace {

Adapter select_adapter(const Instance& instance, uint32_t index, const Options& options) {
  std::vector<Adapter> adapters = list_adapters(instance);
  if (index >= adapters.size()) {
    throw Error(HY_NOT_FOUND, "Vulkan device {} has disappeared since it was listed", index);
  }
  if (options.compute_only) {
    use_compute_only_family(instance, adapters[index]);
  }
  if (options.min_limits) {
    adapters[index].lower_limits();
  }
  return adapters[index];
}

std::vector<uint32_t> distinct(std::vector<uint32_t> families) {
  if (families.front() == families.back()) {
    families.resize(1);
  }
  return families;
}

}  // namespace

Context::Context(uint32_t adapter_index, Options requested)
    : options(std::move(requested)),
      instance(options.validation),
      adapter(select_adapter(instance, adapter_index, options)),
      features(instance, adapter),
      families(distinct(queue_families(adapter, options))) {
  const float priority = 1;
  std::vector<VkDeviceQueueCreateInfo> queues;
  queues.reserve(families.size());
  for (const uint32_t family : families) {
    queues.push_back({.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                      .queueFamilyIndex = family,
                      .queueCount = 1,
                      .pQueuePriorities = &priority});
  }
  const VkDeviceCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
      .pNext = features.chain_head(),
      .queueCreateInfoCount = static_cast<uint32_t>(queues.size()),
      .pQueueCreateInfos = queues.data(),
      .enabledExtensionCount = static_cast<uint32_t>(features.extensions.size()),
      .ppEnabledExtensionNames = features.extensions.data(),
      .pEnabledFeatures = &features.core};
  check(instance.vk.CreateDevice(adapter.handle, &info, nullptr, &device), "open the device");
  vk.load(instance.vk.GetDeviceProcAddr, device);
}

Context::~Context() { vk.DestroyDevice(device, nullptr); }

}  // namespace halyard::vulkan
