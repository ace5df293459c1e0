// Recorders and command buffers.
#include "capi/values.hpp"

using namespace halyard;
using namespace halyard::capi;

namespace {

// A null recorder has nowhere to keep its mistake, and halyard_recorder_finish refuses it.
template <class Add>
void record(const char* function, halyard_recorder* recorder, const Add& add) {
  if (recorder && recorder->mistake.ok()) {
    recorder->mistake = checked(function, [&] { add(*recorder->object); });
  }
}

}  // namespace

HALYARD_API halyard_error* halyard_recorder_create(halyard_device* device,
                                                   halyard_recorder** recorder) {
  return give(__func__, recorder,
              [&] { return std::make_optional<CommandRecorder>(object_of(device)); });
}

HALYARD_API void halyard_recorder_fill(halyard_recorder* recorder, const halyard_range* target,
                                       const void* pattern, uint32_t pattern_length) {
  record(__func__, recorder, [&](CommandRecorder& commands) {
    commands.fill(range_of(target, "the target"), pattern_of(pattern, pattern_length));
  });
}

HALYARD_API void halyard_recorder_update(halyard_recorder* recorder, const halyard_range* target,
                                         const void* bytes, uint64_t length) {
  record(__func__, recorder, [&](CommandRecorder& commands) {
    commands.update(range_of(target, "the target"), bytes_of(bytes, length));
  });
}

HALYARD_API void halyard_recorder_copy(halyard_recorder* recorder, const halyard_range* source,
                                       const halyard_range* target) {
  record(__func__, recorder, [&](CommandRecorder& commands) {
    commands.copy(range_of(source, "the source"), range_of(target, "the target"));
  });
}

HALYARD_API void halyard_recorder_dispatch(halyard_recorder* recorder, halyard_kernel* kernel,
                                           uint32_t x, uint32_t y, uint32_t z,
                                           const halyard_range* bindings, uint32_t binding_count,
                                           const halyard_value* constants,
                                           uint32_t constant_count) {
  record(__func__, recorder, [&](CommandRecorder& commands) {
    commands.dispatch(object_of(kernel), {x, y, z},
                      ranges_of(bindings, binding_count, "the bindings"),
                      constants_of(constants, constant_count));
  });
}

HALYARD_API void halyard_recorder_dispatch_indirect(
    halyard_recorder* recorder, halyard_kernel* kernel, const halyard_range* grid,
    const halyard_range* bindings, uint32_t binding_count, const halyard_value* constants,
    uint32_t constant_count) {
  record(__func__, recorder, [&](CommandRecorder& commands) {
    commands.dispatch_indirect(object_of(kernel), range_of(grid, "the grid"),
                               ranges_of(bindings, binding_count, "the bindings"),
                               constants_of(constants, constant_count));
  });
}

HALYARD_API void halyard_recorder_timestamp(halyard_recorder* recorder,
                                            const halyard_range* target) {
  record(__func__, recorder,
         [&](CommandRecorder& commands) { commands.timestamp(range_of(target, "the target")); });
}

HALYARD_API void halyard_recorder_barrier(halyard_recorder* recorder) {
  record(__func__, recorder, [](CommandRecorder& commands) { commands.barrier(); });
}

HALYARD_API halyard_error* halyard_recorder_finish(halyard_recorder* recorder,
                                                   halyard_command_buffer** commands) {
  return give(__func__, commands, [&]() -> Result<CommandBuffer> {
    // Any mistake that the C++ recorder holds came before the one that the handle holds.
    HALYARD_ASSIGN(CommandBuffer finished, need(recorder, "the recorder").object->finish());
    HALYARD_TRY(recorder->mistake);
    return finished;
  });
}

HALYARD_API void halyard_recorder_release(halyard_recorder* recorder) { delete recorder; }

HALYARD_API halyard_error* halyard_command_buffer_get_slot_count(halyard_command_buffer* commands,
                                                                 uint32_t* count) {
  return answer(__func__, count, [&] { return object_of(commands).slot_count(); });
}

HALYARD_API halyard_error* halyard_command_buffer_set_name(halyard_command_buffer* commands,
                                                           const char* name) {
  return set_name(__func__, commands, name);
}

HALYARD_API void halyard_command_buffer_release(halyard_command_buffer* commands) {
  delete commands;
}
