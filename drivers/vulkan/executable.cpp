#include "executable.hpp"

#include <algorithm>

#include "spirv/capabilities.hpp"
#include "spirv/cleanup.hpp"
#include "spirv/device_module.hpp"
#include "spirv/instruction_features.hpp"
#include "spirv/matrices.hpp"
#include "spirv/specialization.hpp"
#include "spirv/tools.hpp"
#include "subgroups.hpp"

namespace halyard::vulkan {
namespace {

// Returns a module that is valid for the device, with no annotations and no decoration groups.
spirv::Words checked_module(const Context& context, const spirv::Words& original) {
  const ShaderSupport& support = context.features.shaders;
  spirv::Words module =
      spirv::without_annotations(original, support.has("VK_KHR_shader_non_semantic_info"));
  spirv::check_declarations(module, support, context.adapter.version);
  const bool ends_well = spirv::Instruction{{&module.back(), 1}}.opcode() == spirv::Op::FunctionEnd;
  spirv::validate(module, support, context.adapter.version,
                  ends_well ? "the SPIR-V" : "the SPIR-V looks truncated, and");
  return spirv::without_decoration_groups(std::move(module));
}

uint64_t push_constant_bytes(const Kernel& kernel) {
  const uint64_t declared = (kernel.interface.constant_bytes + 3) / 4 * 4;
  return std::max<uint64_t>(declared, kernel.takes_address_table ? 4 * address_root_words : 0);
}

void check_limits(const Context& context, const Kernel& kernel) {
  const spirv::EntryInterface& entry = kernel.interface;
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
  require(push_constant_bytes(kernel), limits.maxPushConstantsSize, "bytes of push constants");
  require(entry.bindings.size(), context.adapter.max_bindings(), "bindings");
  require(
      std::ranges::count(entry.bindings, VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER, &spirv::Binding::type),
      limits.maxPerStageDescriptorUniformBuffers, "uniform buffers");
  for (const spirv::Binding& binding : entry.bindings) {
    require(binding.uniform_bytes, limits.maxUniformBufferRange, "bytes in a uniform buffer");
  }
  if (kernel.takes_address_table && !entry.bindings.empty()) {
    throw Error(HY_INVALID_ARGUMENT,
                "entry point '{}' has descriptor bindings, so its format is {} and not {}",
                entry.name, spirv_format, address_table_format);
  }
}

void create_layouts(const Context& context, Kernel& kernel) {
  const DeviceFunctions& vk = context.vk;
  std::vector<VkDescriptorSetLayoutBinding> bindings;
  bindings.reserve(kernel.interface.bindings.size());
  for (const spirv::Binding& binding : kernel.interface.bindings) {
    bindings.push_back({binding.descriptor, binding.type, 1, VK_SHADER_STAGE_COMPUTE_BIT});
  }
  const VkDescriptorSetLayoutCreateInfo set{
      .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
      .bindingCount = static_cast<uint32_t>(bindings.size()),
      .pBindings = bindings.data()};
  kernel.set_layout = context.create(vk.CreateDescriptorSetLayout, vk.DestroyDescriptorSetLayout,
                                     set, "create a descriptor set layout");

  VkDescriptorSetLayout set_layout = kernel.set_layout.get();
  const VkPushConstantRange constants{VK_SHADER_STAGE_COMPUTE_BIT, 0,
                                      static_cast<uint32_t>(push_constant_bytes(kernel))};
  const VkPipelineLayoutCreateInfo layout{.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                          .setLayoutCount = 1,
                                          .pSetLayouts = &set_layout,
                                          .pushConstantRangeCount = constants.size > 0 ? 1U : 0U,
                                          .pPushConstantRanges = &constants};
  kernel.layout = context.create(vk.CreatePipelineLayout, vk.DestroyPipelineLayout, layout,
                                 "create a pipeline layout");
}

void create_pipeline(const Context& context, VkPipelineCache cache, VkShaderModule shader,
                     const SubgroupPlan& subgroups, Kernel& kernel) {
  const VkPipelineShaderStageRequiredSubgroupSizeCreateInfo size{
      .sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO,
      .requiredSubgroupSize = subgroups.required_size};
  const VkFlags full = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
  const VkComputePipelineCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
      .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                .pNext = subgroups.required_size != 0 ? &size : nullptr,
                .flags = subgroups.require_full ? full : 0,
                .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                .module = shader,
                .pName = kernel.interface.name.c_str()},
      .layout = kernel.layout.get()};
  VkPipeline pipeline = VK_NULL_HANDLE;
  check(context.vk.CreateComputePipelines(context.device, cache, 1, &info, nullptr, &pipeline),
        fmt::format("compile entry point '{}'", kernel.interface.name).c_str());
  kernel.pipeline = {pipeline, {context.device, context.vk.DestroyPipeline}};
}

// Fills in the texts and numbers that the kernel keeps for the core, and returns their hy_entry.
hy_entry describe_kernel(Kernel& kernel, const spirv::Layouts& layouts, uint32_t subgroup_size) {
  const spirv::EntryInterface& entry = kernel.interface;
  const uint32_t root_words = kernel.takes_address_table ? address_root_words : 0;
  kernel.constant_types = layouts.constant_types(entry.constant_block).erase(0, root_words);
  // The core takes a null pointer to mean that there are no numbers, even for an empty list.
  kernel.binding_numbers.reserve(entry.bindings.size() + 1);
  bool by_number = !kernel.takes_address_table && entry.numbered_binding_count < HY_ANY_COUNT;
  for (const spirv::Binding& binding : entry.bindings) {
    kernel.access += binding.written ? 'w' : 'r';
    kernel.binding_numbers.push_back(binding.place.second);
    by_number = by_number && binding.place.first == 0;
  }
  const auto [x, y, z] = entry.workgroup_size;
  const bool raw_addresses = entry.uses_addresses && !kernel.takes_address_table;
  return {
      .size = sizeof(hy_entry),
      // An address table may have any length, and the SPIR-V does not declare one.
      .binding_count =
          kernel.takes_address_table ? HY_ANY_COUNT : static_cast<uint32_t>(entry.bindings.size()),
      .constant_count = static_cast<uint32_t>(push_constant_bytes(kernel) / 4) - root_words,
      .workgroup_size = {x, y, z},
      .name = entry.name.c_str(),
      .handle = &kernel,
      .access = kernel.access.c_str(),
      .constant_types = kernel.constant_types.c_str(),
      .binding_numbers = by_number ? kernel.binding_numbers.data() : nullptr,
      .numbered_binding_count = by_number ? static_cast<uint32_t>(entry.numbered_binding_count) : 0,
      .subgroup_size = subgroup_size,
      .flags = raw_addresses ? uint32_t{HY_ENTRY_RAW_ADDRESSES} : 0};
}

}  // namespace

Executable::Executable(const Context& context, VkPipelineCache cache,
                       const hy_executable_source& source) {
  const ShaderSupport& support = context.features.shaders;
  const spirv::Words original =
      spirv::read_module({static_cast<const std::byte*>(source.data), source.length});
  spirv::Words module = checked_module(context, original);

  // Sizes may depend on specialisation constants, so the checks read a copy that has none left.
  spirv::Words folded;
  if (spirv::specialize(module, source)) {
    folded = spirv::fold_constants(module);
    spirv::validate(folded, support, context.adapter.version,
                    "with these specialisation constants, the SPIR-V");
  }
  const spirv::Index index(folded.empty() ? module : folded);
  const spirv::Layouts layouts(index);
  const spirv::ModuleInterface interface =
      spirv::reflect(index, layouts, spirv::came_from_hlsl(original));
  spirv::check_instructions(index, layouts, support);
  spirv::check_matrices(index, support);

  std::vector<SubgroupPlan> subgroups;
  for (const spirv::EntryInterface& entry : interface.entries) {
    kernels_.push_back({entry, std::string_view(source.format) == address_table_format});
    check_limits(context, kernels_.back());
    subgroups.push_back(plan_subgroups(support.subgroups, entry,
                                       hy_find_launch(&source, entry.name.c_str()).subgroup_size,
                                       spirv::minor_version(module) >= 6));
  }

  const spirv::Words code = spirv::module_for_device(module, interface);
  const VkShaderModuleCreateInfo info{.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                      .codeSize = 4 * code.size(),
                                      .pCode = code.data()};
  const Owned<VkShaderModule> shader = context.create(
      context.vk.CreateShaderModule, context.vk.DestroyShaderModule, info, "load the SPIR-V");
  for (size_t i = 0; i < kernels_.size(); ++i) {
    create_layouts(context, kernels_[i]);
    create_pipeline(context, cache, shader.get(), subgroups[i], kernels_[i]);
    entries_.push_back(describe_kernel(kernels_[i], layouts, subgroups[i].sure_size));
  }
}

}  // namespace halyard::vulkan
