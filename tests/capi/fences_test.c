/* Semaphores, fences, and the callbacks that they start. */
#include <poll.h>

#include "check.h"

static void a_semaphore_rises_until_it_fails(void) {
  halyard_semaphore* semaphore;
  uint64_t value;
  OK(halyard_semaphore_create(5, &semaphore));
  OK(halyard_semaphore_set_name(semaphore, "frames"));
  OK(halyard_semaphore_signal(semaphore, 1ULL << 40));
  CHECK(value_of(semaphore) == 1ULL << 40);
  FAILS(halyard_semaphore_signal(semaphore, 7), HALYARD_INVALID_ARGUMENT, "");
  OK(halyard_semaphore_wait(semaphore, 7, INT64_MAX));
  FAILS(halyard_semaphore_wait(semaphore, 1ULL << 41, 1000), HALYARD_DEADLINE_EXCEEDED, "");
  FAILS(halyard_semaphore_wait(semaphore, 1ULL << 41, -2), HALYARD_DEADLINE_EXCEEDED, "");

  halyard_error* cause = halyard_error_create(HALYARD_CANCELLED, "the user left");
  OK(halyard_semaphore_fail(semaphore, cause));
  halyard_error_release(cause);
  FAILS(halyard_semaphore_query(semaphore, &value), HALYARD_CANCELLED, "the user left");
  halyard_semaphore_release(semaphore);
}

static void a_joined_fence_needs_every_part(void) {
  halyard_fence* parts[] = {new_fence(), new_fence()};
  halyard_fence* both;
  bool reached;
  uint32_t index;
  struct pollfd watched = {.events = POLLIN};
  OK(halyard_fence_join(parts, 2, &both));
  OK(halyard_fence_get_descriptor(both, &watched.fd));
  OK(halyard_fence_signal(parts[1]));
  OK(halyard_fence_query(both, &reached));
  CHECK(!reached && poll(&watched, 1, 0) == 0);
  FAILS(halyard_fence_wait(both, 0), HALYARD_DEADLINE_EXCEEDED, "");
  OK(halyard_fence_wait_any(both, HALYARD_FOREVER, &index));
  CHECK(index == 1);
  OK(halyard_fence_signal(parts[0]));
  OK(halyard_fence_query(both, &reached));
  CHECK(reached && poll(&watched, 1, -1) == 1);
  finish(both);
  finish(parts[0]);
  finish(parts[1]);

  OK(halyard_fence_join(NULL, 0, &both));
  finish(both);
}

typedef struct {
  halyard_code code;
  int calls;
  halyard_semaphore* released;
} outcome;

static void note_outcome(void* context, const halyard_error* failure) {
  outcome* noted = context;
  noted->code = halyard_error_code(failure);
  ++noted->calls;
}

static void release_outcome(void* context) { signal_release(((outcome*)context)->released); }

static void a_callback_hears_the_outcome(halyard_code code) {
  halyard_fence* fence = new_fence();
  outcome noted = {HALYARD_INTERNAL, 0, new_semaphore()};
  OK(halyard_fence_on_done(fence, note_outcome, release_outcome, &noted));
  if (code == HALYARD_OK) {
    OK(halyard_fence_signal(fence));
  } else {
    halyard_error* cause = halyard_error_create(code, "on purpose");
    OK(halyard_fence_fail(fence, cause));
    halyard_error_release(cause);
  }
  halyard_fence_release(fence);
  await_release(noted.released);
  CHECK(noted.calls == 1 && noted.code == code);
}

static halyard_error* end_as_told(void* context) {
  outcome* told = context;
  ++told->calls;
  return told->code == HALYARD_OK ? NULL : halyard_error_create(told->code, "from the host");
}

static void a_host_call_runs_in_order_and_can_fail(halyard_code code) {
  halyard_device* device = open_cpu();
  halyard_queue* queue;
  halyard_fence* gate = new_fence();
  halyard_fence* called = new_fence();
  halyard_fence* after = new_fence();
  outcome told = {code, 0, new_semaphore()};
  OK(halyard_device_get_queue(device, 0, &queue));
  OK(halyard_queue_host_call(queue, gate, called, end_as_told, release_outcome, &told));
  OK(halyard_queue_barrier(queue, called, after));
  CHECK(told.calls == 0);
  OK(halyard_fence_signal(gate));
  FAILS(halyard_fence_wait(after, HALYARD_FOREVER), code, code ? "from the host" : "");
  CHECK(told.calls == 1 && value_of(told.released) == 1);
  halyard_semaphore_release(told.released);
  halyard_fence_release(gate);
  halyard_fence_release(called);
  halyard_fence_release(after);
  halyard_queue_release(queue);
  halyard_device_release(device);
}

void test_fences(void) {
  a_semaphore_rises_until_it_fails();
  a_joined_fence_needs_every_part();
  a_callback_hears_the_outcome(HALYARD_OK);
  a_callback_hears_the_outcome(HALYARD_IO_ERROR);
  a_host_call_runs_in_order_and_can_fail(HALYARD_OK);
  a_host_call_runs_in_order_and_can_fail(HALYARD_NOT_FOUND);
}
