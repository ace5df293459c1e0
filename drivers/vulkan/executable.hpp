// A SPIR-V module, checked against the device and compiled to one pipeline per entry point.
#pragma once

#include "context.hpp"
#include "spirv/reflection.hpp"

namespace halyard::vulkan {

inline constexpr const char* spirv_format = "spirv";
// IREE's `bda` dispatch ABI. The kernel has no descriptors. Its push constants start with a root,
// whose first 8 bytes are the address of a table that holds the address of each binding.
inline constexpr const char* address_table_format = "spirv-bda-v1";
inline constexpr uint32_t address_root_words = 8;  // the dispatch's own constants follow them

struct Kernel {
  spirv::EntryInterface interface;
  bool takes_address_table = false;
  Owned<VkDescriptorSetLayout> set_layout;
  Owned<VkPipelineLayout> layout;
  Owned<VkPipeline> pipeline;
  // Its hy_entry points to these three.
  std::string access;
  std::string constant_types;
  std::vector<uint32_t> binding_numbers;
};

class Executable {
 public:
  // The cache may be null.
  Executable(const Context& context, VkPipelineCache cache, const hy_executable_source& source);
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
