#include "device_flags.hpp"

#include <cstdio>

#include "common_flags.hpp"
#include "console.hpp"
#include "support/text.hpp"

namespace halyard::tools {
namespace {

Result<uint32_t> parse_lead(std::string_view text) {
  HALYARD_ASSIGN(const uint64_t index, parse_integer(text, 0, UINT32_MAX));
  return static_cast<uint32_t>(index);
}

Result<uint64_t> parse_workers(std::string_view text) {
  constexpr uint64_t max_workers = 4096;
  return parse_integer(text, 0, max_workers);
}

Status check_allocator(std::string_view text) {
  if (text == "caching" || text.starts_with("caching:")) {
    return {};
  }
  return invalid("{} is not offered, as every device has one pool, which caches", quote(text));
}

// A URI that has its own count keeps it.
std::string with_workers(std::string_view uri, uint64_t workers) {
  uri = trim(uri);
  uri = uri.empty() ? "local-task" : uri;
  if (workers == 0 || uri.substr(0, uri.find_first_of(":?")) != "local-task" ||
      uri.find("workers") != std::string_view::npos) {
    return std::string(uri);
  }
  return fmt::format("{}{}workers={}", uri, uri.find('?') == std::string_view::npos ? "?" : "&",
                     workers);
}

}  // namespace

void add_device_flags(std::vector<Flag>& flags, DeviceFlags& options) {
  using Form = ListingRequest::Form;
  const auto listing = [&](Form form) -> ValueTaker {
    return [&options, form](std::string_view driver) {
      options.listings.push_back({form, std::string(driver)});
      return Status();
    };
  };
  flags.insert(
      flags.end(),
      {
          {"device", "URI", "driver[://index-or-uuid][?key=value&...] (default local-task)",
           append(options.uris, as_text), Flag::Use::repeated},
          {"device_lead_allocator", "N", "The --device, from 0, that holds inputs and results",
           store(options.lead, parse_lead)},
          {"task_topology_group_count", "N", "Workers for each local-task; 0 is one for each core",
           store(options.workers, parse_workers)},
          {"device_allocator", "caching", "Changes nothing, since every device's pool caches",
           check_allocator, Flag::Use::repeated},
          driver_path_flag(options.driver_path),
          {"print_statistics", "", "Print each device's use of memory and queues to standard error",
           turn_on(options.print_statistics)},
          {"list_drivers", "", "List the drivers, and run nothing", listing(Form::drivers)},
          {"list_devices", "DRIVER",
           "List the URIs of all devices, or with =DRIVER of one driver's", listing(Form::uris),
           Flag::Use::bare_or_valued},
          {"dump_devices", "DRIVER", "The same, with all that is known of each",
           listing(Form::details), Flag::Use::bare_or_valued},
      });
}

Outcome choose_devices(const DeviceFlags& flags, bool needed, ProgramOptions& options) {
  std::vector<std::string> uris = flags.uris.empty() ? std::vector<std::string>(1) : flags.uris;
  for (std::string& uri : uris) {
    uri = with_workers(uri, flags.workers);
  }
  // This is checked first, so that a wrong call opens no device.
  if (const Status lead = check_device_options({.device_uris = uris, .lead_device = flags.lead});
      !lead.ok()) {
    return {Exit::wrong_call, lead.with_context("--device_lead_allocator")};
  }
  if (needed) {
    const Result<DeviceGroup> group = DeviceGroup::open(uris, flags.driver_path);
    if (!group.ok()) {
      const bool malformed = group.status().code() == Code::invalid_argument;
      return {malformed ? Exit::wrong_call : Exit::failure, group.status()};
    }
    options.devices.assign(group->devices().begin(), group->devices().end());
    options.lead_device = flags.lead;
    options.driver_path = flags.driver_path;
  }
  return Exit::success;
}

void print_statistics(std::span<const Device> devices) {
  std::string text = devices.empty() ? "statistics: the program opened no device\n" : "";
  for (size_t i = 0; i < devices.size(); ++i) {
    const DeviceInfo& info = devices[i].info();
    const MemoryStatistics memory = devices[i].memory_statistics();
    text += fmt::format(
        "statistics of device {}, {}{}\n"
        "  buffers   {} bytes at the peak, {} live\n"
        "  reserved  {} bytes in {}, and {} for staging\n",
        i, printable(info.uri),
        info.concurrency > 0 ? fmt::format(", concurrency {}", info.concurrency) : "",
        memory.peak_used, memory.used, memory.reserved, counted(memory.blocks, "block"),
        memory.staging);
    const std::vector<QueueStatistics> queues = devices[i].queue_statistics();
    for (size_t index = 0; index < queues.size(); ++index) {
      const QueueStatistics& queue = queues[index];
      text += fmt::format("  queue {:<3} {}, {} left to the device, {} implied by others\n", index,
                          counted(queue.submitted, "submission"),
                          counted(queue.native_waits, "wait"), queue.implied_waits);
    }
  }
  std::fputs(text.c_str(), stderr);
}

}  // namespace halyard::tools
