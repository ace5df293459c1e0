#include "memory/imports.hpp"

#include "device/device_state.hpp"

namespace halyard::detail {

Result<std::unique_ptr<Imports::Entry>> Imports::add(std::span<std::byte> bytes) {
  const std::lock_guard lock(mutex_);
  if (closed()) {
    return Status(Code::failed_precondition, "the device is closed");
  }
  const DeviceState& device = *device_;
  // Rounding outward is safe within the pages that the bytes lie on, and no further.
  const uint64_t alignment = device.abilities().host_import.alignment;
  const uint64_t lead = reinterpret_cast<uintptr_t>(bytes.data()) % alignment;
  const uint64_t rounded = round_up(lead + bytes.size(), alignment);
  if (alignment > page_size() && rounded != bytes.size()) {
    return error(Code::unsupported, "{} can import only memory that is aligned to {} bytes",
                 device.uri(), alignment);
  }
  if (const uint32_t rule = device.description().limits.binding_alignment; lead % rule != 0) {
    return error(Code::invalid_argument,
                 "{} cannot import memory at an address that is not aligned to {} bytes",
                 device.uri(), rule);
  }
  auto entry = std::make_unique<Entry>(Entry{{nullptr, bytes.data(), lead, bytes.size()}});
  // First, so that nothing can fail once the driver has the memory.
  entries_.insert(entry.get());
  const Status imported = adopt(device.abilities().host_import.import_memory(
      device.handle(), bytes.data() - lead, rounded, &entry->span.memory));
  if (!imported.ok()) {
    entries_.erase(entry.get());
    return imported.with_context(fmt::format("importing memory into {}", device.uri()));
  }
  return entry;
}

void Imports::release(std::unique_ptr<Entry> entry) {
  const std::lock_guard lock(mutex_);
  if (entries_.erase(entry.get()) > 0) {
    const DeviceState& device = *device_;
    device.abilities().host_import.release(device.handle(), entry->span.memory);
  }
}

void Imports::close() {
  const Cascade cascade;
  const std::lock_guard lock(mutex_);
  const DeviceState* device = device_.exchange(nullptr);
  for (const Entry* entry : std::exchange(entries_, {})) {
    device->abilities().host_import.release(device->handle(), entry->span.memory);
  }
}

}  // namespace halyard::detail
