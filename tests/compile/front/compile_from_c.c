/* Compiles one model with options, opens another with none, and prints a function's name of each.
 */
#include <halyard/halyard.h>
#include <stdio.h>
#include <stdlib.h>

static void check(halyard_error* error) {
  if (error) {
    fprintf(stderr, "%s\n", halyard_error_message(error));
    exit(1);
  }
}

static void print_main(halyard_program* program, const char* end) {
  halyard_function* function;
  check(halyard_program_find_function(program, "main", &function));
  printf("main%s", end);
}

int main(int argc, char** argv) {
  if (argc != 3) {
    return 2;
  }
  halyard_device* device;
  check(halyard_device_open("local-task", NULL, &device));
  const uint64_t length = 2;
  const float elements[] = {1, 2};
  halyard_tensor* example;
  check(halyard_tensor_upload(device, HALYARD_ELEMENT_F32, &length, 1, elements, sizeof(elements),
                              &example));
  const halyard_compile_options options = {
      .size = sizeof(options),
      .flags = HALYARD_COMPILE_TUNE | HALYARD_COMPILE_NO_CHECK | HALYARD_COMPILE_PORTABLE |
               HALYARD_COMPILE_ALLOW_TF32,
      .sizes = &(halyard_fixed_size){"n", 2},
      .shapes = &(halyard_fixed_shape){"0", (int64_t[]){2, HALYARD_DYNAMIC}, 2},
      .compiler_flags = (const char*[]){"--a"},
      .examples = &example,
      .size_count = 1,
      .shape_count = 1,
      .compiler_flag_count = 1,
      .example_count = 1};
  halyard_module* module;
  halyard_program* program;
  check(halyard_module_compile(argv[1], device, &options, &module));
  check(halyard_program_load(module, NULL, &program));
  print_main(program, " ");
  check(halyard_program_open(argv[2], NULL, &program));
  print_main(program, "\n");
  return 0;
}
