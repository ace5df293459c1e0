// Device memory, and the host's access to it.
#pragma once

#include <cstddef>

#include "halyard/status.hpp"

namespace halyard {

namespace detail {
class BufferState;
class MappingState;
}  // namespace detail

// A length that means everything from the offset to the end.
inline constexpr uint64_t whole = UINT64_MAX;

// The kind of memory that an allocation asks for.
enum class Memory : uint32_t {
  device,    // the fastest for kernels; on some devices the host cannot map it
  mappable,  // the host can always map it
};

enum class MapAccess : uint32_t { read = 1, write = 2, read_write = 3 };

// The host's view of a range of a buffer. A mapping keeps the bytes alive, even if the buffer is
// freed or the device closes.
//
// A new mapping shows the writes of all device work that the host has waited for. The host's writes
// reach the device when the last copy of the mapping is dropped. To keep a mapping while the device
// uses the bytes, call flush and invalidate.
class HALYARD_API Mapping : public detail::Handle<detail::MappingState> {
 public:
  // The bytes stay valid as long as any copy of the mapping exists.
  std::span<std::byte> bytes() const;
  template <class T>
  std::span<T> as() const {
    return {reinterpret_cast<T*>(bytes().data()), bytes().size() / sizeof(T)};
  }
  // Makes the host's writes visible to the device. Call it before the work that reads them.
  Status flush() const;
  // Makes the device's writes visible to the host. Call it after waiting for the work.
  Status invalidate() const;
};

class Device;
struct Range;

// A block of bytes on one device. A new buffer is not cleared. Submitted work keeps its buffers
// alive, so the application may drop its handles at any time.
class HALYARD_API Buffer : public detail::Handle<detail::BufferState> {
 public:
  // A buffer does not keep its device open. Once the device's other handles have been dropped, this
  // returns a handle of the closed device.
  Device device() const;
  uint64_t size() const;
  // Whether the buffer came from Device::import_constant_memory, so that nothing may write to it.
  bool is_constant() const;
  // Returns the address of the application's memory that the buffer was imported from, or null.
  const void* imported_address() const;
  // Whether the host can map the buffer.
  bool mappable() const;
  // Whether the buffer is mappable, and cached by the host. Through any other mapping, such as one
  // of a GPU's own memory, write sequentially and do not read: `read` is far quicker.
  bool fast_to_read() const;
  // The bounds are checked when the range is used, and not here.
  Range range(uint64_t offset, uint64_t length = whole) const;
  // Names the buffer in traces, captures and hang reports.
  void set_name(std::string_view name) const;

  // These three act immediately and are not ordered with queued work, so first wait for any work
  // that uses the bytes. `read` and `write` block, and copy through a bounded amount of staging
  // memory if the host cannot map the buffer.
  //
  // `map` returns Code::unsupported unless the buffer is mappable. A range outside the buffer is
  // Code::out_of_range. A write to a constant buffer is Code::failed_precondition, as is any access
  // to a buffer that has been freed or is not allocated yet.
  Result<Mapping> map(MapAccess access = MapAccess::read_write, uint64_t offset = 0,
                      uint64_t length = whole) const;
  Status write(std::span<const std::byte> source, uint64_t offset = 0) const;
  Status read(std::span<std::byte> target, uint64_t offset = 0) const;
  // Writes only those bytes of `after` that differ from `before`, which must have the same length.
  // Device work may use all other bytes meanwhile, even adjacent ones. The call blocks, as `write`
  // does.
  Status write_changes(std::span<const std::byte> before, std::span<const std::byte> after,
                       uint64_t offset = 0) const;
};

// A part of a buffer, in bytes. In a command buffer, a range may instead name a slot of the binding
// table that is given to Queue::execute. A range keeps its buffer alive.
struct Range {
  static constexpr uint32_t no_slot = UINT32_MAX;

  Range() = default;
  Range(Buffer buffer, uint64_t offset = 0, uint64_t length = whole)
      : buffer(std::move(buffer)), offset(offset), length(length) {}

  // Returns a range of a slot. `offset` is added to the offset of the binding table's entry. A
  // transfer needs an explicit length.
  static Range of_slot(uint32_t slot, uint64_t offset = 0, uint64_t length = whole) {
    Range range({}, offset, length);
    range.slot = slot;
    return range;
  }

  Buffer buffer;
  uint64_t offset = 0;
  uint64_t length = whole;
  uint32_t slot = no_slot;
};

}  // namespace halyard
