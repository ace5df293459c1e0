#include "check.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void check_that(bool holds, const char* text, const char* file, int line) {
  if (!holds) {
    fprintf(stderr, "%s:%d: not true: %s\n", file, line, text);
    _Exit(1);
  }
}

void check_error(halyard_error* error, halyard_code code, const char* phrase, const char* file,
                 int line) {
  const char* message = halyard_error_message(error);
  if (halyard_error_code(error) != code || !strstr(message, phrase)) {
    fprintf(stderr, "%s:%d: expected code %u with '%s', but got code %u with '%s'\n", file, line,
            code, phrase, halyard_error_code(error), message);
    _Exit(1);
  }
  halyard_error_release(error);
}

bool same_text(const char* text, const char* other) { return strcmp(text, other) == 0; }

void* read_file(const char* path, uint64_t* length) {
  FILE* file = fopen(path, "rb");
  CHECK(file && fseek(file, 0, SEEK_END) == 0);
  *length = (uint64_t)ftell(file);
  void* bytes = malloc(*length);
  CHECK(fseek(file, 0, SEEK_SET) == 0 && fread(bytes, 1, *length, file) == *length);
  fclose(file);
  return bytes;
}

halyard_device* open_cpu(void) {
  halyard_device* device;
  OK(halyard_device_open("local-task", NULL, &device));
  return device;
}

halyard_semaphore* new_semaphore(void) {
  halyard_semaphore* semaphore;
  OK(halyard_semaphore_create(0, &semaphore));
  return semaphore;
}

uint64_t value_of(halyard_semaphore* semaphore) {
  uint64_t value;
  OK(halyard_semaphore_query(semaphore, &value));
  return value;
}

halyard_fence* new_fence(void) {
  halyard_semaphore* semaphore = new_semaphore();
  halyard_fence* fence;
  OK(halyard_fence_create(semaphore, 1, &fence));
  halyard_semaphore_release(semaphore);
  return fence;
}

void finish(halyard_fence* fence) {
  OK(halyard_fence_wait(fence, HALYARD_FOREVER));
  halyard_fence_release(fence);
}

halyard_range all_of(halyard_buffer* buffer) { return (halyard_range){buffer, 0, HALYARD_WHOLE}; }

bool buffer_holds(halyard_buffer* buffer, const void* expected, uint64_t length) {
  char found[256];
  CHECK(length <= sizeof(found));
  OK(halyard_buffer_read(buffer, 0, found, length));
  return memcmp(found, expected, length) == 0;
}

void signal_release(void* semaphore) {
  /* The waiter releases the semaphore's handle as soon as it wakes, so signal through another. */
  halyard_fence* released;
  OK(halyard_fence_create(semaphore, 1, &released));
  OK(halyard_fence_signal(released));
  halyard_fence_release(released);
}

void await_release(halyard_semaphore* semaphore) {
  OK(halyard_semaphore_wait(semaphore, 1, HALYARD_FOREVER));
  halyard_semaphore_release(semaphore);
}

halyard_value float_vector(halyard_device* device, const float* elements, uint64_t count) {
  halyard_value value = {.kind = HALYARD_VALUE_TENSOR};
  OK(halyard_tensor_upload(device, HALYARD_ELEMENT_F32, &count, 1, elements, count * sizeof(float),
                           &value.of.tensor));
  return value;
}

bool holds_floats(const halyard_value* value, const float* expected, uint64_t count) {
  float found[16];
  CHECK(value->kind == HALYARD_VALUE_TENSOR && count <= 16);
  OK(halyard_tensor_read(value->of.tensor, HALYARD_ELEMENT_F32, found, count * sizeof(float)));
  bool equal = true;
  for (uint64_t i = 0; i < count; ++i) {
    equal = equal && found[i] == expected[i];
  }
  return equal;
}

halyard_program* load(const char* path, const halyard_program_options* options) {
  halyard_program* program;
  OK(halyard_program_open(path, options, &program));
  return program;
}

halyard_function* find(halyard_program* program, const char* name) {
  halyard_function* function;
  OK(halyard_program_find_function(program, name, &function));
  return function;
}

halyard_device* lead_device(halyard_program* program) {
  halyard_device* device;
  OK(halyard_program_get_lead_device(program, &device));
  return device;
}
