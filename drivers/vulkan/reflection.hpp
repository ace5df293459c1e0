// What a SPIR-V module needs from a device and from a dispatch, found with SPIRV-Cross.
#pragma once

#include <spirv_cross_c.h>

#include <array>
#include <map>
#include <set>

#include "spirv.hpp"

namespace halyard::vulkan {

struct EntryInterface {
  std::string name;
  // Both counts cover what is declared but unused, and gaps, since the caller passes those too.
  uint64_t binding_count = 0;
  uint64_t constant_bytes = 0;
  std::string constant_types{};  // for hy_entry
  std::map<uint32_t, VkDescriptorType> used_bindings;
  std::set<uint32_t> written_bindings;  // those of them that are not declared read-only
  uint64_t largest_uniform_bytes = 0;
  uint64_t shared_bytes = 0;
  std::array<uint32_t, 3> workgroup_size{};
};

class Reflection {
 public:
  // The module must be valid, and outlive this.
  explicit Reflection(const Words& module);

  std::span<const SpvCapability> capabilities() const;
  std::span<const char*> extensions() const;
  // The width in bits of each specialisation constant, by its id.
  std::map<uint32_t, uint32_t> specialization_widths() const;
  // The compute entry points. The module's specialisation constants must have been folded.
  std::vector<EntryInterface> entries();

 private:
  EntryInterface describe(const char* name, bool only_entry);
  void refuse_other_resources(spvc_resources used, const char* entry) const;
  bool is_read_only(const spvc_reflected_resource& buffer) const;
  void add_used_buffers(spvc_resources used, EntryInterface& entry) const;
  void count_arguments(spvc_resources resources, EntryInterface& entry) const;
  void mark_constant_types(spvc_type block, uint64_t start, std::string& letters) const;
  std::span<const spvc_reflected_resource> list(spvc_resources resources,
                                                spvc_resource_type type) const;
  uint64_t declared_size(const spvc_reflected_resource& block) const;
  uint64_t packed_size(spvc_type_id id) const;
  void check(spvc_result result) const;

  const Words& module_;
  std::unique_ptr<spvc_context_s, decltype(&spvc_context_destroy)> context_;
  spvc_compiler compiler_ = nullptr;  // owned by the context, like all that it returns
};

}  // namespace halyard::vulkan
