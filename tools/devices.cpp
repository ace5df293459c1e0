// `halyard devices`: lists drivers, their devices, and the host's NUMA nodes.
#include "devices.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <nlohmann/json.hpp>
#include <utility>

#include "child_process.hpp"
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

constexpr double default_listing_timeout = 10;

struct DevicesOptions {
  double timeout = default_listing_timeout;
  DriverPath driver_path;
  bool json = false;
  std::optional<std::string> described;  // a URI
  std::filesystem::path output;
};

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
          {"one_client", device.one_client},
          {"driver_version", device.driver_version},
          {"firmware_version", device.firmware_version},
          {"properties", json_of(device.properties)}};
}

Json json_of(const Counter& counter) {
  return {{"name", counter.name}, {"unit", counter.unit}, {"value", counter.value}};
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
  for (const auto& [label, text] : {std::pair("driver", &device.driver_version),
                                    std::pair("firmware", &device.firmware_version)}) {
    if (!text->empty()) {
      out.line("    {:<12} {}", label, *text);
    }
  }
  if (device.one_client) {
    out.line("    clients      one at a time");
  }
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

void add_counters(Listing& out, const Result<std::vector<Counter>>& counters) {
  if (!counters.ok()) {
    out.line("    counters     not read: {}", counters.status().message());
    return;
  }
  const char* label = "counters";
  for (const auto& [name, unit, value] : *counters) {
    const bool is_size = unit == "bytes" && value >= 0 && value < 0x1p63;
    out.line("    {:<12} {} = {}", std::exchange(label, ""), name,
             is_size ? format_size(static_cast<uint64_t>(value))
                     : fmt::format("{}{}{}", value, unit.empty() ? "" : " ", unit));
  }
}

// A driver's extensions are known only once its device is open.
void add_extensions(Listing& out, Json& json, const Result<Device>& device) {
  json["error"] = device.ok() ? Json() : Json(device.status().message());
  const Json description = device.ok() ? Json::parse(describe_device(*device)) : Json::object();
  json["target"] = description.value("target", Json());
  json["operations"] = description.value("operations", Json::array());
  json["counters"] = Json::array();
  if (!device.ok()) {
    out.line("    not opened   {}", device.status().message());
    return;
  }
  const Result<std::vector<Counter>> counters = device->counters();
  if (counters.ok()) {
    json["counters"] = json_of(*counters);
  }
  out.list("    abilities    ", device->info().abilities);
  add_counters(out, counters);
  add_target(out, json["target"]);
  const char* label = "operations";
  for (const hy_offer& offer : offered_operations(*device)) {
    out.line("    {:<12} {}", std::exchange(label, ""), detail::to_text(offer));
  }
}

// Gives the driver's JSON, with its part of the listing as the member "text".
Json describe_driver(const DriverInfo& driver, bool opens,
                     const std::function<void()>& progress = {}) {
  Listing out;
  out.line("{}{}{}", driver.name, driver.summary.empty() ? "" : ": ", driver.summary);
  out.line("  file: {}", driver.path.string());
  out.list("  options: ", driver.options);
  if (!driver.status.ok()) {
    out.line("  passed over: {}", driver.status.message());
  } else if (driver.devices.empty()) {
    out.line("  no devices");
  }
  Json devices = json_of(driver.devices);
  for (size_t i = 0; opens && i < devices.size(); ++i) {
    progress();
    add_device(out, driver.devices[i]);
    add_extensions(out, devices[i], open_device(driver.devices[i].uri, {driver.path}));
  }
  out.line("");
  return {{"name", driver.name},
          {"path", driver.path.string()},
          {"error", driver.status.ok() ? Json() : Json(driver.status.message())},
          {"summary", driver.summary},
          {"options", driver.options},
          {"devices", devices},
          {"text", out.text()}};
}

// Each driver is loaded in a process of its own, so that a crash or a hang costs only its entry.
// They are sorted by name.
Json describe_drivers(std::vector<DriverInfo> found, bool opens, double timeout) {
  std::ranges::stable_sort(found, {}, &DriverInfo::name);
  Json drivers = Json::array();
  const DriverInfo* in_use = nullptr;
  for (DriverInfo& driver : found) {
    const auto examine = [&](const std::function<void()>& progress) {
      return describe_driver(examine_driver(driver), opens, progress)
          .dump(-1, ' ', false, Json::error_handler_t::replace);
    };
    if (in_use && in_use->name == driver.name) {
      driver.status = invalid("hidden by {}, which is found first", in_use->path.string());
    } else if (const auto text = run_in_child(examine, std::chrono::duration<double>(timeout));
               text.ok()) {
      drivers.push_back(Json::parse(*text));
      // Every driver that could be loaded has the core's options.
      in_use = drivers.back()["options"].empty() ? nullptr : &driver;
      continue;
    } else {
      driver.status = text.status().with_context("listing its devices");
      in_use = &driver;
    }
    drivers.push_back(describe_driver(driver, false));
  }
  return drivers;
}

std::string text_of(const Json& drivers) {
  std::string text;
  for (const Json& driver : drivers) {
    text += driver["text"].get<std::string>();
  }
  return drivers.empty() ? "No drivers were found; name a folder of them with --driver_path.\n"
                         : text;
}

Status list_devices(const DevicesOptions& options) {
  Json drivers = describe_drivers(find_drivers(options.driver_path), true, options.timeout);
  const std::vector<NumaNodeInfo> nodes = list_numa_nodes();
  const Result<std::string> io = Proactor::of_this_thread().backend();
  if (!options.json) {
    Listing out;
    for (const NumaNodeInfo& node : nodes) {
      out.line("NUMA node {}: memory {}, workers {}, CPUs {}", node.id, format_size(node.memory),
               node.workers, fmt::join(node.cpus, " "));
    }
    out.line("I/O backend: {}", io.ok() ? *io : "none: " + io.status().message());
    return print(text_of(drivers) + out.text());
  }
  for (Json& driver : drivers) {
    driver.erase("text");
  }
  const Json report{{"version", version()},
                    {"drivers", drivers},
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
  std::vector<DriverInfo> drivers = find_drivers(driver_path);
  if (!request.driver.empty()) {
    std::erase_if(drivers, [&](const DriverInfo& each) { return each.name != request.driver; });
    if (drivers.empty()) {
      return {Code::not_found, fmt::format("there is no driver {}; --list_drivers names them",
                                           quote(request.driver))};
    }
  }
  const Json described =
      describe_drivers(drivers, request.form == Form::details, default_listing_timeout);
  if (request.form == Form::details) {
    return print(text_of(described));
  }
  Listing out;
  for (const Json& driver : described) {
    if (request.form == Form::drivers && !driver["options"].empty()) {
      out.line("{:>16}: {}", driver.value("name", ""), driver.value("summary", ""));
    } else if (request.form == Form::uris) {
      for (const Json& device : driver["devices"]) {
        out.line("{}", device.value("uri", ""));
      }
    }
  }
  if (out.text().empty() && !request.driver.empty() && !described[0]["error"].is_null()) {
    return Status(Code::unavailable, described[0].value("error", ""))
        .with_context("listing the devices of " + request.driver);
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
           {"timeout", "SECONDS", "After which a driver counts as hung (default 10)",
            store(options->timeout, parse_timeout)},
           driver_path_flag(options->driver_path)},
          [options] { return run_devices(*options); }};
}

}  // namespace halyard::tools
