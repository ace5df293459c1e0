/* Executables, kernels, queue operations and command buffers. */
#include <stdlib.h>

#include "check.h"

typedef struct {
  halyard_device* device;
  halyard_queue* queue;
  halyard_kernel* constants;
  halyard_kernel* grid;
} fixture;

static halyard_buffer* zeros(const fixture* with) {
  const char nothing[64] = {0};
  halyard_buffer* buffer;
  OK(halyard_buffer_upload(with->device, nothing, 64, HALYARD_MEMORY_DEVICE, &buffer));
  return buffer;
}

static void load_kernels(fixture* with) {
  halyard_executable* executable;
  halyard_kernel* none;
  uint32_t count;
  FAILS(halyard_executable_open(with->device, "absent.so", NULL, &executable), HALYARD_NOT_FOUND,
        "absent.so");
  OK(halyard_executable_open(with->device, HALYARD_TEST_KERNELS, NULL, &executable));
  OK(halyard_executable_set_name(executable, "probes"));
  OK(halyard_executable_get_kernel_count(executable, &count));
  CHECK(count == 2);
  OK(halyard_executable_get_kernel(executable, 0, &with->constants));
  FAILS(halyard_executable_get_kernel(executable, 2, &none), HALYARD_OUT_OF_RANGE, "no kernel 2");
  FAILS(halyard_executable_find_kernel(executable, "third", &none), HALYARD_NOT_FOUND, "third");
  halyard_executable_release(executable);

  uint64_t length;
  void* bytes = read_file(HALYARD_TEST_KERNELS, &length);
  OK(halyard_executable_from_bytes(with->device, bytes, length, NULL, &executable));
  free(bytes);
  OK(halyard_executable_find_kernel(executable, "grid", &with->grid));
  halyard_executable_release(executable);

  halyard_kernel_info info = {sizeof(info)};
  OK(halyard_kernel_get_info(with->constants, &info));
  CHECK(same_text(info.name, "constants") && info.binding_count == 1 && info.constant_count == 8);
}

static void constants_have_32_or_64_bits(const fixture* with) {
  halyard_value constants[] = {{HALYARD_VALUE_I32, .of.i32 = -3},
                               {HALYARD_VALUE_I64, .of.i64 = -(1LL << 40)},
                               {HALYARD_VALUE_F64, .of.f64 = 0.1},
                               {HALYARD_VALUE_F32, .of.f32 = 2.5F},
                               {HALYARD_VALUE_I32, .of.i32 = 9}};
  struct {
    int32_t a;
    int64_t b;
    double c;
    float d;
    int32_t e;
  } seen;
  const halyard_range out = all_of(zeros(with));
  halyard_fence* done = new_fence();
  OK(halyard_queue_dispatch(with->queue, NULL, done, with->constants, 1, 1, 1, &out, 1, constants,
                            5));
  finish(done);
  OK(halyard_buffer_read(out.buffer, 0, &seen, sizeof(seen)));
  CHECK(seen.a == -3 && seen.b == -(1LL << 40) && seen.c == 0.1 && seen.d == 2.5F && seen.e == 9);

  constants[1].kind = HALYARD_VALUE_NULL;
  REFUSED(halyard_queue_dispatch(with->queue, NULL, NULL, with->constants, 1, 1, 1, &out, 1,
                                 constants, 5),
          "constant 1 is not a number");
  halyard_buffer_release(out.buffer);
}

static void a_grid_is_given_or_read_from_a_buffer(const fixture* with) {
  const uint32_t grid[] = {4, 3, 2};
  const halyard_range first = all_of(zeros(with));
  const halyard_range second = all_of(zeros(with));
  halyard_fence* written = new_fence();
  halyard_fence* done = new_fence();
  OK(halyard_queue_dispatch_indirect(with->queue, written, done, with->grid, &first, &second, 1,
                                     NULL, 0));
  OK(halyard_queue_dispatch(with->queue, NULL, written, with->grid, 4, 3, 2, &first, 1, NULL, 0));
  finish(done);
  finish(written);
  CHECK(buffer_holds(second.buffer, grid, sizeof(grid)));
  halyard_buffer_release(first.buffer);
  halyard_buffer_release(second.buffer);
}

static void fills_take_1_2_4_or_8_bytes(const fixture* with) {
  const char* const expected[] = {"\0aaaaaaaaaaaaaaaa", "\0abababababababab", "\0abcdabcdabcdabcd",
                                  "\0abcdefghabcdefgh"};
  const halyard_range target = {zeros(with), 1, 16};
  for (uint32_t i = 0; i < 4; ++i) {
    halyard_fence* done = new_fence();
    OK(halyard_queue_fill(with->queue, NULL, done, &target, "abcdefgh", 1U << i));
    finish(done);
    CHECK(buffer_holds(target.buffer, expected[i], 18));
  }
  REFUSED(halyard_queue_fill(with->queue, NULL, NULL, &target, "abc", 3), "1, 2, 4 or 8");
  halyard_buffer_release(target.buffer);
}

static void memory_is_allocated_and_freed_in_order(const fixture* with) {
  halyard_fence* steps[] = {new_fence(), new_fence(), new_fence(), new_fence()};
  halyard_range scratch = all_of(NULL);
  const halyard_range kept = {zeros(with), 2, 4};
  OK(halyard_queue_allocate(with->queue, NULL, steps[0], 4, HALYARD_MEMORY_DEVICE,
                            &scratch.buffer));
  OK(halyard_queue_update(with->queue, steps[0], steps[1], &scratch, "wxyz", 4));
  OK(halyard_queue_copy(with->queue, steps[1], steps[2], &scratch, &kept));
  OK(halyard_queue_free(with->queue, steps[2], steps[3], scratch.buffer));
  for (size_t i = 0; i < 4; ++i) {
    finish(steps[i]);
  }
  CHECK(buffer_holds(kept.buffer, "\0\0wxyz", 7));
  FAILS(halyard_buffer_write(scratch.buffer, 0, "late", 4), HALYARD_FAILED_PRECONDITION, "freed");
  halyard_buffer_release(scratch.buffer);
  halyard_buffer_release(kept.buffer);
}

static void a_recording_runs_on_a_binding_table(const fixture* with) {
  const uint32_t nines = 9;
  const uint32_t word = 77;
  const halyard_range grid = all_of(zeros(with));
  const halyard_range clock = all_of(zeros(with));
  const halyard_range slot = {.length = HALYARD_WHOLE, .is_slot = 1, .slot = 1};
  halyard_recorder* recorder;
  halyard_command_buffer* commands;
  OK(halyard_recorder_create(with->device, &recorder));
  halyard_recorder_dispatch(recorder, with->grid, 5, 6, 7, &grid, 1, NULL, 0);
  halyard_recorder_fill(recorder, &(halyard_range){NULL, 12, 8, 1, 1}, &nines, 4);
  halyard_recorder_update(recorder, &(halyard_range){NULL, 20, 4, 1, 1}, &word, 4);
  halyard_recorder_barrier(recorder);
  halyard_recorder_dispatch_indirect(recorder, with->grid, &grid, &slot, 1, NULL, 0);
  halyard_recorder_barrier(recorder);
  halyard_recorder_copy(recorder, &(halyard_range){grid.buffer, 4, 4},
                        &(halyard_range){NULL, 24, 4, 1, 1});
  halyard_recorder_timestamp(recorder, &clock);
  OK(halyard_recorder_finish(recorder, &commands));
  halyard_recorder_release(recorder);

  uint32_t slots;
  OK(halyard_command_buffer_set_name(commands, "all kinds"));
  OK(halyard_command_buffer_get_slot_count(commands, &slots));
  CHECK(slots == 2);
  const halyard_range table[] = {grid, all_of(zeros(with))};
  halyard_fence* done = new_fence();
  REFUSED(halyard_queue_execute(with->queue, NULL, done, commands, table, 1), "");
  OK(halyard_queue_execute(with->queue, NULL, done, commands, table, 2));
  halyard_command_buffer_release(commands);
  finish(done);
  const uint32_t expected[] = {5, 6, 7, 9, 9, 77, 6, 0};
  const uint64_t never = 0;
  CHECK(buffer_holds(table[1].buffer, expected, sizeof(expected)));
  CHECK(!buffer_holds(clock.buffer, &never, sizeof(never)));
  halyard_buffer_release(grid.buffer);
  halyard_buffer_release(clock.buffer);
  halyard_buffer_release(table[1].buffer);
}

static void finish_returns_the_first_mistake(const fixture* with) {
  const halyard_range past_the_end = {zeros(with), 60, 8};
  const halyard_range no_buffer = all_of(NULL);
  halyard_recorder* recorder;
  halyard_command_buffer* commands;

  OK(halyard_recorder_create(with->device, &recorder));
  halyard_recorder_fill(recorder, &no_buffer, "x", 1);
  halyard_recorder_fill(recorder, &past_the_end, "x", 1);
  REFUSED(halyard_recorder_finish(recorder, &commands), "halyard_recorder_fill: the buffer");
  halyard_recorder_release(recorder);

  OK(halyard_recorder_create(with->device, &recorder));
  halyard_recorder_fill(recorder, &past_the_end, "x", 1);
  halyard_recorder_fill(recorder, &no_buffer, "x", 1);
  FAILS(halyard_recorder_finish(recorder, &commands), HALYARD_OUT_OF_RANGE, "");
  halyard_recorder_release(recorder);

  OK(halyard_recorder_create(with->device, &recorder));
  halyard_recorder_fill(recorder, &(halyard_range){past_the_end.buffer, 0, 8, 1, 0}, "x", 1);
  REFUSED(halyard_recorder_finish(recorder, &commands), "both a buffer and a slot");
  halyard_recorder_release(recorder);
  halyard_buffer_release(past_the_end.buffer);
}

void test_commands(void) {
  fixture with = {open_cpu()};
  OK(halyard_device_get_queue(with.device, 0, &with.queue));
  load_kernels(&with);
  constants_have_32_or_64_bits(&with);
  a_grid_is_given_or_read_from_a_buffer(&with);
  fills_take_1_2_4_or_8_bytes(&with);
  memory_is_allocated_and_freed_in_order(&with);
  a_recording_runs_on_a_binding_table(&with);
  finish_returns_the_first_mistake(&with);
  halyard_device_release(with.device);
  halyard_queue_release(with.queue);
  halyard_kernel_release(with.constants);
  halyard_kernel_release(with.grid);
}
