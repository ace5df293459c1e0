#include "memory/storage.hpp"

#include "device/device_state.hpp"
#include "support/thread_spares.hpp"
#include "threads/callback_pool.hpp"
#include "threads/cascade.hpp"

namespace halyard::detail {

Storage::Storage(DeviceState& device, Pool& pool, Pool::Piece piece)
    : device_(device.shared_from_this()),
      pool_(&pool),
      piece_(piece),
      span_(subspan({piece.block->memory.handle, piece.block->memory.host, 0, 0}, piece.offset,
                    piece.length)) {}

Storage::Storage(DeviceState& device, std::span<std::byte> bytes, std::shared_ptr<void> owner)
    : device_(device.shared_from_this()),
      span_{nullptr, bytes.data(), 0, bytes.size()},
      owner_(std::move(owner)) {}

Storage::Storage(DeviceState& device, hy_memory memory, uint64_t length,
                 std::shared_ptr<void> owner)
    : device_(device.shared_from_this()),
      span_{memory.handle, memory.host, 0, length},
      owner_(std::move(owner)),
      from_interop_(true) {}

Storage::~Storage() {
  if (device_->inherited()) {
    return;
  }
  {
    const Cascade cascade;
    for (Import& import : imports_) {
      import.table->release(std::move(import.entry));
    }
    if (pool_) {
      pool_->give_back(piece_);
    } else if (from_interop_) {
      device_->abilities().interop.release_memory(device_->handle(), {span_.memory, span_.host},
                                                  span_.length);
    }
  }
  release_owner(std::move(owner_));
}

Result<std::shared_ptr<Storage>> Storage::allocate(DeviceState& device, Pool& pool, uint32_t heap,
                                                   uint64_t size) {
  HALYARD_ASSIGN(const Pool::Piece piece, pool.take(heap, size));
  return of_piece(device, pool, piece);
}

Result<std::shared_ptr<Storage>> Storage::of_piece(DeviceState& device, Pool& pool,
                                                   Pool::Piece piece) try {
  return make_shared_from_spares<Storage>(device, pool, piece);
} catch (const std::bad_alloc&) {
  const Cascade cascade;
  pool.give_back(piece);
  return Status::out_of_host_memory();
}

Result<hy_span> Storage::import_into(DeviceState& device) {
  const Cascade cascade;
  const std::lock_guard lock(imports_mutex_);
  if (const auto known = std::ranges::find(imports_, device.imports(), &Import::table);
      known != imports_.end()) {
    return known->entry->span;
  }
  for (Import& import : imports_) {
    if (import.table->closed()) {
      std::exchange(import.table, nullptr)->release(std::move(import.entry));
    }
  }
  std::erase_if(imports_, [](const Import& import) { return !import.table; });
  imports_.reserve(imports_.size() + 1);
  HALYARD_ASSIGN(auto entry, device.imports()->add({host(), length()}));
  return imports_.emplace_back(Import{device.imports(), std::move(entry)}).entry->span;
}

Status Storage::flush(uint64_t offset, uint64_t length) const {
  return synchronise(device_->abilities().non_coherent.flush, offset, length);
}

Status Storage::invalidate(uint64_t offset, uint64_t length) const {
  return synchronise(device_->abilities().non_coherent.invalidate, offset, length);
}

Status Storage::synchronise(hy_status (*action)(hy_device*, hy_span), uint64_t offset,
                            uint64_t length) const {
  if (!piece_.block || length == 0) {
    return {};
  }
  const hy_heap_info& heap = device_->description().heaps[piece_.block->heap];
  if (!(heap.flags & HY_HEAP_NON_COHERENT)) {
    return {};
  }
  HALYARD_TRY(device_->check_process());
  const uint64_t first = offset / heap.atom * heap.atom;
  return adopt(action(device_->handle(),
                      subspan(span_, first, round_up(offset + length, heap.atom) - first)));
}

}  // namespace halyard::detail
