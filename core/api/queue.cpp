// The public Queue, which checks the handle and passes each operation on.
#include "channels/collective_operation.hpp"
#include "channels/stages.hpp"
#include "device/device_state.hpp"
#include "schedule/host_operation.hpp"
#include "schedule/submit_commands.hpp"
#include "transfers/file_operation.hpp"

namespace halyard {
namespace {

using detail::SubmitArgs;

// `submit` returns a Status or a Result.
template <class Submit>
auto with_args(const Queue& queue, uint32_t index, const Fence& wait, const Fence& signal,
               const Submit& submit) -> std::invoke_result_t<Submit, SubmitArgs> try {
  if (!queue) {
    return detail::empty_handle("Queue");
  }
  detail::DeviceState& device = detail::Access::state(queue)->device();
  HALYARD_TRY(device.backend().check_process());
  HALYARD_TRY(device.backend().check_queue(index));
  device.scheduler().backlog().admit();
  return submit(SubmitArgs{device.scheduler(), index, wait, signal});
} catch (const std::bad_alloc&) {
  return Status::out_of_host_memory();
}

Status submit_recording(const SubmitArgs& args, const CommandBuffer& commands, List<Range> table) {
  const std::shared_ptr<const detail::Recording>& recording = detail::Access::state(commands);
  if (!recording) {
    return detail::empty_handle("CommandBuffer");
  }
  if (recording->backend.get() != &args.scheduler.backend()) {
    return detail::error(Code::invalid_argument,
                         "the commands were recorded for another device, {}",
                         recording->backend->uri());
  }
  return recording->stages.empty() ? submit_unstaged(args, recording, table)
                                   : submit_stages(args, *recording, table);
}

}  // namespace

Status Queue::execute(const Fence& wait, const Fence& signal, const CommandBuffer& commands,
                      List<Range> binding_table) const {
  return with_args(*this, index_, wait, signal, [&](const SubmitArgs& args) {
    return submit_recording(args, commands, binding_table);
  });
}

Status Queue::dispatch(const Fence& wait, const Fence& signal, const Kernel& kernel, Grid grid,
                       List<Range> bindings, List<Constant> constants) const {
  return with_args(*this, index_, wait, signal, [&](const SubmitArgs& args) {
    return submit_dispatch(args, kernel, grid, bindings, constants);
  });
}

Status Queue::dispatch_indirect(const Fence& wait, const Fence& signal, const Kernel& kernel,
                                const Range& grid, List<Range> bindings,
                                List<Constant> constants) const {
  return with_args(*this, index_, wait, signal, [&](const SubmitArgs& args) {
    return submit_dispatch_indirect(args, kernel, grid, bindings, constants);
  });
}

Status Queue::fill(const Fence& wait, const Fence& signal, const Range& target,
                   Pattern pattern) const {
  return with_args(*this, index_, wait, signal,
                   [&](const SubmitArgs& args) { return submit_fill(args, target, pattern); });
}

Status Queue::update(const Fence& wait, const Fence& signal, const Range& target,
                     std::span<const std::byte> data) const {
  return with_args(*this, index_, wait, signal,
                   [&](const SubmitArgs& args) { return submit_update(args, target, data); });
}

Status Queue::copy(const Fence& wait, const Fence& signal, const Range& source,
                   const Range& target) const {
  return with_args(*this, index_, wait, signal,
                   [&](const SubmitArgs& args) { return submit_copy(args, source, target); });
}

Status Queue::barrier(const Fence& wait, const Fence& signal) const {
  return with_args(*this, index_, wait, signal, detail::submit_barrier);
}

Status Queue::read(const Fence& wait, const Fence& signal, const File& source, uint64_t offset,
                   const Range& target) const {
  return with_args(*this, index_, wait, signal, [&](const SubmitArgs& args) {
    return submit_file_transfer(args, HY_IO_READ, source, offset, target);
  });
}

Status Queue::write(const Fence& wait, const Fence& signal, const Range& source, const File& target,
                    uint64_t offset) const {
  return with_args(*this, index_, wait, signal, [&](const SubmitArgs& args) {
    return submit_file_transfer(args, HY_IO_WRITE, target, offset, source);
  });
}

Status Queue::collective(const Fence& wait, const Fence& signal, const Channel& channel,
                         const Collective& collective) const {
  return with_args(*this, index_, wait, signal, [&](const SubmitArgs& args) {
    HALYARD_ASSIGN(auto checked, check_collective(args.scheduler.backend(), channel, collective));
    return submit_collective(args, channel, std::move(checked));
  });
}

Status Queue::host_call(const Fence& wait, const Fence& signal,
                        std::function<Status()> function) const {
  return with_args(*this, index_, wait, signal, [&](const SubmitArgs& args) {
    return submit_host_call(args, std::move(function));
  });
}

Result<Buffer> Queue::allocate(const Fence& wait, const Fence& signal, uint64_t size,
                               Memory memory) const {
  return with_args(*this, index_, wait, signal, [&](const SubmitArgs& args) {
    return detail::Access::state(*this)->device().allocator().submit_allocate(args, size, memory);
  });
}

Status Queue::free(const Fence& wait, const Fence& signal, const Buffer& buffer) const {
  return with_args(*this, index_, wait, signal, [&](const SubmitArgs& args) {
    return detail::Access::state(*this)->device().allocator().submit_free(args, buffer);
  });
}

}  // namespace halyard
