// Decides what a pipeline asks of the device's subgroups.
//
// A device that has several subgroup sizes picks one for each pipeline, and need not pick the size
// that it reports. AMD's drivers report 64 and may use 32, and Intel's report 32 and may use 8
// or 16.
#pragma once

#include "shader_support.hpp"
#include "spirv/reflection.hpp"

namespace halyard::vulkan {

struct SubgroupPlan {
  uint32_t required_size = 0;  // to ask of the pipeline, or 0
  bool require_full = false;
  uint32_t sure_size = 0;  // the size that the subgroups will then have, or 0 if it may vary
};

// `wanted` is the size that the entry was compiled for, or 0 for any. `may_vary` is true from
// SPIR-V 1.6 on, where Vulkan lets the size differ from the device's default. Throws HY_UNSUPPORTED
// if the device cannot promise what the entry needs.
SubgroupPlan plan_subgroups(const SubgroupSupport& device, const spirv::EntryInterface& entry,
                            uint32_t wanted, bool may_vary);

}  // namespace halyard::vulkan
