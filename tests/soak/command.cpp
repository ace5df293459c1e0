#include "soak/command.hpp"

namespace halyard::soak {
namespace {

Range part_of(Range range, uint64_t offset, uint64_t length) {
  range.offset += offset;
  range.length = length;
  return range;
}

}  // namespace

Status Command::submit(const Queue& queue, const Fence& wait, const Fence& signal,
                       const Kernel& affine, const Range& source, const Range& target) const {
  const Range part = part_of(target, offset, length);
  switch (kind) {
    case Kind::fill:
      return queue.fill(wait, signal, part, pattern());
    case Kind::update:
      return queue.update(wait, signal, part, conformance::noise(length, value));
    case Kind::copy:
      return queue.copy(wait, signal, part_of(source, source_offset, length), part);
    case Kind::dispatch:
      break;
  }
  return queue.dispatch(wait, signal, affine, grid(), {part}, constants());
}

void Command::record(CommandRecorder& recorder, const Kernel& affine, const Range& source,
                     const Range& target) const {
  const Range part = part_of(target, offset, length);
  switch (kind) {
    case Kind::fill:
      recorder.fill(part, pattern());
      break;
    case Kind::update:
      recorder.update(part, conformance::noise(length, value));
      break;
    case Kind::copy:
      recorder.copy(part_of(source, source_offset, length), part);
      break;
    case Kind::dispatch:
      recorder.dispatch(affine, grid(), {part}, constants());
      break;
  }
}

void Command::model(std::span<const std::byte> source, std::span<std::byte> target) const {
  Bytes result(length);
  switch (kind) {
    case Kind::fill:
      conformance::model_fill(result, 0, length, pattern());
      break;
    case Kind::update:
      result = conformance::noise(length, value);
      break;
    case Kind::copy:
      conformance::model_write(result, 0, source.subspan(source_offset, length));
      break;
    case Kind::dispatch:
      for (uint64_t at = 0; at < length; at += sizeof(uint32_t)) {
        uint32_t word = 0;
        std::memcpy(&word, &target[offset + at], sizeof(word));
        word = word * constants()[0].bits + constants()[1].bits;
        std::memcpy(&result[at], &word, sizeof(word));
      }
      break;
  }
  std::ranges::copy(result, target.subspan(offset).data());
}

Pattern Command::pattern() const {
  return length % 4 == 0   ? Pattern(value)
         : length % 2 == 0 ? Pattern(static_cast<uint16_t>(value))
                           : Pattern(static_cast<uint8_t>(value));
}

}  // namespace halyard::soak
