/* Errors, the log, and the rules for structs that start with their size. */
#include <string.h>

#include "check.h"

static void an_error_can_be_made_and_read(void) {
  CHECK(same_text(halyard_version(), HALYARD_TEST_VERSION));
  CHECK(halyard_error_code(NULL) == HALYARD_OK && same_text(halyard_error_message(NULL), ""));
  halyard_error* error = halyard_error_create(HALYARD_IO_ERROR, "the {} disk %s is full");
  CHECK(halyard_error_code(error) == HALYARD_IO_ERROR);
  CHECK(same_text(halyard_error_message(error), "the {} disk %s is full"));
  halyard_error_release(error);
  REFUSED(halyard_error_create(HALYARD_OK, "fine"), "0 is not a code of failure");
  REFUSED(halyard_error_create(99, "new"), "99 is not a code of failure");
}

static void a_failure_names_the_function_and_clears_the_handle(void) {
  halyard_device* device = open_cpu();
  halyard_buffer* buffer = (halyard_buffer*)device;
  REFUSED(halyard_buffer_allocate(NULL, 4, HALYARD_MEMORY_DEVICE, &buffer),
          "halyard_buffer_allocate: the device is NULL");
  CHECK(buffer == NULL);
  REFUSED(halyard_buffer_allocate(device, 4, 2, &buffer), "2 is not a halyard_memory");
  halyard_device_release(device);
}

static void a_struct_is_written_only_as_far_as_its_size(void) {
  halyard_device* device = open_cpu();
  struct {
    halyard_device_info info;
    uint64_t later, beyond;
  } room;

  memset(&room, 0x55, sizeof(room));
  room.info.size = offsetof(halyard_device_info, driver);
  OK(halyard_device_get_info(device, &room.info));
  CHECK(room.info.size == offsetof(halyard_device_info, driver));
  CHECK(same_text(room.info.uri, "local-task://0"));
  for (size_t i = room.info.size; i < sizeof(room); ++i) {
    CHECK(((const unsigned char*)&room)[i] == 0x55);
  }

  room.info.size = sizeof(room.info) + sizeof(room.later);
  OK(halyard_device_get_info(device, &room.info));
  CHECK(room.later == 0 && room.beyond == 0x5555555555555555);

  const uint32_t wrong_sizes[] = {0, 12, 0x55555550};
  for (size_t i = 0; i < 3; ++i) {
    room.info.size = wrong_sizes[i];
    REFUSED(halyard_device_get_info(device, &room.info), "set it to sizeof(halyard_device_info)");
  }
  halyard_device_release(device);
}

static void a_struct_is_read_only_as_far_as_its_size(void) {
  struct {
    halyard_driver_options options;
    uint64_t later;
  } room;
  halyard_device* device;

  memset(&room, 0x55, sizeof(room));
  room.options.size = offsetof(halyard_driver_options, driver_path);
  room.options.driver_path_count = 1;
  REFUSED(halyard_device_open("", &room.options, &device), "the driver path is NULL");

  memset(&room, 0, sizeof(room));
  room.options.size = sizeof(room);
  OK(halyard_device_open("", &room.options, &device));
  halyard_device_release(device);
  room.later = 1;
  FAILS(halyard_device_open("", &room.options, &device), HALYARD_UNSUPPORTED, "a later release");
}

static void count_lines(void* context, halyard_log_level level, const char* source,
                        const char* message) {
  CHECK(level <= HALYARD_LOG_DEBUG && *source && *message);
  ++*(int*)context;
}

static int lines_from_opening_a_device(halyard_log_level level) {
  int lines = 0;
  OK(halyard_log_set_level(level));
  OK(halyard_log_set_sink(count_lines, &lines));
  halyard_device_release(open_cpu());
  OK(halyard_log_set_sink(NULL, NULL));
  return lines;
}

static void the_log_goes_to_a_sink(void) {
  CHECK(lines_from_opening_a_device(HALYARD_LOG_DEBUG) > 0);
  CHECK(lines_from_opening_a_device(HALYARD_LOG_ERROR) == 0);
  REFUSED(halyard_log_set_level(4), "4 is not a halyard_log_level");
}

void test_errors(void) {
  the_log_goes_to_a_sink(); /* first, because a driver is logged only when it loads */
  an_error_can_be_made_and_read();
  a_failure_names_the_function_and_clears_the_handle();
  a_struct_is_written_only_as_far_as_its_size();
  a_struct_is_read_only_as_far_as_its_size();
}
