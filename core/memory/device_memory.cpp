#include "memory/device_memory.hpp"

#include "threads/topology.hpp"

namespace halyard::detail {

DeviceMemory::DeviceMemory(Backend& backend, uint64_t limit)
    : backend_(backend),
      pool_(backend, limit, Pool::Purpose::buffers),
      staging_pool_(backend, UINT64_MAX, Pool::Purpose::staging) {
  if (topology().nodes().size() > 1) {
    staging_pool_.bind_to(topology().io_place(backend.description().io_node).memory_node);
  }
}

MemoryStatistics DeviceMemory::statistics() const {
  MemoryStatistics statistics = pool_.statistics();
  statistics.staging = staging_pool_.statistics().reserved;
  return statistics;
}

void DeviceMemory::close() {
  imports_->close();
  pool_.stop_caching();
  staging_pool_.stop_caching();
}

}  // namespace halyard::detail
