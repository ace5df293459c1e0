// Device memory, and the host's access to it.
#pragma once

#include <cstddef>

#include "halyard/status.hpp"

namespace halyard {

namespace detail {
class BufferState;
class MappingState;
}  // namespace detail

// As a length: everything from the offset on.
inline constexpr uint64_t whole = UINT64_MAX;

enum class Memory : uint32_t {
  device,    // the fastest for kernels; on some devices the host cannot map it
  mappable,  // the host can always map it
};

enum class MapAccess : uint32_t { read = 1, write = 2, read_write = 3 };

// The host's view of a buffer. It keeps the bytes alive, whatever happens to the buffer or device.
// Device writes that were waited for are visible when it is made, and host writes reach the device
// when the last copy is dropped. To keep one across device work, call flush and invalidate.
class HALYARD_API Mapping : public detail::Handle<detail::MappingState> {
 public:
  std::span<std::byte> bytes() const;
  template <class T>
  std::span<T> as() const {
    return {reinterpret_cast<T*>(bytes().data()), bytes().size() / sizeof(T)};
  }
  Status flush() const;       // after the host wrote
  Status invalidate() const;  // before the host reads what the device wrote
};

class Device;
struct Range;

// Bytes on one device, not cleared at first. Submitted work keeps its buffers alive.
class HALYARD_API Buffer : public detail::Handle<detail::BufferState> {
 public:
  // A buffer does not keep its device open. Once the device's own handles have gone, this gives a
  // handle of the closed device.
  Device device() const;
  uint64_t size() const;
  // Whether it was made by Device::import_constant_memory, so that nothing may write to it.
  bool is_constant() const;
  // The address of the application's own memory that it was imported from, or null.
  const void* imported_address() const;
  bool mappable() const;
  // Mappable, and cached by the host. Through any other mapping, such as that of a GPU's own
  // memory, write in order and do not read: `read` is far quicker.
  bool fast_to_read() const;
  Range range(uint64_t offset, uint64_t length = whole) const;
  // For traces, captures and hang reports.
  void set_name(std::string_view name) const;

  // These act at once, so first wait for any work that uses the bytes. read and write block, and
  // go through bounded staging memory where the host cannot map the buffer.
  Result<Mapping> map(MapAccess access = MapAccess::read_write, uint64_t offset = 0,
                      uint64_t length = whole) const;
  Status write(std::span<const std::byte> source, uint64_t offset = 0) const;
  Status read(std::span<std::byte> target, uint64_t offset = 0) const;
  // Writes only the bytes of `after` that differ from `before`, which has the same length. Work
  // may be using all other bytes meanwhile, even those next to them. It blocks as write does.
  Status write_changes(std::span<const std::byte> before, std::span<const std::byte> after,
                       uint64_t offset = 0) const;
};

// Part of a buffer or, in a command buffer, of a slot of the binding table given at submission.
struct Range {
  static constexpr uint32_t no_slot = UINT32_MAX;

  Range() = default;
  Range(Buffer buffer, uint64_t offset = 0, uint64_t length = whole)
      : buffer(std::move(buffer)), offset(offset), length(length) {}

  // The offset adds to that of the table's entry. Transfers need an explicit length.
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
