// The public Device, apart from opening one.
#include <bit>

#include "commands/executable_loading.hpp"
#include "device/device_state.hpp"
#include "halyard/debug.hpp"

namespace halyard {
namespace {

using detail::Access;
using detail::DeviceState;
using detail::usable_state;

// Null if the handle is empty or inherited through a fork.
DeviceState* lockable_state(const Device& device) {
  DeviceState* state = device ? &Access::state(device)->device() : nullptr;
  return state && !state->backend().inherited() ? state : nullptr;
}

Result<Buffer> import_bytes(const Device& handle, std::span<std::byte> bytes,
                            std::shared_ptr<void> owner, uint32_t flags) try {
  HALYARD_ASSIGN(DeviceState * device, usable_state(handle));
  detail::Backend& backend = device->backend();
  if (!backend.abilities().host_import.import_memory) {
    return detail::error(Code::unsupported, "{} cannot import host memory", backend.uri());
  }
  if (bytes.empty()) {
    return handle.allocate(0, Memory::mappable);
  }
  auto storage = std::make_shared<detail::Storage>(backend, bytes, std::move(owner));
  HALYARD_TRY(storage->span_on(device->memory()).status());
  return detail::make_buffer(backend, bytes.size(), HY_HEAP_MAPPABLE | HY_HEAP_CACHED,
                             std::move(storage), {flags, bytes.data()});
} catch (const std::bad_alloc&) {
  return Status::out_of_host_memory();
}

}  // namespace

const DeviceInfo& Device::info() const {
  static const DeviceInfo none;
  return *this ? Access::state(*this)->device().backend().current_info() : none;
}

void Device::set_name(std::string_view name) const {
  if (*this) {
    Access::state(*this)->device().backend().identity().set_name(name);
  }
}

Queue Device::queue(uint32_t index) const {
  auto queue = Access::wrap<Queue>(Access::state(*this));
  queue.index_ = index;
  return queue;
}

Device Queue::device() const { return Access::wrap<Device>(Access::state(*this)); }

Device Buffer::device() const {
  return *this ? DeviceState::handle_of(Access::state(*this)->backend()) : Device();
}

bool Device::can_bind(const Buffer& buffer) const {
  DeviceState* device = lockable_state(*this);
  return device && buffer && !Access::state(buffer)->backend().inherited() &&
         Access::state(buffer)->usable_on(device->backend());
}

Result<Buffer> Device::allocate(uint64_t size, Memory memory) const try {
  HALYARD_ASSIGN(DeviceState * device, usable_state(*this));
  return device->allocator().allocate_now(size, memory);
} catch (const std::bad_alloc&) {
  return Status::out_of_host_memory();
}

Result<Buffer> Device::upload(std::span<const std::byte> bytes, Memory memory) const {
  HALYARD_ASSIGN(Buffer buffer, allocate(bytes.size(), memory));
  HALYARD_TRY(buffer.write(bytes));
  return buffer;
}

Result<Buffer> Device::import_host_memory(std::span<std::byte> bytes,
                                          std::shared_ptr<void> owner) const {
  return import_bytes(*this, bytes, std::move(owner), 0);
}

Result<Buffer> Device::import_constant_memory(std::span<const std::byte> bytes,
                                              std::shared_ptr<const void> owner) const {
  const std::span never_written(const_cast<std::byte*>(bytes.data()), bytes.size());
  return import_bytes(*this, never_written, std::const_pointer_cast<void>(std::move(owner)),
                      HY_OBJECT_CONSTANT);
}

Result<Executable> Device::load_executable(std::span<const std::byte> bytes,
                                           const ExecutableOptions& options) const try {
  HALYARD_ASSIGN(DeviceState * device, usable_state(*this));
  return detail::load_executable(device->backend(), bytes, options);
} catch (const std::bad_alloc&) {
  return Status::out_of_host_memory();
}

Result<Executable> Device::load_executable_file(const std::filesystem::path& path,
                                                const ExecutableOptions& options) const try {
  const Result<std::string> bytes = detail::read_executable(path);
  Result<Executable> executable =
      bytes.ok() ? load_executable(std::as_bytes(std::span(*bytes)), options) : bytes.status();
  if (!executable.ok()) {
    return executable.status().with_context("loading " + path.string());
  }
  executable->set_name(path.filename().native());
  return executable;
} catch (const std::bad_alloc&) {
  return Status::out_of_host_memory();
}

MemoryStatistics Device::memory_statistics() const {
  DeviceState* device = lockable_state(*this);
  return device ? device->memory().statistics() : MemoryStatistics();
}

std::vector<QueueStatistics> Device::queue_statistics() const {
  std::vector<QueueStatistics> statistics;
  if (DeviceState* device = lockable_state(*this)) {
    for (uint32_t i = 0; i < device->backend().queue_count(); ++i) {
      statistics.push_back(device->scheduler().queue(i).statistics());
    }
  }
  return statistics;
}

Result<std::vector<Counter>> Device::counters() const try {
  HALYARD_ASSIGN(DeviceState * device, usable_state(*this));
  return device->backend().read_counters();
} catch (const std::bad_alloc&) {
  return Status::out_of_host_memory();
}

uint32_t injectable_faults(const Device& device) {
  return device ? Access::state(device)->device().backend().abilities().faults.kinds : 0;
}

Status inject_fault(const Device& device, uint32_t kind) {
  HALYARD_ASSIGN(DeviceState * state, usable_state(device));
  const detail::Backend& backend = state->backend();
  if (!std::has_single_bit(kind & injectable_faults(device)) || !std::has_single_bit(kind)) {
    return detail::error(Code::unsupported, "{} cannot inject the fault {}", backend.uri(), kind);
  }
  const detail::Cascade cascade;
  return detail::adopt(backend.call(backend.abilities().faults.inject, kind));
}

void Device::trim() const {
  if (DeviceState* device = lockable_state(*this)) {
    device->allocator().trim();
    device->memory().staging_pool().trim();
    device->backend().trim();
  }
}

Status Device::close(Deadline deadline) const {
  return *this ? Access::state(*this)->device().close(deadline) : detail::empty_handle("Device");
}

}  // namespace halyard
