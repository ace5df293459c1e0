// Unwraps the FlatBuffers in which IREE's compiler packs the kernels for a GPU.
#pragma once

#include "executables/binding_writes.hpp"
#include "executables/dispatch_conditions.hpp"
#include "executables/program_targets.hpp"

namespace halyard::runtime::executables {

// The compiler's names for the containers. The first two have the same layout, and their kernels
// take buffers by descriptor and by address.
inline constexpr char spirv_container_format[] = "vulkan-spirv-fb";
inline constexpr char address_container_format[] = "vulkan-spirv-bda-v1";
inline constexpr char ptx_container_format[] = "cuda-nvptx-fb";

// The driver's name for what is inside the last.
inline constexpr char ptx_format[] = "cuda";

struct Container {
  std::string_view format;
  std::span<const std::byte> bytes;
  std::vector<Specialization> constants;
  const vm::Module* program;  // the one that holds the container, or null
};

// Each gives the kernels in the order of their ordinals.
Result<std::vector<LoadedKernel>> load_spirv_container(const Device& device,
                                                       const Container& container);
Result<std::vector<LoadedKernel>> load_ptx_container(const Device& device,
                                                     const Container& container);

// The compiler cannot emit a table of operations as it is, so a program holds the table as the one
// shader of a Vulkan container. This returns the table.
Result<std::vector<std::byte>> unwrap_operations(std::span<const std::byte> bytes);

// Each gives nothing for a container that is damaged.
WritesByKernel writes_in_spirv_container(std::span<const std::byte> bytes);
WritesByKernel writes_in_ptx_container(std::span<const std::byte> bytes);

}  // namespace halyard::runtime::executables
