#include "plugins/layers.hpp"

#include <shared_mutex>

#include "base/log.hpp"
#include "base/sized.hpp"
#include "commands/recording.hpp"
#include "device/device_state.hpp"
#include "halyard/extend.hpp"
#include "plugins/host_services.hpp"

namespace halyard {
namespace detail {
namespace {

struct Layers {
  std::shared_mutex mutex;  // shared while hooks run
  std::vector<const hy_layer*> in_order;
};

// Stops at the first hook that returns an error.
template <class Hook, class... Arguments>
Status call_hooks(Hook hy_layer::* hook, Arguments... arguments) {
  auto& layers = per_process<Layers>();
  const std::shared_lock lock(layers.mutex);
  for (const hy_layer* layer : layers.in_order) {
    if (!(layer->*hook)) {
      continue;
    }
    if constexpr (std::is_void_v<std::invoke_result_t<Hook, void*, Arguments...>>) {
      (layer->*hook)(layer->self, arguments...);
    } else {
      HALYARD_TRY(adopt((layer->*hook)(layer->self, arguments...)));
    }
  }
  return {};
}

template <class... Arguments>
void notify(Arguments... arguments) {
  std::ignore = call_hooks(arguments...);
}

// The message lives until the end of the expression.
struct Outcome {
  explicit Outcome(const Status& status) : code(status.code()), message(status.message()) {}
  hy_layer_outcome view() const { return {static_cast<uint32_t>(code), message.c_str()}; }

  Code code;
  std::string message;
};

std::vector<hy_layer_timepoint> describe(std::span<const Timepoint> entries) {
  std::vector<hy_layer_timepoint> described;
  for (const Timepoint& entry : entries) {
    described.push_back({semaphore_of(entry).id(), entry.value});
  }
  return described;
}

}  // namespace

class AttachedLayer {
 public:
  explicit AttachedLayer(const hy_layer& table) : table_(table) {
    auto& layers = per_process<Layers>();
    const std::lock_guard lock(layers.mutex);
    layers.in_order.push_back(&table_);
    layers::attached_count = layers.in_order.size();
  }
  AttachedLayer(const AttachedLayer&) = delete;
  AttachedLayer& operator=(const AttachedLayer&) = delete;

  ~AttachedLayer() { layers::log_if_unfinished(detach()); }

  // A forked child has a list of its own, so it leaves the parent's layers as they are.
  Status detach() const {
    auto& layers = per_process<Layers>();
    std::unique_lock lock(layers.mutex);
    const bool was_attached = std::erase(layers.in_order, &table_) > 0;
    layers::attached_count = layers.in_order.size();
    lock.unlock();
    return was_attached && table_.detached ? adopt(table_.detached(table_.self)) : Status();
  }

 private:
  hy_layer table_;
};

namespace layers {

std::atomic<uint32_t> attached_count = 0;

Result<uint64_t> submit(const Order& order, hy_layer_operation operation,
                        std::span<const BoundSlot> slots) {
  const std::vector<hy_layer_timepoint> waits = describe(order.wait.timepoints());
  const std::vector<hy_layer_timepoint> signals = describe(order.signal.timepoints());
  std::vector<hy_layer_range> ranges;
  for (const BoundSlot& slot : slots) {
    ranges.push_back({slot.buffer->id(), slot.offset, slot.length});
  }
  operation.size = sizeof(operation);
  operation.id = next_id();
  operation.device = order.device.id();
  operation.queue = order.queue;
  operation.flags = order.from == Order::From::core ? HY_OPERATION_BY_CORE : 0;
  operation.waits = waits.data();
  operation.wait_count = waits.size();
  operation.signals = signals.data();
  operation.signal_count = signals.size();
  operation.slots = ranges.data();
  operation.slot_count = ranges.size();
  if (Status refusal = call_hooks(&hy_layer::submit, &operation); !refusal.ok()) {
    complete(operation.id, refusal);
    return refusal;
  }
  return operation.id;
}

Status hand_over(uint64_t operation) { return call_hooks(&hy_layer::hand_over, operation); }

void complete(uint64_t operation, const Status& outcome) {
  notify(&hy_layer::complete, operation, Outcome(outcome).view());
}

void host_signal(hy_layer_timepoint timepoint, const Status& outcome) {
  notify(&hy_layer::host_signal, timepoint, Outcome(outcome).view());
}

void wait_begin(std::span<const Timepoint> entries, bool any) {
  notify(&hy_layer::wait_begin, describe(entries).data(), static_cast<uint32_t>(entries.size()),
         any);
}

void wait_end(const Status& outcome) { notify(&hy_layer::wait_end, Outcome(outcome).view()); }

void map(hy_layer_range range, uint32_t access, const void* host) {
  const hy_layer_access event = {sizeof(event), HY_HOST_MAP, range, host, 0, 0, access};
  notify(&hy_layer::access, &event);
}

void unmap(hy_layer_range range, uint32_t access, const void* host) {
  const hy_layer_access event = {sizeof(event), HY_HOST_UNMAP, range, host, 0, 0, access};
  notify(&hy_layer::access, &event);
}

Status allocate(uint64_t device, uint64_t length) {
  return call_hooks(&hy_layer::allocate, device, length);
}

Status load(uint64_t device, const hy_executable_source& source) {
  return call_hooks(&hy_layer::load, device, &source);
}

void log_if_unfinished(const Status& outcome) {
  if (!outcome.ok()) {
    log(LogLevel::error, "a layer could not finish: {}", outcome.message());
  }
}

}  // namespace layers
}  // namespace detail

Status Layer::detach() const {
  return *this ? detail::Access::state(*this)->detach() : detail::empty_handle("layer");
}

Result<Layer> attach_layer(const hy_layer& layer) {
  const hy_layer table = detail::read_sized(&layer);
  if (table.version != HY_LAYER_VERSION) {
    return detail::error(Code::unsupported,
                         "the layer has version {}, but this Halyard has version {}", table.version,
                         HY_LAYER_VERSION);
  }
  if (table.attached) {
    table.attached(table.self, &detail::host_services());
  }
  return detail::Access::wrap<Layer>(std::make_shared<detail::AttachedLayer>(table));
}

}  // namespace halyard
