#include "hal/module.hpp"

#include <cstdio>

#include "formats/tensor/print.hpp"
#include "hal/exports.hpp"
#include "hal/tensors.hpp"

namespace halyard::hal {
namespace {

// A trace that cannot be written is no reason to stop the program.
Status trace_to_standard_error(std::string_view key, std::span<const Tensor> tensors) {
  // Calls on other threads may be tracing too.
  flockfile(stderr);
  const std::unique_ptr<FILE, void (*)(FILE*)> unlock(stderr, funlockfile);
  const auto write = [](std::string_view text) {
    std::fwrite(text.data(), 1, text.size(), stderr);
    return Status();
  };
  HALYARD_TRY(write("=== " + std::string(key) + " ===\n"));
  for (const Tensor& tensor : tensors) {
    const Result<formats::Tensor> stored = formats::to_stored(tensor);
    HALYARD_TRY(stored.ok() ? formats::print_tensor(*stored, whole, write)
                            : write(stored.status().message()));
    HALYARD_TRY(write("\n"));
  }
  return write("\n");
}

}  // namespace

vm::ModulePtr create_module(ModuleOptions options) {
  const auto module = std::make_shared<vm::Module>();
  module->name = module_name;
  module->version = module_version;
  module->sharing = vm::StateSharing::concurrent;
  for (const auto group :
       {buffer_exports, channel_exports, command_exports, device_exports, queue_exports}) {
    std::ranges::move(group(), std::back_inserter(module->exports));
  }
  module->types = {
      &vm::type_of<AllocatorObject>,     &vm::type_of<BufferObject>, &vm::type_of<BufferView>,
      &vm::type_of<CommandBufferObject>, &vm::type_of<DeviceObject>, &vm::type_of<ExecutableObject>,
      &vm::type_of<FenceObject>,         &vm::type_of<FileObject>,   &vm::type_of<ChannelObject>};
  module->create_state = [options = std::move(options)] {
    auto state = std::make_unique<State>();
    for (const Device& device : options.devices) {
      const auto paired = options.accelerators.find(state->devices.size());
      state->devices.push_back(
          vm::make<DeviceObject>(device, options.devices,
                                 paired == options.accelerators.end() ? Device() : paired->second));
    }
    state->driver_path = options.driver_path;
    state->lead = state->devices[options.lead].get();
    state->trace_sink = options.trace_sink ? options.trace_sink : trace_to_standard_error;
    state->interruption = {options.interrupt_check, options.devices};
    return Result<std::unique_ptr<vm::ModuleState>>(std::move(state));
  };
  return module;
}

}  // namespace halyard::hal
