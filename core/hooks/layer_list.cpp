#include "hooks/layer_list.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "base/process.hpp"
#include "hooks/layers.hpp"
#include "support/error.hpp"

namespace halyard::detail {
namespace {

std::atomic<uint32_t> layers_numbered = 0;

// Updates the values that threads read without taking the lock.
void publish_layers(LayerList& list) {
  layers::attached_count = list.in_order.size();
  uint32_t finest = HY_TIMING_NONE;
  for (const NumberedLayer* layer : list.in_order) {
    finest = std::max(finest, layer->table.timed ? layer->table.timing : 0);
  }
  list.timing = finest;
}

}  // namespace

void LayerListMutex::lock() {
  const std::lock_guard writing(writer_mutex_);
  HeldLocks::add(LockRank::layer_list);
  writer_waits_ = true;
  mutex_.lock();
  writer_waits_ = false;
}

void LayerListMutex::unlock() {
  HeldLocks::remove(LockRank::layer_list);
  mutex_.unlock();
}

void LayerListMutex::lock_shared() {
  if (writer_waits_.load(std::memory_order_relaxed)) {
    const std::lock_guard after_the_writer(writer_mutex_);
  }
  HeldLocks::add(LockRank::layer_list);
  mutex_.lock_shared();
}

void LayerListMutex::unlock_shared() {
  HeldLocks::remove(LockRank::layer_list);
  mutex_.unlock_shared();
}

AttachedLayer::AttachedLayer(const hy_layer& table) {
  auto& list = per_process<LayerList>();
  const std::lock_guard lock(list.mutex);
  layer_ = {table, ++layers_numbered};
  list.in_order.push_back(&layer_);
  publish_layers(list);
}

AttachedLayer::~AttachedLayer() { log_if_unfinished(detach()); }

// A forked child has its own list, so detaching there does nothing to the parent's layers.
Status AttachedLayer::detach() const {
  auto& list = per_process<LayerList>();
  std::unique_lock lock(list.mutex);
  const bool was_attached = std::erase(list.in_order, &layer_) > 0;
  publish_layers(list);
  lock.unlock();
  const hy_layer& table = layer_.table;
  return was_attached && table.detached ? adopt(table.detached(table.self)) : Status();
}

void AttachedLayer::log_if_unfinished(const Status& outcome) {
  log_failure(LogLevel::error, outcome, "a layer ended with an error");
}

}  // namespace halyard::detail
