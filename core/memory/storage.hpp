// The bytes behind a buffer. Work in flight and mappings share it, so it is not reused under them.
#pragma once

#include "memory/imports.hpp"
#include "memory/pool.hpp"

namespace halyard::detail {

inline hy_span subspan(hy_span span, uint64_t offset, uint64_t length) {
  return {span.memory, span.host ? static_cast<char*>(span.host) + offset : nullptr,
          span.offset + offset, length};
}

class Storage {
 public:
  Storage(DeviceState& device, Pool& pool, Pool::Piece piece);
  // The application's memory, which every device, its own included, has to import.
  Storage(DeviceState& device, std::span<std::byte> bytes, std::shared_ptr<void> owner);
  // A block from the driver's interop extension.
  Storage(DeviceState& device, hy_memory memory, uint64_t length, std::shared_ptr<void> owner);
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;
  ~Storage();

  static Result<std::shared_ptr<Storage>> allocate(DeviceState& device, Pool& pool, uint32_t heap,
                                                   uint64_t size);
  // It owns the piece, even after a failure.
  static Result<std::shared_ptr<Storage>> of_piece(DeviceState& device, Pool& pool,
                                                   Pool::Piece piece);

  uint64_t length() const { return span_.length; }
  std::byte* host() const { return static_cast<std::byte*>(span_.host); }
  bool is_pooled() const { return piece_.block != nullptr; }
  bool can_serve(uint32_t heap, uint64_t size) const {
    return piece_.block && piece_.block->heap == heap && size <= length() && mappings == 0;
  }

  // How the device addresses all of it, importing it the first time if it is not the device's own.
  Result<hy_span> span_on(DeviceState& device) {
    if (&device == device_.get() && (piece_.block || from_interop_)) {
      return span_;
    }
    return import_into(device);
  }

  Status flush(uint64_t offset, uint64_t length) const;
  Status invalidate(uint64_t offset, uint64_t length) const;

  std::atomic<uint32_t> mappings = 0;

 private:
  struct Import {
    std::shared_ptr<Imports> table;
    std::unique_ptr<Imports::Entry> entry;
  };

  Result<hy_span> import_into(DeviceState& device);
  Status synchronise(hy_status (*action)(hy_device*, hy_span), uint64_t offset,
                     uint64_t length) const;

  std::shared_ptr<DeviceState> device_;
  Pool* pool_ = nullptr;
  Pool::Piece piece_;
  hy_span span_;
  std::shared_ptr<void> owner_;
  bool from_interop_ = false;
  Mutex imports_mutex_;
  std::vector<Import> imports_;
};

}  // namespace halyard::detail
