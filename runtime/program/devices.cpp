#include "program/devices.hpp"

#include <algorithm>

#include "hal/foreign.hpp"
#include "hal/tensors.hpp"
#include "program/state.hpp"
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
