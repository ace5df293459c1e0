#include "memory/buffer.hpp"

#include <algorithm>

#include "async/task_pool.hpp"
#include "hooks/layers.hpp"
#include "memory/layer_events.hpp"
#include "support/thread_spares.hpp"

namespace halyard {
namespace detail {

BufferState::BufferState(Backend& backend, uint64_t size, uint32_t heap_flags,
                         std::shared_ptr<Storage> storage, BufferOrigin origin)
    : backend_(backend.share(backend)),
      size_(size),
      origin_(origin),
      heap_flags_(heap_flags),
      storage_(std::move(storage)) {}

bool BufferState::safe_to_write(uint64_t offset, uint64_t length) const {
  if (!(heap_flags_ & HY_HEAP_NON_COHERENT)) {
    return mappable();
  }
  const uint64_t atom =
      std::ranges::max(backend_->description().heaps, {}, &hy_heap_info::atom).atom;
  return mappable() && offset % atom == 0 && (length % atom == 0 || offset + length == size_);
}

bool BufferState::usable_on(const Backend& backend) const {
  // Uncached memory is a window on a GPU's own. A CPU crawls through it, and a GPU cannot pin it.
  return &backend == backend_.get() || (fast_to_read() && !(heap_flags_ & HY_HEAP_NON_COHERENT) &&
                                        backend.abilities().host_import.import_memory);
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

void BufferState::begin_rewrite() {
  for (bool begun = false; !begun;) {
    wait_for_rewrite();
    const std::lock_guard lock(mutex_);
    begun = rewriting_.exchange(1) == 0;
  }
}

std::shared_ptr<Storage> BufferState::storage_if_unused() {
  const std::lock_guard lock(mutex_);
  return storage_.use_count() == 1 ? storage_ : nullptr;
}

void BufferState::end_rewrite() {
  HALYARD_ASSERT(rewriting_ != 0, "a rewrite ends once, after it has begun");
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
  HALYARD_ASSERT(!storage_ && !freed_, "a buffer gets its storage once");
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

Buffer make_buffer(Backend& backend, uint64_t size, uint32_t heap_flags,
                   std::shared_ptr<Storage> storage, BufferOrigin origin) {
  auto buffer =
      make_shared_from_spares<BufferState>(backend, size, heap_flags, std::move(storage), origin);
  if (layers::active()) {
    layers::made(*buffer);
  }
  return Access::wrap<Buffer>(std::move(buffer));
}

Result<Buffer> allocate_staging_buffer(DeviceMemory& memory, uint64_t length) {
  const Description& description = memory.backend().description();
  HALYARD_ASSIGN(auto storage, Storage::allocate_staging(memory, length));
  return make_buffer(memory.backend(), length, description.heaps[description.mappable_heap].flags,
                     std::move(storage), {HY_OBJECT_BY_CORE});
}

}  // namespace detail

using detail::Access;

void Buffer::set_name(std::string_view name) const {
  if (*this) {
    Access::state(*this)->identity().set_name(name);
  }
}

bool Buffer::is_constant() const { return *this && Access::state(*this)->is_constant(); }

const void* Buffer::imported_address() const {
  return *this ? Access::state(*this)->origin().host : nullptr;
}

uint64_t Buffer::size() const { return *this ? Access::state(*this)->size() : 0; }

bool Buffer::mappable() const { return *this && Access::state(*this)->mappable(); }

bool Buffer::fast_to_read() const { return *this && Access::state(*this)->fast_to_read(); }

Range Buffer::range(uint64_t offset, uint64_t length) const { return {*this, offset, length}; }

}  // namespace halyard
