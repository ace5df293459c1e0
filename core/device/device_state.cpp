#include "device/device_state.hpp"

#include "backend/layer_events.hpp"
#include "base/log.hpp"
#include "device/exit_guard.hpp"
#include "schedule/host_operation.hpp"
#include "transfers/emulation.hpp"

namespace halyard::detail {
namespace {

// Besides serving watchdogs, this shows leak checkers the devices that keep themselves in memory.
struct DeviceList {
  Mutex mutex{LockRank::device_list};
  std::vector<std::weak_ptr<DeviceState>> all;
  // The URIs of devices with one client, from their opening until their drivers have closed them.
  std::vector<std::string> taken;
  EventCount released;
};

void add_to_device_list(const std::shared_ptr<DeviceState>& device) {
  auto& devices = per_process<DeviceList>();
  const std::lock_guard lock(devices.mutex);
  std::erase_if(devices.all, [](const auto& earlier) { return earlier.expired(); });
  devices.all.emplace_back(device);
  if (const DeviceInfo& info = device->backend().description().info; info.one_client) {
    devices.taken.push_back(info.uri);
  }
}

// The driver of such a device might otherwise wait for ever for its first client to leave. One
// whose last handle has just gone may still be closing on another thread.
Status check_no_other_client(const Driver& driver, std::string_view address) {
  const std::string uri = fmt::format("{}://{}", driver.name, address);
  auto& devices = per_process<DeviceList>();
  std::unique_lock lock(devices.mutex);
  if (devices.released.wait_until(lock, std::chrono::milliseconds(500),
                                  [&] { return std::ranges::count(devices.taken, uri) == 0; })) {
    return {};
  }
  return error(Code::unavailable,
               "{} takes one client, and this process still has it open, or has its buffers or "
               "unfinished work; share that device",
               uri);
}

void release_client(const std::string& uri) {
  auto& devices = per_process<DeviceList>();
  const std::lock_guard lock(devices.mutex);
  if (const auto found = std::ranges::find(devices.taken, uri); found != devices.taken.end()) {
    devices.taken.erase(found);
  }
  devices.released.notify_all();
}

bool may_be_on_a_drivers_thread() {
  return Cascade::is_open() && !Cascade::is_open_for_application();
}

}  // namespace

DeviceState::DeviceState(const Driver& driver, DeviceUri uri, uint64_t group_id)
    : backend_(driver, std::move(uri), group_id) {}

DeviceState::~DeviceState() {
  allocator_.reset();
  memory_.reset();
  // The scheduler outlives this call, because a driver may still report a loss as it closes.
  backend_.close();
  if (backend_.description().info.one_client) {
    release_client(backend_.uri());
  }
}

Result<Device> DeviceState::open(const Driver& driver, std::optional<uint32_t> index, DeviceUri uri,
                                 std::shared_ptr<FrontierTracker> tracker) {
  HALYARD_TRY(check_no_other_client(driver, index ? std::to_string(*index) : uri.device));
  const std::shared_ptr<DeviceState> device(new DeviceState(driver, std::move(uri), tracker->id()),
                                            destroy);
  HALYARD_TRY(device->start(index, std::move(tracker)));
  add_to_device_list(device);
  if (layers::active()) {
    layers::opened(device->backend_);
  }
  auto owner = std::make_shared<DeviceOwner>(device);
  device->owner_ = owner;
  return Access::wrap<Device>(std::move(owner));
}

Status DeviceState::start(std::optional<uint32_t> index, std::shared_ptr<FrontierTracker> tracker) {
  uint64_t memory_limit = UINT64_MAX;
  HALYARD_TRY(backend_.options().option_number("memory_limit", UINT64_MAX, memory_limit));
  uint64_t watchdog_ms = 0;
  HALYARD_TRY(backend_.core_option("watchdog_ms", UINT32_MAX, watchdog_ms));
  guard_exit();
  HALYARD_TRY(backend_.open(index, weak_from_this()));
  if (tracker->axis_count() + backend_.queue_count() > Frontier::max_axes) {
    return error(Code::out_of_range, "a device group can have at most {} queues",
                 Frontier::max_axes);
  }
  memory_.emplace(backend_, memory_limit);
  scheduler_.emplace(*memory_, std::move(tracker), host_emulator());
  allocator_.emplace(*scheduler_);
  return watchdog_ms == 0 ? Status()
                          : watchdog_.start(*scheduler_, std::chrono::milliseconds(watchdog_ms));
}

std::vector<std::weak_ptr<DeviceState>> DeviceState::all() {
  auto& devices = per_process<DeviceList>();
  const std::lock_guard lock(devices.mutex);
  return devices.all;
}

Device DeviceState::handle_of(const Backend& backend) {
  const auto device = std::static_pointer_cast<DeviceState>(backend.owner());
  std::shared_ptr<DeviceOwner> owner = device->owner_.lock();
  return Access::wrap<Device>(owner ? std::move(owner)
                                    : std::shared_ptr<DeviceOwner>(device, &device->former_owner_));
}

Status DeviceState::close(Deadline deadline) {
  HALYARD_TRY(backend_.check_process());
  if (scheduler_->close() && layers::active()) {
    layers::closing(backend_);
  }
  scheduler_->cancel_work_that_cannot_start();
  if (!current_host_operation()) {
    return finish_closing(deadline);
  }
  // The work that is left may include this very call, so another thread waits for it.
  return catch_bad_alloc([&] {
    post_callback([self = shared_from_this(), deadline] {
      log_failure(LogLevel::warning, self->finish_closing(deadline));
    });
    return Status();
  });
}

// The caller holds a reference to the device.
Status DeviceState::finish_closing(Deadline deadline) {
  const bool work_has_ended = scheduler_->drain(deadline);
  std::unique_lock lock(close_mutex_);
  if (resources_ != Resources::held) {
    resources_released_.wait_until(lock, {}, [this] { return resources_ == Resources::released; });
  } else if (work_has_ended) {
    resources_ = Resources::being_released;
    lock.unlock();
    watchdog_.stop();
    scheduler_->stop_threads();
    memory_->close();
    lock.lock();
    resources_ = Resources::released;
    resources_released_.notify_all();
    self_while_work_runs_ = nullptr;
  } else {
    self_while_work_runs_ = shared_from_this();
  }
  return scheduler_->drain_failure();
}

void DeviceState::destroy(DeviceState* device) {
  if (device->backend_.inherited()) {
    device->leak();
  } else if (may_be_on_a_drivers_thread()) {
    // Another device's work has dropped the last buffer, and a driver cannot close on its own
    // thread.
    post_callback(*device);
  } else {
    device->call();
  }
}

void DeviceState::call() {
  if (!backend_.is_open()) {
    delete this;
  } else if (!close_unless_exiting([this] { delete this; })) {
    leak();
  }
}

void DeviceState::call_without_thread(const Status& /*cause*/) {
  if (may_be_on_a_drivers_thread()) {
    leak();
  } else {
    call();
  }
}

// The driver cannot be closed safely. The device has no work or buffers left.
void DeviceState::leak() {
  keep_forever(std::shared_ptr<DeviceState>(std::shared_ptr<void>(), this));
}

DeviceOwner::~DeviceOwner() {
  if (!kept_ || device_->backend().inherited()) {
    return;
  }
  const bool closed_before = device_->scheduler().is_closed();
  const Status status = device_->close(default_close_time);
  if (!closed_before) {
    log_failure(LogLevel::warning, status);
  }
}

Result<DeviceState*> usable_state(const Device& device) {
  if (!device) {
    return empty_handle("Device");
  }
  DeviceState& state = Access::state(device)->device();
  HALYARD_TRY(state.scheduler().check_usable());
  return &state;
}

}  // namespace halyard::detail
