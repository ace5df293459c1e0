#include "plugins/layers.hpp"

#include <array>
#include <shared_mutex>

#include "base/log.hpp"
#include "channels/collective_operation.hpp"
#include "commands/recording.hpp"
#include "device/device_state.hpp"
#include "halyard/extend.hpp"
#include "io/file.hpp"
#include "plugins/host_services.hpp"
#include "support/sized.hpp"

namespace halyard {
namespace detail {
namespace {

struct NumberedLayer {
  hy_layer table;
  uint32_t number;  // rises with each layer, through forks too
};

// A shared_mutex may let readers in ahead of a waiting writer, and then constant events would put
// off a detach for good. No thread takes this one twice.
class HookMutex {
 public:
  void lock() {
    const std::lock_guard turn(turnstile_);
    wanted_ = true;
    mutex_.lock();
    wanted_ = false;
  }
  void unlock() { mutex_.unlock(); }

  void lock_shared() {
    if (wanted_.load(std::memory_order_relaxed)) {
      const std::lock_guard turn(turnstile_);
    }
    mutex_.lock_shared();
  }
  void unlock_shared() { mutex_.unlock_shared(); }

 private:
  std::shared_mutex mutex_;
  std::mutex turnstile_;  // a writer holds it while it waits
  std::atomic<bool> wanted_ = false;
};

struct Layers {
  void publish() {
    layers::attached_count = in_order.size();
    uint32_t finest = HY_TIMING_NONE;
    for (const NumberedLayer* layer : in_order) {
      finest = std::max(finest, layer->table.timed ? layer->table.timing : 0);
    }
    timing = finest;
  }

  HookMutex mutex;  // shared while hooks run
  std::vector<const NumberedLayer*> in_order;
  std::atomic<uint32_t> timing = HY_TIMING_NONE;
  std::mutex identity_mutex;  // after the other
};

std::atomic<uint32_t> layers_numbered = 0;

uint32_t flag_if(bool condition, uint32_t flag) { return condition ? flag : 0; }

// The message lives until the end of the expression. With no memory for it, the cause serves.
class Outcome {
 public:
  explicit Outcome(const Status& status) : code_(status.code()) {
    try {
      message_ = status.message();
    } catch (const std::bad_alloc&) {
      cause_ = status.cause().data();  // the whole of a string, so it ends with NUL
    }
  }

  hy_layer_outcome view(uint32_t flags = 0) const {
    return {static_cast<uint32_t>(code_), flags, cause_ ? cause_ : message_.c_str()};
  }

 private:
  Code code_;
  std::string message_;
  const char* cause_ = nullptr;
};

}  // namespace

namespace layers {

// One event. No layer comes or goes during it, so each knows every object that the event mentions.
class Hooks {
 public:
  // Stops at the first hook that returns an error.
  template <class Hook, class... Arguments>
  Status ask(Hook hy_layer::* hook, Arguments... arguments) const {
    for (const NumberedLayer* layer : layers_.in_order) {
      if (layer->table.*hook) {
        HALYARD_TRY(adopt((layer->table.*hook)(layer->table.self, arguments...)));
      }
    }
    return {};
  }

  template <class Hook, class... Arguments>
  void tell(Hook hy_layer::* hook, Arguments... arguments) const {
    tell_between(0, UINT32_MAX, hook, arguments...);
  }

  // Each of these introduces the object to the layers that do not know it, and returns its id.

  uint64_t mention(const DeviceState& device) const {
    return introduce(device.identity(), {.kind = HY_OBJECT_DEVICE,
                                         .name = device.uri().c_str(),
                                         .group = device.tracker().id(),
                                         .uri = device.options().text.c_str(),
                                         .info = &device.description().limits});
  }

  uint64_t mention(const SemaphoreState& semaphore, uint32_t flags = 0) const {
    return introduce(semaphore.identity(),
                     {.kind = HY_OBJECT_SEMAPHORE, .value = semaphore.value(), .flags = flags});
  }

  uint64_t mention(const BufferState& buffer, uint32_t flags = HY_OBJECT_EARLIER) const {
    return introduce(buffer.identity(), {.kind = HY_OBJECT_BUFFER,
                                         .device = mention(buffer.device()),
                                         .length = buffer.size(),
                                         .host = buffer.origin().host,
                                         .flags = flags | buffer.origin().flags |
                                                  flag_if(buffer.mappable(), HY_OBJECT_MAPPABLE)});
  }

  uint64_t mention(const ExecutableState& executable,
                   const hy_executable_source* source = nullptr) const {
    return introduce(executable.identity(),
                     {.kind = HY_OBJECT_EXECUTABLE,
                      .device = mention(executable.device()),
                      .source = source,
                      .entries = executable.entries().data(),
                      .entry_count = static_cast<uint32_t>(executable.entries().size()),
                      .flags = flag_if(!source, HY_OBJECT_EARLIER) |
                               flag_if(executable.has_loose_bindings(), HY_OBJECT_LOOSE_BINDINGS)});
  }

  uint64_t mention(const Recording& recording) const {
    return introduce(recording.identity,
                     {.kind = HY_OBJECT_COMMAND_BUFFER, .device = mention(*recording.device)});
  }

  uint64_t mention(const FileState& file) const {
    return introduce(file.identity(), {.kind = HY_OBJECT_FILE,
                                       .name = file.name().c_str(),
                                       .length = file.bytes().size(),
                                       .host = file.bytes().data(),
                                       .fd = file.fd(),
                                       .flags = flag_if(file.is_stream(), HY_OBJECT_STREAM)});
  }

  std::vector<hy_layer_timepoint> mention(std::span<const Timepoint> entries,
                                          uint32_t flags = 0) const {
    std::vector<hy_layer_timepoint> timepoints;
    timepoints.reserve(entries.size());
    for (const Timepoint& entry : entries) {
      timepoints.push_back({mention(semaphore_of(entry), flags), entry.value});
    }
    return timepoints;
  }

  void rename(const Identity& identity, std::string_view name) const {
    auto copy = std::make_unique<std::string>(name.substr(0, name.find('\0')));
    const std::lock_guard lock(layers_.identity_mutex);
    identity.name_.swap(copy);
    tell_between(0, identity.newest_layer_, &hy_layer::renamed, identity.id(),
                 identity.name_->c_str());
  }

  void retire(Identity& identity) const {
    tell_between(0, identity.newest_layer_.exchange(0), &hy_layer::destroyed, identity.id());
  }

 private:
  // For the layers whose number is above `after`, and at most `last`.
  template <class Hook, class... Arguments>
  void tell_between(uint32_t after, uint32_t last, Hook hy_layer::* hook,
                    Arguments... arguments) const {
    for (const NumberedLayer* layer : layers_.in_order) {
      if (layer->table.*hook && layer->number > after && layer->number <= last) {
        (layer->table.*hook)(layer->table.self, arguments...);
      }
    }
  }

  // A name in `object` serves until the application gives one.
  uint64_t introduce(const Identity& identity, hy_layer_object object) const {
    const uint32_t newest = layers_.in_order.empty() ? 0 : layers_.in_order.back()->number;
    if (identity.newest_layer_.load(std::memory_order_acquire) >= newest) {
      return identity.id();
    }
    const std::lock_guard lock(layers_.identity_mutex);
    object.size = sizeof(object);
    object.id = identity.id();
    object.fd = object.kind == HY_OBJECT_FILE ? object.fd : -1;
    if (identity.name_ || !object.name) {
      object.name = identity.name_ ? identity.name_->c_str() : "";
    }
    tell_between(identity.newest_layer_, newest, &hy_layer::introduce, &object);
    identity.newest_layer_.store(newest, std::memory_order_release);
    return identity.id();
  }

  Layers& layers_ = per_process<Layers>();
  std::shared_lock<HookMutex> lock_{layers_.mutex};
};

}  // namespace layers

std::string Identity::name() const {
  const std::lock_guard lock(per_process<Layers>().identity_mutex);
  return name_ ? *name_ : std::string();
}

void Identity::set_name(std::string_view name) const { layers::Hooks().rename(*this, name); }

void Identity::report_destruction() { layers::Hooks().retire(*this); }

class AttachedLayer {
 public:
  explicit AttachedLayer(const hy_layer& table) {
    auto& layers = per_process<Layers>();
    const std::lock_guard lock(layers.mutex);
    layer_ = {table, ++layers_numbered};
    layers.in_order.push_back(&layer_);
    layers.publish();
  }
  AttachedLayer(const AttachedLayer&) = delete;
  AttachedLayer& operator=(const AttachedLayer&) = delete;

  ~AttachedLayer() { layers::log_if_unfinished(detach()); }

  // A forked child has a list of its own, so it leaves the parent's layers as they are.
  Status detach() const {
    auto& layers = per_process<Layers>();
    std::unique_lock lock(layers.mutex);
    const bool was_attached = std::erase(layers.in_order, &layer_) > 0;
    layers.publish();
    lock.unlock();
    const hy_layer& table = layer_.table;
    return was_attached && table.detached ? adopt(table.detached(table.self)) : Status();
  }

 private:
  NumberedLayer layer_{};
};

namespace layers {

std::atomic<uint32_t> attached_count = 0;

uint32_t timing() { return per_process<Layers>().timing; }

void opened(const DeviceState& device) { Hooks().mention(device); }

void made(const BufferState& buffer) { Hooks().mention(buffer, 0); }

void loaded(const ExecutableState& executable, const hy_executable_source& source) {
  Hooks().mention(executable, &source);
}

void closing(const DeviceState& device) {
  const Hooks hooks;
  hooks.tell(&hy_layer::closing, hooks.mention(device));
}

Result<uint64_t> submit(const Order& order, const Contents& contents) {
  const Hooks hooks;
  const bool by_core = order.from == Order::From::core;
  const uint64_t device = hooks.mention(order.device);
  const auto waits = hooks.mention(order.wait.timepoints());
  const auto signals =
      hooks.mention(order.signal.timepoints(), flag_if(by_core, HY_OBJECT_BY_CORE));
  std::vector<hy_layer_range> slots;
  slots.reserve(contents.slots.size());
  for (const BoundSlot& slot : contents.slots) {
    slots.push_back({hooks.mention(*slot.buffer), slot.offset, slot.length});
  }
  std::vector<hy_layer_kernel> kernels(contents.commands.size());
  for (size_t i = 0; i < kernels.size(); ++i) {
    if (const KernelState* kernel = contents.origin.kernel_of(contents.commands[i])) {
      const ExecutableState& executable = *kernel->executable;
      kernels[i] = {hooks.mention(executable), &executable.entries()[kernel->index], kernel->index};
    }
  }
  const Recording* recording = by_core ? nullptr : contents.origin.recording;
  const CollectiveOperation* collective = contents.collective;
  const std::string description = collective ? collective->description() : "";
  const uint32_t flags = flag_if(by_core, HY_OPERATION_BY_CORE) |
                         flag_if(collective && collective->is_by_driver(), HY_OPERATION_BY_DRIVER);
  const hy_layer_operation operation = {.size = sizeof(operation),
                                        .kind = contents.kind,
                                        .id = next_id(),
                                        .device = device,
                                        .waits = waits.data(),
                                        .signals = signals.data(),
                                        .commands = contents.commands.data(),
                                        .kernels = kernels.data(),
                                        .slots = slots.data(),
                                        .wait_count = static_cast<uint32_t>(waits.size()),
                                        .signal_count = static_cast<uint32_t>(signals.size()),
                                        .command_count = static_cast<uint32_t>(kernels.size()),
                                        .slot_count = static_cast<uint32_t>(slots.size()),
                                        .queue = order.queue,
                                        .flags = flags,
                                        .command_buffer = recording ? hooks.mention(*recording) : 0,
                                        .file = contents.file ? hooks.mention(*contents.file) : 0,
                                        .file_offset = contents.file_offset,
                                        .description = collective ? description.c_str() : nullptr};
  if (Status refusal = hooks.ask(&hy_layer::submit, &operation); !refusal.ok()) {
    hooks.tell(&hy_layer::complete, operation.id, Outcome(refusal).view(HY_OUTCOME_REFUSED));
    return refusal;
  }
  return operation.id;
}

Status hand_over(uint64_t operation) { return Hooks().ask(&hy_layer::hand_over, operation); }

void call_begin(uint64_t operation) { Hooks().tell(&hy_layer::call_begin, operation); }

void call_end(uint64_t operation) { Hooks().tell(&hy_layer::call_end, operation); }

void timed(uint64_t operation, std::span<const hy_layer_interval> intervals) {
  Hooks().tell(&hy_layer::timed, operation, intervals.data(),
               static_cast<uint32_t>(intervals.size()));
}

void complete(uint64_t operation, const Status& outcome, uint32_t flags) {
  Hooks().tell(&hy_layer::complete, operation, Outcome(outcome).view(flags));
}

void host_signal(const SemaphoreState& semaphore, uint64_t value, const Status& outcome) {
  const Hooks hooks;
  hooks.tell(&hy_layer::host_signal, hy_layer_timepoint{hooks.mention(semaphore), value},
             Outcome(outcome).view());
}

void wait_begin(std::span<const Timepoint> entries, bool any) {
  const Hooks hooks;
  try {
    hooks.tell(&hy_layer::wait_begin, hooks.mention(entries).data(),
               static_cast<uint32_t>(entries.size()), any);
  } catch (const std::bad_alloc&) {
    // The wait must go on, and layers pair each end with a beginning.
    const hy_layer_timepoint first = {hooks.mention(semaphore_of(entries[0])), entries[0].value};
    hooks.tell(&hy_layer::wait_begin, &first, 1U, any);
  }
}

void wait_end(const Status& outcome) { Hooks().tell(&hy_layer::wait_end, Outcome(outcome).view()); }

void observed(std::span<const Timepoint> entries, const Status& outcome) {
  const Hooks hooks;
  // In pieces, so that a completion that reports this needs no memory.
  std::array<hy_layer_timepoint, 64> seen;
  uint32_t count = 0;
  for (const Timepoint& entry : entries) {
    if (outcome.ok() || semaphore_of(entry).failed_before(entry.value)) {
      seen[count++] = {hooks.mention(semaphore_of(entry)), entry.value};
    }
    if (count == seen.size() || (count > 0 && &entry == &entries.back())) {
      hooks.tell(&hy_layer::observed, seen.data(), std::exchange(count, 0));
    }
  }
}

void access(const BufferState& buffer, hy_layer_access event) {
  const Hooks hooks;
  event.size = sizeof(event);
  event.range.buffer = hooks.mention(buffer);
  hooks.tell(&hy_layer::access, &event);
}

void memory(const DeviceState& device, bool staging, uint64_t reserved, uint64_t used) {
  const Hooks hooks;
  const hy_layer_memory event = {sizeof(event), staging, hooks.mention(device), reserved, used};
  hooks.tell(&hy_layer::memory, &event);
}

uint64_t scope_begin(std::string_view name) {
  const uint64_t scope = next_id();
  Hooks().tell(&hy_layer::scope_begin, scope, std::string(name).c_str());
  return scope;
}

void scope_end(uint64_t scope) { Hooks().tell(&hy_layer::scope_end, scope); }

Status allocate(const DeviceState& device, uint64_t length) {
  const Hooks hooks;
  return hooks.ask(&hy_layer::allocate, hooks.mention(device), length);
}

Status load(const DeviceState& device, const hy_executable_source& source) {
  const Hooks hooks;
  return hooks.ask(&hy_layer::load, hooks.mention(device), &source);
}

void log_if_unfinished(const Status& outcome) {
  log_failure(LogLevel::error, outcome, "a layer ended with an error");
}

uint64_t now() { return std::chrono::nanoseconds(Clock::now().time_since_epoch()).count(); }

void Activity::report(uint64_t amount) const {
  const hy_layer_activity event = {sizeof(event), kind_, {begin_, now()}, amount, entry_,
                                   place_,        0,     operation_};
  Hooks().tell(&hy_layer::activity, &event);
}

}  // namespace layers
}  // namespace detail

Status Layer::detach() const {
  return *this ? detail::Access::state(*this)->detach() : detail::empty_handle("layer");
}

Result<Layer> attach_layer(const hy_layer& layer) try {
  if (!detail::layers::built_in) {
    return Status(Code::unsupported, "this Halyard was built with HALYARD_LAYER_HOOKS=OFF");
  }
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
} catch (const std::bad_alloc&) {
  return Status::out_of_host_memory();
}

}  // namespace halyard
