// A SPIR-V module, checked against the device and compiled to one pipeline per entry point.
#pragma once

#include "reflection.hpp"

namespace halyard::vulkan {

struct Kernel {
  EntryInterface interface;
  Owned<VkDescriptorSetLayout> set_layout;
  Owned<VkPipelineLayout> layout;
  Owned<VkPipeline> pipeline;
  std::string access;  // for hy_entry
};

class Executable {
 public:
  // The module must be valid. The cache may be null.
  Executable(const Context& context, VkPipelineCache cache, Words module,
             std::span<const hy_specialization> specializations);
  Executable(const Executable&) = delete;
  Executable& operator=(const Executable&) = delete;

  // Each handle points to a Kernel.
  std::span<const hy_entry> entries() const { return entries_; }
  const Kernel& first_kernel() const { return kernels_.front(); }

 private:
  std::vector<Kernel> kernels_;
  std::vector<hy_entry> entries_;
};

}  // namespace halyard::vulkan
