// Semaphores and fences.
#include "capi/values.hpp"

using namespace halyard;
using namespace halyard::capi;

namespace {

Status cause_of(const halyard_error* cause) { return status_of(&need(cause, "the cause")); }

}  // namespace

HALYARD_API halyard_error* halyard_semaphore_create(uint64_t initial,
                                                    halyard_semaphore** semaphore) {
  return give(__func__, semaphore, [&] { return Semaphore::create(initial); });
}

HALYARD_API halyard_error* halyard_semaphore_query(halyard_semaphore* semaphore, uint64_t* value) {
  return answer(__func__, value, [&] { return object_of(semaphore).query(); });
}

HALYARD_API halyard_error* halyard_semaphore_signal(halyard_semaphore* semaphore, uint64_t value) {
  return guard(__func__, [&] { return object_of(semaphore).signal(value); });
}

HALYARD_API halyard_error* halyard_semaphore_fail(halyard_semaphore* semaphore,
                                                  const halyard_error* cause) {
  return guard(__func__, [&] { object_of(semaphore).fail(cause_of(cause)); });
}

HALYARD_API halyard_error* halyard_semaphore_wait(halyard_semaphore* semaphore, uint64_t value,
                                                  int64_t timeout) {
  return guard(__func__, [&] { return object_of(semaphore).wait(value, deadline_of(timeout)); });
}

HALYARD_API halyard_error* halyard_semaphore_set_name(halyard_semaphore* semaphore,
                                                      const char* name) {
  return set_name(__func__, semaphore, name);
}

HALYARD_API void halyard_semaphore_release(halyard_semaphore* semaphore) { delete semaphore; }

HALYARD_API halyard_error* halyard_fence_create(halyard_semaphore* semaphore, uint64_t value,
                                                halyard_fence** fence) {
  return give(__func__, fence, [&] { return Fence(object_of(semaphore).at(value)); });
}

HALYARD_API halyard_error* halyard_fence_join(halyard_fence* const* fences, uint32_t count,
                                              halyard_fence** fence) {
  return give(__func__, fence, [&] {
    Fence joined;
    for (halyard_fence* part : array_of(fences, count, "the fences")) {
      joined.extend(object_of(part));
    }
    return joined;
  });
}

HALYARD_API halyard_error* halyard_fence_query(halyard_fence* fence, bool* reached) {
  return answer(__func__, reached, [&] { return object_of(fence).query(); });
}

HALYARD_API halyard_error* halyard_fence_signal(halyard_fence* fence) {
  return guard(__func__, [&] { return object_of(fence).signal(); });
}

HALYARD_API halyard_error* halyard_fence_fail(halyard_fence* fence, const halyard_error* cause) {
  return guard(__func__, [&] { object_of(fence).fail(cause_of(cause)); });
}

HALYARD_API halyard_error* halyard_fence_wait(halyard_fence* fence, int64_t timeout) {
  return guard(__func__, [&] { return object_of(fence).wait(deadline_of(timeout)); });
}

HALYARD_API halyard_error* halyard_fence_wait_any(halyard_fence* fence, int64_t timeout,
                                                  uint32_t* index) {
  return answer(__func__, index, [&] { return object_of(fence).wait_any(deadline_of(timeout)); });
}

HALYARD_API halyard_error* halyard_fence_on_done(halyard_fence* fence, halyard_done_fn callback,
                                                 halyard_release_fn release, void* context) {
  Context owner(release, context);
  return guard(__func__, [&] {
    need(callback, "the callback");
    object_of(fence).on_done([callback, shared = owner.share()](const Status& status) {
      halyard_error* failure = to_error(status);
      callback(shared->pointer(), failure);
      halyard_error_release(failure);
    });
  });
}

HALYARD_API halyard_error* halyard_fence_get_descriptor(halyard_fence* fence, int32_t* descriptor) {
  halyard_error* error = answer(__func__, descriptor, [&] {
    const Fence& source = object_of(fence);
    return fence->descriptor.get([&](Storage&) { return source.export_descriptor().value(); }).fd();
  });
  // 0 would be standard input.
  if (error && descriptor) {
    *descriptor = -1;
  }
  return error;
}

HALYARD_API void halyard_fence_release(halyard_fence* fence) { delete fence; }
