#include "conformance/harness/trail.hpp"

#include "conformance/harness/test_kernels.hpp"

namespace halyard::conformance {

Trail::Trail(const Device& device, uint32_t factor, uint32_t most_steps, Means means)
    : device_(device), factor_(factor), cell_(aligned_length(device, 4)) {
  if (means == Means::best && has_test_kernels(device)) {
    affine_ = load_kernel(device, "affine");
    buffer_ = upload_words(device, {0});
  } else {
    buffer_ = *device.upload(Bytes((most_steps + 1) * cell_));
    scratch_ = *device.allocate(most_steps * cell_);
  }
}

Status Trail::append(const Fence& wait, const Fence& signal, uint32_t digit) const {
  if (affine_) {
    return device_.queue().dispatch(wait, signal, affine_, {1}, {buffer_}, {factor_, digit});
  }
  CommandRecorder recorder(device_);
  HALYARD_ASSIGN(const CommandBuffer commands, record(recorder, digit).finish());
  return device_.queue().execute(wait, signal, commands);
}

CommandRecorder& Trail::record(CommandRecorder& recorder, uint32_t digit) const {
  if (affine_) {
    return recorder.dispatch(affine_, {1}, {buffer_}, {factor_, digit});
  }
  return recorder.copy(buffer_.range(0, scratch_.size()), scratch_)
      .barrier()
      .copy(scratch_, buffer_.range(cell_))
      .fill(buffer_.range(0, cell_), digit);
}

uint32_t Trail::number() const {
  const Words words = words_of(buffer_);
  uint32_t number = 0;
  for (size_t cell = (words.size() * 4 - 1) / cell_ + 1; cell-- > 0;) {
    number = number * factor_ + words[cell * cell_ / 4];
  }
  return number;
}

}  // namespace halyard::conformance
