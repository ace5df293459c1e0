// `halyard devices`: lists drivers, their devices, and the host's NUMA nodes.
#include "devices.hpp"

#include <fmt/ranges.h>

#include <bit>
#include <cmath>
#include <nlohmann/json.hpp>
#include <utility>

#include "common_flags.hpp"
#include "console.hpp"
#include "formats/tensor/atomic_file.hpp"
#include "halyard/description.hpp"
#include "halyard/io.hpp"
#include "halyard/target.hpp"
#include "support/device_kind.hpp"
#include "support/operation_names.hpp"
#include "support/text.hpp"

namespace halyard::tools {
namespace {

using Json = nlohmann::ordered_json;

struct DevicesOptions {
  DriverPath driver_path;
  bool json = false;
  std::optional<std::string> described;  // a URI
  std::filesystem::path output;
};

// A driver's extensions are known only once its device is open, so the listing opens each in turn.
Result<Device> open_listed(const DriverInfo& driver, const DeviceInfo& device) {
  return open_device(device.uri, {driver.path});
}

std::vector<std::string_view> those_that_hold(
    std::initializer_list<std::pair<std::string_view, bool>> properties) {
  std::vector<std::string_view> names;
  for (const auto& [name, holds] : properties) {
    if (holds) {
      names.push_back(name);
    }
  }
  return names;
}

std::vector<std::string_view> abilities_of(const QueueInfo& queue) {
  return those_that_hold({{"transfer", true},
                          {"dispatch", queue.dispatch},
                          {"dispatch_indirect", queue.dispatch_indirect}});
}

std::vector<std::string_view> properties_of(const HeapInfo& heap) {
  return those_that_hold({{"device_local", heap.device_local},
                          {"mappable", heap.mappable},
                          {"cached", heap.cached},
                          {"coherent", heap.coherent},
                          {"non_coherent", heap.mappable && !heap.coherent}});
}

template <class T>
Json json_of(const std::vector<T>& items);

Json json_of(const QueueInfo& queue) { return {{"abilities", abilities_of(queue)}}; }

Json json_of(const HeapInfo& heap) {
  return {{"properties", properties_of(heap)},
          {"capacity", heap.capacity},
          {"max_allocation", heap.max_allocation}};
}

Json json_of(const decltype(DeviceInfo::properties)& properties) {
  Json object = Json::object();
  for (const auto& [name, value] : properties) {
    object[name] = value;
  }
  return object;
}

Json json_of(const DeviceInfo& device) {
  const Limits& limits = device.limits;
  return {{"uri", device.uri},
          {"name", device.name},
          {"uuid", device.uuid},
          {"kind", detail::name_of_device_kind(device.kind)},
          {"ids", device.ids},
          {"formats", device.formats},
          {"vtables", device.abilities},
          {"numa_node", device.numa_node < 0 ? Json() : Json(device.numa_node)},
          {"io_node", device.io_node},
          {"concurrency", device.concurrency == 0 ? Json() : Json(device.concurrency)},
          {"queues", json_of(device.queues)},
          {"heaps", json_of(device.heaps)},
          {"limits",
           {{"max_workgroups", limits.max_workgroups},
            {"max_bindings", limits.max_bindings},
            {"max_constants", limits.max_constants},
            {"binding_alignment", limits.binding_alignment},
            {"max_binding_length", limits.max_binding_length}}},
          {"waiters_run_work", device.waiters_run_work},
          {"properties", json_of(device.properties)}};
}

Json json_of(const DriverInfo& driver) {
  Json devices = json_of(driver.devices);
  for (size_t i = 0; i < devices.size(); ++i) {
    const Result<Device> device = open_listed(driver, driver.devices[i]);
    const Json description = device.ok() ? Json::parse(describe_device(*device)) : Json::object();
    devices[i]["error"] = device.ok() ? Json() : Json(device.status().message());
    devices[i]["target"] = description.value("target", Json());
    devices[i]["operations"] = description.value("operations", Json::array());
  }
  return {{"name", driver.name},
          {"path", driver.path.string()},
          {"error", driver.status.ok() ? Json() : Json(driver.status.message())},
          {"summary", driver.summary},
          {"options", driver.options},
          {"devices", devices}};
}

Json json_of(const NumaNodeInfo& node) {
  return {{"id", node.id}, {"memory", node.memory}, {"cpus", node.cpus}, {"workers", node.workers}};
}

template <class T>
Json json_of(const std::vector<T>& items) {
  Json list = Json::array();
  for (const T& item : items) {
    list.push_back(json_of(item));
  }
  return list;
}

// Plugins choose most of this text, so each line is made printable.
class Listing {
 public:
  template <class... Arguments>
  void line(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
    text_ += printable(fmt::format(format, std::forward<Arguments>(arguments)...)) + '\n';
  }
  void list(std::string_view label, const std::vector<std::string>& names) {
    if (!names.empty()) {
      line("{}{}", label, fmt::join(names, ", "));
    }
  }
  const std::string& text() const { return text_; }

 private:
  std::string text_;
};

// A GPU may have a hundred features that are each 0 or 1, which would bury the rest of the listing.
void add_properties(Listing& out, const DeviceInfo& device) {
  constexpr size_t most_shown_in_full = 16;
  const bool abridged = device.properties.size() > most_shown_in_full;
  const char* label = "properties";
  size_t left_out = 0;
  for (const auto& [name, value] : device.properties) {
    if (abridged && (value == "0" || value == "1")) {
      ++left_out;
    } else {
      out.line("    {:<12} {} = {}", std::exchange(label, ""), name, value);
    }
  }
  if (left_out > 0) {
    out.line("    {:<12} {} with the value 0 or 1, which `halyard devices --json` lists", label,
             counted(left_out, "feature"));
  }
}

void add_device(Listing& out, const DeviceInfo& device) {
  const Limits& limits = device.limits;
  out.line("  {}: {}", device.uri, device.name);
  out.line("    kind         {}", detail::name_of_device_kind(device.kind));
  out.line("    uuid         {}", device.uuid);
  out.list("    ids          ", device.ids);
  out.list("    formats      ", device.formats);
  out.list("    vtables      ", device.abilities);
  if (device.numa_node >= 0) {
    out.line("    NUMA node    {}", device.numa_node);
  }
  out.line("    host I/O     on NUMA node {}", device.io_node);
  if (device.concurrency > 0) {
    out.line("    concurrency  {}", device.concurrency);
  }
  for (size_t i = 0; i < device.queues.size(); ++i) {
    out.line("    queue {:<6} {}", i, fmt::join(abilities_of(device.queues[i]), ", "));
  }
  for (size_t i = 0; i < device.heaps.size(); ++i) {
    const HeapInfo& heap = device.heaps[i];
    out.line("    heap {:<7} {}, up to {} at once ({})", i, format_size(heap.capacity),
             format_size(heap.max_allocation), fmt::join(properties_of(heap), ", "));
  }
  out.line("    workgroups   up to {}", fmt::join(limits.max_workgroups, " x "));
  out.line("    bindings     up to {}, each up to {} and aligned to {}", limits.max_bindings,
           format_size(limits.max_binding_length), format_size(limits.binding_alignment));
  out.line("    constants    up to {}", limits.max_constants);
  add_properties(out, device);
}

void add_target(Listing& out, const Json& target) {
  if (target.is_null()) {
    out.line("    target       none");
    return;
  }
  out.line("    target       {}", target.value("backend", ""));
  if (target.contains("problem")) {
    out.line("                 cannot be compiled for: {}", target.value("problem", ""));
  }
  for (const Json& flag : target.at("flags")) {
    out.line("                 {}", flag.get<std::string>());
  }
}

void add_extensions(Listing& out, const Result<Device>& device) {
  if (!device.ok()) {
    out.line("    not opened   {}", device.status().message());
    return;
  }
  out.list("    abilities    ", device->info().abilities);
  add_target(out, Json::parse(describe_device(*device)).at("target"));
  const char* label = "operations";
  for (const hy_offer& offer : offered_operations(*device)) {
    out.line("    {:<12} {}", std::exchange(label, ""), detail::to_text(offer));
  }
}

void add_drivers(Listing& out, const std::vector<DriverInfo>& drivers) {
  if (drivers.empty()) {
    out.line("No drivers were found; name a folder of them with --driver_path.");
  }
  for (const DriverInfo& driver : drivers) {
    out.line("{}{}{}", driver.name, driver.summary.empty() ? "" : ": ", driver.summary);
    out.line("  file: {}", driver.path.string());
    out.list("  options: ", driver.options);
    if (!driver.status.ok()) {
      out.line("  passed over: {}", driver.status.message());
    } else if (driver.devices.empty()) {
      out.line("  no devices");
    }
    for (const DeviceInfo& device : driver.devices) {
      add_device(out, device);
      add_extensions(out, open_listed(driver, device));
    }
    out.line("");
  }
}

std::string text_of(const std::vector<DriverInfo>& drivers, const std::vector<NumaNodeInfo>& nodes,
                    const Result<std::string>& io) {
  Listing out;
  add_drivers(out, drivers);
  for (const NumaNodeInfo& node : nodes) {
    out.line("NUMA node {}: memory {}, workers {}, CPUs {}", node.id, format_size(node.memory),
             node.workers, fmt::join(node.cpus, " "));
  }
  out.line("I/O backend: {}", io.ok() ? *io : "none: " + io.status().message());
  return out.text();
}

Status list_devices(const DevicesOptions& options) {
  const std::vector<DriverInfo> drivers = list_drivers(options.driver_path);
  const std::vector<NumaNodeInfo> nodes = list_numa_nodes();
  const Result<std::string> io = Proactor::of_this_thread().backend();
  if (!options.json) {
    return print(text_of(drivers, nodes, io));
  }
  const Json report{{"version", version()},
                    {"drivers", json_of(drivers)},
                    {"numa_nodes", json_of(nodes)},
                    {"io",
                     {{"backend", io.ok() ? Json(*io) : Json()},
                      {"error", io.ok() ? Json() : Json(io.status().message())}}}};
  return print(report.dump(2, ' ', false, Json::error_handler_t::replace) + '\n');
}

Status save_description(const std::filesystem::path& path, const std::string& text) {
  HALYARD_ASSIGN(const auto file, formats::AtomicFile::open(path));
  HALYARD_TRY(file->write(std::as_bytes(std::span(text))));
  return file->commit();
}

Outcome run_devices(const DevicesOptions& options) {
  if (!options.described) {
    return options.output.empty()
               ? Outcome(list_devices(options))
               : Outcome(Exit::wrong_call, invalid("--output needs --describe=URI"));
  }
  const Result<Device> device = open_device(*options.described, options.driver_path);
  if (!device.ok()) {
    const bool malformed = device.status().code() == Code::invalid_argument;
    return {malformed ? Exit::wrong_call : Exit::failure, device.status()};
  }
  const std::string text = describe_device(*device);
  if (options.output.empty()) {
    return print(text);
  }
  return save_description(options.output, text).with_context("writing " + options.output.string());
}

}  // namespace

Status print_listing(const ListingRequest& request, const DriverPath& driver_path) {
  using Form = ListingRequest::Form;
  std::vector<DriverInfo> drivers = list_drivers(driver_path);
  if (!request.driver.empty()) {
    std::erase_if(drivers, [&](const DriverInfo& each) { return each.name != request.driver; });
    if (drivers.empty()) {
      return {Code::not_found, fmt::format("there is no driver {}; --list_drivers names them",
                                           quote(request.driver))};
    }
  }
  Listing out;
  if (request.form == Form::details) {
    add_drivers(out, drivers);
  }
  for (const DriverInfo& driver : drivers) {
    // Every driver that could be loaded has the core's options.
    if (request.form == Form::drivers && !driver.options.empty()) {
      out.line("{:>16}: {}", driver.name, driver.summary);
    } else if (request.form == Form::uris) {
      for (const DeviceInfo& device : driver.devices) {
        out.line("{}", device.uri);
      }
    }
  }
  if (out.text().empty() && !request.driver.empty()) {
    return drivers.front().status.with_context("listing the devices of " + request.driver);
  }
  return print(out.text());
}

Command devices_command() {
  const auto options = std::make_shared<DevicesOptions>();
  return {"devices",
          "List drivers, devices and NUMA nodes, and why any plugin was passed over",
          "Drivers are searched for in --driver_path, in HALYARD_DRIVER_PATH, and beside "
          "libhalyard.",
          {{"json", "", "Print JSON", turn_on(options->json)},
           {"describe", "URI", "Print only that device's description, to compile for it elsewhere",
            store(options->described, as_text)},
           {"output", "FILE", "Save that description in a file", store(options->output, as_path)},
           driver_path_flag(options->driver_path)},
          [options] { return run_devices(*options); }};
}

}  // namespace halyard::tools
