// A fill, an update, a copy or a dispatch as plain data, for a queue, a recorder or the model.
#pragma once

#include "conformance/harness/contents.hpp"

namespace halyard::soak {

using conformance::Bytes;

struct Command {
  enum class Kind { fill, update, copy, dispatch };

  // The offsets count from those of the ranges. Only a copy looks at `source`.
  Status submit(const Queue& queue, const Fence& wait, const Fence& signal, const Kernel& affine,
                const Range& source, const Range& target) const;
  void record(CommandRecorder& recorder, const Kernel& affine, const Range& source,
              const Range& target) const;
  void model(std::span<const std::byte> source, std::span<std::byte> target) const;

  // It has the most bytes that divide the length.
  Pattern pattern() const;
  Grid grid() const { return {static_cast<uint32_t>(length / sizeof(uint32_t))}; }
  // The factor is odd, so that a wrong word stays wrong.
  std::array<Constant, 2> constants() const { return {value | 1U, value >> 1U}; }

  Kind kind = Kind::fill;
  uint64_t source_offset = 0;
  uint64_t offset = 0;
  uint64_t length = 0;
  uint32_t value = 0;
};

}  // namespace halyard::soak
