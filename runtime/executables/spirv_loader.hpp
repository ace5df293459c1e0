// Loads the SPIR-V kernels of a compiled program, so that each runs as it was compiled to or is
// refused.
#pragma once

#include "executables/dispatch_conditions.hpp"
#include "executables/program_targets.hpp"
#include "executables/spirv_module.hpp"

namespace halyard::runtime::executables::spirv {

// The driver's names for the code of each ABI.
inline constexpr char descriptor_format[] = "spirv";
inline constexpr char address_format[] = "spirv-bda-v1";

// What the container records about one kernel.
struct Pipeline {
  std::string_view name;
  uint32_t subgroup_size = 0;  // the compiler records it only for some kernels
  uint32_t binding_count = 0;  // only for Abi::addresses
};

// What the kernels came with.
struct Surroundings {
  const vm::Module* program = nullptr;  // null for an executable on its own
  VulkanTarget target{};
  std::vector<Specialization> constants{};
};

// Gives a kernel for each pipeline of the module, in order. A kernel that cannot run on the device
// is no error here, because the program's other functions may not need it. Its conditions refuse
// it.
Result<std::vector<LoadedKernel>> load_pipelines(const Device& device, const Module& module,
                                                 std::span<const Pipeline> pipelines,
                                                 const Surroundings& surroundings);

}  // namespace halyard::runtime::executables::spirv
