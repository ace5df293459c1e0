// The public Queue, which checks the handle and passes each operation on.
#include "channels/collective_operation.hpp"
#include "device/device_state.hpp"
#include "schedule/command_operation.hpp"
#include "schedule/file_operation.hpp"
#include "schedule/host_operation.hpp"

namespace halyard {
namespace {

using detail::Order;

// `submit` returns a Status or a Result.
template <class Submit>
auto with_order(const Queue& queue, uint32_t index, const Fence& wait, const Fence& signal,
                const Submit& submit) -> std::invoke_result_t<Submit, Order> try {
  if (!queue) {
    return detail::empty_handle("Queue");
  }
  detail::DeviceState& device = detail::Access::state(queue)->device();
  HALYARD_TRY(device.check_process());
  HALYARD_TRY(device.check_queue(index));
  device.allocator().backlog().admit();
  return submit(Order{device, index, wait, signal});
} catch (const std::bad_alloc&) {
  return Status::out_of_host_memory();
}

}  // namespace

Status Queue::execute(const Fence& wait, const Fence& signal, const CommandBuffer& commands,
                      List<Range> binding_table) const {
  return with_order(*this, index_, wait, signal, [&](const Order& order) {
    return submit_recording(order, commands, binding_table);
  });
}

Status Queue::dispatch(const Fence& wait, const Fence& signal, const Kernel& kernel, Grid grid,
                       List<Range> bindings, List<Constant> constants) const {
  return with_order(*this, index_, wait, signal, [&](const Order& order) {
    return submit_dispatch(order, kernel, grid, bindings, constants);
  });
}

Status Queue::dispatch_indirect(const Fence& wait, const Fence& signal, const Kernel& kernel,
                                const Range& grid, List<Range> bindings,
                                List<Constant> constants) const {
  return with_order(*this, index_, wait, signal, [&](const Order& order) {
    return submit_dispatch_indirect(order, kernel, grid, bindings, constants);
  });
}

Status Queue::fill(const Fence& wait, const Fence& signal, const Range& target,
                   Pattern pattern) const {
  if (*this && detail::needs_copies(pattern)) {
    HALYARD_ASSIGN(const CommandBuffer commands,
                   CommandRecorder(device()).fill(target, pattern).finish());
    return execute(wait, signal, commands);
  }
  return with_order(*this, index_, wait, signal,
                    [&](const Order& order) { return submit_fill(order, target, pattern); });
}

Status Queue::update(const Fence& wait, const Fence& signal, const Range& target,
                     std::span<const std::byte> data) const {
  return with_order(*this, index_, wait, signal,
                    [&](const Order& order) { return submit_update(order, target, data); });
}

Status Queue::copy(const Fence& wait, const Fence& signal, const Range& source,
                   const Range& target) const {
  return with_order(*this, index_, wait, signal,
                    [&](const Order& order) { return submit_copy(order, source, target); });
}

Status Queue::barrier(const Fence& wait, const Fence& signal) const {
  return with_order(*this, index_, wait, signal, detail::submit_barrier);
}

Status Queue::read(const Fence& wait, const Fence& signal, const File& source, uint64_t offset,
                   const Range& target) const {
  return with_order(*this, index_, wait, signal, [&](const Order& order) {
    return submit_file_transfer(order, HY_IO_READ, source, offset, target);
  });
}

Status Queue::write(const Fence& wait, const Fence& signal, const Range& source, const File& target,
                    uint64_t offset) const {
  return with_order(*this, index_, wait, signal, [&](const Order& order) {
    return submit_file_transfer(order, HY_IO_WRITE, target, offset, source);
  });
}

Status Queue::collective(const Fence& wait, const Fence& signal, const Channel& channel,
                         const Collective& collective) const {
  return with_order(*this, index_, wait, signal, [&](const Order& order) {
    HALYARD_ASSIGN(auto checked, check_collective(order.device, channel, collective));
    return submit_collective(order, channel, std::move(checked));
  });
}

Status Queue::host_call(const Fence& wait, const Fence& signal,
                        std::function<Status()> function) const {
  return with_order(*this, index_, wait, signal, [&](const Order& order) {
    return submit_host_call(order, std::move(function));
  });
}

Result<Buffer> Queue::allocate(const Fence& wait, const Fence& signal, uint64_t size,
                               Memory memory) const {
  return with_order(*this, index_, wait, signal, [&](const Order& order) {
    return order.device.allocator().submit_allocate(order, size, memory);
  });
}

Status Queue::free(const Fence& wait, const Fence& signal, const Buffer& buffer) const {
  return with_order(*this, index_, wait, signal, [&](const Order& order) {
    return order.device.allocator().submit_free(order, buffer);
  });
}

}  // namespace halyard
