/* The template driver, changed to show what the core passed on from the C API. Its device takes an
 * address and has a property, and it refuses each executable with a description of its options. */
#include <halyard/driver.h>
#include <inttypes.h>
#include <stdio.h>

const hy_driver* template_entry(const hy_host* host, const char* name);

static const hy_host* services;
static hy_device_vtable vtable;
static hy_driver driver;
static hy_device_info described;
static char opened_at[64];
static const hy_property properties[] = {{"address", opened_at}, {NULL, NULL}};

static hy_status open_address(hy_core* core, const char* address, hy_device** device,
                              const hy_device_info** info) {
  const hy_status status = vtable.open(core, 0, device, info);
  if (status == HY_OK) {
    snprintf(opened_at, sizeof(opened_at), "%s", address);
    described = **info;
    described.flags |= HY_DEVICE_WIDE_SPECIALIZATIONS;
    described.properties = properties;
    described.firmware_version = "7.1";
    *info = &described;
  }
  return status;
}

static hy_status describe_options(hy_device* device, const hy_executable_source* source,
                                  hy_executable* executable) {
  (void)device;
  (void)executable;
  const hy_launch launch = hy_find_launch(source, "second");
  return services->error(HY_UNSUPPORTED, "%u=%u %u=%" PRIx64 " size %u,%u,%u shared %u subgroup %u",
                         source->specializations->id, source->specializations->value,
                         source->wide_specializations->id, source->wide_specializations->value,
                         launch.workgroup_size[0], launch.workgroup_size[1],
                         launch.workgroup_size[2], launch.shared_memory, launch.subgroup_size);
}

static hy_status read_counters(hy_device* device, void (*found)(void*, hy_counter), void* context) {
  (void)device;
  found(context, (hy_counter){"temperature", "celsius", 41.5});
  return HY_OK;
}

static const void* find_extension(hy_device* device, const char* name, uint32_t version) {
  static const hy_counters_extension counters = {sizeof(counters), 0, read_counters};
  (void)device;
  return hy_find_extension((hy_named_extension[]){{HY_EXTENSION_COUNTERS, &counters}, {NULL, NULL}},
                           name, version);
}

const hy_driver* halyard_driver_entry(const hy_host* host, const char* name) {
  services = host;
  driver = *template_entry(host, name);
  vtable = *driver.device;
  vtable.open_address = open_address;
  vtable.load_executable = describe_options;
  vtable.find_extension = find_extension;
  driver.device = &vtable;
  return &driver;
}
