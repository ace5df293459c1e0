// Chooses the kernel of each dispatch, and how many workgroups it has.
#include <unistd.h>

#include "kernels.hpp"

namespace halyard::local_task::operations {
namespace {

bool is_depthwise(const hy_operation& operation) {
  return (operation.variants & HY_VARIANT_DEPTHWISE) != 0;
}

Plan plan_dispatch(const Dispatch& dispatch, uint32_t workers) {
  switch (dispatch.operation.kind) {
    case HY_OPERATION_MATMUL:
      return plan_product(dispatch, workers);
    case HY_OPERATION_CONVOLUTION: {
      if (is_depthwise(dispatch.operation)) {
        return plan_windows(dispatch, workers);
      }
      const Plan winograd = plan_winograd(dispatch, workers);
      return winograd.uses_winograd ? winograd : plan_product(dispatch, workers);
    }
    case HY_OPERATION_MAX_POOL:
      return plan_windows(dispatch, workers);
    case HY_OPERATION_ATTENTION:
      return plan_attention(dispatch, workers);
    default:
      return plan_rows(dispatch, workers);
  }
}

void run_workgroups(const Dispatch& dispatch, const Plan& plan, uint64_t first, uint64_t end,
                    void* memory) {
  const Items items = {share_of(plan.items, plan.workgroups, first).first,
                       share_of(plan.items, plan.workgroups, end).first};
  auto* const scratch = static_cast<float*>(memory);
  switch (dispatch.operation.kind) {
    case HY_OPERATION_MAX_POOL:
      return run_windows(dispatch, items);
    case HY_OPERATION_ATTENTION:
      return run_attention(dispatch, plan, items, scratch);
    case HY_OPERATION_SOFTMAX:
      return run_softmax(dispatch, items);
    case HY_OPERATION_NORMALIZATION:
      return run_normalization(dispatch, items);
    default:
      if (is_depthwise(dispatch.operation)) {
        return run_windows(dispatch, items);
      }
      return (plan.uses_winograd ? run_winograd : run_product)(dispatch, plan, items, scratch);
  }
}

}  // namespace

size_t workgroups_for(double work, uint32_t workers) {
  constexpr double microsecond = 8000 * lanes;  // two vectors a cycle, at 4 GHz
  // Less than this takes longer to hand to another core than to do.
  constexpr double least_share = 1.5 * microsecond;
  // Long work gets several workgroups for each worker, so that a slow core holds up less of it.
  constexpr double long_share = 100 * microsecond;
  if (workers <= 1 || work < least_share * workers) {
    return static_cast<size_t>(std::clamp<double>(work / least_share, 1, std::max(workers, 1U)));
  }
  return workers * static_cast<size_t>(std::clamp<double>(work / workers / long_share, 1, 8));
}

size_t cache_floats() {
  static const size_t count = [] {
    const long bytes = sysconf(_SC_LEVEL2_CACHE_SIZE);
    return std::clamp<size_t>(bytes > 0 ? bytes : 512 << 10, 256 << 10, 1 << 20) / sizeof(float);
  }();
  return count;
}

extern "C" [[gnu::visibility("default")]] const Library HALYARD_OPERATIONS_LIBRARY = {
    scratch_floats * sizeof(float), plan_dispatch, run_workgroups};

}  // namespace halyard::local_task::operations
