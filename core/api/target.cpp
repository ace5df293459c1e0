#include "backend/targets.hpp"
#include "commands/executable.hpp"
#include "device/device_state.hpp"

namespace halyard {
namespace {

const detail::Abilities& abilities_of(const Device& device) {
  return detail::Access::state(device)->device().backend().abilities();
}

}  // namespace

const KernelTarget* declared_target(const Device& device) {
  return device ? abilities_of(device).target.get() : nullptr;
}

KernelTarget host_target() { return detail::read_target(detail::host_target_table()); }

std::span<const hy_offer> offered_operations(const Device& device) {
  return device ? abilities_of(device).offers : std::span<const hy_offer>();
}

const hy_operation* operation_of(const Kernel& kernel) {
  const detail::DeviceOperation* entry =
      kernel ? detail::Access::state(kernel)->operation : nullptr;
  return entry ? &entry->operation : nullptr;
}

}  // namespace halyard
