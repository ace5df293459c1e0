// The host memory that one device has imported.
#pragma once

#include "backend/backend.hpp"
#include "base/chain.hpp"
#include "base/event_count.hpp"
#include "base/mutex.hpp"

namespace halyard::detail {

// Storage shares ownership of this table and not of the device, so that a long-lived buffer does
// not keep every device that ever used it in memory. Call these functions with no lock held.
class Imports {
 public:
  // One imported range. It is linked into the table until the driver is told to release it.
  struct Entry : Link<Entry> {
    hy_span span;
  };

  explicit Imports(const Backend& backend) : backend_(backend) {}

  Result<std::unique_ptr<Entry>> add(std::span<std::byte> bytes);
  // When this returns, the driver no longer uses the memory.
  void release(std::unique_ptr<Entry> entry);
  // Releases every import, once the device has finished its work. After this, the table no longer
  // uses the backend.
  void close();
  bool closed() const { return closed_; }

 private:
  using Lock = std::unique_lock<Mutex>;

  Result<std::unique_ptr<Entry>> import_into_driver(std::span<std::byte> bytes) const;
  void release_in_driver(Entry& entry, Lock& lock);
  void end_driver_call();

  const Backend& backend_;
  Mutex mutex_{LockRank::import_table};
  Chain<Entry> entries_;
  std::atomic<bool> closed_ = false;  // changes under the lock
  uint32_t driver_calls_ = 0;         // those in progress, which `close` waits for
  const Entry* being_closed_ = nullptr;
  EventCount driver_call_ended_;
};

}  // namespace halyard::detail
