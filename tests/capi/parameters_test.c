/* Parameters from memory and from a file, and a program that loads them. */
#include <stdio.h>
#include <string.h>

#include "check.h"

static const float weight[] = {1, 10, 100, 1000, 5};
static const uint64_t four = 4;

typedef struct {
  uint64_t done;
  halyard_semaphore* released;
} progress;

static halyard_error* note_progress(void* context, uint64_t done, uint64_t total) {
  CHECK(done <= total);
  ((progress*)context)->done = done;
  return NULL;
}

static void release_progress(void* context) { signal_release(((progress*)context)->released); }

/* Loads a program that multiplies by model::layer.weight, and checks it if it loads. `copied` may
 * be NULL, or receives the last figure of progress. */
static halyard_error* scale_with(halyard_parameters* parameters, uint64_t* copied) {
  const halyard_scoped_parameters scoped = {"model", parameters};
  progress seen = {0, new_semaphore()};
  const halyard_program_options options = {.size = sizeof(options),
                                           .parameters = &scoped,
                                           .parameter_count = 1,
                                           .progress = note_progress,
                                           .release = release_progress,
                                           .context = &seen};
  halyard_program* program;
  halyard_error* error =
      halyard_program_open(HALYARD_TEST_PROGRAMS "/capi_weighted.vmfb", &options, &program);
  if (!error) {
    halyard_function* scale = find(program, "scale");
    halyard_device* device = lead_device(program);
    halyard_value values[2] = {float_vector(device, (float[]){1, 2, 3, 4}, 4)};
    OK(halyard_function_call(scale, &values[0], 1, &values[1], 1));
    CHECK(holds_floats(&values[1], (float[]){1, 20, 300, 4000}, 4));
    halyard_values_release(values, 2);
    halyard_device_release(device);
    halyard_function_release(scale);
    halyard_program_release(program);
  }
  await_release(seen.released);
  if (copied) {
    *copied = seen.done;
  }
  return error;
}

static void check_weight(halyard_parameter* parameter) {
  halyard_parameter_info info = {sizeof(info)};
  float third;
  OK(halyard_parameter_get_info(parameter, &info));
  CHECK(same_text(info.name, "layer.weight") && info.length == 16 && info.splat_length == 0);
  CHECK(info.element == HALYARD_ELEMENT_F32 && *info.type && info.rank == 1 && info.shape[0] == 4);
  OK(halyard_parameter_read(parameter, 8, &third, 4));
  CHECK(third == 100);
  FAILS(halyard_parameter_read(parameter, 14, &third, 4), HALYARD_OUT_OF_RANGE, "");
  halyard_parameter_release(parameter);
}

static void parameters_come_from_memory(void) {
  const halyard_memory_parameter items[] = {
      {sizeof(items[0]), 0, "layer.weight", weight, 16, &four, 1, HALYARD_ELEMENT_F32},
      {sizeof(items[0]), 0, "other", weight, 4}};
  halyard_semaphore* released = new_semaphore();
  halyard_parameters* parameters;
  halyard_parameter* parameter;
  halyard_parameters_info info = {sizeof(info)};
  OK(halyard_parameters_from_memory(items, 2, signal_release, released, &parameters));
  OK(halyard_parameters_get_info(parameters, &info));
  CHECK(info.count == 2 && same_text(info.format, "memory"));
  FAILS(halyard_parameters_find(parameters, "layer.wieght", &parameter), HALYARD_NOT_FOUND,
        "layer.weight");
  OK(halyard_parameters_find(parameters, "layer.weight", &parameter));
  check_weight(parameter);
  OK(scale_with(parameters, NULL));
  CHECK(value_of(released) == 0);
  halyard_parameters_release(parameters);
  await_release(released);
}

static void a_longer_parameter_is_refused_unless_unchecked(void) {
  const halyard_memory_parameter item = {sizeof(item), 0, "layer.weight", weight, 20};
  halyard_parameters* parameters;
  halyard_parameters* unchecked;
  OK(halyard_parameters_from_memory(&item, 1, NULL, NULL, &parameters));
  halyard_error* refusal = scale_with(parameters, NULL);
  CHECK(strstr(halyard_error_message(refusal), "layer.weight") != NULL);
  halyard_error_release(refusal);
  OK(halyard_parameters_unchecked(parameters, &unchecked));
  OK(scale_with(unchecked, NULL));
  halyard_parameters_release(parameters);
  halyard_parameters_release(unchecked);
}

static void parameters_come_from_a_file(void) {
  const char* path = "capi_weights.safetensors";
  const char* header =
      "{\"layer.weight\":{\"dtype\":\"F32\",\"shape\":[4],\"data_offsets\":[0,16]}}";
  const uint64_t length = strlen(header);
  FILE* file = fopen(path, "wb");
  CHECK(file && fwrite(&length, 8, 1, file) && fputs(header, file) >= 0);
  CHECK(fwrite(weight, 16, 1, file) && fclose(file) == 0);

  halyard_parameters* parameters;
  halyard_parameter* parameter;
  REFUSED(halyard_parameters_open(path, 4, &parameters), "not a halyard_parameter_mode");
  OK(halyard_parameters_open(path, HALYARD_PARAMETERS_FILE, &parameters));
  FAILS(halyard_parameters_get(parameters, 1, &parameter), HALYARD_OUT_OF_RANGE, "no parameter 1");
  OK(halyard_parameters_get(parameters, 0, &parameter));
  check_weight(parameter);
  uint64_t copied;
  OK(scale_with(parameters, &copied));
  CHECK(copied == 16);
  halyard_parameters_release(parameters);
  CHECK(remove(path) == 0);
  FAILS(halyard_parameters_open(path, HALYARD_PARAMETERS_FILE, &parameters), HALYARD_NOT_FOUND,
        path);
}

void test_parameters(void) {
  parameters_come_from_memory();
  a_longer_parameter_is_refused_unless_unchecked();
  parameters_come_from_a_file();
}
