// The hazards layer, a race detector for device memory. It gives each operation a vector clock,
// which semaphores carry from signal to wait, and checks the operation's accesses when it ends. By
// then everything that happens before the operation has ended too, in whatever order they were
// submitted.
#include <algorithm>
#include <thread>
#include <unordered_set>

#include "common/adapter.hpp"
#include "common/timeline.hpp"
#include "hazards/checker.hpp"

namespace halyard::hazards {
namespace {

class Hazards {
 public:
  static constexpr const char* name = "hazards";

  explicit Hazards(const hy_layer_options& options)
      : limit_(plugin::number_option(options, "limit", UINT32_MAX, 20)),
        checker_(names_, {plugin::number_option(options, "strict", 1, 0) != 0, limit_}) {}

  static hy_layer table() {
    using Hooks = plugin::Adapter<Hazards>;
    hy_layer table = {};
    table.introduce = Hooks::notify<&Hazards::introduce>;
    table.renamed = Hooks::notify<&Hazards::renamed>;
    table.destroyed = Hooks::notify<&Hazards::destroyed>;
    table.closing = Hooks::notify<&Hazards::closing>;
    table.submit = Hooks::allow<&Hazards::submit>;
    table.hand_over = Hooks::allow<&Hazards::hand_over>;
    table.call_begin = Hooks::notify<&Hazards::call_begin>;
    table.call_end = Hooks::notify<&Hazards::call_end>;
    table.complete = Hooks::notify<&Hazards::complete>;
    table.host_signal = Hooks::notify<&Hazards::host_signal>;
    table.observed = Hooks::notify<&Hazards::observed>;
    table.access = Hooks::notify<&Hazards::access>;
    table.scope_begin = Hooks::notify<&Hazards::scope_begin>;
    table.scope_end = Hooks::notify<&Hazards::scope_end>;
    return table;
  }

  void finish() {
    // An operation that is still running has declared all its accesses, so it can be checked now.
    for (auto& [id, operation] : operations_) {
      if (operation.started && operation.unmet_waits == 0) {
        check(operation.event, operation.clock, true);
      }
    }
    if (order_.overflowed()) {
      plugin::host->log(HY_LOG_WARNING, name,
                        "more than %u operations were unordered at once, so a hazard among them "
                        "may have been missed",
                        HappensBefore::most_chains);
    }
    if (const uint64_t partly_checked = checker_.partly_checked_count(); partly_checked > 0) {
      plugin::host->log(HY_LOG_INFO, name, "%s",
                        fmt::format("{} of {} dispatches were checked only in part, because their "
                                    "kernels do not say which bytes they write",
                                    partly_checked, checker_.dispatch_count())
                            .c_str());
    }
    if (const uint64_t count = checker_.hazard_count(); count > 0) {
      throw plugin::Error(
          HY_FAILED_PRECONDITION,
          fmt::format("found {} hazard{}{}", count, count == 1 ? "" : "s",
                      count > limit_ ? fmt::format(", and showed the first {}", limit_) : ""));
    }
  }

 private:
  // Something that has a vector clock: one operation, or all the host's threads taken together.
  struct Actor {
    VectorClock clock;
    // The host's clock at the submission that this actor descends from, which is a lower bound of
    // `clock`. `epoch` counts submissions, so the lowest epoch has the oldest such clock.
    VectorClock inherited;
    uint64_t epoch = 0;
  };

  struct Operation : Actor {
    uint64_t device = 0;
    std::shared_ptr<Event> event;
    std::vector<hy_layer_timepoint> waits;
    std::vector<hy_layer_timepoint> signals;
    size_t unmet_waits = 0;  // a wait that has failed stays unmet
    bool started = false;
  };

  struct Device {
    VectorClock ended;  // covers all the device's work that has ended
    bool closing = false;
  };

  struct Scope {
    std::thread::id thread;
    std::string name;
  };

  static constexpr uint64_t the_host = 0;  // in place of an operation's id

  void introduce(const hy_layer_object* object) {
    names_.introduce(*object);
    checker_.introduce(*object);
    if (object->kind == HY_OBJECT_SEMAPHORE) {
      semaphores_.emplace(object->id, object->value);
    } else if (object->kind == HY_OBJECT_EXECUTABLE && (object->flags & HY_OBJECT_LOOSE_BINDINGS)) {
      loose_executables_.insert(object->id);
    }
  }

  void renamed(uint64_t object, const char* text) { names_.rename(object, text); }

  void destroyed(uint64_t object) {
    names_.forget(object);
    checker_.forget(object);
    semaphores_.erase(object);
    loose_executables_.erase(object);
    devices_.erase(object);
  }

  // Closing a device waits for its work, so the host is then ordered after that work.
  void closing(uint64_t id) {
    Device& device = devices_[id];
    device.closing = true;
    order_.join(host_.clock, device.ended);
  }

  void submit(const hy_layer_operation* submitted) {
    if (submitted->flags & HY_OPERATION_BY_CORE) {
      return;
    }
    host_.inherited = host_.clock;
    ++host_.epoch;
    Operation& operation = operations_[submitted->id];
    static_cast<Actor&>(operation) = actor(caller());
    operation.device = submitted->device;
    operation.event = event_of(*submitted);
    operation.waits.assign(submitted->waits, submitted->waits + submitted->wait_count);
    operation.signals.assign(submitted->signals, submitted->signals + submitted->signal_count);
    for (const hy_layer_timepoint& wait : operation.waits) {
      operation.unmet_waits += follow(submitted->id, wait, submitted->id) ? 0 : 1;
    }
    if (!operation.event->uses.empty()) {
      checker_.expect(operation.event);
    }
  }

  std::shared_ptr<Event> event_of(const hy_layer_operation& operation) {
    std::vector<bool> is_loose(operation.command_count);
    for (uint32_t index = 0; index < operation.command_count; ++index) {
      is_loose[index] = loose_executables_.contains(operation.kernels[index].executable);
      warn_of_raw_addresses(operation, index);
    }
    auto event = std::make_shared<Event>(order_);
    event->uses = uses_of(operation, names_, is_loose);
    event->in_command_buffer = operation.command_buffer != 0;
    event->origin = fmt::format(
        "{}operation {} on queue {} of {}{}",
        names_.is_named(operation.command_buffer) ? names_.of(operation.command_buffer) + " in "
                                                  : "",
        operation.id, operation.queue, names_.of(operation.device), current_scope());
    return event;
  }

  // Without this warning, silence about such a kernel would suggest that it had been checked.
  void warn_of_raw_addresses(const hy_layer_operation& operation, uint32_t command) {
    const hy_entry* entry = operation.kernels[command].entry;
    if (!entry || (entry->flags & HY_ENTRY_RAW_ADDRESSES) == 0) {
      return;
    }
    const plugin::SharedName kernel = names_.kernel(operation, command);
    if (raw_address_kernels_.size() < limit_ && raw_address_kernels_.insert(*kernel).second) {
      plugin::host->log(HY_LOG_WARNING, name,
                        "kernel %s reaches memory through device addresses, and those accesses "
                        "are not checked",
                        kernel->c_str());
    }
  }

  void hand_over(uint64_t id) {
    if (const auto found = operations_.find(id); found != operations_.end()) {
      found->second.started = true;
    }
  }

  void call_begin(uint64_t id) { calls_[std::this_thread::get_id()] = id; }
  void call_end(uint64_t /*id*/) { calls_.erase(std::this_thread::get_id()); }

  void complete(uint64_t id, hy_layer_outcome outcome) {
    auto ended = operations_.extract(id);
    if (!ended) {
      return;
    }
    Operation& operation = ended.mapped();
    const bool succeeded = outcome.code == 0;
    for (const hy_layer_timepoint& wait : operation.waits) {
      // A semaphore that was already reached at submission may have been destroyed since.
      if (const auto found = semaphores_.find(wait.semaphore); found != semaphores_.end()) {
        found->second.remove_waiter(wait.value, id);
      }
    }
    // An operation whose wait has failed may have run, but its order is not guaranteed, so it is
    // not checked.
    if (operation.started && (succeeded || operation.unmet_waits == 0)) {
      check(operation.event, operation.clock, succeeded);
    }
    if (!succeeded && !operation.event->uses.empty()) {
      checker_.withdraw(*operation.event);
    }
    if (outcome.flags & HY_OUTCOME_REFUSED) {
      operation.signals.clear();
    }
    for (const hy_layer_timepoint& timepoint : operation.signals) {
      signal(timepoint, !succeeded, operation.clock);
    }
    Device& device = devices_[operation.device];
    order_.join(device.closing ? host_.clock : device.ended, operation.clock);
    prune();
  }

  void host_signal(hy_layer_timepoint timepoint, hy_layer_outcome outcome) {
    signal(timepoint, outcome.code != 0, VectorClock(actor(caller()).clock));
  }

  void observed(const hy_layer_timepoint* timepoints, uint32_t count) {
    for (const hy_layer_timepoint& timepoint : std::span(timepoints, count)) {
      follow(caller(), timepoint, the_host);
    }
  }

  void access(const hy_layer_access* access) {
    if (access->kind != HY_HOST_MAP && access->kind != HY_HOST_READ &&
        access->kind != HY_HOST_WRITE) {
      return;
    }
    const hy_layer_range& range = access->range;
    const char* copy = access->kind == HY_HOST_READ ? "Buffer::read" : "Buffer::write";
    const auto event = std::make_shared<Event>(order_);
    event->uses = {{range.buffer, range.offset, range.offset + range.length,
                    access->access & HY_ACCESS_WRITE ? Effect::write : Effect::read,
                    access->kind == HY_HOST_MAP ? "mapping" : copy}};
    const uint64_t id = caller();
    event->origin = id == the_host ? "the host" + current_scope()
                                   : "the host call that is " + operations_.at(id).event->origin;
    check(event, actor(id).clock, true);
    prune();
  }

  void scope_begin(uint64_t id, const char* text) {
    scopes_[id] = {std::this_thread::get_id(), formats::quoted(text)};
  }
  void scope_end(uint64_t id) { scopes_.erase(id); }

  std::string current_scope() const {
    const auto innermost = std::find_if(scopes_.rbegin(), scopes_.rend(), [](const auto& scope) {
      return scope.second.thread == std::this_thread::get_id();
    });
    return innermost == scopes_.rend() ? "" : ", in " + innermost->second.name;
  }

  // The id of the host call that this thread is running, or `the_host`.
  uint64_t caller() const {
    const auto call = calls_.find(std::this_thread::get_id());
    return call != calls_.end() && operations_.contains(call->second) ? call->second : the_host;
  }

  Actor& actor(uint64_t id) { return id == the_host ? host_ : operations_.at(id); }

  // Orders `follower` after the signal of the timepoint, and returns whether the timepoint is
  // reached. If it is not, `waiter` will be ordered after the signal when that comes.
  bool follow(uint64_t follower, hy_layer_timepoint timepoint, uint64_t waiter) {
    plugin::Timeline<VectorClock, uint64_t>& semaphore = semaphores_.at(timepoint.semaphore);
    if (const VectorClock* signaller = semaphore.find(timepoint.value)) {
      order_.join(actor(follower).clock, *signaller);
    }
    const bool reached = semaphore.is_reached(timepoint.value);
    if (!reached) {
      semaphore.add_waiter(timepoint.value, waiter);
    }
    return reached;
  }

  void signal(hy_layer_timepoint timepoint, bool failed, const VectorClock& clock) {
    plugin::Timeline<VectorClock, uint64_t>& semaphore = semaphores_.at(timepoint.semaphore);
    const auto tell = [&](uint64_t waiter) { order_.join(actor(waiter).clock, clock); };
    if (failed) {
      semaphore.fail(clock, tell);
      return;
    }
    semaphore.reach(timepoint.value, clock, [&](uint64_t waiter) {
      tell(waiter);
      if (waiter != the_host) {
        --operations_.at(waiter).unmet_waits;
      }
    });
  }

  void check(const std::shared_ptr<Event>& event, VectorClock& clock, bool succeeded) {
    if (!event->uses.empty()) {
      const VectorClock before = clock;
      event->stamp = order_.add_event(clock);
      checker_.check(event, before, succeeded);
    }
  }

  // All future work happens after whatever the host had seen when it submitted the oldest
  // unfinished operation, so accesses from before that point can no longer race.
  void prune() {
    if (!checker_.needs_pruning()) {
      return;
    }
    const auto oldest = std::ranges::min_element(
        operations_, {}, [](const auto& each) { return each.second.epoch; });
    checker_.prune(oldest == operations_.end() ? host_.clock : oldest->second.inherited);
  }

  uint64_t limit_;
  plugin::Names names_;
  HappensBefore order_;  // declared first, since each event's destructor uses it
  Checker checker_;
  Actor host_;
  std::map<uint64_t, Operation> operations_;  // the operations that have not ended
  std::unordered_map<uint64_t, plugin::Timeline<VectorClock, uint64_t>> semaphores_;
  std::unordered_map<uint64_t, Device> devices_;
  std::unordered_set<uint64_t> loose_executables_;
  std::unordered_set<std::string> raw_address_kernels_;  // those that have had their warning
  std::unordered_map<std::thread::id, uint64_t> calls_;
  std::map<uint64_t, Scope> scopes_;
};

}  // namespace
}  // namespace halyard::hazards

const hy_layer_plugin* halyard_layer_entry(const hy_host* host, const char* /*name*/) {
  using namespace halyard;
  static constexpr const char* keys[] = {"strict", "limit", nullptr};
  static constexpr hy_layer_plugin table = {sizeof(table), HY_LAYER_VERSION, keys,
                                            plugin::Adapter<hazards::Hazards>::create};
  plugin::host = host;
  return &table;
}
