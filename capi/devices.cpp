// Listing drivers, and opening, describing and closing devices.
#include "capi/values.hpp"

using namespace halyard;
using namespace halyard::capi;

namespace {

DriverPath driver_path_of(const halyard_driver_options* given) {
  const auto options = read_struct(given, "halyard_driver_options");
  return texts_of<std::filesystem::path>(options.driver_path, options.driver_path_count,
                                         "the driver path");
}

halyard_device_info describe_device(const DeviceInfo& info, Storage& storage) {
  std::vector<halyard_property> properties;
  for (const auto& [name, value] : info.properties) {
    properties.push_back({storage.text(name), storage.text(value)});
  }
  std::vector<uint32_t> queues;
  for (const QueueInfo& queue : info.queues) {
    queues.push_back(flag_if(queue.dispatch, HALYARD_QUEUE_DISPATCH) |
                     flag_if(queue.dispatch_indirect, HALYARD_QUEUE_DISPATCH_INDIRECT));
  }
  std::vector<halyard_heap> heaps;
  for (const HeapInfo& heap : info.heaps) {
    heaps.push_back({.flags = flag_if(heap.device_local, HALYARD_HEAP_DEVICE_LOCAL) |
                              flag_if(heap.mappable, HALYARD_HEAP_MAPPABLE) |
                              flag_if(heap.cached, HALYARD_HEAP_CACHED) |
                              flag_if(heap.coherent, HALYARD_HEAP_COHERENT),
                     .capacity = heap.capacity,
                     .max_allocation = heap.max_allocation});
  }
  const Limits& limits = info.limits;
  return {.kind = static_cast<halyard_device_kind>(info.kind),
          .uri = storage.text(info.uri),
          .driver = storage.text(info.driver),
          .name = storage.text(info.name),
          .uuid = storage.text(info.uuid),
          .ids = storage.texts(info.ids),
          .formats = storage.texts(info.formats),
          .abilities = storage.texts(info.abilities),
          .properties = storage.array(std::move(properties)),
          .queue_flags = storage.array(std::move(queues)),
          .heaps = storage.array(std::move(heaps)),
          .id_count = count_of(info.ids),
          .format_count = count_of(info.formats),
          .ability_count = count_of(info.abilities),
          .property_count = count_of(info.properties),
          .queue_count = count_of(info.queues),
          .heap_count = count_of(info.heaps),
          .flags = flag_if(info.waiters_run_work, HALYARD_DEVICE_WAITERS_RUN_WORK) |
                   flag_if(info.one_client, HALYARD_DEVICE_ONE_CLIENT),
          .numa_node = info.numa_node,
          .concurrency = info.concurrency,
          .max_workgroups = {limits.max_workgroups[0], limits.max_workgroups[1],
                             limits.max_workgroups[2]},
          .max_bindings = limits.max_bindings,
          .max_constants = limits.max_constants,
          .binding_alignment = limits.binding_alignment,
          .max_binding_length = limits.max_binding_length,
          .driver_version = storage.text(info.driver_version),
          .firmware_version = storage.text(info.firmware_version)};
}

halyard_driver_list::Driver describe_driver(const DriverInfo& info, Storage& storage) {
  halyard_driver_list::Driver driver{{.device_count = count_of(info.devices),
                                      .name = storage.text(info.name),
                                      .path = storage.text(info.path.native()),
                                      .summary = storage.text(info.summary),
                                      .options = storage.texts(info.options),
                                      .option_count = count_of(info.options),
                                      .problem_code = static_cast<halyard_code>(info.status.code()),
                                      .problem = storage.text(info.status.message())}};
  for (const DeviceInfo& device : info.devices) {
    driver.devices.push_back(describe_device(device, storage));
  }
  return driver;
}

const halyard_driver_list::Driver& driver_at(halyard_driver_list* list, uint32_t index) {
  const std::vector<DriverInfo>& listed = object_of(list);
  const auto describe = [&](Storage& storage) {
    std::vector<halyard_driver_list::Driver> drivers;
    for (const DriverInfo& info : listed) {
      drivers.push_back(describe_driver(info, storage));
    }
    return drivers;
  };
  return item_of(list->drivers.get(describe), index, "driver");
}

}  // namespace

HALYARD_API halyard_error* halyard_driver_list_create(const halyard_driver_options* options,
                                                      halyard_driver_list** list) {
  return give(__func__, list, [&] { return list_drivers(driver_path_of(options)); });
}

HALYARD_API halyard_error* halyard_driver_list_get_count(halyard_driver_list* list,
                                                         uint32_t* count) {
  return answer(__func__, count, [&] { return object_of(list).size(); });
}

HALYARD_API halyard_error* halyard_driver_list_get_driver(halyard_driver_list* list,
                                                          uint32_t driver,
                                                          halyard_driver_info* info) {
  return guard(__func__,
               [&] { write_struct(info, driver_at(list, driver).info, "halyard_driver_info"); });
}

HALYARD_API halyard_error* halyard_driver_list_get_device(halyard_driver_list* list,
                                                          uint32_t driver, uint32_t device,
                                                          halyard_device_info* info) {
  return guard(__func__, [&] {
    write_struct(info, item_of(driver_at(list, driver).devices, device, "device"),
                 "halyard_device_info");
  });
}

HALYARD_API void halyard_driver_list_release(halyard_driver_list* list) { delete list; }

HALYARD_API halyard_error* halyard_device_open(const char* uri,
                                               const halyard_driver_options* options,
                                               halyard_device** device) {
  return give(__func__, device,
              [&] { return open_device(text_of(uri, "the URI"), driver_path_of(options)); });
}

HALYARD_API halyard_error* halyard_device_get_info(halyard_device* device,
                                                   halyard_device_info* info) {
  return guard(__func__, [&] {
    const DeviceInfo& source = object_of(device).info();
    const auto describe = [&](Storage& storage) { return describe_device(source, storage); };
    write_struct(info, device->info.get(describe), "halyard_device_info");
  });
}

HALYARD_API halyard_error* halyard_device_get_memory_statistics(
    halyard_device* device, halyard_memory_statistics* statistics) {
  return guard(__func__, [&] {
    const MemoryStatistics now = object_of(device).memory_statistics();
    write_struct(statistics,
                 {.limit = now.limit,
                  .pooled = now.reserved,
                  .used = now.used,
                  .peak_used = now.peak_used,
                  .blocks = now.blocks,
                  .staging = now.staging},
                 "halyard_memory_statistics");
  });
}

HALYARD_API halyard_error* halyard_device_read_counters(
    halyard_device* device,
    void (*found)(void* context, const char* name, const char* unit, double value), void* context) {
  return guard(__func__, [&]() -> Status {
    need(found, "the function");
    HALYARD_ASSIGN(const std::vector<Counter> counters, object_of(device).counters());
    for (const Counter& counter : counters) {
      found(context, counter.name.c_str(), counter.unit.c_str(), counter.value);
    }
    return {};
  });
}

HALYARD_API halyard_error* halyard_device_is_same(halyard_device* device, halyard_device* other,
                                                  bool* same) {
  return answer(__func__, same, [&] { return object_of(device) == object_of(other); });
}

HALYARD_API halyard_error* halyard_device_can_bind(halyard_device* device, halyard_buffer* buffer,
                                                   bool* can) {
  return answer(__func__, can, [&] { return object_of(device).can_bind(object_of(buffer)); });
}

HALYARD_API halyard_error* halyard_device_set_name(halyard_device* device, const char* name) {
  return set_name(__func__, device, name);
}

HALYARD_API halyard_error* halyard_device_trim(halyard_device* device) {
  return guard(__func__, [&] { object_of(device).trim(); });
}

HALYARD_API halyard_error* halyard_device_close(halyard_device* device, int64_t timeout) {
  return guard(__func__, [&] { return object_of(device).close(deadline_of(timeout)); });
}

HALYARD_API void halyard_device_release(halyard_device* device) { delete device; }
