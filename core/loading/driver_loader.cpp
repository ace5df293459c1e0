#include "loading/driver_loader.hpp"

#include <map>

#include "base/mutex.hpp"
#include "base/process.hpp"
#include "support/error.hpp"
#include "support/sized.hpp"

namespace halyard::detail {
namespace {

Status check_functions(const hy_driver& table, const Driver& driver) {
  const hy_device_vtable& device = driver.device;
  const std::initializer_list<std::pair<const char*, bool>> required = {
      {"device.enumerate", device.enumerate != nullptr},
      {"device.open", device.open != nullptr},
      {"device.close", device.close != nullptr},
      {"device.allocate", device.allocate != nullptr},
      {"device.free", device.free != nullptr},
      {"device.load_executable", device.load_executable || !device.free_executable},
      {"device.free_executable", device.free_executable || !device.load_executable},
      {"device.submit", device.submit || driver.semaphore.submit},
      {"semaphore.submit", !table.semaphore || driver.semaphore.submit},
      {"fence.wait", !table.fence || driver.fence.wait},
  };
  for (const auto& [name, present] : required) {
    if (!present) {
      return broken_rule("tables-complete", fmt::format("it lacks the required function {}", name));
    }
  }
  return {};
}

Result<Driver> read_driver(const PluginFile& file) {
  HALYARD_ASSIGN(const void* exported, enter_plugin("driver", file));
  const hy_driver table = read_sized(static_cast<const hy_driver*>(exported));
  if (table.abi_version != HY_ABI_VERSION) {
    return error(Code::unsupported,
                 "the driver has ABI version {}, but this Halyard has version {}, so rebuild it",
                 table.abi_version, HY_ABI_VERSION);
  }
  Driver driver = {file.name,
                   table.summary ? table.summary : "",
                   read_names(table.options),
                   read_sized(table.device),
                   read_sized(table.semaphore),
                   read_sized(table.fence)};
  HALYARD_TRY(check_functions(table, driver));
  return driver;
}

struct LoadedDrivers {
  Mutex mutex{LockRank::loaded_plugins};
  std::map<PluginIdentity, Driver> drivers;
};

}  // namespace

Result<const Driver*> load_driver(const PluginFile& file) {
  auto& loaded = per_process<LoadedDrivers>();
  const std::lock_guard lock(loaded.mutex);
  const auto key = file.identity();
  if (!loaded.drivers.contains(key)) {
    Result<Driver> driver = read_driver(file);
    if (!driver.ok()) {
      return as_unavailable(driver.status());
    }
    loaded.drivers.emplace(key, *std::move(driver));
  }
  return &loaded.drivers.at(key);
}

DriverPath loaded_driver_files(std::string_view name) {
  auto& loaded = per_process<LoadedDrivers>();
  const std::lock_guard lock(loaded.mutex);
  DriverPath files;
  for (const auto& [identity, driver] : loaded.drivers) {
    if (identity.first == name) {
      files.push_back(identity.second);
    }
  }
  return files;
}

Result<const Driver*> find_driver(std::string_view name, const DriverPath& driver_path) {
  const Driver* driver = nullptr;
  HALYARD_TRY(load_first("driver", name, driver_path, [&](const PluginFile& file) -> Status {
    HALYARD_ASSIGN(driver, load_driver(file));
    return {};
  }));
  return driver;
}

}  // namespace halyard::detail
