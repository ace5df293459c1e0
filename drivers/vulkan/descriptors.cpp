#include "descriptors.hpp"

namespace halyard::vulkan {
namespace {

constexpr uint32_t sets_per_pool = 64;
constexpr uint32_t descriptors_per_pool = 256;  // of each type, so that any mix fits
static_assert(descriptors_per_pool >= most_bindings);

}  // namespace

VkDescriptorSet DescriptorArena::make_set(const Kernel& kernel,
                                          std::span<const VkDescriptorBufferInfo> buffers) {
  const auto count = static_cast<uint32_t>(buffers.size());
  VkDescriptorSetLayout layout = kernel.set_layout.get();
  const VkDescriptorSetAllocateInfo info{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                         .descriptorPool = pool_with_room(count),
                                         .descriptorSetCount = 1,
                                         .pSetLayouts = &layout};
  VkDescriptorSet set = VK_NULL_HANDLE;
  check(context_.vk.AllocateDescriptorSets(context_.device, &info, &set), "allocate descriptors");
  --sets_left_;
  descriptors_left_ -= count;

  writes_.clear();
  for (const spirv::Binding& binding : kernel.interface.bindings) {
    writes_.push_back({.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                       .dstSet = set,
                       .dstBinding = binding.descriptor,
                       .descriptorCount = 1,
                       .descriptorType = binding.type,
                       .pBufferInfo = &buffers[writes_.size()]});
  }
  context_.vk.UpdateDescriptorSets(context_.device, count, writes_.data(), 0, nullptr);
  return set;
}

VkDescriptorPool DescriptorArena::pool_with_room(uint32_t descriptors) {
  if (sets_left_ == 0 || descriptors_left_ < descriptors) {
    if (pools_in_use_ == pools_.size()) {
      constexpr VkDescriptorPoolSize sizes[] = {
          {VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, descriptors_per_pool},
          {VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER, descriptors_per_pool}};
      const VkDescriptorPoolCreateInfo info{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                                            .maxSets = sets_per_pool,
                                            .poolSizeCount = std::size(sizes),
                                            .pPoolSizes = sizes};
      pools_.push_back(context_.create(context_.vk.CreateDescriptorPool,
                                       context_.vk.DestroyDescriptorPool, info,
                                       "create a descriptor pool"));
    }
    ++pools_in_use_;
    sets_left_ = sets_per_pool;
    descriptors_left_ = descriptors_per_pool;
  }
  return pools_[pools_in_use_ - 1].get();
}

void DescriptorArena::reset() {
  for (const Owned<VkDescriptorPool>& pool : std::span(pools_).first(pools_in_use_)) {
    context_.vk.ResetDescriptorPool(context_.device, pool.get(), 0);
  }
  pools_in_use_ = 0;
  sets_left_ = 0;
}

}  // namespace halyard::vulkan
