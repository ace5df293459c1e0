// Storage is the bytes behind a buffer. Work in flight and mappings share ownership of it, so the
// bytes are not reused while any of them remains. Its destructor may call a driver.
#pragma once

#include <list>

#include "memory/device_memory.hpp"

namespace halyard::detail {

inline hy_span subspan(hy_span span, uint64_t offset, uint64_t length) {
  return {span.memory, span.host ? static_cast<char*>(span.host) + offset : nullptr,
          span.offset + offset, length};
}

class Storage {
 public:
  Storage(Pool& pool, Pool::Piece piece);
  // The application's memory, which every device, its own included, has to import.
  Storage(Backend& backend, std::span<std::byte> bytes, std::shared_ptr<void> owner);
  // A block from the driver's interop extension.
  Storage(Backend& backend, hy_memory memory, uint64_t length, std::shared_ptr<void> owner);
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;
  ~Storage();

  // Mappable memory for the core's own use, outside the device's limit.
  static Result<std::shared_ptr<Storage>> allocate_staging(DeviceMemory& memory, uint64_t size);
  // This takes ownership of the piece, even if it fails.
  static Result<std::shared_ptr<Storage>> of_piece(Pool& pool, Pool::Piece piece);

  uint64_t length() const { return span_.length; }
  std::byte* host() const { return static_cast<std::byte*>(shadow_ ? shadow_ : span_.host); }
  bool is_pooled() const { return piece_.block != nullptr; }
  // Whether some device has tried to import the bytes, so that the destructor may call its driver.
  bool was_imported() const { return was_imported_; }
  bool can_serve(uint32_t heap, uint64_t size) const {
    return piece_.block && piece_.block->heap == heap && size <= length() && mappings == 0;
  }

  // Returns the span by which a device addresses the whole storage. The first call for a device
  // that did not allocate the bytes imports them, so hold no lock.
  Result<hy_span> span_on(const DeviceMemory& memory) {
    if (&memory.backend() == backend_.get() && (piece_.block || from_interop_)) {
      return span_;
    }
    return import_into(memory.imports());
  }

  Status flush(uint64_t offset, uint64_t length) const;
  Status invalidate(uint64_t offset, uint64_t length) const;
  // These two are for storage in a heap with HY_HEAP_DMA. They block, so hold no lock.
  Status write_by_dma(uint64_t offset, std::span<const std::byte> bytes) const;
  Status read_by_dma(uint64_t offset, std::span<std::byte> bytes) const;

  std::atomic<uint32_t> mappings = 0;

 private:
  struct Import {
    std::shared_ptr<Imports> table;
    std::unique_ptr<Imports::Entry> entry;
  };

  Result<hy_span> import_into(const std::shared_ptr<Imports>& table);
  std::optional<hy_span> find_import(const Imports& table) const;
  Status synchronise(hy_status (*action)(hy_device*, hy_span), uint64_t offset,
                     uint64_t length) const;
  template <class Data>
  Status run_dma(hy_status (*transfer)(hy_device*, hy_span, Data), uint64_t offset, uint64_t length,
                 std::type_identity_t<Data> data) const;

  std::shared_ptr<Backend> backend_;
  Pool* pool_ = nullptr;
  Pool::Piece piece_;
  hy_span span_;
  void* shadow_ = nullptr;  // the host's copy of memory that needs DMA, which drivers never see
  std::shared_ptr<void> owner_;
  bool from_interop_ = false;
  std::atomic<bool> was_imported_ = false;
  Mutex imports_mutex_{LockRank::storage_imports};
  std::list<Import> imports_;
};

}  // namespace halyard::detail
