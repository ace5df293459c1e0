#include "memory/layer_events.hpp"

#include "backend/layer_events.hpp"

namespace halyard::detail::layers {

uint64_t mention(const Hooks& hooks, const BufferState& buffer, uint32_t flags) {
  return hooks.introduce(
      buffer.identity(),
      {.kind = HY_OBJECT_BUFFER,
       .device = mention(hooks, buffer.backend()),
       .length = buffer.size(),
       .host = buffer.origin().host,
       .flags = flags | buffer.origin().flags | flag_if(buffer.mappable(), HY_OBJECT_MAPPABLE)});
}

void made(const BufferState& buffer) { mention(Hooks(), buffer, 0); }

void access(const BufferState& buffer, hy_layer_access event) {
  const Hooks hooks;
  event.size = sizeof(event);
  event.range.buffer = mention(hooks, buffer);
  hooks.tell(&hy_layer::access, &event);
}

}  // namespace halyard::detail::layers
