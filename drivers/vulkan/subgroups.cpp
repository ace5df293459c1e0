#include "subgroups.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "error.hpp"

namespace halyard::vulkan {
namespace {

uint64_t invocations_of(const spirv::EntryInterface& entry) {
  const auto [x, y, z] = entry.workgroup_size;
  return uint64_t{x} * y * z;
}

bool has_one_size(const SubgroupSupport& device) {
  return device.min_size == device.default_size && device.max_size == device.default_size;
}

// A plan for each size that the device can promise to this entry, smallest first.
std::vector<SubgroupPlan> sure_plans(const SubgroupSupport& device,
                                     const spirv::EntryInterface& entry, bool may_vary) {
  std::vector<SubgroupPlan> plans;
  for (uint32_t size = device.min_size; size != 0 && size <= device.max_size; size *= 2) {
    const bool whole = entry.workgroup_size[0] % size == 0;
    const bool full = whole && device.can_require_full;
    // Cooperative matrices are defined only in full subgroups, which SPIR-V 1.6 implies.
    if (entry.uses_matrices && !(full || (whole && may_vary))) {
      continue;
    }
    // A device with one size is not asked for it, since asking would limit the workgroup's size.
    if (!has_one_size(device) && device.can_require_size &&
        invocations_of(entry) <= uint64_t{size} * device.max_per_workgroup) {
      plans.push_back({size, full, size});
    } else if (size == device.default_size && (has_one_size(device) || (full && !may_vary))) {
      plans.push_back({0, full, size});
    }
  }
  return plans;
}

[[noreturn]] void refuse_size(const SubgroupSupport& device, const spirv::EntryInterface& entry,
                              uint32_t wanted, std::span<const SubgroupPlan> plans) {
  std::vector<uint32_t> sizes(plans.size());
  std::ranges::transform(plans, sizes.begin(), &SubgroupPlan::sure_size);
  const std::string promised = fmt::format("{}", fmt::join(sizes, " or "));
  std::string cause = "the device has only subgroups of " + promised;
  if (sizes.empty() || sizes.front() != device.min_size || sizes.back() != device.max_size) {
    cause = fmt::format(
        "the device, whose subgroups have {}{}, can promise {} to {}a workgroup of {}",
        device.min_size,
        device.min_size == device.max_size ? "" : fmt::format(" to {}", device.max_size),
        sizes.empty() ? "no size" : "only " + promised,
        entry.uses_matrices ? "cooperative matrices in " : "",
        fmt::join(entry.workgroup_size, "x"));
  }
  if (wanted == 0) {
    throw Error(HY_UNSUPPORTED,
                "entry point '{}' needs full subgroups (computeFullSubgroups, and a workgroup "
                "whose size along x is a multiple of the subgroup's), but {}",
                entry.name, cause);
  }
  throw Error(HY_UNSUPPORTED, "entry point '{}' needs subgroups of {} invocations, but {}",
              entry.name, wanted, cause);
}

}  // namespace

SubgroupPlan plan_subgroups(const SubgroupSupport& device, const spirv::EntryInterface& entry,
                            uint32_t wanted, bool may_vary) {
  // With varying sizes allowed, the device tells the shader the size that it really uses.
  if (wanted == 0 && !entry.uses_matrices && (!entry.uses_subgroups || may_vary)) {
    return {.sure_size = has_one_size(device) ? device.default_size : 0};
  }
  // Otherwise the device reports its default size, so that size has to be the real one.
  const std::vector<SubgroupPlan> plans = sure_plans(device, entry, may_vary);
  const auto exact = std::ranges::find(plans, wanted != 0 ? wanted : device.default_size,
                                       &SubgroupPlan::sure_size);
  if (exact != plans.end()) {
    return *exact;
  }
  if (wanted == 0 && !plans.empty()) {
    return plans.back();
  }
  if (wanted == 0 && !entry.uses_matrices) {
    return {};
  }
  refuse_size(device, entry, wanted, plans);
}

}  // namespace halyard::vulkan
