// What each compute entry point of a module needs from a dispatch.
#pragma once

#include <vulkan/vulkan_core.h>

#include <array>
#include <set>

#include "spirv/layout.hpp"

namespace halyard::vulkan::spirv {

// A descriptor set and a binding number in it, as the source wrote them.
using Place = std::pair<uint32_t, uint32_t>;

// The device sees all the places of a module as one descriptor set, numbered from 0 with no gaps.
// These are the new numbers, by the id of each variable. Variables that share a place share one.
using DescriptorNumbers = std::unordered_map<uint32_t, uint32_t>;

struct Binding {
  Place place;
  uint32_t descriptor = 0;  // its number among the DescriptorNumbers
  VkDescriptorType type = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER;
  bool written = false;        // false if it is declared read-only
  uint64_t uniform_bytes = 0;  // the size of a uniform buffer's block
};

struct EntryInterface {
  std::string name;
  uint32_t function = 0;          // its id
  std::set<uint32_t> variables;   // the ids of the global variables that it uses
  std::vector<Binding> bindings;  // those that it uses, in the order of their places
  // One more than the highest binding number in set 0. In a module with one entry point, this and
  // constant_bytes also cover what is declared but unused, since the caller may pass those too.
  uint64_t numbered_binding_count = 0;
  uint64_t constant_bytes = 0;
  uint32_t constant_block = 0;  // the type of the push constants that it uses, or 0
  uint64_t shared_bytes = 0;
  std::array<uint32_t, 3> workgroup_size{};
  bool uses_subgroups = false;
  bool uses_matrices = false;   // cooperative ones
  bool uses_addresses = false;  // physical storage buffer pointers
};

struct ModuleInterface {
  std::vector<EntryInterface> entries;  // in the order of their names
  DescriptorNumbers descriptors;
};

// The module's specialisation constants must have been folded. Throws if it has no compute entry
// point, or if one uses something that a dispatch cannot bind. `from_hlsl` is came_from_hlsl.
ModuleInterface reflect(const Index& index, const Layouts& layouts, bool from_hlsl);

bool is_uniform_buffer(const Index& index, const ParsedInstruction& variable);

}  // namespace halyard::vulkan::spirv
