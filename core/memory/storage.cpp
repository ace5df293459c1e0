#include "memory/storage.hpp"

#include "support/thread_spares.hpp"
#include "threads/callback_pool.hpp"
#include "threads/cascade.hpp"

namespace halyard::detail {

Storage::Storage(Pool& pool, Pool::Piece piece)
    : backend_(pool.backend().share(pool.backend())),
      pool_(&pool),
      piece_(piece),
      span_(subspan({piece.block->memory.handle, piece.block->memory.host, 0, 0}, piece.offset,
                    piece.length)) {
  if (backend_->description().heaps[piece.block->heap].flags & HY_HEAP_DMA) {
    shadow_ = std::exchange(span_.host, nullptr);
  }
}

Storage::Storage(Backend& backend, std::span<std::byte> bytes, std::shared_ptr<void> owner)
    : backend_(backend.share(backend)),
      span_{nullptr, bytes.data(), 0, bytes.size()},
      owner_(std::move(owner)) {}

Storage::Storage(Backend& backend, hy_memory memory, uint64_t length, std::shared_ptr<void> owner)
    : backend_(backend.share(backend)),
      span_{memory.handle, memory.host, 0, length},
      owner_(std::move(owner)),
      from_interop_(true) {}

Storage::~Storage() {
  if (backend_->inherited()) {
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
      backend_->call(backend_->abilities().interop.release_memory, {span_.memory, span_.host},
                     span_.length);
    }
  }
  release_owner(std::move(owner_));
}

Result<std::shared_ptr<Storage>> Storage::allocate_staging(DeviceMemory& memory, uint64_t size) {
  const uint32_t heap = memory.backend().description().mappable_heap;
  HALYARD_ASSIGN(const Pool::Piece piece, memory.staging_pool().take(heap, size));
  return of_piece(memory.staging_pool(), piece);
}

Result<std::shared_ptr<Storage>> Storage::of_piece(Pool& pool, Pool::Piece piece) try {
  return make_shared_from_spares<Storage>(pool, piece);
} catch (const std::bad_alloc&) {
  const Cascade cascade;
  pool.give_back(piece);
  return Status::out_of_host_memory();
}

// Threads that race may each import the bytes. The first to finish keeps its import.
Result<hy_span> Storage::import_into(const std::shared_ptr<Imports>& table) {
  std::unique_lock lock(imports_mutex_);
  if (const std::optional<hy_span> known = find_import(*table)) {
    return *known;
  }
  was_imported_ = true;
  lock.unlock();

  const Cascade cascade;
  std::list<Import> unwanted(1);  // allocated first, so that nothing fails after the import
  auto entry = table->add({host(), length()});
  const Status refusal = entry.status();
  if (entry.ok()) {
    unwanted.front() = {table, *std::move(entry)};
  } else {
    unwanted.clear();
  }

  lock.lock();
  if (!find_import(*table)) {
    imports_.splice(imports_.end(), unwanted);
  }
  const std::optional<hy_span> span = find_import(*table);
  for (auto next = imports_.begin(); next != imports_.end();) {
    if (const auto import = next++; import->table->closed()) {
      unwanted.splice(unwanted.end(), imports_, import);
    }
  }
  lock.unlock();

  for (Import& import : unwanted) {
    import.table->release(std::move(import.entry));
  }
  return span ? Result<hy_span>(*span) : refusal;
}

std::optional<hy_span> Storage::find_import(const Imports& table) const {
  for (const Import& import : imports_) {
    if (import.table.get() == &table) {
      return import.entry->span;
    }
  }
  return std::nullopt;
}

Status Storage::flush(uint64_t offset, uint64_t length) const {
  return shadow_ ? write_by_dma(offset, {host() + offset, length})
                 : synchronise(backend_->abilities().non_coherent.flush, offset, length);
}

Status Storage::invalidate(uint64_t offset, uint64_t length) const {
  return shadow_ ? read_by_dma(offset, {host() + offset, length})
                 : synchronise(backend_->abilities().non_coherent.invalidate, offset, length);
}

template <class Data>
Status Storage::run_dma(hy_status (*transfer)(hy_device*, hy_span, Data), uint64_t offset,
                        uint64_t length, std::type_identity_t<Data> data) const {
  if (length == 0) {
    return {};
  }
  HALYARD_TRY(backend_->check_process());
  HALYARD_TRY(backend_->failure());
  // A driver may lose the device from any function. The consequences then wait until it returns.
  const Cascade cascade;
  return adopt(backend_->call(transfer, subspan(span_, offset, length), data));
}

Status Storage::write_by_dma(uint64_t offset, std::span<const std::byte> bytes) const {
  return run_dma(backend_->abilities().dma.write, offset, bytes.size(), bytes.data());
}

Status Storage::read_by_dma(uint64_t offset, std::span<std::byte> bytes) const {
  return run_dma(backend_->abilities().dma.read, offset, bytes.size(), bytes.data());
}

Status Storage::synchronise(hy_status (*action)(hy_device*, hy_span), uint64_t offset,
                            uint64_t length) const {
  if (!piece_.block || length == 0) {
    return {};
  }
  const hy_heap_info& heap = backend_->description().heaps[piece_.block->heap];
  if (!(heap.flags & HY_HEAP_NON_COHERENT)) {
    return {};
  }
  HALYARD_TRY(backend_->check_process());
  HALYARD_TRY(backend_->check_not_aborted());
  const uint64_t first = offset / heap.atom * heap.atom;
  return adopt(
      backend_->call(action, subspan(span_, first, round_up(offset + length, heap.atom) - first)));
}

}  // namespace halyard::detail
