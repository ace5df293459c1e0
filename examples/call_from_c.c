/* Loads a compiled program and calls it: call_from_c DEVICE scale.vmfb */
#include <halyard/halyard.h>
#include <stdio.h>
#include <stdlib.h>

static void check(halyard_error* error) {
  if (error) {
    fprintf(stderr, "%s\n", halyard_error_message(error));
    halyard_error_release(error);
    exit(1);
  }
}

int main(int argc, char** argv) {
  if (argc != 3) {
    fprintf(stderr, "usage: call_from_c DEVICE scale.vmfb\n");
    return 2;
  }
  halyard_device* device;
  halyard_program* program;
  halyard_function* scale;
  check(halyard_device_open(argv[1], NULL, &device));
  halyard_program_options options = {
      .size = sizeof(options), .devices = &device, .device_count = 1};
  check(halyard_program_open(argv[2], &options, &program));
  check(halyard_program_find_function(program, "scale", &scale));

  const uint64_t shape[] = {1, 3};
  float row[] = {1, 2, 3};
  halyard_value input = {.kind = HALYARD_VALUE_TENSOR};
  halyard_value result;
  check(halyard_tensor_upload(device, HALYARD_ELEMENT_F32, shape, 2, row, sizeof(row),
                              &input.of.tensor));
  check(halyard_function_call(scale, &input, 1, &result, 1));
  check(halyard_tensor_read(result.of.tensor, HALYARD_ELEMENT_F32, row, sizeof(row)));
  printf("%g %g %g\n", row[0], row[1], row[2]);

  halyard_values_release(&input, 1);
  halyard_values_release(&result, 1);
  halyard_function_release(scale);
  halyard_program_release(program);
  halyard_device_release(device);
  return 0;
}
