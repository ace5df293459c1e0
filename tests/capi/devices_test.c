/* Listing, opening and describing devices. */
#include <string.h>

#include "check.h"

static const char* const echo_path[] = {HALYARD_TEST_ECHO_DRIVER};
static const halyard_driver_options with_echo = {sizeof(with_echo), 1, echo_path};

static bool among(const char* const* texts, uint32_t count, const char* wanted) {
  for (uint32_t i = 0; i < count; ++i) {
    if (same_text(texts[i], wanted)) {
      return true;
    }
  }
  return false;
}

static void keep_temperature(void* context, const char* name, const char* unit, double value) {
  CHECK(same_text(name, "temperature") && same_text(unit, "celsius"));
  *(double*)context = value;
}

static void drivers_are_listed_with_their_devices(void) {
  halyard_driver_list* list;
  uint32_t count;
  int found = 0;
  halyard_driver_info driver = {sizeof(driver)};
  halyard_device_info device = {sizeof(device)};
  OK(halyard_driver_list_create(&with_echo, &list));
  OK(halyard_driver_list_get_count(list, &count));
  for (uint32_t i = 0; i < count; ++i) {
    OK(halyard_driver_list_get_driver(list, i, &driver));
    CHECK((driver.problem_code == HALYARD_OK) == same_text(driver.problem, ""));
    if (same_text(driver.name, "echo")) {
      CHECK(strstr(driver.path, "libhalyard_driver_echo.so") && *driver.summary);
      ++found;
    } else if (same_text(driver.name, "local-task")) {
      CHECK(driver.device_count == 1 && among(driver.options, driver.option_count, "workers"));
      OK(halyard_driver_list_get_device(list, i, 0, &device));
      CHECK(same_text(device.uri, "local-task://0") && device.kind == HALYARD_DEVICE_CPU);
      FAILS(halyard_driver_list_get_device(list, i, 1, &device), HALYARD_OUT_OF_RANGE, "device 1");
      ++found;
    }
  }
  CHECK(found == 2);
  FAILS(halyard_driver_list_get_driver(list, count, &driver), HALYARD_OUT_OF_RANGE, "no driver");
  halyard_driver_list_release(list);
}

static void a_device_describes_itself(void) {
  halyard_device* device = open_cpu();
  halyard_device_info info = {sizeof(info)};
  halyard_device_info again = {sizeof(again)};
  OK(halyard_device_set_name(device, "the host"));
  OK(halyard_device_get_info(device, &info));
  OK(halyard_device_get_info(device, &again));
  CHECK(info.uri == again.uri && same_text(info.driver, "local-task"));
  CHECK(*info.name && strlen(info.uuid) == 36 && info.id_count > 0 && *info.ids[0]);
  CHECK(among(info.formats, info.format_count, "halyard-cpu"));
  CHECK(among(info.abilities, info.ability_count, "host_import"));
  CHECK(info.queue_count > 0 && (info.queue_flags[0] & HALYARD_QUEUE_DISPATCH));
  CHECK(info.heap_count > 0 && (info.heaps[0].flags & HALYARD_HEAP_MAPPABLE));
  CHECK(info.heaps[0].capacity > 0 && info.concurrency > 0);
  CHECK(info.max_workgroups[0] == 1U << 30 && info.max_workgroups[2] == 65536);
  CHECK(info.max_bindings == 256 && info.max_constants == 1024);

  halyard_queue* queue;
  halyard_device* owner;
  halyard_device* other = open_cpu();
  bool same;
  FAILS(halyard_device_get_queue(device, info.queue_count, &queue), HALYARD_OUT_OF_RANGE, "queue");
  OK(halyard_device_get_queue(device, 0, &queue));
  OK(halyard_queue_get_device(queue, &owner));
  OK(halyard_device_is_same(device, owner, &same));
  CHECK(same);
  OK(halyard_device_is_same(device, other, &same));
  CHECK(!same);
  halyard_device_release(device);
  halyard_device_release(owner);
  halyard_device_release(other);
  halyard_queue_release(queue);
}

static void a_wrong_uri_says_what_is_wrong(void) {
  halyard_device* device;
  FAILS(halyard_device_open("absent", NULL, &device), HALYARD_NOT_FOUND, "absent");
  REFUSED(halyard_device_open("local-task?colour=red", NULL, &device), "colour");
}

static void an_address_and_options_reach_the_driver(void) {
  halyard_device* device;
  halyard_device_info info = {sizeof(info)};
  OK(halyard_device_open("echo://rack:7000/0", &with_echo, &device));
  OK(halyard_device_get_info(device, &info));
  CHECK(info.property_count == 1 && same_text(info.properties[0].name, "address"));
  CHECK(same_text(info.properties[0].value, "rack:7000/0"));
  CHECK(same_text(info.firmware_version, "7.1") && same_text(info.driver_version, ""));
  double temperature = 0;
  OK(halyard_device_read_counters(device, keep_temperature, &temperature));
  CHECK(temperature == 41.5);

  /* As a later release's header might lay the array out. */
  struct {
    halyard_launch launch;
    uint64_t later;
  } launches[] = {{{sizeof(launches[0]), {1, 1, 1}}},
                  {{sizeof(launches[0]), {8, 4, 2}, "second", 512, 32}}};
  const halyard_specialization specializations[] = {{3, 4, 70}, {5, 8, 0x1122334455667788}};
  halyard_executable_options options = {sizeof(options),
                                        HALYARD_EXECUTABLE_LOOSE_BINDINGS,
                                        info.formats[0],
                                        specializations,
                                        &launches[0].launch,
                                        2,
                                        2};
  halyard_executable* executable;
  FAILS(halyard_executable_from_bytes(device, "code", 4, &options, &executable),
        HALYARD_UNSUPPORTED, "3=70 5=1122334455667788 size 8,4,2 shared 512 subgroup 32");
  launches[1].launch.size = sizeof(halyard_launch);
  REFUSED(halyard_executable_from_bytes(device, "code", 4, &options, &executable),
          "the same `size`");
  options.flags = 2;
  REFUSED(halyard_executable_from_bytes(device, "code", 4, &options, &executable), "flags 0x2");
  halyard_device_release(device);
}

static void the_pool_is_counted_limited_and_trimmed(void) {
  halyard_device* device;
  halyard_buffer* buffer;
  halyard_buffer* too_much;
  halyard_memory_statistics memory = {sizeof(memory)};
  OK(halyard_device_open("local-task?memory_limit=4MiB", NULL, &device));
  OK(halyard_buffer_allocate(device, 1 << 20, HALYARD_MEMORY_DEVICE, &buffer));
  FAILS(halyard_buffer_allocate(device, 8 << 20, HALYARD_MEMORY_DEVICE, &too_much),
        HALYARD_OUT_OF_MEMORY, "");
  OK(halyard_device_get_memory_statistics(device, &memory));
  CHECK(memory.limit == 4 << 20 && memory.used == 1 << 20 && memory.pooled >= memory.used);
  CHECK(memory.blocks == 1);
  halyard_buffer_release(buffer);
  OK(halyard_device_trim(device));
  OK(halyard_device_get_memory_statistics(device, &memory));
  CHECK(memory.used == 0 && memory.pooled == 0 && memory.peak_used == 1 << 20);

  OK(halyard_device_close(device, HALYARD_FOREVER));
  FAILS(halyard_buffer_allocate(device, 4, HALYARD_MEMORY_DEVICE, &buffer),
        HALYARD_FAILED_PRECONDITION, "closed");
  halyard_device_release(device);
}

void test_devices(void) {
  drivers_are_listed_with_their_devices();
  a_device_describes_itself();
  a_wrong_uri_says_what_is_wrong();
  an_address_and_options_reach_the_driver();
  the_pool_is_counted_limited_and_trimmed();
}
