#include "halyard/origin.hpp"

#include "device/device_state.hpp"
#include "loading/driver_loader.hpp"

namespace halyard {

Result<DeviceOrigin> device_origin(const Device& device) try {
  HALYARD_ASSIGN(detail::DeviceState * state, detail::usable_state(device));
  const detail::DeviceUri& uri = state->backend().options();
  DriverPath files = detail::loaded_driver_files(uri.driver);
  return DeviceOrigin{uri.text, files.size() == 1 ? std::move(files) : DriverPath()};
} catch (const std::bad_alloc&) {
  return Status::out_of_host_memory();
}

}  // namespace halyard
