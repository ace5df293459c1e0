#include "device/device_state.hpp"

#include "debug/watchdog.hpp"
#include "device/exit_guard.hpp"
#include "plugins/layers.hpp"
#include "plugins/loader.hpp"
#include "schedule/host_operation.hpp"
#include "schedule/prospects.hpp"
#include "threads/callback_pool.hpp"
#include "threads/topology.hpp"

namespace halyard::detail {
namespace {

constexpr std::chrono::seconds abort_time{1};

// Whether each of its waits is over, or has a producer that is running or is known to end.
bool follows_only_work_that_ends(const Operation& operation) {
  return std::ranges::all_of(operation.waits(), [](const Operation::Wait& wait) {
    bool ends = true;
    wait.semaphore->inspect_producer(wait.value, [&](const Producer* producer) {
      ends = producer && (producer->operation->is_queued() || producer->operation->known_to_end());
    });
    return ends;
  });
}

}  // namespace

DeviceState::DeviceState(const Driver& driver, DeviceUri uri,
                         std::shared_ptr<FrontierTracker> tracker)
    : vtable_(driver.device), options_(std::move(uri)), tracker_(std::move(tracker)) {}

DeviceState::~DeviceState() {
  allocator_ = nullptr;
  staging_pool_ = nullptr;
  identity_.retire();
  if (opened_) {
    vtable_.close(handle_);
  }
}

Result<std::shared_ptr<DeviceState>> DeviceState::open(const Driver& driver,
                                                       std::optional<uint32_t> index, DeviceUri uri,
                                                       std::shared_ptr<FrontierTracker> tracker) {
  const auto destroy = [](DeviceState* device) {
    if (device->inherited()) {
      keep_forever(std::shared_ptr<DeviceState>(std::shared_ptr<void>(), device));
    } else if (Cascade::is_open() && !Cascade::is_open_for_application()) {
      // Another device's work dropped the last buffer, perhaps on this very driver's thread.
      post_callback(*device);
    } else {
      device->call();
    }
  };
  std::shared_ptr<DeviceState> device(new DeviceState(driver, std::move(uri), std::move(tracker)),
                                      destroy);
  HALYARD_TRY(device->start(driver, index));
  list_for_watchdogs(device);
  if (layers::active()) {
    layers::opened(*device);
  }
  return device;
}

void DeviceState::call() {
  if (!opened_) {
    delete this;
  } else if (!close_unless_exiting([this] { delete this; })) {
    keep_forever(std::shared_ptr<DeviceState>(std::shared_ptr<void>(), this));
  }
}

void DeviceState::call_without_thread(const Status& /*cause*/) {
  if (Cascade::is_open() && !Cascade::is_open_for_application()) {
    // The driver cannot close on its own thread. The device has no work or buffers left.
    keep_forever(std::shared_ptr<DeviceState>(std::shared_ptr<void>(), this));
  } else {
    call();
  }
}

Status DeviceState::start(const Driver& driver, std::optional<uint32_t> index) {
  uint64_t memory_limit = UINT64_MAX;
  HALYARD_TRY(options_.option_number("memory_limit", UINT64_MAX, memory_limit));
  const hy_device_info* info = nullptr;
  guard_exit();
  HALYARD_TRY(adopt(index ? vtable_.open(this, *index, &handle_, &info)
                          : vtable_.open_address(this, options_.device.c_str(), &handle_, &info)));
  opened_ = true;
  HALYARD_ASSIGN(description_,
                 Description::read(driver, index ? std::to_string(*index) : options_.device, info));
  HALYARD_ASSIGN(abilities_, Abilities::choose(driver, handle_, options_, description_));
  choose_heaps();

  if (tracker_->axis_count() + description_.queues.size() > Frontier::max_axes) {
    return error(Code::out_of_range, "a device group can have at most {} queues",
                 Frontier::max_axes);
  }
  for (uint32_t queue = 0; queue < description_.queues.size(); ++queue) {
    queues_.push_back(std::make_unique<NativeQueue>(*this, queue, tracker_->add_axis()));
  }
  allocator_ = std::make_unique<Allocator>(*this, memory_limit);
  staging_pool_ = std::make_unique<Pool>(*this, UINT64_MAX, Pool::Purpose::staging);
  if (topology().nodes().size() > 1) {
    staging_pool_->bind_to(topology().io_place(io_node()).memory_node);
  }
  return {};
}

void DeviceState::choose_heaps() {
  // The first heap that has the most of what is wanted.
  const auto best = [this](uint32_t needed, uint32_t preferred) {
    const auto merit = [&](const hy_heap_info& heap) {
      return (heap.flags & needed ? 2 : 0) + (heap.flags & preferred ? 1 : 0);
    };
    return std::ranges::max_element(description_.heaps, {}, merit) - description_.heaps.begin();
  };
  device_heap_ = best(HY_HEAP_DEVICE_LOCAL, 0);
  mappable_heap_ = best(HY_HEAP_MAPPABLE, HY_HEAP_CACHED);
}

Status DeviceState::check_queue(uint32_t index) const {
  if (index < queue_count()) {
    return {};
  }
  return error(Code::out_of_range, "{} has no queue {}, as its last is {}", uri(), index,
               queue_count() - 1);
}

uint32_t DeviceState::transfer_queue() const {
  const auto found = std::ranges::find(description_.queues, 0U, &hy_queue_info::flags);
  return found == description_.queues.end() ? 0 : found - description_.queues.begin();
}

Status DeviceState::closed_error() const {
  return error(Code::failed_precondition, "the device {} is closed", uri());
}

Status DeviceState::check_usable() const {
  HALYARD_TRY(check_process());
  HALYARD_TRY(failure());
  return roster_.closed() ? closed_error() : Status();
}

Status DeviceState::admit(Operation& operation, Order::From from) {
  HALYARD_TRY(failure());
  HALYARD_TRY(abandonment_.get());
  HALYARD_TRY(queue(operation.queue()).relay().start());
  if (!roster_.add(operation, from)) {
    return closed_error();
  }
  // A failure at this very moment may have missed it in the roster.
  if (has_failed()) {
    operation.cancel(failure());
  }
  return {};
}

void DeviceState::fail(const Status& cause, Hardware hardware) {
  if (hardware == Hardware::halted) {
    halted_ = true;
  }
  const Status loss = catch_bad_alloc([&] {
    return Status(Code::device_lost, cause.ok() ? "no cause given" : cause.message())
        .with_context(fmt::format("the device {} was lost", uri()));
  });
  if (failure_.set(loss)) {
    roster_.for_each([this](Operation& operation) { operation.cancel(failure()); });
  }
  for (const auto& queue : queues_) {
    queue->flush();
  }
}

void DeviceState::report_broken_rule(std::string_view rule, std::string_view how) {
  // A completion may race with the loss of the device.
  if (!has_halted()) {
    const Status cause = broken_rule(rule, how);
    log_failure(LogLevel::error, cause, uri());
    fail(cause, Hardware::running);
  }
}

Status DeviceState::close(Deadline deadline) {
  HALYARD_TRY(check_process());
  if (roster_.close() && layers::active()) {
    layers::closing(*this);
  }
  cancel_hopeless_work();
  if (!current_host_operation()) {
    return drain(deadline);
  }
  // The work that is left may include this very call.
  return catch_bad_alloc([&] {
    post_callback([self = shared_from_this(), deadline] {
      log_failure(LogLevel::warning, self->drain(deadline));
    });
    return Status();
  });
}

void DeviceState::cancel_hopeless_work() {
  const Cascade cascade;
  const Status cause =
      error(Code::cancelled, "the device {} closed before the work could start", uri());
  try {
    std::vector<Ref<>> hopeless;
    Prospects prospects(Prospects::Starved::finish);
    roster_.for_each([&](Operation& operation) {
      if (!prospects.will_finish(operation)) {
        hopeless.emplace_back(operation);
      }
    });
    for (const Ref<>& operation : hopeless) {
      operation->cancel(cause);
    }
  } catch (const std::bad_alloc&) {
    // One pass, oldest first. It also cancels work that was submitted before its producer.
    roster_.for_each([](Operation& operation) {
      if (!follows_only_work_that_ends(operation)) {
        operation.cancel(Status::out_of_host_memory());
      }
      operation.set_known_to_end();
    });
  }
}

Status DeviceState::drain(Deadline deadline) {
  for (const auto& queue : queues_) {
    queue->relay().expedite();
  }
  if (!abandonment_.has_value() && !roster_.wait_until_empty(deadline)) {
    give_up();
  }
  const bool stopped = roster_.wait_until_empty(abort_time);
  const std::lock_guard lock(close_mutex_);
  if (stopped) {
    for (const auto& queue : queues_) {
      queue->relay().stop();
    }
    imports_->close();
    allocator_->pool().stop_caching();
    staging_pool_->stop_caching();
    *reprieve_ = nullptr;
  } else if (!*reprieve_) {
    // The hardware may still write to what is left, and the driver may still report it.
    *reprieve_ = shared_from_this();
    keep_forever(reprieve_);
  }
  return abandonment_.get();
}

void DeviceState::give_up() {
  abandonment_.set(error(Code::deadline_exceeded,
                         "the device {} closed with work that did not finish in time", uri()));
  {
    const Cascade cascade;
    roster_.for_each([this](Operation& operation) { operation.abandon(abandonment_.get()); });
  }
  if (abilities_.abort.abort) {
    abilities_.abort.abort(handle_);
  }
}

Device DeviceState::make_first_handle() {
  auto owner = std::make_shared<DeviceOwner>(shared_from_this());
  owner_ = owner;
  return Access::wrap<Device>(std::move(owner));
}

Device DeviceState::public_handle() {
  std::shared_ptr<DeviceOwner> owner = owner_.lock();
  return Access::wrap<Device>(
      owner ? std::move(owner) : std::shared_ptr<DeviceOwner>(shared_from_this(), &former_owner_));
}

DeviceOwner::~DeviceOwner() {
  if (!kept_ || device_->inherited()) {
    return;
  }
  const bool closed_before = device_->roster().closed();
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
  HALYARD_TRY(state.check_usable());
  return &state;
}

}  // namespace halyard::detail
