#include "memory/mapping.hpp"

#include "base/log.hpp"
#include "hooks/layers.hpp"
#include "memory/layer_events.hpp"

namespace halyard {
namespace detail {

class MappingState {
 public:
  // The storage has counted this mapping already.
  MappingState(std::shared_ptr<Storage> storage, uint64_t offset, uint64_t length, MapAccess access)
      : storage_(std::move(storage)),
        offset_(offset),
        length_(length),
        access_(static_cast<uint32_t>(access)) {}
  MappingState(const MappingState&) = delete;
  MappingState& operator=(const MappingState&) = delete;

  ~MappingState() {
    if (open_ && !process_.inherited()) {
      report(HY_HOST_UNMAP);
      if (const Status flushed = write_back(); !flushed.ok()) {
        log_failure(LogLevel::error, flushed, "writes through a mapping were lost");
      }
    }
    --storage_->mappings;
  }

  Status open() {
    // Even for writing: a flush writes whole atoms back, stale neighbouring bytes included.
    HALYARD_TRY(invalidate());
    open_ = true;
    return {};
  }

  void show_to_layers(std::shared_ptr<BufferState> buffer) {
    shown_ = std::move(buffer);
    id_ = next_id();
    report(HY_HOST_MAP);
  }

  std::span<std::byte> bytes() const { return {storage_->host() + offset_, length_}; }

  Status invalidate() const {
    HALYARD_TRY(storage_->invalidate(offset_, length_));
    report(HY_HOST_INVALIDATE);
    return {};
  }

  Status flush() const {
    if (access_ & HY_ACCESS_WRITE) {
      report(HY_HOST_FLUSH);
    }
    return write_back();
  }

 private:
  Status write_back() const {
    return access_ & HY_ACCESS_WRITE ? storage_->flush(offset_, length_) : Status();
  }

  void report(uint32_t kind) const {
    if (shown_ && layers::active()) {
      layers::access(*shown_, {.kind = kind,
                               .range = {0, offset_, length_},
                               .bytes = bytes().data(),
                               .mapping = id_,
                               .access = access_});
    }
  }

  std::shared_ptr<Storage> storage_;
  std::shared_ptr<BufferState> shown_;  // null for the core's own
  uint64_t id_ = 0;
  uint64_t offset_;
  uint64_t length_;
  uint32_t access_;
  bool open_ = false;
  ProcessTag process_;
};

namespace {

// A mapping that is not open neither fetches its bytes, nor writes them back when it is dropped.
Result<Mapping> map_without_opening(const Buffer& handle, MapAccess access, uint64_t offset,
                                    uint64_t length) {
  BufferState& buffer = *Access::state(handle);
  HALYARD_TRY(buffer.backend().check_process());
  if (!buffer.mappable()) {
    return error(
        Code::unsupported,
        "the host cannot map this buffer of {}: use read and write, or allocate Memory::mappable",
        buffer.backend().uri());
  }
  HALYARD_ASSIGN(length, buffer.check_range(offset, length));
  HALYARD_ASSIGN(auto storage, buffer.storage_for_mapping());
  std::shared_ptr<MappingState> mapping;
  try {
    mapping = std::make_shared<MappingState>(storage, offset, length, access);
  } catch (const std::bad_alloc&) {
    --storage->mappings;
    return Status::out_of_host_memory();
  }
  return Access::wrap<Mapping>(std::move(mapping));
}

}  // namespace

Result<Mapping> map_for_core(const Buffer& handle, MapAccess access, uint64_t offset,
                             uint64_t length) {
  HALYARD_ASSIGN(Mapping mapping, map_without_opening(handle, access, offset, length));
  HALYARD_TRY(Access::state(mapping)->open());
  return mapping;
}

Result<Mapping> map_to_overwrite(const Buffer& handle, uint64_t offset, uint64_t length) {
  return map_without_opening(handle, MapAccess::write, offset, length);
}

}  // namespace detail

using detail::Access;

std::span<std::byte> Mapping::bytes() const {
  return *this ? Access::state(*this)->bytes() : std::span<std::byte>();
}

Status Mapping::flush() const try {
  return *this ? Access::state(*this)->flush() : detail::empty_handle("Mapping");
} catch (const std::bad_alloc&) {
  return Status::out_of_host_memory();
}

Status Mapping::invalidate() const try {
  return *this ? Access::state(*this)->invalidate() : detail::empty_handle("Mapping");
} catch (const std::bad_alloc&) {
  return Status::out_of_host_memory();
}

Result<Mapping> Buffer::map(MapAccess access, uint64_t offset, uint64_t length) const try {
  if (!*this) {
    return detail::empty_handle("Buffer");
  }
  if (access != MapAccess::read) {
    HALYARD_TRY(Access::state(*this)->check_host_write());
  }
  HALYARD_ASSIGN(Mapping mapping, detail::map_for_core(*this, access, offset, length));
  Access::state(mapping)->show_to_layers(Access::state(*this));
  return mapping;
} catch (const std::bad_alloc&) {
  return Status::out_of_host_memory();
}

}  // namespace halyard
