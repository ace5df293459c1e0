#include "commands/layer_events.hpp"

#include "backend/layer_events.hpp"

namespace halyard::detail::layers {

uint64_t mention(const Hooks& hooks, const ExecutableState& executable,
                 const hy_executable_source* source) {
  return hooks.introduce(
      executable.identity(),
      {.kind = HY_OBJECT_EXECUTABLE,
       .device = mention(hooks, executable.backend()),
       .source = source,
       .entries = executable.entries().data(),
       .entry_count = static_cast<uint32_t>(executable.entries().size()),
       .flags = flag_if(!source, HY_OBJECT_EARLIER) |
                flag_if(executable.has_loose_bindings(), HY_OBJECT_LOOSE_BINDINGS)});
}

uint64_t mention(const Hooks& hooks, const Recording& recording) {
  return hooks.introduce(recording.identity, {.kind = HY_OBJECT_COMMAND_BUFFER,
                                              .device = mention(hooks, *recording.backend)});
}

void loaded(const ExecutableState& executable, const hy_executable_source& source) {
  mention(Hooks(), executable, &source);
}

}  // namespace halyard::detail::layers
