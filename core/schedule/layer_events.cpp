#include "schedule/layer_events.hpp"

#include "backend/layer_events.hpp"
#include "commands/layer_events.hpp"
#include "memory/layer_events.hpp"
#include "schedule/scheduler.hpp"
#include "sync/layer_events.hpp"

namespace halyard::detail::layers {
namespace {

uint64_t mention_file(const Hooks& hooks, const FileState& file) {
  return hooks.introduce(file.identity(), {.kind = HY_OBJECT_FILE,
                                           .name = file.name().c_str(),
                                           .length = file.bytes().size(),
                                           .host = file.bytes().data(),
                                           .fd = file.fd(),
                                           .flags = flag_if(file.is_stream(), HY_OBJECT_STREAM)});
}

}  // namespace

Result<uint64_t> submit(const SubmitArgs& args, const Operation& submitted) {
  const bool by_core = args.from == SubmitArgs::From::core;
  args.scheduler.counter_sampler().start();
  const Contents contents = submitted.contents();
  const Hooks hooks;
  const uint64_t device = mention(hooks, args.scheduler.backend());
  const auto waits = mention(hooks, args.wait.timepoints());
  const auto signals =
      mention(hooks, args.signal.timepoints(), flag_if(by_core, HY_OBJECT_BY_CORE));
  std::vector<hy_layer_range> slots;
  slots.reserve(contents.slots.size());
  for (const BoundSlot& slot : contents.slots) {
    slots.push_back({mention(hooks, *slot.buffer), slot.offset, slot.length});
  }
  std::vector<hy_layer_kernel> kernels(contents.commands.size());
  for (size_t i = 0; i < kernels.size(); ++i) {
    if (const KernelState* kernel = contents.origin.kernel_of(contents.commands[i])) {
      const ExecutableState& executable = *kernel->executable;
      kernels[i] = {mention(hooks, executable), &executable.entries()[kernel->index],
                    kernel->index};
    }
  }
  const Recording* recording = by_core ? nullptr : contents.origin.recording;
  const CollectiveView* collective = submitted.as_collective();
  const std::string description = collective ? collective->description() : "";
  const uint32_t flags = flag_if(by_core, HY_OPERATION_BY_CORE) |
                         flag_if(collective && collective->is_by_driver(), HY_OPERATION_BY_DRIVER);
  const hy_layer_operation operation = {
      .size = sizeof(operation),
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
      .queue = args.queue,
      .flags = flags,
      .command_buffer = recording ? mention(hooks, *recording) : 0,
      .file = contents.file ? mention_file(hooks, *contents.file) : 0,
      .file_offset = contents.file_offset,
      .description = collective ? description.c_str() : nullptr};
  if (Status refusal = hooks.ask(&hy_layer::submit, &operation); !refusal.ok()) {
    hooks.tell(&hy_layer::complete, operation.id, Outcome(refusal).view(HY_OUTCOME_REFUSED));
    return refusal;
  }
  return operation.id;
}

}  // namespace halyard::detail::layers
