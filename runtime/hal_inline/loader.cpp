// The `hal_loader` module.
#include "executables/kernel_guard.hpp"
#include "hal/exports.hpp"
#include "hal/module.hpp"
#include "hal_inline/modules.hpp"

namespace halyard::hal_inline {
namespace {

bool supports_format(hal::State& state, const vm::Buffer& format) {
  return hal::executables::takes_format(state.devices.front()->device, format.text());
}

Result<vm::Ref<hal::ExecutableObject>> load_executable(hal::State& state, const vm::Buffer& format,
                                                       const vm::Buffer& data,
                                                       const vm::Buffer* constants) {
  // An inline program's file does not name the features that its kernels use.
  const hal::executables::KernelGuardScope scope(
      {.catches_illegal_instructions = true, .keeps_denormals = true});
  return hal::load_exports(state.devices.front()->device, format, data, constants);
}

// Nothing says which bindings a kernel writes, so constants are bound like the rest.
Status dispatch_now(hal::State& state, const hal::ExecutableObject& executable, uint64_t id,
                    uint32_t x, uint32_t y, uint32_t z, vm::Repeated<uint32_t> constants,
                    vm::Repeated<const vm::Buffer&, int64_t, int64_t> bindings) {
  HALYARD_TRY(state.interruption.check());
  const Device& host = state.devices.front()->device;
  hal::Scratch scratch;
  for (const auto [buffer, offset, length] : bindings) {
    HALYARD_ASSIGN(const auto bytes, buffer.range(offset, length));
    HALYARD_ASSIGN(scratch.ranges.emplace_back(),
                   host.import_host_memory({const_cast<std::byte*>(bytes.data()), bytes.size()},
                                           std::const_pointer_cast<void>(buffer.owner())));
  }
  HALYARD_ASSIGN(const Kernel* kernel, hal::choose_kernel(scratch, executable, id, constants));
  const Fence done = Semaphore::create().at(1);
  HALYARD_TRY(
      host.queue().dispatch({}, done, *kernel, {x, y, z}, scratch.ranges, scratch.constants));
  return done.wait();
}

}  // namespace

vm::ModulePtr create_loader_module(const Device& host, std::function<Status()> interrupt_check) {
  const auto module = std::make_shared<vm::Module>(
      *hal::create_module({.devices = {host}, .interrupt_check = std::move(interrupt_check)}));
  module->name = loader_module_name;
  module->version = 1;
  std::erase_if(module->exports,
                [](const vm::Export& each) { return each.name != "executable.lookup.function"; });
  module->exports.insert(module->exports.end(),
                         {vm::native<dispatch_now>("executable.dispatch", "0rIiiiCiDCrIID_v"),
                          vm::native<load_executable>("executable.load", "0rrr_r"),
                          vm::native<supports_format>("executable.query_support", "0r_i")});
  return module;
}

}  // namespace halyard::hal_inline
