#include "memory/imports.hpp"

#include "memory/pool.hpp"
#include "threads/cascade.hpp"

namespace halyard::detail {

Result<std::unique_ptr<Imports::Entry>> Imports::add(std::span<std::byte> bytes) {
  Lock lock(mutex_);
  if (closed_) {
    return Status(Code::failed_precondition, "the device is closed");
  }
  ++driver_calls_;
  lock.unlock();
  auto entry = catch_bad_alloc([&] { return import_into_driver(bytes); });
  lock.lock();
  if (entry.ok()) {
    entries_.push_back(**entry);
  }
  end_driver_call();
  return entry;
}

Result<std::unique_ptr<Imports::Entry>> Imports::import_into_driver(
    std::span<std::byte> bytes) const {
  // Rounding outward is safe within the pages that the bytes lie on, and no further.
  const uint64_t alignment = backend_.abilities().host_import.alignment;
  const uint64_t lead = reinterpret_cast<uintptr_t>(bytes.data()) % alignment;
  const uint64_t rounded = round_up(lead + bytes.size(), alignment);
  if (alignment > page_size() && rounded != bytes.size()) {
    return error(Code::unsupported, "{} can import only memory that is aligned to {} bytes",
                 backend_.uri(), alignment);
  }
  if (const uint32_t rule = backend_.description().limits.binding_alignment; lead % rule != 0) {
    return error(Code::invalid_argument,
                 "{} cannot import memory at an address that is not aligned to {} bytes",
                 backend_.uri(), rule);
  }
  HALYARD_TRY(backend_.check_not_aborted());
  auto entry = std::make_unique<Entry>(Entry{{}, {nullptr, bytes.data(), lead, bytes.size()}});
  const Status imported = adopt(backend_.call(backend_.abilities().host_import.import_memory,
                                              bytes.data() - lead, rounded, &entry->span.memory));
  if (!imported.ok()) {
    return imported.with_context(fmt::format("importing memory into {}", backend_.uri()));
  }
  return entry;
}

void Imports::release(std::unique_ptr<Entry> entry) {
  Lock lock(mutex_);
  if (entry->linked()) {
    release_in_driver(*entry, lock);
  } else {
    driver_call_ended_.wait_until(lock, {}, [&] { return being_closed_ != entry.get(); });
  }
}

void Imports::close() {
  const Cascade cascade;
  Lock lock(mutex_);
  closed_ = true;
  while (driver_calls_ > 0 || !entries_.empty()) {
    if (entries_.empty()) {
      driver_call_ended_.wait_until(lock, {}, [this] { return driver_calls_ == 0; });
    } else {
      being_closed_ = &entries_.front();
      release_in_driver(entries_.front(), lock);
      being_closed_ = nullptr;
    }
  }
}

void Imports::release_in_driver(Entry& entry, Lock& lock) {
  entry.unlink();
  void* const handle = entry.span.memory;
  ++driver_calls_;
  lock.unlock();
  backend_.call(backend_.abilities().host_import.release, handle);
  lock.lock();
  end_driver_call();
}

void Imports::end_driver_call() {
  --driver_calls_;
  driver_call_ended_.notify_all();
}

}  // namespace halyard::detail
