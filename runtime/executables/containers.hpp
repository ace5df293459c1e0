// Unwraps the FlatBuffers in which IREE's compiler packs the kernels for a GPU.
#pragma once

#include "executables/binding_writes.hpp"
#include "halyard/device.hpp"

namespace halyard::runtime::executables {

// The compiler's names for them.
inline constexpr char spirv_container_format[] = "vulkan-spirv-fb";
inline constexpr char ptx_container_format[] = "cuda-nvptx-fb";

// The drivers' names for what is inside.
inline constexpr char spirv_format[] = "spirv";
inline constexpr char ptx_format[] = "cuda";

// Each gives the kernels in the order of their ordinals.
Result<std::vector<Kernel>> load_spirv_container(const Device& device,
                                                 std::span<const std::byte> bytes,
                                                 const std::vector<Specialization>& constants);
Result<std::vector<Kernel>> load_ptx_container(const Device& device,
                                               std::span<const std::byte> bytes,
                                               const std::vector<Specialization>& constants);

// Each gives nothing for a container that is damaged.
WritesByKernel writes_in_spirv_container(std::span<const std::byte> bytes);
WritesByKernel writes_in_ptx_container(std::span<const std::byte> bytes);

}  // namespace halyard::runtime::executables
