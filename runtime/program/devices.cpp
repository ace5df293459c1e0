#include "program/devices.hpp"

#include <algorithm>

#include "hal/foreign.hpp"
#include "hal/tensors.hpp"
#include "halyard/target.hpp"
#include "program/state.hpp"
#include "program/targets.hpp"
#include "support/text.hpp"

namespace halyard {

Status check_device_options(const ProgramOptions& options) try {
  if (!std::ranges::all_of(options.devices, [](const Device& each) { return bool(each); })) {
    return detail::empty_handle("Device");
  }
  if (!options.devices.empty() && !options.device_uris.empty()) {
    return invalid("the options have both devices and device_uris, so leave one out");
  }
  const size_t count = std::max({options.devices.size(), options.device_uris.size(), size_t{1}});
  if (options.lead_device && *options.lead_device >= count) {
    return {Code::out_of_range,
            fmt::format("the lead device {} is out of range: with {}, the highest index is {}",
                        *options.lead_device, counted(count, "device"), count - 1)};
  }
  return {};
} catch (const std::bad_alloc&) {
  return Status::out_of_host_memory();
}

namespace detail {

Result<std::vector<Device>> open_devices(const ProgramOptions& options) {
  if (!options.devices.empty()) {
    return options.devices;
  }
  const std::vector<std::string> only_the_default(1);
  HALYARD_ASSIGN(
      const DeviceGroup group,
      DeviceGroup::open(options.device_uris.empty() ? only_the_default : options.device_uris,
                        options.driver_path));
  return std::vector(group.devices().begin(), group.devices().end());
}

Result<std::map<size_t, Device>> pair_accelerators(std::span<const vm::ModulePtr> modules,
                                                   const DriverPath& driver_path,
                                                   std::vector<Device>& devices) {
  std::map<size_t, Device> accelerators;
  for (size_t index = 0, count = devices.size(); index < count; ++index) {
    const Device device = devices[index];
    const auto has_its_kernels = [&](const vm::ModulePtr& module) {
      return has_kernels_for(*module, device);
    };
    if (!offered_operations(device).empty() && runtime::executables::compiler_ids(device).empty() &&
        std::ranges::none_of(modules, has_its_kernels)) {
      HALYARD_ASSIGN(devices[index], open_device("local-task", driver_path));
      devices.push_back(accelerators[index] = device);
    }
  }
  return accelerators;
}

Result<Fence> gather_results(const Device& lead, const Fence& computed,
                             std::span<vm::Value> results) {
  Fence gathered = computed;
  for (vm::Value& result : results) {
    const auto* view = vm::cast<hal::BufferView>(result);
    if (view == nullptr) {
      continue;
    }
    const Tensor& tensor = view->tensor;
    const Range& source = tensor.range();
    // What the program computed goes to the lead. Anything else stays if the lead can use it there.
    const vm::Ref<hal::DeviceObject>& origin = view->buffer->allocation().origin;
    if (origin ? origin->device == lead : lead.can_bind(source.buffer)) {
      continue;
    }
    const Semaphore steps = Semaphore::create();
    HALYARD_ASSIGN(const Buffer target,
                   lead.queue().allocate(computed, steps.at(1), source.length));
    HALYARD_TRY(lead.queue().copy(steps.at(1), steps.at(2), source, target));
    gathered.insert(steps.at(2));
    HALYARD_ASSIGN(const Tensor copy, Tensor::wrap(target, tensor.element(), tensor.shape()));
    result = vm::make<hal::BufferView>(copy);
  }
  return gathered;
}

}  // namespace detail

Device Program::lead_device() const {
  const std::span<const Device> all = devices();
  return all.empty() ? Device() : all[detail::RuntimeAccess::state(*this)->lead_device.value_or(0)];
}

}  // namespace halyard
