// Listing devices, and opening them by name.
#include <sys/eventfd.h>

#include <cctype>

#include "device/device_state.hpp"
#include "diagnostics/watchdog.hpp"
#include "loading/driver_loader.hpp"
#include "loading/layer_loader.hpp"
#include "support/descriptor.hpp"
#include "support/text.hpp"

namespace halyard {
namespace detail {

struct DeviceGroupState {
  std::shared_ptr<FrontierTracker> tracker = std::make_shared<FrontierTracker>();
  std::vector<Device> devices;
};

namespace {

std::vector<std::string> option_names(const Driver& driver) {
  std::vector<std::string> names = driver.options;
  for (const char* name : {"memory_limit", "overcommit", "watchdog_ms", "disable"}) {
    if (std::ranges::count(names, name) == 0) {
      names.emplace_back(name);
    }
  }
  return names;
}

// Tools print a UUID in either case, with or without dashes, and NVIDIA's with "GPU-" in front.
std::string plain_uuid(std::string_view text) {
  std::string digits;
  for (const unsigned char character : text.substr(text.starts_with("GPU-") ? 4 : 0)) {
    if (character != '-') {
      digits += static_cast<char>(std::tolower(character));
    }
  }
  return digits;
}

// Whether the part of a URI after "://" can only mean one of the devices that a driver lists.
bool is_index_or_uuid(std::string_view choice) {
  const std::string digits = plain_uuid(choice);
  return choice.empty() || parse_unsigned(choice) ||
         (digits.size() == 32 && digits.find_first_not_of("0123456789abcdef") == std::string::npos);
}

Result<uint32_t> choose_device(const Driver& driver, std::string_view choice) {
  HALYARD_ASSIGN(const std::vector<Description> devices, enumerate_devices(driver));
  if (choice.empty() && !devices.empty()) {
    // Ranks on one host take turns among the devices that are of the best one's kind.
    const auto lesser = std::ranges::find_if(devices, [&](const Description& device) {
      return device.limits.kind != devices.front().limits.kind;
    });
    return static_cast<uint32_t>(job_place().local_rank % (lesser - devices.begin()));
  }
  std::vector<std::string> known;
  for (uint32_t index = 0; index < devices.size(); ++index) {
    const DeviceInfo& info = devices[index].info;
    if (choice == std::to_string(index) || plain_uuid(choice) == plain_uuid(info.uuid)) {
      return index;
    }
    known.push_back(fmt::format("{} ({})", info.uri, info.name));
  }
  return error(Code::not_found, "there is no such device, but there {}: {}",
               known.size() == 1 ? "is" : "are", listed(known));
}

Result<Device> open_with(const Driver& driver, DeviceUri uri,
                         std::shared_ptr<FrontierTracker> tracker) {
  HALYARD_TRY(uri.check_keys(option_names(driver)));
  std::optional<uint32_t> index;
  if (!driver.device.open_address || is_index_or_uuid(uri.device)) {
    HALYARD_ASSIGN(index, choose_device(driver, uri.device));
  }
  return DeviceState::open(driver, index, std::move(uri), std::move(tracker));
}

// hwloc and the readers of cgroups take a file that they cannot open for one that is absent, and
// would describe the wrong machine for the rest of the process.
Status check_descriptors_are_left() {
  std::array<Descriptor, 4> held;
  for (Descriptor& descriptor : held) {
    descriptor = Descriptor(eventfd(0, EFD_CLOEXEC));
    if (!descriptor && is_shortage(errno)) {
      return system_error().with_context("opening a device");
    }
  }
  return {};
}

Result<Device> open_in_group(std::string_view text, const DriverPath& driver_path,
                             std::shared_ptr<FrontierTracker> tracker) {
  HALYARD_TRY(check_descriptors_are_left());
  HALYARD_TRY(load_environment_layers());
  HALYARD_TRY(start_environment_watchdog());
  HALYARD_ASSIGN(const DeviceUri uri, DeviceUri::parse(text));
  HALYARD_ASSIGN(const Driver* driver, find_driver(uri.driver, driver_path));
  Result<Device> device = open_with(*driver, uri, std::move(tracker));
  if (!device.ok()) {
    return device.status().with_context(
        fmt::format("opening {}", text.empty() ? uri.driver : text));
  }
  return device;
}

Status describe(const PluginFile& file, DriverInfo& info) {
  HALYARD_TRY(file.status);
  HALYARD_ASSIGN(const Driver* driver, load_driver(file));
  info.summary = driver->summary;
  info.options = option_names(*driver);
  HALYARD_ASSIGN(const std::vector<Description> devices, enumerate_devices(*driver));
  for (const Description& device : devices) {
    info.devices.push_back(device.info);
  }
  return {};
}

}  // namespace
}  // namespace detail

using detail::Access;

std::vector<DriverInfo> find_drivers(const DriverPath& driver_path) {
  std::vector<DriverInfo> drivers;
  for (const detail::PluginFile& file : detail::find_plugin_files("driver", driver_path)) {
    drivers.push_back({file.name, file.path, file.status});
  }
  return drivers;
}

DriverInfo examine_driver(DriverInfo found) {
  found.status = detail::describe({found.name, found.path, found.status}, found);
  return found;
}

std::vector<DriverInfo> list_drivers(const DriverPath& driver_path) {
  std::vector<DriverInfo> drivers = find_drivers(driver_path);
  std::map<std::string, std::filesystem::path> in_use;
  for (DriverInfo& info : drivers) {
    if (const auto first = in_use.find(info.name); first != in_use.end()) {
      info.status = detail::error(Code::failed_precondition, "hidden by {}, which is found first",
                                  first->second.string());
      continue;
    }
    info = examine_driver(info);
    if (!info.options.empty()) {
      in_use.emplace(info.name, info.path);
    }
  }
  std::ranges::stable_sort(drivers, {}, &DriverInfo::name);
  return drivers;
}

Result<Device> open_device(std::string_view uri, const DriverPath& driver_path) try {
  return detail::open_in_group(uri, driver_path, std::make_shared<detail::FrontierTracker>());
} catch (const std::bad_alloc&) {
  return Status::out_of_host_memory();
}

Result<Device> open_host_device() { return open_device("local-sync"); }

Result<DeviceGroup> DeviceGroup::open(List<std::string> uris, const DriverPath& driver_path) try {
  if (uris.empty()) {
    return Status(Code::invalid_argument, "a device group needs at least one device");
  }
  auto group = std::make_shared<detail::DeviceGroupState>();
  for (const std::string& uri : uris) {
    HALYARD_ASSIGN(Device device, detail::open_in_group(uri, driver_path, group->tracker));
    group->devices.push_back(std::move(device));
  }
  return Access::wrap<DeviceGroup>(std::move(group));
} catch (const std::bad_alloc&) {
  return Status::out_of_host_memory();
}

std::span<const Device> DeviceGroup::devices() const {
  return *this ? Access::state(*this)->devices : std::span<const Device>();
}

std::vector<uint64_t> DeviceGroup::frontier() const {
  std::vector<uint64_t> retired;
  if (*this) {
    const detail::FrontierTracker& tracker = *Access::state(*this)->tracker;
    for (uint32_t axis = 0; axis < tracker.axis_count(); ++axis) {
      retired.push_back(tracker.retired(axis));
    }
  }
  return retired;
}

}  // namespace halyard
