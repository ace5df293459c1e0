// One open device. This class only puts the parts together, and opens and closes them in order.
#pragma once

#include <optional>

#include "allocation/allocator.hpp"
#include "backend/backend.hpp"
#include "halyard/device.hpp"
#include "memory/device_memory.hpp"
#include "schedule/progress_watchdog.hpp"
#include "schedule/scheduler.hpp"

namespace halyard::detail {

class DeviceState;

// What Device and Queue handles share. Buffers and executables keep a device in memory, but only
// this keeps it open.
class DeviceOwner {
 public:
  // Keeps the device open, and closes it at the end.
  explicit DeviceOwner(std::shared_ptr<DeviceState> device)
      : kept_(std::move(device)), device_(kept_.get()) {}
  // Only names the device, for handles that are made after it has closed.
  explicit DeviceOwner(DeviceState& device) : device_(&device) {}
  DeviceOwner(const DeviceOwner&) = delete;
  DeviceOwner& operator=(const DeviceOwner&) = delete;
  ~DeviceOwner();

  DeviceState& device() const { return *device_; }

 private:
  std::shared_ptr<DeviceState> kept_;
  DeviceState* device_;
};

class DeviceState final : public std::enable_shared_from_this<DeviceState>, private Callback {
 public:
  // With no index, the driver is given the URI's address.
  static Result<Device> open(const Driver& driver, std::optional<uint32_t> index, DeviceUri uri,
                             std::shared_ptr<FrontierTracker> tracker);
  // Every device of this process that may still be in memory.
  static std::vector<std::weak_ptr<DeviceState>> all();
  // A handle that is equal to the application's handles of this backend's device. Once those have
  // all gone, it is a handle of the closed device.
  static Device handle_of(const Backend& backend);

  DeviceState(const DeviceState&) = delete;
  DeviceState& operator=(const DeviceState&) = delete;

  Backend& backend() { return backend_; }
  DeviceMemory& memory() { return *memory_; }
  Scheduler& scheduler() { return *scheduler_; }
  Allocator& allocator() { return *allocator_; }

  // As Device::close.
  Status close(Deadline deadline);

 private:
  DeviceState(const Driver& driver, DeviceUri uri, uint64_t group_id);
  ~DeviceState();

  Status start(std::optional<uint32_t> index, std::shared_ptr<FrontierTracker> tracker);
  Status finish_closing(Deadline deadline);

  // The last reference has gone. As a callback, the device deletes itself.
  static void destroy(DeviceState* device);
  void call() override;
  void call_without_thread(const Status& cause) override;
  void leak();

  // Each part uses only those before it. They are made once the driver has described the device.
  Backend backend_;
  std::optional<DeviceMemory> memory_;
  std::optional<Scheduler> scheduler_;
  std::optional<Allocator> allocator_;
  ProgressWatchdog watchdog_;

  std::weak_ptr<DeviceOwner> owner_;
  DeviceOwner former_owner_{*this};

  // Once all work has ended, one closing thread releases the resources while any others wait.
  enum class Resources { held, being_released, released };
  Mutex close_mutex_{LockRank::device_close};
  Resources resources_ = Resources::held;
  EventCount resources_released_;
  // Set while work that was abandoned is still running. The hardware may write to its memory, and
  // the driver may report it, so the device must stay in memory. A later close clears this if the
  // work has ended.
  std::shared_ptr<DeviceState> self_while_work_runs_;
};

// Returns an error if the handle is empty, or as Scheduler::check_usable does.
Result<DeviceState*> usable_state(const Device& device);

}  // namespace halyard::detail
