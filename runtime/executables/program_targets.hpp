// What a program was compiled for. The only record of that is the text of the error which the
// program raises for a missing device, so a program without that text has no known target.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace halyard::vm {
struct Module;
}

namespace halyard::runtime::executables {

struct CompiledTarget {
  std::string_view format;    // "embedded-elf-x86_64"
  std::string_view settings;  // {cpu = "znver4", cpu_features = "+adx,+aes", ...} and what follows
};

// For each device of the program, the targets among which it chooses. The module owns the text.
std::vector<std::vector<CompiledTarget>> compiled_targets(const vm::Module& module);

// Each piece of text that follows an `opening`, as far as the next one.
std::vector<std::string_view> pieces_after(std::string_view text, std::string_view opening);

// What is certain about the target of a Vulkan executable. The default says that nothing is.
struct VulkanTarget {
  uint32_t subgroup_size = 0;    // the size that the compiler generates code for
  bool lacks_subgroups = false;  // it has no subgroup operations
  bool has_f16 = false;          // in arithmetic and in buffers
  bool has_16_bit_storage = false;
  bool has_8_bit_storage = false;
};

// The target of the executables that the program loads in this format. An executable does not name
// its target, so where the program could load those of several, this is what they have in common.
VulkanTarget vulkan_target_of(const vm::Module& program, std::string_view format);

}  // namespace halyard::runtime::executables
