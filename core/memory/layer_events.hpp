// Tells the attached layers about buffers. Test layers::active before each call.
#pragma once

#include "hooks/hooks.hpp"
#include "memory/buffer.hpp"

namespace halyard::detail::layers {

// Introduces the buffer to the layers that do not know it, and returns its id.
uint64_t mention(const Hooks& hooks, const BufferState& buffer, uint32_t flags = HY_OBJECT_EARLIER);

void made(const BufferState& buffer);
// This fills in the event's size and the buffer's id.
void access(const BufferState& buffer, hy_layer_access event);

}  // namespace halyard::detail::layers
