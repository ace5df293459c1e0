#include "loader_double.hpp"

#include <dlfcn.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <condition_variable>
#include <cstdio>
#include <map>
#include <mutex>
#include <span>
#include <utility>

#include "fake_features.hpp"

namespace halyard::testing {
namespace {

// Guards all below. It is never held across a real call that waits for the device.
std::mutex mutex;
std::condition_variable changed;
LoaderState state;
VkPhysicalDevice real_device = VK_NULL_HANDLE;  // behind the fakes of the latest instance
std::optional<FakeDevice> opened_fake;          // of the latest VkDevice
std::map<VkCommandBuffer, bool> last_barrier_was_for_host;
std::map<const void*, uint32_t> family_of;  // command pools and command buffers
VkQueue last_queue = VK_NULL_HANDLE;
std::vector<int> held_sync_files;

constexpr auto opaque_fd = VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT;
constexpr auto dma_buf = VK_EXTERNAL_MEMORY_HANDLE_TYPE_DMA_BUF_BIT_EXT;
constexpr const char* gpu_extensions[] = {VK_EXT_EXTERNAL_MEMORY_DMA_BUF_EXTENSION_NAME,
                                          VK_EXT_QUEUE_FAMILY_FOREIGN_EXTENSION_NAME,
                                          VK_KHR_EXTERNAL_SEMAPHORE_FD_EXTENSION_NAME};

using Lock = std::unique_lock<std::mutex>;

void* real_function(const char* name) {
  static void* const library = dlopen(HALYARD_VULKAN_LOADER, RTLD_NOW | RTLD_LOCAL);
  return dlsym(library, name);
}

#define REAL(name) reinterpret_cast<PFN_##name>(real_function(#name))

// The handle of a fake is its address. Fakes do not change while a device is listed or open.
const FakeDevice* fake_of(VkPhysicalDevice handle) {
  return state.devices ? reinterpret_cast<const FakeDevice*>(handle) : nullptr;
}

VkPhysicalDevice unwrap(VkPhysicalDevice handle) { return fake_of(handle) ? real_device : handle; }

bool shares_like_a_gpu() {
  return state.devices && std::ranges::any_of(*state.devices, &FakeDevice::shares_like_a_gpu);
}

// If the chain starts with that struct, it then starts with a copy in which a fake's dma_buf has
// become opaque_fd.
template <class Link, class Field>
void rename_dma_buf(const void*& chain, VkStructureType type, Link& copy, Field Link::* field) {
  if (shares_like_a_gpu() && chain && static_cast<const VkBaseInStructure*>(chain)->sType == type) {
    copy = *static_cast<const Link*>(chain);
    copy.*field = copy.*field == dma_buf ? Field{opaque_fd} : copy.*field;
    chain = &copy;
  }
}

template <class T>
void answer(const std::vector<T>& all, uint32_t* count, T* elements) {
  *count = static_cast<uint32_t>(all.size());
  if (elements) {
    std::ranges::copy(all, elements);
  }
}

VkResult enumerate_devices(VkInstance instance, uint32_t* count, VkPhysicalDevice* handles) {
  if (!state.devices) {
    return REAL(vkEnumeratePhysicalDevices)(instance, count, handles);
  }
  std::vector<VkPhysicalDevice> fakes;
  for (FakeDevice& fake : *state.devices) {
    fakes.push_back(reinterpret_cast<VkPhysicalDevice>(&fake));
  }
  answer(fakes, count, handles);
  uint32_t one = 1;
  return std::min(REAL(vkEnumeratePhysicalDevices)(instance, &one, &real_device), VK_SUCCESS);
}

void get_properties(VkPhysicalDevice handle, VkPhysicalDeviceProperties* properties) {
  REAL(vkGetPhysicalDeviceProperties)(unwrap(handle), properties);
  if (const FakeDevice* fake = fake_of(handle)) {
    std::snprintf(properties->deviceName, sizeof(properties->deviceName), "%s", fake->name.c_str());
    properties->deviceType = fake->type;
    properties->apiVersion = fake->version;
    properties->vendorID = fake->vendor;
    properties->deviceID = fake->uuid;
    properties->limits.timestampPeriod = fake->timestamp_period;
    if (fake->storage_alignment != 0) {
      properties->limits.minStorageBufferOffsetAlignment = fake->storage_alignment;
    }
    if (fake->uniform_alignment != 0) {
      properties->limits.minUniformBufferOffsetAlignment = fake->uniform_alignment;
    }
  }
}

void get_properties2(VkPhysicalDevice handle, VkPhysicalDeviceProperties2* properties) {
  REAL(vkGetPhysicalDeviceProperties2)(unwrap(handle), properties);
  const FakeDevice* fake = fake_of(handle);
  if (!fake) {
    return;
  }
  if (auto* basic = find_link<VkPhysicalDeviceVulkan11Properties>(
          properties, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES)) {
    std::ranges::fill(basic->deviceUUID, fake->uuid);
    basic->subgroupSize = fake->subgroups ? fake->subgroups->default_size : basic->subgroupSize;
  }
  if (auto* control = find_link<VkPhysicalDeviceSubgroupSizeControlProperties>(
          properties, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES);
      control && fake->subgroups) {
    control->minSubgroupSize = fake->subgroups->min_size;
    control->maxSubgroupSize = fake->subgroups->max_size;
    control->maxComputeWorkgroupSubgroups = fake->subgroups->max_per_workgroup;
    control->requiredSubgroupSizeStages = fake->subgroups->required_stages;
  }
}

RealDevice describe_real(VkPhysicalDevice handle) {
  const auto list = REAL(vkEnumerateDeviceExtensionProperties);
  uint32_t count = 0;
  list(unwrap(handle), nullptr, &count, nullptr);
  std::vector<VkExtensionProperties> all(count);
  list(unwrap(handle), nullptr, &count, all.data());
  RealDevice real{unwrap(handle), REAL(vkGetPhysicalDeviceFeatures2)};
  for (const VkExtensionProperties& extension : all) {
    real.extensions.emplace(extension.extensionName);
  }
  return real;
}

void get_features(VkPhysicalDevice handle, VkPhysicalDeviceFeatures2* features) {
  if (const FakeDevice* fake = fake_of(handle)) {
    report_fake_features(describe_real(handle), *fake, *features);
  } else {
    REAL(vkGetPhysicalDeviceFeatures2)(handle, features);
  }
}

VkResult get_extensions(VkPhysicalDevice handle, const char* layer, uint32_t* count,
                        VkExtensionProperties* extensions) {
  const FakeDevice* fake = fake_of(handle);
  if (!fake) {
    return REAL(vkEnumerateDeviceExtensionProperties)(handle, layer, count, extensions);
  }
  auto names = fake_extensions(describe_real(handle), *fake);
  if (shares_like_a_gpu()) {
    names.insert(std::begin(gpu_extensions), std::end(gpu_extensions));
  }
  std::vector<VkExtensionProperties> all;
  all.reserve(names.size());
  for (const std::string& name : names) {
    name.copy(all.emplace_back().extensionName, name.size());
  }
  answer(all, count, extensions);
  return VK_SUCCESS;
}

#ifdef VK_KHR_cooperative_matrix
VkResult get_matrix_shapes(VkPhysicalDevice handle, uint32_t* count,
                           VkCooperativeMatrixPropertiesKHR* shapes) {
  const auto type = [](uint32_t number) { return static_cast<VkComponentTypeKHR>(number); };
  std::vector<VkCooperativeMatrixPropertiesKHR> all;
  for (const FakeMatrixShape& shape : fake_of(handle)->matrix_shapes) {
    all.push_back({VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR, nullptr, shape.m, shape.n,
                   shape.k, type(shape.a), type(shape.b), type(shape.c), type(shape.result),
                   shape.saturating, static_cast<VkScopeKHR>(shape.scope)});
  }
  answer(all, count, shapes);
  return VK_SUCCESS;
}
#endif

void get_buffer_sharing(VkPhysicalDevice handle, const VkPhysicalDeviceExternalBufferInfo* info,
                        VkExternalBufferProperties* properties) {
  const bool faked = shares_like_a_gpu() && info->handleType == dma_buf;
  VkPhysicalDeviceExternalBufferInfo real = *info;
  real.handleType = faked ? opaque_fd : real.handleType;
  REAL(vkGetPhysicalDeviceExternalBufferProperties)(unwrap(handle), &real, properties);
  if (faked) {
    properties->externalMemoryProperties.compatibleHandleTypes = dma_buf;
    properties->externalMemoryProperties.externalMemoryFeatures |=
        VK_EXTERNAL_MEMORY_FEATURE_DEDICATED_ONLY_BIT;
  }
}

void get_semaphore_sharing(VkPhysicalDevice handle,
                           const VkPhysicalDeviceExternalSemaphoreInfo* info,
                           VkExternalSemaphoreProperties* properties) {
  REAL(vkGetPhysicalDeviceExternalSemaphoreProperties)(unwrap(handle), info, properties);
  if (shares_like_a_gpu()) {
    properties->externalSemaphoreFeatures = VK_EXTERNAL_SEMAPHORE_FEATURE_EXPORTABLE_BIT;
  }
}

void get_memory(VkPhysicalDevice handle, VkPhysicalDeviceMemoryProperties* memory) {
  REAL(vkGetPhysicalDeviceMemoryProperties)(unwrap(handle), memory);
  if (const FakeDevice* fake = fake_of(handle); fake && !fake->heaps.empty()) {
    answer(fake->heaps, &memory->memoryHeapCount, memory->memoryHeaps);
    answer(fake->memory_types, &memory->memoryTypeCount, memory->memoryTypes);
  }
}

void get_budget(VkPhysicalDevice handle, VkPhysicalDeviceMemoryProperties2* memory) {
  const Lock lock(mutex);
  get_memory(handle, &memory->memoryProperties);
  auto& budget = *static_cast<VkPhysicalDeviceMemoryBudgetPropertiesEXT*>(memory->pNext);
  for (uint32_t heap = 0; heap < memory->memoryProperties.memoryHeapCount; ++heap) {
    const uint64_t size = memory->memoryProperties.memoryHeaps[heap].size;
    budget.heapBudget[heap] = state.heap_budget != 0 ? state.heap_budget : size;
    budget.heapUsage[heap] = state.heap_usage;
  }
}

void get_families(VkPhysicalDevice handle, uint32_t* count, VkQueueFamilyProperties* families) {
  const FakeDevice* fake = fake_of(handle);
  if (!fake) {
    REAL(vkGetPhysicalDeviceQueueFamilyProperties)(handle, count, families);
    return;
  }
  std::vector<VkQueueFamilyProperties> all{
      {VK_QUEUE_GRAPHICS_BIT | VK_QUEUE_COMPUTE_BIT | VK_QUEUE_TRANSFER_BIT, 1,
       fake->timestamp_bits}};
  for (const VkQueueFlags flags : fake->extra_families) {
    all.push_back({flags, 1});
  }
  answer(all, count, families);
}

// From here on, every queue family and memory type of a fake becomes the real device's first.
VkResult create_device(VkPhysicalDevice handle, const VkDeviceCreateInfo* info,
                       const VkAllocationCallbacks* allocator, VkDevice* device) {
  VkDeviceCreateInfo real = *info;
  VkDeviceQueueCreateInfo only_queue = info->pQueueCreateInfos[0];
  if (state.devices) {
    only_queue.queueFamilyIndex = 0;
    real.queueCreateInfoCount = 1;
    real.pQueueCreateInfos = &only_queue;
  }
  std::vector<const char*> extensions(info->ppEnabledExtensionNames,
                                      info->ppEnabledExtensionNames + info->enabledExtensionCount);
  const RealDevice beneath = describe_real(handle);
  VkPhysicalDeviceFeatures2 features{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2,
                                     const_cast<void*>(info->pNext), *info->pEnabledFeatures};
  const Lock lock(mutex);
  opened_fake = fake_of(handle) ? std::optional(*fake_of(handle)) : std::nullopt;
  state.enabled = names_of_enabled(features);
  state.enabled.insert(extensions.begin(), extensions.end());
  if (opened_fake) {
    keep_real_features(beneath, features);
    std::erase_if(extensions, [&](const char* name) { return !beneath.extensions.contains(name); });
  }
  VkPhysicalDevicePipelineExecutablePropertiesFeaturesKHR inspection{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PIPELINE_EXECUTABLE_PROPERTIES_FEATURES_KHR, features.pNext,
      VK_TRUE};
  if (state.inspect_pipelines) {
    features.pNext = &inspection;
    extensions.push_back(VK_KHR_PIPELINE_EXECUTABLE_PROPERTIES_EXTENSION_NAME);
  }
  real.pNext = features.pNext;
  real.pEnabledFeatures = &features.features;
  real.enabledExtensionCount = static_cast<uint32_t>(extensions.size());
  real.ppEnabledExtensionNames = extensions.data();
  return REAL(vkCreateDevice)(unwrap(handle), &real, allocator, device);
}

void get_queue(VkDevice device, uint32_t family, uint32_t index, VkQueue* queue) {
  REAL(vkGetDeviceQueue)(device, state.devices ? 0 : family, index, queue);
}

VkResult create_command_pool(VkDevice device, const VkCommandPoolCreateInfo* info,
                             const VkAllocationCallbacks* allocator, VkCommandPool* pool) {
  const Lock lock(mutex);
  state.pool_families.push_back(info->queueFamilyIndex);
  VkCommandPoolCreateInfo real = *info;
  real.queueFamilyIndex = state.devices ? 0 : real.queueFamilyIndex;
  const VkResult result = REAL(vkCreateCommandPool)(device, &real, allocator, pool);
  family_of[*pool] = info->queueFamilyIndex;
  return result;
}

VkResult create_buffer(VkDevice device, const VkBufferCreateInfo* info,
                       const VkAllocationCallbacks* allocator, VkBuffer* buffer) {
  const Lock lock(mutex);
  state.sharing_families =
      info->sharingMode == VK_SHARING_MODE_CONCURRENT ? info->queueFamilyIndexCount : 0;
  VkBufferCreateInfo real = *info;
  real.sharingMode = state.devices ? VK_SHARING_MODE_EXCLUSIVE : real.sharingMode;
  VkExternalMemoryBufferCreateInfo external{};
  rename_dma_buf(real.pNext, VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_BUFFER_CREATE_INFO, external,
                 &VkExternalMemoryBufferCreateInfo::handleTypes);
  return REAL(vkCreateBuffer)(device, &real, allocator, buffer);
}

void get_requirements(VkDevice device, VkBuffer buffer, VkMemoryRequirements* requirements) {
  REAL(vkGetBufferMemoryRequirements)(device, buffer, requirements);
  requirements->memoryTypeBits |= state.devices ? ~0U : 0;
}

VkResult allocate_memory(VkDevice device, const VkMemoryAllocateInfo* info,
                         const VkAllocationCallbacks* allocator, VkDeviceMemory* memory) {
  const Lock lock(mutex);
  if (state.refuse_memory) {
    return state.memory_refusal;
  }
  state.allocated_types.push_back(info->memoryTypeIndex);
  VkMemoryAllocateInfo real = *info;
  real.memoryTypeIndex = state.devices ? 0 : real.memoryTypeIndex;
  for (auto* link = static_cast<const VkBaseInStructure*>(info->pNext); link; link = link->pNext) {
    state.dedicated_allocations +=
        link->sType == VK_STRUCTURE_TYPE_MEMORY_DEDICATED_ALLOCATE_INFO ? 1 : 0;
    state.host_imports +=
        link->sType == VK_STRUCTURE_TYPE_IMPORT_MEMORY_HOST_POINTER_INFO_EXT ? 1 : 0;
  }
  const void** rest = &real.pNext;
  VkMemoryAllocateFlagsInfo flags{};
  if (const auto* first = static_cast<const VkBaseInStructure*>(real.pNext);
      first && first->sType == VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO) {
    flags = *static_cast<const VkMemoryAllocateFlagsInfo*>(real.pNext);
    real.pNext = &flags;
    rest = &flags.pNext;
  }
  VkExportMemoryAllocateInfo fresh{};
  rename_dma_buf(*rest, VK_STRUCTURE_TYPE_EXPORT_MEMORY_ALLOCATE_INFO, fresh,
                 &VkExportMemoryAllocateInfo::handleTypes);
  VkImportMemoryFdInfoKHR given{};
  rename_dma_buf(*rest, VK_STRUCTURE_TYPE_IMPORT_MEMORY_FD_INFO_KHR, given,
                 &VkImportMemoryFdInfoKHR::handleType);
  return REAL(vkAllocateMemory)(device, &real, allocator, memory);
}

// This and the next three stand in only on a device that shares like a GPU.
VkResult export_memory(VkDevice device, const VkMemoryGetFdInfoKHR* info, int* fd) {
  VkMemoryGetFdInfoKHR real = *info;
  real.handleType = opaque_fd;
  const PFN_vkVoidFunction function = REAL(vkGetDeviceProcAddr)(device, "vkGetMemoryFdKHR");
  return reinterpret_cast<PFN_vkGetMemoryFdKHR>(function)(device, &real, fd);
}

VkResult get_dma_buf_types(VkDevice /*device*/, VkExternalMemoryHandleTypeFlagBits type, int /*fd*/,
                           VkMemoryFdPropertiesKHR* properties) {
  const Lock lock(mutex);
  properties->memoryTypeBits = state.dma_buf_types;
  return type == dma_buf ? VK_SUCCESS : VK_ERROR_INVALID_EXTERNAL_HANDLE;
}

VkResult create_semaphore(VkDevice device, const VkSemaphoreCreateInfo* info,
                          const VkAllocationCallbacks* allocator, VkSemaphore* semaphore) {
  VkSemaphoreCreateInfo real = *info;
  const auto* link = static_cast<const VkBaseInStructure*>(info->pNext);
  if (link && link->sType == VK_STRUCTURE_TYPE_EXPORT_SEMAPHORE_CREATE_INFO) {
    real.pNext = link->pNext;
  }
  return REAL(vkCreateSemaphore)(device, &real, allocator, semaphore);
}

VkResult export_sync_file(VkDevice /*device*/, const VkSemaphoreGetFdInfoKHR* info, int* fd) {
  const Lock lock(mutex);
  if (state.refuse_sync_files) {
    return VK_ERROR_TOO_MANY_OBJECTS;
  }
  *fd = state.hold ? dup(held_sync_files.emplace_back(eventfd(0, EFD_CLOEXEC))) : -1;
  // An export acts as a wait, so the validation layer is shown one.
  const VkPipelineStageFlags stage = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
  const VkSubmitInfo wait{VK_STRUCTURE_TYPE_SUBMIT_INFO, nullptr, 1, &info->semaphore, &stage};
  return REAL(vkQueueSubmit)(last_queue, 1, &wait, VK_NULL_HANDLE);
}

VkResult allocate_command_buffers(VkDevice device, const VkCommandBufferAllocateInfo* info,
                                  VkCommandBuffer* buffers) {
  const Lock lock(mutex);
  state.command_buffers += info->commandBufferCount;
  const VkResult result = REAL(vkAllocateCommandBuffers)(device, info, buffers);
  family_of[*buffers] = family_of[info->commandPool];
  return result;
}

void free_command_buffers(VkDevice device, VkCommandPool pool, uint32_t count,
                          const VkCommandBuffer* buffers) {
  const Lock lock(mutex);
  state.freed_command_buffers += count;
  REAL(vkFreeCommandBuffers)(device, pool, count, buffers);
}

VkResult begin_recording(VkCommandBuffer commands, const VkCommandBufferBeginInfo* info) {
  const Lock lock(mutex);
  ++state.recordings;
  return REAL(vkBeginCommandBuffer)(commands, info);
}

void copy_query(VkCommandBuffer commands, VkQueryPool pool, uint32_t first, uint32_t count,
                VkBuffer buffer, VkDeviceSize offset, VkDeviceSize stride,
                VkQueryResultFlags flags) {
  const Lock lock(mutex);
  if (state.ticks) {
    REAL(vkCmdUpdateBuffer)(commands, buffer, offset, sizeof(uint64_t), &*state.ticks);
  } else {
    REAL(vkCmdCopyQueryPoolResults)(commands, pool, first, count, buffer, offset, stride, flags);
  }
}

void update_buffer(VkCommandBuffer commands, VkBuffer buffer, VkDeviceSize offset,
                   VkDeviceSize length, const void* bytes) {
  const Lock lock(mutex);
  state.update_families.push_back(family_of[commands]);
  REAL(vkCmdUpdateBuffer)(commands, buffer, offset, length, bytes);
}

VkResult create_shader(VkDevice device, const VkShaderModuleCreateInfo* info,
                       const VkAllocationCallbacks* allocator, VkShaderModule* shader) {
  // clang-format off
  static constexpr uint32_t empty_main[] = {
      0x07230203, 0x10000, 0, 5, 0,  // the header
      0x20011, 1,                    // OpCapability Shader
      0x3000e, 0, 1,                 // OpMemoryModel Logical GLSL450
      0x5000f, 5, 1, 0x6e69616d, 0,  // OpEntryPoint GLCompute %1 "main"
      0x60010, 1, 17, 1, 1, 1,       // OpExecutionMode %1 LocalSize 1 1 1
      0x20013, 2,                    // %2 = OpTypeVoid
      0x30021, 3, 2,                 // %3 = OpTypeFunction %2
      0x50036, 2, 1, 0, 3,           // %1 = OpFunction %2 None %3
      0x200f8, 4, 0x100fd, 0x10038}; // %4 = OpLabel, OpReturn, OpFunctionEnd
  // clang-format on
  const Lock lock(mutex);
  VkShaderModuleCreateInfo real = *info;
  if (opened_fake && opened_fake->skips_compilation) {
    real.codeSize = sizeof(empty_main);
    real.pCode = empty_main;
  }
  return REAL(vkCreateShaderModule)(device, &real, allocator, shader);
}

uint32_t compiled_subgroup_size(VkDevice device, VkPipeline pipeline) {
  const auto inspect = reinterpret_cast<PFN_vkGetPipelineExecutablePropertiesKHR>(
      REAL(vkGetDeviceProcAddr)(device, "vkGetPipelineExecutablePropertiesKHR"));
  const VkPipelineInfoKHR info{VK_STRUCTURE_TYPE_PIPELINE_INFO_KHR, nullptr, pipeline};
  VkPipelineExecutablePropertiesKHR code{VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_PROPERTIES_KHR};
  uint32_t count = 1;
  inspect(device, &info, &count, &code);
  return code.subgroupSize;
}

VkResult create_pipelines(VkDevice device, VkPipelineCache cache, uint32_t count,
                          const VkComputePipelineCreateInfo* infos,
                          const VkAllocationCallbacks* allocator, VkPipeline* pipelines) {
  const Lock lock(mutex);
  for (uint32_t index = 0; index < count; ++index) {
    VkComputePipelineCreateInfo real = infos[index];
    VkPipelineShaderStageCreateInfo& stage = real.stage;
    const auto* required = find_link<VkPipelineShaderStageRequiredSubgroupSizeCreateInfo>(
        &stage, VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO);
    PipelineRequest& request = state.pipelines.emplace_back(
        PipelineRequest{stage.pName, required ? required->requiredSubgroupSize : 0, stage.flags});
    if (opened_fake && (opened_fake->subgroups || opened_fake->skips_compilation)) {
      stage.pNext = nullptr;
      stage.flags = 0;
      stage.pName = opened_fake->skips_compilation ? "main" : stage.pName;
    }
    const VkResult result =
        REAL(vkCreateComputePipelines)(device, cache, 1, &real, allocator, &pipelines[index]);
    if (result != VK_SUCCESS) {
      return result;
    }
    if (state.inspect_pipelines) {
      request.compiled_subgroup_size = compiled_subgroup_size(device, pipelines[index]);
    }
  }
  return VK_SUCCESS;
}

VkResult create_descriptor_pool(VkDevice device, const VkDescriptorPoolCreateInfo* info,
                                const VkAllocationCallbacks* allocator, VkDescriptorPool* pool) {
  const Lock lock(mutex);
  if (state.refuse_descriptors) {
    return VK_ERROR_OUT_OF_DEVICE_MEMORY;
  }
  ++state.descriptor_pools;
  return REAL(vkCreateDescriptorPool)(device, info, allocator, pool);
}

VkResult create_pipeline_cache(VkDevice device, const VkPipelineCacheCreateInfo* info,
                               const VkAllocationCallbacks* allocator, VkPipelineCache* cache) {
  const Lock lock(mutex);
  state.initial_cache_bytes = info->initialDataSize;
  return REAL(vkCreatePipelineCache)(device, info, allocator, cache);
}

void pipeline_barrier(VkCommandBuffer commands, VkPipelineStageFlags from, VkPipelineStageFlags to,
                      VkDependencyFlags flags, uint32_t count, const VkMemoryBarrier* barriers,
                      uint32_t buffer_count, const VkBufferMemoryBarrier* buffers,
                      uint32_t image_count, const VkImageMemoryBarrier* images) {
  const Lock lock(mutex);
  last_barrier_was_for_host[commands] = (to & VK_PIPELINE_STAGE_HOST_BIT) && count > 0 &&
                                        (barriers->dstAccessMask & VK_ACCESS_HOST_READ_BIT);
  std::vector<VkBufferMemoryBarrier> renamed(buffers, buffers + buffer_count);
  for (VkBufferMemoryBarrier& each : renamed) {
    if (each.srcQueueFamilyIndex == each.dstQueueFamilyIndex) {
      continue;
    }
    state.transfers.push_back(
        {each.srcQueueFamilyIndex, each.dstQueueFamilyIndex, each.offset, each.size});
    for (uint32_t* family : {&each.srcQueueFamilyIndex, &each.dstQueueFamilyIndex}) {
      if (state.devices) {
        *family = *family >= VK_QUEUE_FAMILY_FOREIGN_EXT ? VK_QUEUE_FAMILY_EXTERNAL : 0;
      }
    }
  }
  const auto real = REAL(vkCmdPipelineBarrier);
  real(commands, from, to, flags, count, barriers, buffer_count, renamed.data(), image_count,
       images);
}

VkResult submit(VkQueue queue, uint32_t count, const VkSubmitInfo* infos, VkFence fence) {
  const Lock lock(mutex);
  if (const auto injected = std::exchange(state.next_submit, {})) {
    return *injected;
  }
  std::vector<NativeSubmission>& call = state.submit_calls.emplace_back();
  for (const VkSubmitInfo& info : std::span(infos, count)) {
    const auto& values = *static_cast<const VkTimelineSemaphoreSubmitInfo*>(info.pNext);
    const std::span waits(values.pWaitSemaphoreValues, values.waitSemaphoreValueCount);
    VkCommandBuffer commands = info.commandBufferCount > 0 ? *info.pCommandBuffers : nullptr;
    call.push_back({{waits.begin(), waits.end()},
                    values.signalSemaphoreValueCount > 0 ? *values.pSignalSemaphoreValues : 0,
                    last_barrier_was_for_host[commands],
                    family_of[commands]});
  }
  last_queue = queue;
  return REAL(vkQueueSubmit)(queue, count, infos, fence);
}

VkResult wait_semaphores(VkDevice device, const VkSemaphoreWaitInfo* info, uint64_t timeout_ns) {
  Lock lock(mutex);
  if (!changed.wait_for(lock, std::chrono::nanoseconds(timeout_ns), [] { return !state.hold; })) {
    return VK_TIMEOUT;
  }
  // A lost device has stopped, so the real one may not be running on when that is reported.
  timeout_ns = state.lost ? UINT64_MAX : timeout_ns;
  lock.unlock();
  return REAL(vkWaitSemaphores)(device, info, timeout_ns);
}

VkResult get_counter(VkDevice device, VkSemaphore semaphore, uint64_t* value) {
  Lock lock(mutex);
  if (state.hold || state.lost) {
    *value = 0;
    return state.lost ? VK_ERROR_DEVICE_LOST : VK_SUCCESS;
  }
  lock.unlock();
  return REAL(vkGetSemaphoreCounterValue)(device, semaphore, value);
}

// This and the next two stand in only on a device that can only compile.
VkResult create_null_semaphore(VkDevice /*device*/, const VkSemaphoreCreateInfo* /*info*/,
                               const VkAllocationCallbacks* /*allocator*/, VkSemaphore* semaphore) {
  *semaphore = VK_NULL_HANDLE;
  return VK_SUCCESS;
}

VkResult refuse_work(VkQueue /*queue*/, uint32_t /*count*/, const VkSubmitInfo* /*infos*/,
                     VkFence /*fence*/) {
  return VK_ERROR_DEVICE_LOST;
}

VkResult wait_for_nothing(VkDevice /*device*/) { return VK_SUCCESS; }

PFN_vkVoidFunction find_for_device(VkDevice device, const char* name);

PFN_vkVoidFunction replacement(std::string_view name) {
#define REPLACE(name, function) \
  {#name, reinterpret_cast<PFN_vkVoidFunction>(static_cast<PFN_##name>(function))}
  static const std::map<std::string_view, PFN_vkVoidFunction> replacements{
      REPLACE(vkAllocateCommandBuffers, allocate_command_buffers),
      REPLACE(vkAllocateMemory, allocate_memory),
      REPLACE(vkBeginCommandBuffer, begin_recording),
      REPLACE(vkCmdCopyQueryPoolResults, copy_query),
      REPLACE(vkCmdPipelineBarrier, pipeline_barrier),
      REPLACE(vkCmdUpdateBuffer, update_buffer),
      REPLACE(vkCreateBuffer, create_buffer),
      REPLACE(vkCreateCommandPool, create_command_pool),
      REPLACE(vkCreateComputePipelines, create_pipelines),
      REPLACE(vkCreateDescriptorPool, create_descriptor_pool),
      REPLACE(vkCreateDevice, create_device),
      REPLACE(vkCreatePipelineCache, create_pipeline_cache),
      REPLACE(vkCreateShaderModule, create_shader),
      REPLACE(vkEnumerateDeviceExtensionProperties, get_extensions),
      REPLACE(vkEnumeratePhysicalDevices, enumerate_devices),
      REPLACE(vkFreeCommandBuffers, free_command_buffers),
      REPLACE(vkGetBufferMemoryRequirements, get_requirements),
      REPLACE(vkGetDeviceProcAddr, find_for_device),
      REPLACE(vkGetDeviceQueue, get_queue),
      REPLACE(vkGetPhysicalDeviceExternalBufferProperties, get_buffer_sharing),
      REPLACE(vkGetPhysicalDeviceExternalSemaphoreProperties, get_semaphore_sharing),
      REPLACE(vkGetPhysicalDeviceFeatures2, get_features),
      REPLACE(vkGetPhysicalDeviceMemoryProperties, get_memory),
      REPLACE(vkGetPhysicalDeviceMemoryProperties2, get_budget),
      REPLACE(vkGetPhysicalDeviceProperties, get_properties),
      REPLACE(vkGetPhysicalDeviceProperties2, get_properties2),
      REPLACE(vkGetPhysicalDeviceQueueFamilyProperties, get_families),
      REPLACE(vkGetSemaphoreCounterValue, get_counter),
      REPLACE(vkQueueSubmit, submit),
      REPLACE(vkWaitSemaphores, wait_semaphores)};
  static const std::map<std::string_view, PFN_vkVoidFunction> for_sharing{
      REPLACE(vkCreateSemaphore, create_semaphore), REPLACE(vkGetMemoryFdKHR, export_memory),
      REPLACE(vkGetMemoryFdPropertiesKHR, get_dma_buf_types),
      REPLACE(vkGetSemaphoreFdKHR, export_sync_file)};
  static const std::map<std::string_view, PFN_vkVoidFunction> for_compiling{
      REPLACE(vkCreateSemaphore, create_null_semaphore), REPLACE(vkQueueSubmit, refuse_work),
      REPLACE(vkDeviceWaitIdle, wait_for_nothing)};
  if (state.compiles_only && for_compiling.contains(name)) {
    return for_compiling.at(name);
  }
  if (shares_like_a_gpu() && for_sharing.contains(name)) {
    return for_sharing.at(name);
  }
#ifdef VK_KHR_cooperative_matrix
  if (state.devices && name == "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR") {
    return reinterpret_cast<PFN_vkVoidFunction>(get_matrix_shapes);
  }
#endif
  const auto found = replacements.find(name);
  return found == replacements.end() ? nullptr : found->second;
}

PFN_vkVoidFunction find_for_device(VkDevice device, const char* name) {
  const PFN_vkVoidFunction own = replacement(name);
  return own ? own : REAL(vkGetDeviceProcAddr)(device, name);
}

}  // namespace

void change_loader(const std::function<void(LoaderState&)>& change) {
  const Lock lock(mutex);
  change(state);
  if (!state.hold) {
    for (const int fd : std::exchange(held_sync_files, {})) {
      eventfd_write(fd, 1);
      close(fd);
    }
  }
  changed.notify_all();
}

LoaderState loader_state() {
  const Lock lock(mutex);
  return state;
}

extern "C" PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance instance, const char* name) {
  const PFN_vkVoidFunction own = replacement(name);
  return own ? own : REAL(vkGetInstanceProcAddr)(instance, name);
}

}  // namespace halyard::testing
