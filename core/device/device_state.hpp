// One open device. Buffers and executables keep it in memory, but only handles keep it open.
#pragma once

#include <optional>

#include "base/log.hpp"
#include "device/abilities.hpp"
#include "memory/staging_budget.hpp"
#include "schedule/allocator.hpp"
#include "schedule/device_gate.hpp"
#include "schedule/native_queue.hpp"
#include "schedule/roster.hpp"

struct hy_core {};

namespace halyard::detail {

// What Device and Queue handles share.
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

// Operations hold no reference to it. Closing waits for them instead.
class DeviceState final : public hy_core,
                          public std::enable_shared_from_this<DeviceState>,
                          private Callback {
 public:
  enum class Hardware { running, halted };

  // With no index, the driver is given the URI's address.
  static Result<std::shared_ptr<DeviceState>> open(const Driver& driver,
                                                   std::optional<uint32_t> index, DeviceUri uri,
                                                   std::shared_ptr<FrontierTracker> tracker);
  DeviceState(const DeviceState&) = delete;
  DeviceState& operator=(const DeviceState&) = delete;

  const Identity& identity() const { return identity_; }
  const std::string& uri() const { return description_.info.uri; }
  const DeviceUri& options() const { return options_; }
  const Description& description() const { return description_; }

  hy_device* handle() const { return handle_; }
  const hy_device_vtable& vtable() const { return vtable_; }
  const Abilities& abilities() const { return abilities_; }

  uint32_t queue_count() const { return queues_.size(); }
  NativeQueue& queue(uint32_t index) const { return *queues_[index]; }
  Status check_queue(uint32_t index) const;
  uint32_t transfer_queue() const;
  FrontierTracker& tracker() const { return *tracker_; }
  Roster& roster() { return roster_; }
  DeviceGate& gate() { return gate_; }

  uint32_t heap_for(Memory memory) const {
    return memory == Memory::device ? device_heap_ : mappable_heap_;
  }
  Allocator& allocator() const { return *allocator_; }
  const std::shared_ptr<Imports>& imports() const { return imports_; }
  // Outside the pool's limit, so that a full device can still be read.
  Pool& staging_pool() const { return *staging_pool_; }
  Result<std::shared_ptr<Storage>> allocate_staging(uint64_t size) {
    return Storage::allocate(*this, *staging_pool_, mappable_heap_, size);
  }

  StagingBudget& staging_budget() { return staging_budget_; }
  // The node of its proactor, as an index into Topology::nodes.
  uint32_t io_node() const { return description_.io_node; }

  bool inherited() const { return process_.inherited(); }
  Status check_process() const { return process_.check("device"); }
  // An error if it is inherited, failed or closed.
  Status check_usable() const;
  Status admit(Operation& operation, Order::From from);

  // Fails all unfinished and later work. It needs an open cascade.
  void fail(const Status& cause, Hardware hardware);
  // The core can no longer tell what the driver has done, so this fails the device too.
  void report_broken_rule(std::string_view rule, std::string_view how);
  bool has_failed() const { return failure_.has_value(); }
  bool has_halted() const { return halted_; }
  Status failure() const { return failure_.get(); }

  Status close(Deadline deadline);

  // Called once, before any other thread knows the device.
  Device make_first_handle();
  // Equal to the application's handles, or a handle of a closed device once those have all gone.
  Device public_handle();

 private:
  DeviceState(const Driver& driver, DeviceUri uri, std::shared_ptr<FrontierTracker> tracker);
  ~DeviceState();

  // As a callback, it deletes itself.
  void call() override;
  void call_without_thread(const Status& cause) override;

  Status start(const Driver& driver, std::optional<uint32_t> index);
  void choose_heaps();
  Status closed_error() const;
  void cancel_hopeless_work();
  Status drain(Deadline deadline);
  void give_up();

  std::weak_ptr<DeviceOwner> owner_;
  DeviceOwner former_owner_{*this};
  hy_device* handle_ = nullptr;
  bool opened_ = false;
  hy_device_vtable vtable_;
  Abilities abilities_;

  Identity identity_;
  ProcessTag process_;
  DeviceUri options_;
  Description description_;
  std::shared_ptr<FrontierTracker> tracker_;
  std::vector<std::unique_ptr<NativeQueue>> queues_;
  uint32_t device_heap_ = 0;
  uint32_t mappable_heap_ = 0;
  std::unique_ptr<Allocator> allocator_;
  std::unique_ptr<Pool> staging_pool_;
  StagingBudget staging_budget_;
  std::shared_ptr<Imports> imports_ = std::make_shared<Imports>(*this);

  Roster roster_;
  DeviceGate gate_;
  FirstError failure_;
  std::atomic<bool> halted_ = false;
  FirstError abandonment_;
  std::mutex close_mutex_;
  // Holds this very object while abandoned work runs on. A later close may find that it has ended.
  std::shared_ptr<std::shared_ptr<DeviceState>> reprieve_ =
      std::make_shared<std::shared_ptr<DeviceState>>();
};

// An error if the handle is empty, or as DeviceState::check_usable gives.
Result<DeviceState*> usable_state(const Device& device);

}  // namespace halyard::detail
