#include "memory/buffer.hpp"

#include "device/device_state.hpp"
#include "plugins/layers.hpp"
#include "support/thread_spares.hpp"

namespace halyard {
namespace detail {

BufferState::BufferState(DeviceState& device, uint64_t size, uint32_t heap_flags,
                         std::shared_ptr<Storage> storage, BufferOrigin origin)
    : device_(device.shared_from_this()),
      size_(size),
      origin_(origin),
      heap_flags_(heap_flags),
      storage_(std::move(storage)) {}

bool BufferState::safe_to_write(uint64_t offset, uint64_t length) const {
  if (!(heap_flags_ & HY_HEAP_NON_COHERENT)) {
    return mappable();
  }
  const uint64_t atom =
      std::ranges::max(device_->description().heaps, {}, &hy_heap_info::atom).atom;
  return mappable() && offset % atom == 0 && (length % atom == 0 || offset + length == size_);
}

bool BufferState::usable_on(const DeviceState& device) const {
  // Uncached memory is a window on a GPU's own. A CPU crawls through it, and a GPU cannot pin it.
  return &device == device_.get() || (fast_to_read() && !(heap_flags_ & HY_HEAP_NON_COHERENT) &&
                                      device.abilities().host_import.import_memory);
}

Result<uint64_t> BufferState::check_range(uint64_t offset, uint64_t length) const {
  if (offset > size_) {
    return error(Code::out_of_range, "the offset {} is outside a buffer of {} bytes", offset,
                 size_);
  }
  if (length != whole && length > size_ - offset) {
    return error(Code::out_of_range, "{} bytes at offset {} reach outside a buffer of {} bytes",
                 length, offset, size_);
  }
  return length == whole ? size_ - offset : length;
}

bool BufferState::has_storage() {
  const std::lock_guard lock(mutex_);
  return storage_ != nullptr;
}

uint64_t BufferState::storage_length() {
  const std::lock_guard lock(mutex_);
  return storage_ ? storage_->length() : 0;
}

Result<std::shared_ptr<Storage>> BufferState::storage() {
  const std::lock_guard lock(mutex_);
  if (!storage_) {
    return why_unbound();
  }
  return storage_;
}

Result<std::shared_ptr<Storage>> BufferState::storage_for_commands() {
  const std::lock_guard lock(mutex_);
  if (!storage_) {
    return why_unbound();
  }
  return rewriting_.load(std::memory_order_acquire) == 0 ? storage_ : nullptr;
}

std::shared_ptr<Storage> BufferState::begin_rewrite(Deadline deadline) {
  for (bool begun = false; !begun;) {
    wait_for_rewrite();
    const std::lock_guard lock(mutex_);
    begun = rewriting_.exchange(1) == 0;
  }
  Roster& roster = device_->roster();
  do {
    const uint64_t ended = roster.ended_count();
    if (const std::lock_guard lock(mutex_); storage_.use_count() == 1) {
      return storage_;
    }
    roster.wait_for_ended_count(ended + 1, deadline);
  } while (!has_passed(deadline));
  end_rewrite();
  return nullptr;
}

void BufferState::end_rewrite() {
  rewriting_ = 0;
  futex_wake(&rewriting_);
}

void BufferState::wait_for_rewrite() const {
  while (rewriting_ != 0) {
    const SleepingTask sleeping;
    futex_wait(rewriting_, 1);
  }
}

Result<std::shared_ptr<Storage>> BufferState::storage_for_mapping() {
  const std::lock_guard lock(mutex_);
  if (!storage_) {
    return why_unbound();
  }
  ++storage_->mappings;
  return storage_;
}

void BufferState::bind(std::shared_ptr<Storage> storage) {
  const std::lock_guard lock(mutex_);
  storage_ = std::move(storage);
}

void BufferState::bind_failed(const Status& cause) {
  const std::lock_guard lock(mutex_);
  allocation_failure_ = cause;
}

Result<std::shared_ptr<Storage>> BufferState::unbind() {
  const std::lock_guard lock(mutex_);
  if (!storage_) {
    return why_unbound();
  }
  freed_ = true;
  return std::move(storage_);
}

Status BufferState::why_unbound() const {
  if (freed_) {
    return {Code::failed_precondition, "the buffer has been freed"};
  }
  if (!allocation_failure_.ok()) {
    return allocation_failure_.with_context("the buffer's allocation failed");
  }
  return {Code::failed_precondition,
          "the buffer is not allocated yet: wait for the signal of its allocation"};
}

Buffer make_buffer(DeviceState& device, uint64_t size, uint32_t heap_flags,
                   std::shared_ptr<Storage> storage, BufferOrigin origin) {
  auto buffer =
      make_shared_from_spares<BufferState>(device, size, heap_flags, std::move(storage), origin);
  if (layers::active()) {
    layers::made(*buffer);
  }
  return Access::wrap<Buffer>(std::move(buffer));
}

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

Result<Mapping> map_for_core(const Buffer& handle, MapAccess access, uint64_t offset,
                             uint64_t length) {
  BufferState& buffer = *Access::state(handle);
  HALYARD_TRY(buffer.device().check_process());
  if (!buffer.mappable()) {
    return error(
        Code::unsupported,
        "the host cannot map this buffer of {}: use read and write, or allocate Memory::mappable",
        buffer.device().uri());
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
  HALYARD_TRY(mapping->open());
  return Access::wrap<Mapping>(std::move(mapping));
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

Device Buffer::device() const {
  return *this ? Access::state(*this)->device().public_handle() : Device();
}

bool Buffer::is_constant() const { return *this && Access::state(*this)->is_constant(); }

const void* Buffer::imported_address() const {
  return *this ? Access::state(*this)->origin().host : nullptr;
}

uint64_t Buffer::size() const { return *this ? Access::state(*this)->size() : 0; }

bool Buffer::mappable() const { return *this && Access::state(*this)->mappable(); }

bool Buffer::fast_to_read() const { return *this && Access::state(*this)->fast_to_read(); }

Range Buffer::range(uint64_t offset, uint64_t length) const { return {*this, offset, length}; }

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
