// A test double for a driver with collectives of its own: local-task, with the MPI provider's
// transport offered as its extension and polled by its own thread. It leaves 16-bit integers out.
#include <dlfcn.h>

#include <mutex>
#include <string_view>
#include <thread>

#include "halyard/collectives.h"

namespace {

const hy_driver* inner_driver = nullptr;
const hy_provider* inner_provider = nullptr;
hy_transport own_transport;

template <class Entry>
Entry* entry_of(const char* path, const char* name) {
  return reinterpret_cast<Entry*>(dlsym(dlopen(path, RTLD_NOW), name));
}

hy_status create_end(hy_device* /*device*/, hy_channel** channel, hy_channel_address* address) {
  static std::once_flag polling;
  std::call_once(polling, [] {
    std::thread([] {
      for (;;) {
        if (!inner_provider->poll()) {
          std::this_thread::sleep_for(std::chrono::microseconds(200));
        }
      }
    }).detach();
  });
  return inner_provider->transport->create(nullptr, channel, address);
}

const void* find_extension(hy_device* device, const char* name, uint32_t version) {
  return name == std::string_view(HY_EXTENSION_COLLECTIVES)
             ? &own_transport
             : inner_driver->device->find_extension(device, name, version);
}

}  // namespace

const hy_driver* halyard_driver_entry(const hy_host* host, const char* /*name*/) {
  inner_driver = entry_of<decltype(halyard_driver_entry)>(LOCAL_TASK, "halyard_driver_entry")(
      host, "local-task");
  inner_provider =
      entry_of<decltype(halyard_provider_entry)>(PROVIDER, "halyard_provider_entry")(host, "mpi");
  own_transport = *inner_provider->transport;
  own_transport.protocol = "test double";
  own_transport.types &= ~(1U << HY_NUMBER_I16 | 1U << HY_NUMBER_U16);
  own_transport.create = create_end;
  static hy_device_vtable vtable = *inner_driver->device;
  vtable.find_extension = find_extension;
  static hy_driver driver = *inner_driver;
  driver.device = &vtable;
  return &driver;
}
