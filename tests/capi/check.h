/* What the C tests share. The first check that fails ends the program. */
#ifndef HALYARD_TESTS_CAPI_CHECK_H
#define HALYARD_TESTS_CAPI_CHECK_H

#include <halyard/halyard.h>
#include <stddef.h>

#define CHECK(...) check_that((__VA_ARGS__), #__VA_ARGS__, __FILE__, __LINE__)
#define OK(call) check_error((call), HALYARD_OK, "", __FILE__, __LINE__)
/* The call's error has this code, and its message holds the phrase. */
#define FAILS(call, code, phrase) check_error((call), (code), (phrase), __FILE__, __LINE__)
#define REFUSED(call, phrase) FAILS(call, HALYARD_INVALID_ARGUMENT, phrase)

void check_that(bool holds, const char* text, const char* file, int line);
/* It releases the error. */
void check_error(halyard_error* error, halyard_code code, const char* phrase, const char* file,
                 int line);

bool same_text(const char* text, const char* other);
/* The caller frees the bytes. */
void* read_file(const char* path, uint64_t* length);

halyard_device* open_cpu(void);
/* A fence on a semaphore of its own. */
halyard_fence* new_fence(void);
/* Waits for the fence, which must not fail, and releases it. */
void finish(halyard_fence* fence);
halyard_range all_of(halyard_buffer* buffer);
bool buffer_holds(halyard_buffer* buffer, const void* expected, uint64_t length);

/* A halyard_release_fn whose context is a semaphore. A second call would fail to raise it. */
void signal_release(void* semaphore);
/* Waits for that call, and releases the semaphore. */
void await_release(halyard_semaphore* semaphore);
halyard_semaphore* new_semaphore(void);
uint64_t value_of(halyard_semaphore* semaphore);

/* A value that holds a new tensor of one dimension. */
halyard_value float_vector(halyard_device* device, const float* elements, uint64_t count);
bool holds_floats(const halyard_value* value, const float* expected, uint64_t count);
/* `options` may be NULL. */
halyard_program* load(const char* path, const halyard_program_options* options);
halyard_function* find(halyard_program* program, const char* name);
halyard_device* lead_device(halyard_program* program);

void test_buffers(void);
void test_commands(void);
void test_devices(void);
void test_errors(void);
void test_fences(void);
void test_functions(void);
void test_parameters(void);
void test_programs(void);

#endif
