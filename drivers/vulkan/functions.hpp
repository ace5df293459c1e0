// The Vulkan functions in use. They are looked up at run time, so that the plugin loads, and can
// say what is missing, on a machine with no Vulkan.
#pragma once

#include <vulkan/vulkan_core.h>

#include <vector>

#include "error.hpp"

namespace halyard::vulkan {

// clang-format off
#define HALYARD_VULKAN_INSTANCE_FUNCTIONS(X)                                                      \
  X(CreateDebugUtilsMessengerEXT) X(CreateDevice) X(DestroyDebugUtilsMessengerEXT)                \
  X(DestroyInstance) X(EnumerateDeviceExtensionProperties) X(EnumeratePhysicalDevices)            \
  X(GetDeviceProcAddr) X(GetPhysicalDeviceExternalBufferProperties)                               \
  X(GetPhysicalDeviceExternalSemaphoreProperties) X(GetPhysicalDeviceFeatures2)                   \
  X(GetPhysicalDeviceMemoryProperties) X(GetPhysicalDeviceMemoryProperties2)                      \
  X(GetPhysicalDeviceProperties) X(GetPhysicalDeviceProperties2)                                  \
  X(GetPhysicalDeviceQueueFamilyProperties)

#define HALYARD_VULKAN_DEVICE_FUNCTIONS(X)                                                        \
  X(AllocateCommandBuffers) X(AllocateDescriptorSets) X(AllocateMemory) X(BeginCommandBuffer)     \
  X(BindBufferMemory) X(CmdBindDescriptorSets) X(CmdBindPipeline) X(CmdCopyBuffer)                \
  X(CmdCopyQueryPoolResults) X(CmdDispatch) X(CmdDispatchIndirect) X(CmdFillBuffer)               \
  X(CmdPipelineBarrier) X(CmdPushConstants) X(CmdResetQueryPool) X(CmdUpdateBuffer)               \
  X(CmdWriteTimestamp) X(CreateBuffer) X(CreateCommandPool) X(CreateComputePipelines)             \
  X(CreateDescriptorPool) X(CreateDescriptorSetLayout) X(CreatePipelineCache)                     \
  X(CreatePipelineLayout) X(CreateQueryPool) X(CreateSemaphore) X(CreateShaderModule)             \
  X(DestroyBuffer) X(DestroyCommandPool) X(DestroyDescriptorPool) X(DestroyDescriptorSetLayout)   \
  X(DestroyDevice) X(DestroyPipeline) X(DestroyPipelineCache) X(DestroyPipelineLayout)            \
  X(DestroyQueryPool) X(DestroySemaphore) X(DestroyShaderModule) X(DeviceWaitIdle)                \
  X(EndCommandBuffer) X(FlushMappedMemoryRanges) X(FreeCommandBuffers) X(FreeMemory)              \
  X(GetBufferDeviceAddress) X(GetBufferMemoryRequirements) X(GetDeviceQueue) X(GetMemoryFdKHR)    \
  X(GetMemoryFdPropertiesKHR) X(GetMemoryHostPointerPropertiesEXT) X(GetPipelineCacheData)        \
  X(GetSemaphoreCounterValue) X(GetSemaphoreFdKHR) X(InvalidateMappedMemoryRanges) X(MapMemory)   \
  X(QueueSubmit) X(ResetCommandBuffer) X(ResetDescriptorPool) X(TrimCommandPool)                  \
  X(UpdateDescriptorSets) X(WaitSemaphores)
// clang-format on

#define HALYARD_VULKAN_DECLARE(name) PFN_vk##name name = nullptr;
#define HALYARD_VULKAN_LOAD(name) name = reinterpret_cast<PFN_vk##name>(find(owner, "vk" #name));

// In both tables, the functions of an extension that is not enabled are null.
struct InstanceFunctions {
  HALYARD_VULKAN_INSTANCE_FUNCTIONS(HALYARD_VULKAN_DECLARE)

  void load(PFN_vkGetInstanceProcAddr find, VkInstance owner) {
    HALYARD_VULKAN_INSTANCE_FUNCTIONS(HALYARD_VULKAN_LOAD)
  }
};

struct DeviceFunctions {
  HALYARD_VULKAN_DEVICE_FUNCTIONS(HALYARD_VULKAN_DECLARE)

  void load(PFN_vkGetDeviceProcAddr find, VkDevice owner) {
    HALYARD_VULKAN_DEVICE_FUNCTIONS(HALYARD_VULKAN_LOAD)
  }
};

// Calls a function that follows Vulkan's convention of a count first, and then the elements.
template <class T, class Function, class... Args>
std::vector<T> list_of(const char* action, Function function, Args... args) {
  uint32_t count = 0;
  check(function(args..., &count, nullptr), action);
  std::vector<T> elements(count);
  check(function(args..., &count, elements.data()), action);
  elements.resize(count);
  return elements;
}

// Adds a struct to the pNext chain of `head`.
void chain(auto& head, auto& link) {
  link.pNext = head.pNext;
  head.pNext = &link;
}

}  // namespace halyard::vulkan
