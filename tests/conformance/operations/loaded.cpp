#include "conformance/operations/loaded.hpp"

#include "conformance/harness/fixture.hpp"
#include "support/operation_names.hpp"

namespace halyard::conformance {

LoadedOperation::LoadedOperation(const Device& device, OperationCase chosen)
    : trial(std::move(chosen)),
      kernel(*device.load_executable(table_of(trial.operation), {.format = HY_OPERATIONS_FORMAT})
                  ->kernel()) {
  const uint64_t guard = aligned_length(device, 64);
  uint64_t end = guard;
  for (const Bytes& binding : trial.bindings) {
    offsets.push_back(end);
    end += aligned_length(device, binding.size()) + guard;
  }
  image = uniform_bytes(end, std::byte{0xff});
  for (size_t i = 0; i < offsets.size(); ++i) {
    model_write(image, offsets[i], trial.bindings[i]);
  }
}

CommandRecorder& LoadedOperation::record(CommandRecorder& recorder, const Range& place) const {
  std::vector<Range> ranges(offsets.size(), place);
  for (size_t i = 0; i < offsets.size(); ++i) {
    ranges[i].offset += offsets[i];
    ranges[i].length = trial.bindings[i].size();
  }
  return recorder.dispatch(kernel, {1}, ranges, constants_of(trial.call));
}

Check LoadedOperation::gave(std::span<const std::byte> after) const {
  const auto result = after.subspan(offsets[0], trial.bindings[0].size());
  const std::string seen = first_difference(trial, result);
  Bytes expected = image;
  model_write(expected, offsets[0], result);
  Check same = seen.empty() ? same_bytes(after.first(image.size()), expected)
                            : mismatch("the reference's result", seen);
  return same ? same
              : same << ", in " << detail::to_text(detail::narrowest_offer(trial.operation))
                     << " with " << describe_case(trial);
}

Check LoadedOperation::agrees_with_reference(const Device& device) const {
  const Buffer buffer = *device.upload(image);
  const Fence ran = new_fence();
  CommandRecorder recorder(device);
  device.queue().execute({}, ran, *record(recorder, buffer).finish()).check();
  const Check ended = completes(ran);
  return ended ? gave(bytes_of(buffer)) : ended;
}

}  // namespace halyard::conformance
