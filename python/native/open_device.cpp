#include "open_device.hpp"

#include <pthread.h>

#include <mutex>
#include <utility>

#include "halyard/interop.hpp"
#include "interpreter.hpp"
#include "process_end.hpp"

namespace halyard::python {
namespace {

// Changing the list takes both the GIL and the mutex, so either is enough to read it.
struct OpenDeviceList {
  std::mutex mutex;
  std::vector<const OpenDevice*> devices;
  OpenDeviceList* of_parent = nullptr;  // stays reachable, for leak checkers
};

// A forked child gets a new list. No list is destroyed, since it is read while the process exits.
OpenDeviceList& open_device_list() {
  static OpenDeviceList* current = [] {
    pthread_atfork(nullptr, nullptr, [] {
      OpenDeviceList* const inherited = std::exchange(current, new OpenDeviceList);
      current->of_parent = inherited;
    });
    return new OpenDeviceList;
  }();
  return *current;
}

void remove_from_list(const OpenDevice* open) {
  OpenDeviceList& list = open_device_list();
  const std::lock_guard lock(list.mutex);
  std::erase(list.devices, open);
}

}  // namespace

OpenDevice::OpenDevice(Device opened) : device(std::move(opened)) {
  if (const Result<uint64_t> ordinal = native_handle(device, "CUdevice"); ordinal.ok()) {
    cuda_ordinal = *ordinal;
  }
  OpenDeviceList& list = open_device_list();
  const std::lock_guard lock(list.mutex);
  list.devices.push_back(this);
}

OpenDevice::~OpenDevice() {
  try {
    // An exit handler that ran after ours may have submitted more writes.
    if (is_exiting() && on_main_thread()) {
      finish_writes();
    }
    remove_from_list(this);
    drop(std::make_shared<Device>(std::move(device)));
  } catch (const std::exception&) {
    // The host is out of memory.
    remove_from_list(this);
    unlocked([this] { device = {}; });
  }
}

DeviceRef keep_open(const Device& device) {
  if (!device) {
    return nullptr;
  }
  for (const OpenDevice* open : open_device_list().devices) {
    // An entry stays listed for a while after its destructor has started.
    if (open->device == device) {
      if (DeviceRef shared = open->weak_from_this().lock()) {
        return shared;
      }
    }
  }
  return std::make_shared<OpenDevice>(device);
}

bool any_device_has_work() {
  OpenDeviceList& list = open_device_list();
  const std::lock_guard lock(list.mutex);
  for (const OpenDevice* open : list.devices) {
    for (const QueueStatistics& queue : open->device.queue_statistics()) {
      if (queue.retired < queue.submitted) {
        return true;
      }
    }
  }
  return false;
}

}  // namespace halyard::python
