// All of one device's memory.
#pragma once

#include "memory/imports.hpp"
#include "memory/pool.hpp"
#include "memory/staging_budget.hpp"

namespace halyard::detail {

class DeviceMemory {
 public:
  // `limit` bounds the bytes of the pool for buffers.
  DeviceMemory(Backend& backend, uint64_t limit);

  Backend& backend() const { return backend_; }
  // The pool for the application's buffers. Only the Allocator takes from it or trims it.
  Pool& pool() { return pool_; }
  // The pool for the core's own transfers. It is outside the limit, so that a full device can still
  // be read.
  Pool& staging_pool() { return staging_pool_; }
  StagingBudget& staging_budget() { return staging_budget_; }
  const std::shared_ptr<Imports>& imports() const { return imports_; }

  MemoryStatistics statistics() const;
  // Call this once the device has finished its work for good. Buffers that remain stay valid.
  void close();

 private:
  Backend& backend_;
  Pool pool_;
  Pool staging_pool_;
  StagingBudget staging_budget_;
  const std::shared_ptr<Imports> imports_ = std::make_shared<Imports>(backend_);
};

}  // namespace halyard::detail
