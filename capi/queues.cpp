// Queues, and the operations that are submitted to them.
#include "capi/values.hpp"

using namespace halyard;
using namespace halyard::capi;

HALYARD_API halyard_error* halyard_device_get_queue(halyard_device* device, uint32_t index,
                                                    halyard_queue** queue) {
  return give(__func__, queue, [&] {
    const Device& source = object_of(device);
    item_of(source.info().queues, index, "queue");
    return source.queue(index);
  });
}

HALYARD_API halyard_error* halyard_queue_get_device(halyard_queue* queue, halyard_device** device) {
  return give(__func__, device, [&] { return object_of(queue).device(); });
}

HALYARD_API void halyard_queue_release(halyard_queue* queue) { delete queue; }

HALYARD_API halyard_error* halyard_queue_execute(halyard_queue* queue, halyard_fence* wait,
                                                 halyard_fence* signal,
                                                 halyard_command_buffer* commands,
                                                 const halyard_range* binding_table,
                                                 uint32_t count) {
  return guard(__func__, [&] {
    return object_of(queue).execute(fence_or_none(wait), fence_or_none(signal), object_of(commands),
                                    ranges_of(binding_table, count, "the binding table"));
  });
}

HALYARD_API halyard_error* halyard_queue_dispatch(
    halyard_queue* queue, halyard_fence* wait, halyard_fence* signal, halyard_kernel* kernel,
    uint32_t x, uint32_t y, uint32_t z, const halyard_range* bindings, uint32_t binding_count,
    const halyard_value* constants, uint32_t constant_count) {
  return guard(__func__, [&] {
    return object_of(queue).dispatch(fence_or_none(wait), fence_or_none(signal), object_of(kernel),
                                     {x, y, z}, ranges_of(bindings, binding_count, "the bindings"),
                                     constants_of(constants, constant_count));
  });
}

HALYARD_API halyard_error* halyard_queue_dispatch_indirect(
    halyard_queue* queue, halyard_fence* wait, halyard_fence* signal, halyard_kernel* kernel,
    const halyard_range* grid, const halyard_range* bindings, uint32_t binding_count,
    const halyard_value* constants, uint32_t constant_count) {
  return guard(__func__, [&] {
    return object_of(queue).dispatch_indirect(fence_or_none(wait), fence_or_none(signal),
                                              object_of(kernel), range_of(grid, "the grid"),
                                              ranges_of(bindings, binding_count, "the bindings"),
                                              constants_of(constants, constant_count));
  });
}

HALYARD_API halyard_error* halyard_queue_fill(halyard_queue* queue, halyard_fence* wait,
                                              halyard_fence* signal, const halyard_range* target,
                                              const void* pattern, uint32_t pattern_length) {
  return guard(__func__, [&] {
    return object_of(queue).fill(fence_or_none(wait), fence_or_none(signal),
                                 range_of(target, "the target"),
                                 pattern_of(pattern, pattern_length));
  });
}

HALYARD_API halyard_error* halyard_queue_update(halyard_queue* queue, halyard_fence* wait,
                                                halyard_fence* signal, const halyard_range* target,
                                                const void* bytes, uint64_t length) {
  return guard(__func__, [&] {
    return object_of(queue).update(fence_or_none(wait), fence_or_none(signal),
                                   range_of(target, "the target"), bytes_of(bytes, length));
  });
}

HALYARD_API halyard_error* halyard_queue_copy(halyard_queue* queue, halyard_fence* wait,
                                              halyard_fence* signal, const halyard_range* source,
                                              const halyard_range* target) {
  return guard(__func__, [&] {
    return object_of(queue).copy(fence_or_none(wait), fence_or_none(signal),
                                 range_of(source, "the source"), range_of(target, "the target"));
  });
}

HALYARD_API halyard_error* halyard_queue_barrier(halyard_queue* queue, halyard_fence* wait,
                                                 halyard_fence* signal) {
  return guard(__func__, [&] {
    return object_of(queue).barrier(fence_or_none(wait), fence_or_none(signal));
  });
}

HALYARD_API halyard_error* halyard_queue_host_call(halyard_queue* queue, halyard_fence* wait,
                                                   halyard_fence* signal, halyard_host_fn callback,
                                                   halyard_release_fn release, void* context) {
  Context owner(release, context);
  return guard(__func__, [&] {
    need(callback, "the callback");
    return object_of(queue).host_call(
        fence_or_none(wait), fence_or_none(signal),
        [callback, shared = owner.share()] { return take_error(callback(shared->pointer())); });
  });
}

HALYARD_API halyard_error* halyard_queue_allocate(halyard_queue* queue, halyard_fence* wait,
                                                  halyard_fence* signal, uint64_t length,
                                                  halyard_memory memory, halyard_buffer** buffer) {
  return give(__func__, buffer, [&] {
    return object_of(queue).allocate(fence_or_none(wait), fence_or_none(signal), length,
                                     memory_of(memory));
  });
}

HALYARD_API halyard_error* halyard_queue_free(halyard_queue* queue, halyard_fence* wait,
                                              halyard_fence* signal, halyard_buffer* buffer) {
  return guard(__func__, [&] {
    return object_of(queue).free(fence_or_none(wait), fence_or_none(signal), object_of(buffer));
  });
}
