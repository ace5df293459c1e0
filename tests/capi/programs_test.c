/* Modules, programs, their options, and signatures. */
#include <stdlib.h>
#include <string.h>

#include "check.h"

static const float one_to_four[] = {1, 2, 3, 4};

static halyard_signature* signature_of(halyard_program* program, const char* name) {
  halyard_function* function = find(program, name);
  halyard_signature* signature;
  OK(halyard_function_get_signature(function, &signature));
  halyard_function_release(function);
  return signature;
}

static void a_module_lists_its_functions_with_no_device(void) {
  halyard_module* module;
  halyard_signature* signature;
  halyard_signature_info info = {sizeof(info)};
  uint32_t count;
  uint64_t length;
  void* bytes = read_file(HALYARD_TEST_PROGRAMS "/inputs_fences.vmfb", &length);
  REFUSED(halyard_module_from_bytes(bytes, 100, &module), "");
  OK(halyard_module_from_bytes(bytes, length, &module));
  free(bytes);
  OK(halyard_module_get_function_count(module, &count));
  FAILS(halyard_module_get_signature(module, count, &signature), HALYARD_OUT_OF_RANGE, "function");
  OK(halyard_module_get_signature(module, 0, &signature));

  halyard_program* program;
  halyard_program_info loaded = {sizeof(loaded)};
  OK(halyard_program_load(module, NULL, &program));
  halyard_module_release(module);
  OK(halyard_program_get_info(program, &loaded));
  CHECK(loaded.function_count == count && loaded.device_count == 1);
  CHECK(loaded.flags & HALYARD_PROGRAM_STATELESS);
  halyard_program_release(program);

  OK(halyard_signature_get_info(signature, &info));
  CHECK(same_text(info.name, "stamp") && strstr(info.text, "@stamp(") == info.text);
  CHECK(info.input_count == 2 && info.result_count == 1);
  CHECK(info.flags == HALYARD_SIGNATURE_TAKES_FENCES);
  halyard_signature_release(signature);
}

static void a_signature_describes_each_value(void) {
  halyard_program* program = load(HALYARD_TEST_PROGRAMS "/inputs.vmfb", NULL);
  halyard_signature* stamp = signature_of(program, "stamp");
  halyard_signature* into = signature_of(program, "square_into");
  halyard_program_release(program);

  halyard_value_info info = {sizeof(info)};
  OK(halyard_signature_get_input(stamp, 0, &info));
  CHECK(info.kind == HALYARD_VALUE_TENSOR && same_text(info.name, "input0"));
  CHECK(same_text(info.type, "tensor<?xf32>") && info.element == HALYARD_ELEMENT_F32);
  CHECK(info.rank == 1 && info.shape[0] == HALYARD_DYNAMIC);
  CHECK(info.flags == (HALYARD_VALUE_HAS_SHAPE | HALYARD_VALUE_IS_COPIED));
  CHECK(info.written == HALYARD_WRITES_NO && info.storage_for == HALYARD_NO_INDEX);
  OK(halyard_signature_get_input(into, 1, &info));
  CHECK(info.written == HALYARD_WRITES_YES && info.storage_for == 0);
  OK(halyard_signature_get_result(into, 0, &info));
  CHECK(same_text(info.name, "output0") && info.rank == 2 && info.shape[1] == 2);
  FAILS(halyard_signature_get_input(into, 2, &info), HALYARD_OUT_OF_RANGE, "no input 2");
  FAILS(halyard_signature_get_result(into, 1, &info), HALYARD_OUT_OF_RANGE, "no result 1");
  halyard_signature_release(stamp);
  halyard_signature_release(into);
}

static void add_one(void* count) { ++*(int*)count; }

static void options_from_a_later_release_still_release_their_context(void) {
  int releases = 0;
  const struct {
    halyard_program_options options;
    uint64_t later;
  } room = {{.size = sizeof(room), .release = add_one, .context = &releases}, 1};
  halyard_program* program;
  FAILS(halyard_program_open(HALYARD_TEST_PROGRAMS "/state.vmfb", &room.options, &program),
        HALYARD_UNSUPPORTED, "a later release");
  CHECK(releases == 1);
}

static void options_choose_the_devices(void) {
  const char* const uri = "local-task?workers=1";
  uint32_t lead = 0;
  const halyard_program_options options = {
      .size = sizeof(options), .device_uris = &uri, .device_uri_count = 1, .lead_device = &lead};
  halyard_module* module;
  halyard_program* program;
  halyard_device* device;
  halyard_device_info info = {sizeof(info)};
  FAILS(halyard_module_open("absent.vmfb", HALYARD_MODULE_MMAP, &module), HALYARD_NOT_FOUND,
        "absent.vmfb");
  OK(halyard_module_open(HALYARD_TEST_PROGRAMS "/state.vmfb", HALYARD_MODULE_MMAP, &module));
  OK(halyard_program_load(module, &options, &program));
  FAILS(halyard_program_get_device(program, 1, &device), HALYARD_OUT_OF_RANGE, "no device 1");
  OK(halyard_program_get_device(program, 0, &device));
  OK(halyard_device_get_info(device, &info));
  CHECK(info.concurrency == 1);
  halyard_device_release(device);
  halyard_program_release(program);

  lead = 1;
  halyard_error* refusal = halyard_program_load(module, &options, &program);
  CHECK(program == NULL && strstr(halyard_error_message(refusal), "lead"));
  halyard_error_release(refusal);
  halyard_module_release(module);
}

/* Adds 1 to 4 to the program's state, and checks the sum and the count of additions. */
static void add_and_expect(halyard_program* program, int32_t times) {
  halyard_function* add;
  halyard_function* additions = find(program, "additions");
  halyard_device* device = lead_device(program);
  halyard_value values[3] = {float_vector(device, one_to_four, 4)};
  const float n = (float)times;
  bool stateless;
  OK(halyard_program_get_function(program, 0, &add));
  OK(halyard_function_is_stateless(add, &stateless));
  CHECK(!stateless);
  /* It is refused before it can change the state. */
  REFUSED(halyard_function_call(add, &values[0], 1, &values[1], 2), "number of results is 1");
  OK(halyard_function_call(add, &values[0], 1, &values[1], 1));
  OK(halyard_function_call(additions, NULL, 0, &values[2], 1));
  CHECK(holds_floats(&values[1], (float[]){n, 2 * n, 3 * n, 4 * n}, 4));
  CHECK(values[2].kind == HALYARD_VALUE_I32 && values[2].of.i32 == times);
  halyard_values_release(values, 3);
  halyard_device_release(device);
  halyard_function_release(add);
  halyard_function_release(additions);
}

static void a_fork_has_state_of_its_own(void) {
  halyard_program* program = load(HALYARD_TEST_PROGRAMS "/state.vmfb", NULL);
  halyard_program* fork;
  halyard_program_info info = {sizeof(info)};
  OK(halyard_program_get_info(program, &info));
  CHECK(!(info.flags & HALYARD_PROGRAM_STATELESS));
  add_and_expect(program, 1);
  OK(halyard_program_fork(program, &fork));
  add_and_expect(program, 2);
  add_and_expect(program, 3);
  halyard_program_release(program);
  add_and_expect(fork, 2);
  halyard_program_release(fork);
}

static void a_program_imports_a_native_module(void) {
  const halyard_property settings[] = {{"first", "40"}, {"first", "41"}};
  halyard_module* module;
  REFUSED(halyard_module_open_native(HALYARD_TEST_MODULE, "", settings, 2, &module), "twice");
  OK(halyard_module_open_native(HALYARD_TEST_MODULE, "", settings, 1, &module));
  const halyard_program_options options = {
      .size = sizeof(options), .dependencies = &module, .dependency_count = 1};
  halyard_program* program = load(HALYARD_TEST_PROGRAMS "/uses_module.vmfb", &options);
  halyard_module_release(module);

  halyard_function* tickets = find(program, "tickets");
  halyard_program* fork;
  halyard_value results[2];
  OK(halyard_function_call(tickets, NULL, 0, results, 2));
  CHECK(results[0].of.i64 == 40 && results[1].of.i64 == 41);
  FAILS(halyard_program_fork(program, &fork), HALYARD_UNSUPPORTED, "sample");
  halyard_function_release(tickets);
  halyard_program_release(program);
}

static void a_kernel_imports_from_a_plugin(void) {
  const char* const plugin = HALYARD_TEST_IMPORTS;
  const halyard_program_options options = {
      .size = sizeof(options), .executable_plugins = &plugin, .executable_plugin_count = 1};
  halyard_program* program = load(HALYARD_TEST_PROGRAMS "/uses_imports.vmfb", &options);
  halyard_function* reverse = find(program, "");
  halyard_device* device = lead_device(program);
  halyard_value values[2] = {{HALYARD_VALUE_TENSOR}};
  int32_t word = 2;
  OK(halyard_tensor_upload(device, HALYARD_ELEMENT_I32, (uint64_t[]){1}, 1, &word, 4,
                           &values[0].of.tensor));
  OK(halyard_function_call(reverse, &values[0], 1, &values[1], 1));
  OK(halyard_tensor_read(values[1].of.tensor, HALYARD_ELEMENT_I32, &word, 4));
  CHECK(word == 1 << 30);
  halyard_values_release(values, 2);
  halyard_device_release(device);
  halyard_function_release(reverse);
  halyard_program_release(program);
}

typedef struct {
  int traces;
  bool interrupts;
  halyard_semaphore* released;
} listener;

static halyard_error* check_trace(void* context, const char* key, halyard_tensor* const* tensors,
                                  uint32_t count) {
  CHECK(same_text(key, "before and after") && count == 2);
  const halyard_value doubled = {HALYARD_VALUE_TENSOR, .of.tensor = tensors[1]};
  CHECK(holds_floats(&doubled, (float[]){2, 4, 6, 8}, 4));
  return ++((listener*)context)->traces == 2 ? halyard_error_create(HALYARD_IO_ERROR, "full")
                                             : NULL;
}

static halyard_error* interrupt_if_told(void* context) {
  return ((listener*)context)->interrupts ? halyard_error_create(HALYARD_CANCELLED, "stop") : NULL;
}

static void release_listener(void* context) { signal_release(((listener*)context)->released); }

static void callbacks_see_traces_and_can_end_a_call(void) {
  listener heard = {0, false, new_semaphore()};
  const halyard_program_options options = {.size = sizeof(options),
                                           .trace = check_trace,
                                           .interrupt_check = interrupt_if_told,
                                           .release = release_listener,
                                           .context = &heard};
  halyard_program* program = load(HALYARD_TEST_PROGRAMS "/tour.vmfb", &options);
  halyard_function* traced = find(program, "traced");
  halyard_device* device = lead_device(program);
  halyard_value input = float_vector(device, one_to_four, 4);
  halyard_value result;
  halyard_program_release(program);
  OK(halyard_function_call(traced, &input, 1, &result, 1));
  halyard_values_release(&result, 1);
  FAILS(halyard_function_call(traced, &input, 1, &result, 1), HALYARD_IO_ERROR, "full");
  heard.interrupts = true;
  FAILS(halyard_function_call(traced, &input, 1, &result, 1), HALYARD_CANCELLED, "stop");
  CHECK(value_of(heard.released) == 0);
  halyard_values_release(&input, 1);
  halyard_device_release(device);
  halyard_function_release(traced);
  await_release(heard.released);

  heard.released = new_semaphore();
  REFUSED(halyard_program_load(NULL, &options, NULL), "NULL");
  await_release(heard.released);
}

/* tests/compile/front has the cases that start Python. */
static void compiling_checks_its_arguments(void) {
  halyard_device* device = open_cpu();
  halyard_module* module;
  const halyard_fixed_size sizes[] = {{"batch", -1}, {"batch", 2}};
  halyard_compile_options options = {sizeof(options), HALYARD_COMPILE_NO_CACHE, sizes};
  FAILS(halyard_module_compile("absent.onnx", device, &options, &module), HALYARD_NOT_FOUND,
        "compiling absent.onnx");
  REFUSED(halyard_module_compile("absent.onnx", NULL, NULL, &module), "NULL");
  options.size_count = 1;
  REFUSED(halyard_module_compile("absent.onnx", device, &options, &module), "cannot be -1");
  options.size_count = 2;
  REFUSED(halyard_module_compile("absent.onnx", device, &options, &module), "twice");
  options.flags = 64;
  REFUSED(halyard_module_compile("absent.onnx", device, &options, &module), "unknown flags");
  halyard_device_release(device);
}

void test_programs(void) {
  compiling_checks_its_arguments();
  a_module_lists_its_functions_with_no_device();
  a_signature_describes_each_value();
  options_from_a_later_release_still_release_their_context();
  options_choose_the_devices();
  a_fork_has_state_of_its_own();
  a_program_imports_a_native_module();
  a_kernel_imports_from_a_plugin();
  callbacks_see_traces_and_can_end_a_call();
}
