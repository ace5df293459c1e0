#include "backend/layer_events.hpp"

namespace halyard::detail::layers {

uint64_t mention(const Hooks& hooks, const Backend& backend) {
  return hooks.introduce(backend.identity(), {.kind = HY_OBJECT_DEVICE,
                                              .name = backend.uri().c_str(),
                                              .group = backend.group_id(),
                                              .uri = backend.options().text.c_str(),
                                              .info = &backend.description().limits});
}

void opened(const Backend& backend) { mention(Hooks(), backend); }

bool want_counters() { return Hooks().any_has(&hy_layer::counters); }

void counters(const Backend& backend) {
  if (!want_counters()) {
    return;
  }
  // A sample that cannot be taken must not fail the work that it would only have described.
  std::ignore = catch_bad_alloc([&]() -> Status {
    HALYARD_ASSIGN(const std::vector<Counter> read, backend.read_counters());
    std::vector<hy_counter> views;
    views.reserve(read.size());
    for (const Counter& counter : read) {
      views.push_back({counter.name.c_str(), counter.unit.c_str(), counter.value});
    }
    const Hooks hooks;
    hooks.tell(&hy_layer::counters, mention(hooks, backend), views.data(),
               static_cast<uint32_t>(views.size()));
    return {};
  });
}

void closing(const Backend& backend) {
  const Hooks hooks;
  hooks.tell(&hy_layer::closing, mention(hooks, backend));
}

void memory(const Backend& backend, bool staging, uint64_t reserved, uint64_t used) {
  const Hooks hooks;
  const hy_layer_memory event = {sizeof(event), staging, mention(hooks, backend), reserved, used};
  hooks.tell(&hy_layer::memory, &event);
}

Status allocate(const Backend& backend, uint64_t length) {
  const Hooks hooks;
  return hooks.ask(&hy_layer::allocate, mention(hooks, backend), length);
}

Status load(const Backend& backend, const hy_executable_source& source) {
  const Hooks hooks;
  return hooks.ask(&hy_layer::load, mention(hooks, backend), &source);
}

}  // namespace halyard::detail::layers
