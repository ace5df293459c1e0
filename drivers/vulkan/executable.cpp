#include "executable.hpp"

#include <algorithm>

namespace halyard::vulkan {
namespace {

void check_features(const Context& context, const Reflection& reflection) {
  static const std::map<SpvCapability, const char*> needs{
      {SpvCapabilityFloat64, "shaderFloat64"},
      {SpvCapabilityFloat16, "shaderFloat16"},
      {SpvCapabilityInt64, "shaderInt64"},
      {SpvCapabilityInt16, "shaderInt16"},
      {SpvCapabilityInt8, "shaderInt8"},
      {SpvCapabilityStorageBuffer16BitAccess, "storageBuffer16BitAccess"},
      {SpvCapabilityStorageBuffer8BitAccess, "storageBuffer8BitAccess"},
      {SpvCapabilityInt64Atomics, "shaderBufferInt64Atomics"},
      {SpvCapabilityAtomicFloat32AddEXT, "shaderBufferFloat32AtomicAdd"},
      {SpvCapabilityPhysicalStorageBufferAddresses, "bufferDeviceAddress"}};
  for (const SpvCapability capability : reflection.capabilities()) {
    if (needs.contains(capability) && !context.features.shaders.has(needs.at(capability))) {
      throw Error(HY_UNSUPPORTED, "the SPIR-V needs the capability {}, which is not enabled on {}",
                  capability_name(capability), context.adapter.properties.deviceName);
    }
  }
}

void check_limits(const Context& context, const EntryInterface& entry) {
  const auto require = [&](uint64_t needed, uint64_t limit, std::string_view what) {
    if (needed > limit) {
      throw Error(HY_OUT_OF_RANGE, "entry point '{}' needs {} {}, but the device's limit is {}",
                  entry.name, needed, what, limit);
    }
  };
  const VkPhysicalDeviceLimits& limits = context.limits();
  uint64_t invocations = 1;
  for (size_t axis = 0; axis < 3; ++axis) {
    require(entry.workgroup_size[axis], limits.maxComputeWorkGroupSize[axis],
            fmt::format("invocations along {} in a workgroup", "xyz"[axis]));
    invocations *= entry.workgroup_size[axis];
  }
  if (invocations == 0) {
    throw Error(HY_INVALID_ARGUMENT, "entry point '{}' has a workgroup size of 0", entry.name);
  }
  require(invocations, limits.maxComputeWorkGroupInvocations, "invocations in a workgroup");
  require(entry.shared_bytes, limits.maxComputeSharedMemorySize, "bytes of shared memory");
  require(entry.constant_bytes, limits.maxPushConstantsSize, "bytes of push constants");
  require(entry.binding_count, context.adapter.max_bindings(), "bindings");
  require(std::ranges::count_if(
              entry.used_bindings,
              [](auto& binding) { return binding.second == VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER; }),
          limits.maxPerStageDescriptorUniformBuffers, "uniform buffers");
  require(entry.largest_uniform_bytes, limits.maxUniformBufferRange, "bytes in a uniform buffer");
}

// Specialises the module in place, and returns its entry points as they then are.
std::vector<EntryInterface> prepare(const Context& context, Words& module,
                                    std::span<const hy_specialization> specializations) {
  Reflection original(module);
  check_features(context, original);
  const std::map<uint32_t, uint32_t> widths = original.specialization_widths();
  if (widths.empty()) {
    return original.entries();
  }
  for (const hy_specialization& given : specializations) {
    if (widths.contains(given.id) && widths.at(given.id) > 32) {
      throw Error(HY_UNSUPPORTED, "specialisation constant {} has 64 bits, but a value has only 32",
                  given.id);
    }
  }
  module = specialize(module, specializations);
  return Reflection(fold_constants(context, module)).entries();
}

uint32_t constant_count(const EntryInterface& entry) {
  return static_cast<uint32_t>((entry.constant_bytes + 3) / 4);
}

Kernel compile(const Context& context, VkPipelineCache cache, VkShaderModule shader,
               const EntryInterface& entry) {
  const DeviceFunctions& vk = context.vk;
  Kernel kernel{.interface = entry};

  std::vector<VkDescriptorSetLayoutBinding> bindings;
  bindings.reserve(entry.used_bindings.size());
  for (const auto& [binding, type] : entry.used_bindings) {
    bindings.push_back({binding, type, 1, VK_SHADER_STAGE_COMPUTE_BIT});
  }
  const VkDescriptorSetLayoutCreateInfo set{
      .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
      .bindingCount = static_cast<uint32_t>(bindings.size()),
      .pBindings = bindings.data()};
  kernel.set_layout = context.create(vk.CreateDescriptorSetLayout, vk.DestroyDescriptorSetLayout,
                                     set, "create a descriptor set layout");

  VkDescriptorSetLayout set_layout = kernel.set_layout.get();
  const VkPushConstantRange constants{VK_SHADER_STAGE_COMPUTE_BIT, 0, 4 * constant_count(entry)};
  const VkPipelineLayoutCreateInfo layout{.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                          .setLayoutCount = 1,
                                          .pSetLayouts = &set_layout,
                                          .pushConstantRangeCount = constants.size > 0 ? 1U : 0U,
                                          .pPushConstantRanges = &constants};
  kernel.layout = context.create(vk.CreatePipelineLayout, vk.DestroyPipelineLayout, layout,
                                 "create a pipeline layout");

  const VkComputePipelineCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
      .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                .module = shader,
                .pName = entry.name.c_str()},
      .layout = kernel.layout.get()};
  VkPipeline pipeline = VK_NULL_HANDLE;
  check(vk.CreateComputePipelines(context.device, cache, 1, &info, nullptr, &pipeline),
        fmt::format("compile entry point '{}'", entry.name).c_str());
  kernel.pipeline = {pipeline, {context.device, vk.DestroyPipeline}};
  return kernel;
}

// A binding that the entry does not use is left unknown.
std::string access_of(const EntryInterface& entry) {
  std::string letters;
  for (const auto& [binding, type] : entry.used_bindings) {
    letters.resize(binding, '?');
    letters += entry.written_bindings.contains(binding) ? 'w' : 'r';
  }
  return letters;
}

}  // namespace

Executable::Executable(const Context& context, VkPipelineCache cache, Words module,
                       std::span<const hy_specialization> specializations) {
  const std::vector<EntryInterface> interfaces = prepare(context, module, specializations);
  for (const EntryInterface& entry : interfaces) {
    check_limits(context, entry);
  }

  const VkShaderModuleCreateInfo info{.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                      .codeSize = 4 * module.size(),
                                      .pCode = module.data()};
  const Owned<VkShaderModule> shader = context.create(
      context.vk.CreateShaderModule, context.vk.DestroyShaderModule, info, "load the SPIR-V");
  kernels_.reserve(interfaces.size());  // the entries point into it
  for (const EntryInterface& entry : interfaces) {
    Kernel& kernel = kernels_.emplace_back(compile(context, cache, shader.get(), entry));
    kernel.access = access_of(entry);
    const auto& size = entry.workgroup_size;
    entries_.push_back({.size = sizeof(hy_entry),
                        .binding_count = static_cast<uint32_t>(entry.binding_count),
                        .constant_count = constant_count(entry),
                        .workgroup_size = {size[0], size[1], size[2]},
                        .name = kernel.interface.name.c_str(),
                        .handle = &kernel,
                        .access = kernel.access.c_str(),
                        .constant_types = kernel.interface.constant_types.c_str()});
  }
}

}  // namespace halyard::vulkan
