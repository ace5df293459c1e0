#include "descriptions.hpp"

namespace halyard::python {
namespace {

template <class... Fields>
nb::object record(const char* type, const Fields&... fields) {
  return call_package("_info", type, nb::make_tuple(fields...));
}

nb::object record_of(const std::string& text) { return to_text(text); }

nb::object record_of(const QueueInfo& queue) {
  return record("QueueInfo", queue.dispatch, queue.dispatch_indirect);
}

nb::object record_of(const HeapInfo& heap) {
  return record("HeapInfo", heap.device_local, heap.mappable, heap.cached, heap.coherent,
                heap.capacity, heap.max_allocation);
}

nb::object record_of(const Limits& limits) {
  const auto& grid = limits.max_workgroups;
  return record("Limits", nb::make_tuple(grid[0], grid[1], grid[2]), limits.max_bindings,
                limits.max_constants, limits.binding_alignment, limits.max_binding_length);
}

template <class T>
nb::tuple records_of(const std::vector<T>& items) {
  nb::list records;
  for (const T& item : items) {
    records.append(record_of(item));
  }
  return nb::tuple(records);
}

nb::object describe_driver(const DriverInfo& driver) {
  nb::list devices;
  for (const DeviceInfo& device : driver.devices) {
    devices.append(describe(device).object);
  }
  return record("DriverInfo", to_text(driver.name), driver.path,
                driver.status.ok() ? nb::object(nb::none()) : to_exception(driver.status),
                to_text(driver.summary), records_of(driver.options), nb::tuple(devices));
}

}  // namespace

Typed<"halyard._info.DeviceInfo"> describe(const DeviceInfo& info) {
  constexpr std::array kinds{"other", "cpu", "discrete", "integrated"};
  nb::dict properties;
  for (const auto& [name, value] : info.properties) {
    properties[to_text(name)] = to_text(value);
  }
  return {record("DeviceInfo", to_text(info.uri), to_text(info.driver), to_text(info.name),
                 to_text(info.uuid), kinds.at(static_cast<size_t>(info.kind)), records_of(info.ids),
                 records_of(info.formats), records_of(info.queues), records_of(info.heaps),
                 record_of(info.limits), info.numa_node, info.concurrency,
                 records_of(info.abilities), records_of(info.shared_types), properties,
                 info.waiters_run_work, info.one_client, to_text(info.driver_version),
                 to_text(info.firmware_version))};
}

Typed<"halyard._info.Counter"> describe(const Counter& counter) {
  return {record("Counter", to_text(counter.name), to_text(counter.unit), counter.value)};
}

DriverPath with_installed_drivers(DriverPath driver_path) {
  const nb::object places = call_package("_drivers", "with_installed", nb::make_tuple(driver_path));
  return nb::cast<DriverPath>(places);
}

Typed<"halyard._info.MemoryStatistics"> describe(const MemoryStatistics& statistics) {
  return {record("MemoryStatistics", statistics.limit, statistics.reserved, statistics.used,
                 statistics.peak_used, statistics.blocks, statistics.staging)};
}

Typed<"halyard._info.QueueStatistics"> describe(const QueueStatistics& statistics) {
  return {record("QueueStatistics", statistics.submitted, statistics.retired,
                 statistics.native_waits, statistics.implied_waits)};
}

void bind_descriptions(nb::module_& module) {
  module.def(
      "list_drivers", [](const DriverPath& driver_path) -> Typed<"list[halyard._info.DriverInfo]"> {
        nb::list drivers;
        const DriverPath places = with_installed_drivers(driver_path);
        for (const DriverInfo& driver : unlocked([&] { return list_drivers(places); })) {
          drivers.append(describe_driver(driver));
        }
        return {drivers};
      },
      nb::kw_only(), "driver_path"_a = nb::tuple(),
      "Loads every driver that it finds, and lists it with its devices. It opens none of them.");
}

}  // namespace halyard::python
