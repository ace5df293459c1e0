#include "hooks/layers.hpp"

#include "halyard/debug.hpp"
#include "hooks/hooks.hpp"

namespace halyard {
namespace detail::layers {

std::atomic<uint32_t> attached_count = 0;

uint64_t now() { return std::chrono::nanoseconds(Clock::now().time_since_epoch()).count(); }

uint32_t timing() { return per_process<LayerList>().timing; }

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

void Activity::report(uint64_t amount) const {
  const hy_layer_activity event = {sizeof(event), kind_, {begin_, now()}, amount, entry_,
                                   place_,        0,     operation_};
  Hooks().tell(&hy_layer::activity, &event);
}

}  // namespace detail::layers

Scope::Scope(std::string_view name) : id_(detail::layers::active() ? detail::next_id() : 0) {
  if (id_ != 0) {
    detail::layers::Hooks().tell(&hy_layer::scope_begin, id_, std::string(name).c_str());
  }
}

Scope::~Scope() {
  if (id_ != 0) {
    detail::layers::Hooks().tell(&hy_layer::scope_end, id_);
  }
}

}  // namespace halyard
