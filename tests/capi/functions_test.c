/* Calls: every kind of value, calls that do not wait, donation, and many threads. */
#include <pthread.h>

#include "check.h"

static const float one_to_four[] = {1, 2, 3, 4};

static halyard_function* function_on(halyard_device* device, const char* path, const char* name) {
  const halyard_program_options options = {
      .size = sizeof(options), .devices = &device, .device_count = 1};
  halyard_program* program = load(path, &options);
  halyard_function* function = find(program, name);
  halyard_program_release(program);
  return function;
}

static void numbers_keep_their_bits(halyard_device* device) {
  halyard_function* numbers = function_on(device, HALYARD_TEST_PROGRAMS "/tour.vmfb", "numbers");
  halyard_value values[] = {{HALYARD_VALUE_I32, .of.i32 = -7},
                            {HALYARD_VALUE_I64, .of.i64 = 5000000000},
                            {HALYARD_VALUE_F32, .of.f32 = 0.1F}};
  /* One array may hold the inputs and then the results. */
  OK(halyard_function_call(numbers, values, 3, values, 3));
  CHECK(values[0].kind == HALYARD_VALUE_F32 && values[0].of.f32 == 0.1F);
  CHECK(values[1].kind == HALYARD_VALUE_I64 && values[1].of.i64 == 10000000000);
  CHECK(values[2].kind == HALYARD_VALUE_I32 && values[2].of.i32 == -7);

  halyard_value results[3] = {{HALYARD_VALUE_I32}};
  REFUSED(halyard_function_call(numbers, values, 3, results, 3), "input0");
  CHECK(results[0].kind == HALYARD_VALUE_NULL);
  REFUSED(halyard_function_call(numbers, values, 2, results, 3), "3 inputs");
  values[1] = (halyard_value){HALYARD_VALUE_TENSOR};
  REFUSED(halyard_function_call(numbers, values, 3, results, 3), "the handle in input 1 is NULL");
  values[1] = (halyard_value){HALYARD_VALUE_REFERENCE};
  REFUSED(halyard_function_call(numbers, values, 3, results, 3), "input 1 has the kind 9");
  values[1] = (halyard_value){HALYARD_VALUE_I64, HALYARD_VALUE_DONATED};
  REFUSED(halyard_function_call(numbers, values, 3, results, 3), "flags 0x1");
  halyard_function_release(numbers);
}

static void a_buffer_passes_through(halyard_device* device) {
  halyard_function* same = function_on(device, HALYARD_TEST_PROGRAMS "/tour.vmfb", "same_buffer");
  halyard_value values[2] = {{HALYARD_VALUE_BUFFER, .of.range = {NULL, 64, 8}}};
  OK(halyard_buffer_allocate(device, 128, HALYARD_MEMORY_DEVICE, &values[0].of.range.buffer));
  OK(halyard_buffer_write(values[0].of.range.buffer, 0, "same", 4));
  OK(halyard_function_call(same, &values[0], 1, &values[1], 1));
  halyard_values_release(&values[0], 1);
  const halyard_range range = values[1].of.range;
  CHECK(values[1].kind == HALYARD_VALUE_BUFFER && range.offset == 64 && range.length == 8);
  CHECK(buffer_holds(range.buffer, "same", 4));
  halyard_values_release(values, 2);
  halyard_function_release(same);
}

static void lists_go_in_and_come_out(halyard_device* device) {
  halyard_program* program = load(HALYARD_TEST_PROGRAMS "/direct.vmfb", NULL);
  halyard_function* nested = find(program, "nested");
  halyard_function* second_item = find(program, "second_item");
  halyard_value inputs[] = {float_vector(device, one_to_four, 4),
                            {HALYARD_VALUE_F64, .of.f64 = 0.1}};
  halyard_value results[2];
  halyard_value items[4];
  uint32_t count;
  OK(halyard_function_call(nested, inputs, 2, results, 2));
  CHECK(results[0].kind == HALYARD_VALUE_LIST && results[1].of.f64 == 0.1);
  OK(halyard_list_get_count(results[0].of.object, &count));
  CHECK(count == 4);
  REFUSED(halyard_list_get_items(results[0].of.object, items, 3), "number of items is 4");
  OK(halyard_list_get_items(results[0].of.object, items, 4));
  halyard_values_release(results, 2);
  CHECK(holds_floats(&items[0], one_to_four, 4) && items[1].kind == HALYARD_VALUE_LIST);
  CHECK(items[2].kind == HALYARD_VALUE_F64 && items[3].kind == HALYARD_VALUE_NULL);
  halyard_values_release(items, 4);

  halyard_value list = {HALYARD_VALUE_LIST};
  inputs[1] = (halyard_value){HALYARD_VALUE_I32, .of.i32 = 42};
  OK(halyard_list_create(inputs, 2, &list.of.object));
  halyard_values_release(inputs, 2);
  OK(halyard_function_call(second_item, &list, 1, results, 1));
  CHECK(results[0].of.i32 == 42);
  halyard_object_release(list.of.object);
  halyard_function_release(nested);
  halyard_function_release(second_item);
  halyard_program_release(program);
}

static bool is_reached(halyard_fence* fence) {
  bool reached;
  OK(halyard_fence_query(fence, &reached));
  halyard_fence_release(fence);
  return reached;
}

/* Two calls and a copy are chained while the first is held back. `outcome` ends its wait. */
static void results_feed_the_next_call(halyard_device* device, const char* path,
                                       halyard_code outcome) {
  halyard_function* twice = function_on(device, path, "twice");
  halyard_fence* gate = new_fence();
  halyard_fence* fence;
  halyard_call* calls[2];
  halyard_value values[5] = {float_vector(device, one_to_four, 4),
                             {HALYARD_VALUE_TENSOR},
                             {HALYARD_VALUE_TENSOR},
                             {HALYARD_VALUE_TENSOR}};
  for (size_t i = 0; i < 2; ++i) {
    OK(halyard_function_call_async(twice, &values[i], 1, i == 0 ? gate : NULL, &calls[i]));
    OK(halyard_call_get_tensor(calls[i], 0, &values[i + 1].of.tensor));
  }
  halyard_tensor* last = values[2].of.tensor;
  OK(halyard_tensor_copy_to(last, device, &values[3].of.tensor));
  OK(halyard_tensor_get_ready_fence(last, &fence));
  CHECK(!is_reached(fence));
  OK(halyard_call_get_fence(calls[1], &fence));
  CHECK(!is_reached(fence));
  FAILS(halyard_tensor_wait(last, 0), HALYARD_DEADLINE_EXCEEDED, "");
  FAILS(halyard_call_wait(calls[1], 0, &values[4], 1), HALYARD_DEADLINE_EXCEEDED, "");

  if (outcome == HALYARD_OK) {
    const float four_times[] = {4, 8, 12, 16};
    halyard_tensor_info info = {sizeof(info)};
    bool known;
    OK(halyard_fence_signal(gate));
    OK(halyard_tensor_get_placed_fence(last, &fence));
    finish(fence);
    OK(halyard_tensor_has_shape(last, &known));
    OK(halyard_tensor_get_info(last, &info));
    CHECK(known && info.rank == 1 && info.shape[0] == 4);
    CHECK(holds_floats(&values[3], four_times, 4));
    OK(halyard_call_wait_for_return(calls[0], HALYARD_FOREVER, &values[4], 1));
    CHECK(holds_floats(&values[4], (float[]){2, 4, 6, 8}, 4));
    halyard_values_release(&values[4], 1);
    OK(halyard_call_wait(calls[1], HALYARD_FOREVER, &values[4], 1));
    CHECK(holds_floats(&values[4], four_times, 4));
  } else {
    halyard_error* cause = halyard_error_create(outcome, "no input");
    halyard_tensor_info info = {sizeof(info)};
    halyard_range range;
    OK(halyard_fence_fail(gate, cause));
    halyard_error_release(cause);
    FAILS(halyard_call_wait(calls[1], HALYARD_FOREVER, &values[4], 1), outcome, "no input");
    FAILS(halyard_tensor_wait(values[3].of.tensor, HALYARD_FOREVER), outcome, "no input");
    FAILS(halyard_tensor_get_info(last, &info), outcome, "no input");
    FAILS(halyard_tensor_get_range(last, &range), outcome, "no input");
    CHECK(range.buffer == NULL);
  }
  halyard_values_release(values, 5);
  halyard_call_release(calls[0]);
  halyard_call_release(calls[1]);
  halyard_fence_release(gate);
  halyard_function_release(twice);
}

static void a_call_waits_for_a_wrapped_tensors_fence(halyard_device* device) {
  halyard_function* twice = function_on(device, HALYARD_TEST_PROGRAMS "/inputs.vmfb", "twice");
  halyard_fence* ready = new_fence();
  halyard_range range = all_of(NULL);
  halyard_value values[2] = {{HALYARD_VALUE_TENSOR}};
  halyard_call* call;
  OK(halyard_buffer_allocate(device, 16, HALYARD_MEMORY_DEVICE, &range.buffer));
  OK(halyard_tensor_wrap(&range, HALYARD_ELEMENT_F32, (uint64_t[]){4}, 1, ready,
                         &values[0].of.tensor));
  OK(halyard_function_call_async(twice, values, 1, NULL, &call));
  FAILS(halyard_call_wait(call, 1000000, &values[1], 1), HALYARD_DEADLINE_EXCEEDED, "");
  OK(halyard_buffer_write(range.buffer, 0, one_to_four, 16));
  OK(halyard_fence_signal(ready));
  OK(halyard_call_wait(call, HALYARD_FOREVER, &values[1], 1));
  CHECK(holds_floats(&values[1], (float[]){2, 4, 6, 8}, 4));
  halyard_values_release(values, 2);
  halyard_buffer_release(range.buffer);
  halyard_fence_release(ready);
  halyard_call_release(call);
  halyard_function_release(twice);
}

static void an_input_is_kept_unless_it_is_donated(halyard_device* device) {
  halyard_function* stamp = function_on(device, HALYARD_TEST_PROGRAMS "/inputs.vmfb", "stamp");
  halyard_value values[4] = {float_vector(device, one_to_four, 4),
                             float_vector(device, (float[]){8, 9}, 2)};
  float stamped[4];
  halyard_range range;
  OK(halyard_function_call(stamp, values, 2, &values[2], 1));
  OK(halyard_tensor_read(values[2].of.tensor, HALYARD_ELEMENT_F32, stamped, 16));
  CHECK(holds_floats(&values[0], one_to_four, 4) && !holds_floats(&values[2], one_to_four, 4));

  values[0].flags = HALYARD_VALUE_DONATED;
  OK(halyard_function_call(stamp, values, 2, &values[3], 1));
  CHECK(holds_floats(&values[3], stamped, 4));
  FAILS(halyard_tensor_read(values[0].of.tensor, HALYARD_ELEMENT_F32, stamped, 16),
        HALYARD_FAILED_PRECONDITION, "donated");
  FAILS(halyard_tensor_get_range(values[0].of.tensor, &range), HALYARD_FAILED_PRECONDITION,
        "donated");
  halyard_values_release(values, 4);
  halyard_function_release(stamp);
}

typedef struct {
  halyard_device* device;
  halyard_function* twice;
  float number;
} caller;

static void* call_many_times(void* context) {
  const caller* self = context;
  halyard_device_info info = {sizeof(info)};
  OK(halyard_device_get_info(self->device, &info));
  CHECK(same_text(info.driver, "local-task"));
  for (int i = 0; i < 50; ++i) {
    halyard_value values[2] = {float_vector(self->device, (float[]){self->number, (float)i}, 2)};
    OK(halyard_function_call(self->twice, &values[0], 1, &values[1], 1));
    CHECK(holds_floats(&values[1], (float[]){2 * self->number, 2 * (float)i}, 2));
    halyard_values_release(values, 2);
  }
  return NULL;
}

static void threads_share_the_handles(halyard_device* device) {
  halyard_function* twice = function_on(device, HALYARD_TEST_PROGRAMS "/inputs.vmfb", "twice");
  caller callers[8];
  pthread_t threads[8];
  bool stateless;
  OK(halyard_function_is_stateless(twice, &stateless));
  CHECK(stateless);
  for (int i = 0; i < 8; ++i) {
    callers[i] = (caller){device, twice, (float)i};
    CHECK(pthread_create(&threads[i], NULL, call_many_times, &callers[i]) == 0);
  }
  for (int i = 0; i < 8; ++i) {
    CHECK(pthread_join(threads[i], NULL) == 0);
  }
  halyard_function_release(twice);
}

void test_functions(void) {
  halyard_device* device = open_cpu();
  numbers_keep_their_bits(device);
  a_buffer_passes_through(device);
  lists_go_in_and_come_out(device);
  results_feed_the_next_call(device, HALYARD_TEST_PROGRAMS "/inputs.vmfb", HALYARD_OK);
  results_feed_the_next_call(device, HALYARD_TEST_PROGRAMS "/inputs_fences.vmfb", HALYARD_OK);
  results_feed_the_next_call(device, HALYARD_TEST_PROGRAMS "/inputs.vmfb", HALYARD_IO_ERROR);
  a_call_waits_for_a_wrapped_tensors_fence(device);
  an_input_is_kept_unless_it_is_donated(device);
  threads_share_the_handles(device);
  halyard_device_release(device);
}
