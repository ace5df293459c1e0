#include "backend/backend.hpp"

#include <sys/mman.h>

#include "backend/host_loaders.hpp"
#include "base/log.hpp"
#include "support/sized.hpp"
#include "threads/cascade.hpp"

namespace halyard::detail {

Backend::Backend(const Driver& driver, DeviceUri uri, uint64_t group_id)
    : driver_(driver), group_id_(group_id), options_(std::move(uri)) {}

Backend::~Backend() {
  HALYARD_ASSERT(!is_open_, "a backend is closed before it is destroyed");
  for (const LaterInfo* info = latest_info_; info;) {
    delete std::exchange(info, info->earlier);
  }
}

Status Backend::open(std::optional<uint32_t> index, std::weak_ptr<void> owner) {
  HALYARD_ASSERT(!is_open_, "a backend opens once");
  owner_ = std::move(owner);
  if (is_remote()) {
    HALYARD_TRY(start_callback_supervisor());
  }
  const hy_device_info* info = nullptr;
  assert_driver_may_be_called();
  {
    const DriverCall listed(*this, nullptr);
    HALYARD_TRY(adopt(index
                          ? vtable_.open(this, *index, &handle_, &info)
                          : vtable_.open_address(this, options_.device.c_str(), &handle_, &info)));
  }
  is_open_ = true;
  HALYARD_ASSIGN(
      description_,
      Description::read(driver_, index ? std::to_string(*index) : options_.device, info));
  HALYARD_ASSIGN(abilities_, Abilities::choose(driver_, handle_, options_, description_));
  uint64_t overcommit = 0;
  HALYARD_TRY(core_option("overcommit", 1, overcommit));
  for (hy_heap_info& heap : description_.heaps) {
    heap.capacity = overcommit != 0 ? UINT64_MAX / 4 : heap.capacity;
  }
  return {};
}

void Backend::close() {
  identity_.retire();
  if (is_open_) {
    call(vtable_.close);
    is_open_ = false;
  }
}

const DeviceInfo& Backend::current_info() const {
  const LaterInfo* latest = latest_info_.load(std::memory_order_acquire);
  try {
    while (description_.takes_host_formats) {
      const char* const* formats = host_formats();
      if (formats == (latest ? latest->formats : description_.limits.formats)) {
        break;
      }
      auto next = std::make_unique<LaterInfo>(LaterInfo{formats, description_.info, latest});
      next->info.formats = read_names(formats);
      abilities_.add_own_formats(next->info.formats);
      if (latest_info_.compare_exchange_strong(latest, next.get())) {
        latest = next.release();
      }
    }
  } catch (const std::bad_alloc&) {
    log(LogLevel::warning, "a new host format is not offered yet, as the host is out of memory");
  }
  return latest ? latest->info : description_.info;
}

Status Backend::check_queue(uint32_t index) const {
  if (index < queue_count()) {
    return {};
  }
  return error(Code::out_of_range, "{} has no queue {}, as its last is {}", uri(), index,
               queue_count() - 1);
}

Status Backend::allocate(uint32_t heap, uint64_t length, hy_memory& memory) const {
  HALYARD_TRY(check_not_aborted());
  if (!has_shadows(heap)) {
    return adopt(call(vtable_.allocate, heap, length, &memory));
  }
  HALYARD_TRY(adopt(call(vtable_.allocate, *description_.shadowed_heap, length, &memory)));
  void* shadow = mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (shadow == MAP_FAILED) {
    call(vtable_.free, memory, length);
    return Status::out_of_host_memory();
  }
  memory.host = shadow;
  return {};
}

void Backend::free(uint32_t heap, hy_memory memory, uint64_t length) const {
  if (has_shadows(heap)) {
    munmap(std::exchange(memory.host, nullptr), length);
  }
  call(vtable_.free, memory, length);
}

void Backend::trim() const {
  if (vtable_.trim && !aborted_) {
    call(vtable_.trim);
  }
}

Result<std::vector<Counter>> Backend::read_counters() const {
  HALYARD_TRY(failure());
  struct Reading {
    std::vector<Counter> counters;
    Status status;
  } reading;
  const auto add = [](void* context, hy_counter counter) {
    auto& [counters, status] = *static_cast<Reading*>(context);
    try {
      counters.push_back(
          {counter.name ? counter.name : "", counter.unit ? counter.unit : "", counter.value});
    } catch (const std::bad_alloc&) {
      status = Status::out_of_host_memory();
    }
  };
  if (abilities_.counters.read) {
    // A driver may lose the device from any function. The consequences then wait until it returns.
    const Cascade cascade;
    HALYARD_TRY(adopt(call(abilities_.counters.read, add, &reading)));
  }
  HALYARD_TRY(reading.status);
  return std::move(reading.counters);
}

Status Backend::core_option(const char* key, uint64_t max, uint64_t& value) const {
  return std::ranges::count(driver_.options, key) > 0 ? Status()
                                                      : options_.option_number(key, max, value);
}

void Backend::abort() {
  HALYARD_ASSERT(has_failed(), "a device fails before it is aborted");
  if (abilities_.abort.abort && !aborted_.exchange(true)) {
    call(abilities_.abort.abort);
  }
}

Status Backend::submit(std::span<const hy_submission* const> batch, uint32_t& accepted) {
  accepted = 0;
  if (abilities_.submit_batch) {
    HALYARD_TRY(check_not_aborted());
    const hy_status status = call(abilities_.submit_batch, batch.data(), batch.size(), &accepted);
    if (accepted > batch.size()) {
      report_broken_rule("accept-count",
                         fmt::format("it accepted {} of {} submissions", accepted, batch.size()));
      accepted = batch.size();
    }
    return adopt(status);
  }
  for (bool busy = false; accepted < batch.size(); ++accepted) {
    HALYARD_TRY(check_not_aborted());
    HALYARD_TRY(adopt(call(vtable_.submit, batch[accepted], &busy)));
    if (busy) {
      break;
    }
  }
  return {};
}

void Backend::complete(uint32_t queue, uint64_t serial, const Status& outcome) {
  Client* const client = client_.load(std::memory_order_acquire);
  if (client && queue < queue_count()) {
    client->work_completed(queue, serial, outcome);
  } else {
    report_broken_rule("complete-accepted",
                       fmt::format("it completed work on queue {}, which it does not have", queue));
  }
  move_steps_off_remote_drivers_thread();
}

void Backend::fail(const Status& cause, Hardware hardware) {
  Cascade::assert_open();
  if (hardware == Hardware::halted) {
    halted_ = true;
  }
  const Status loss = catch_bad_alloc([&] {
    return Status(Code::device_lost, cause.ok() ? "no cause given" : cause.message())
        .with_context(fmt::format("the device {} was lost", uri()));
  });
  const bool is_first_failure = failure_.set(loss);
  if (Client* const client = client_.load(std::memory_order_acquire)) {
    client->backend_failed(is_first_failure);
  }
  move_steps_off_remote_drivers_thread();
}

void Backend::move_steps_off_remote_drivers_thread() {
  if (is_remote() && !Cascade::is_open_for_application()) [[unlikely]] {
    // A device with no owner is being destroyed, and so has no work that could cause a step.
    if (const std::shared_ptr<void> device = owner()) {
      forwarder_.forward(device);
    }
  }
}

void Backend::report_broken_rule(std::string_view rule, std::string_view how) {
  // A completion may race with the loss of the device.
  if (!has_halted()) {
    const Status cause = broken_rule(rule, how);
    log_failure(LogLevel::error, cause, uri());
    fail(cause, Hardware::running);
  }
}

}  // namespace halyard::detail
