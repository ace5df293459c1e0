#include "conformance/harness/configuration.hpp"

#include <algorithm>

#include "conformance/harness/checks.hpp"
#include "conformance/harness/events.hpp"

namespace halyard::conformance {

std::chrono::milliseconds patience = std::chrono::seconds(20);
std::atomic<bool> log_may_have_errors = false;

Configuration& configuration() {
  static Configuration instance;
  return instance;
}

Device open_uri(const std::string& uri) {
  Result<Device> device = open_device(uri, configuration().driver_path);
  // A board may take a moment to notice that its last client has left.
  if (!device.ok() && configuration().one_client) {
    eventually([&] { return (device = open_device(uri, configuration().driver_path)).ok(); });
  }
  return std::move(device).value();
}

bool has_one_client(const Device& first) {
  Configuration& chosen = configuration();
  chosen.one_client = chosen.one_client || first.info().one_client ||
                      !open_device(chosen.device_uri, chosen.driver_path).ok();
  return chosen.one_client;
}

void need_second_client() {
  if (configuration().one_client) {
    skip("needs a device that takes a second client");
  }
}

Device open_tested_device() { return open_uri(configuration().device_uri); }

Device open_tested_device(const std::string& key, const std::string& value) {
  return open_uri(with_option(configuration().device_uri, key, value));
}

bool has_ability(const Device& device, std::string_view ability) {
  const std::vector<std::string>& abilities = device.info().abilities;
  return std::ranges::find(abilities, ability) != abilities.end();
}

}  // namespace halyard::conformance
