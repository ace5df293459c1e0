// Makes tensors on a device from a list of values.
#pragma once

#include "formats/tensor/value_syntax.hpp"

namespace halyard::formats {

struct ReadOptions {
  Memory memory = Memory::device;
  // Accepts a .npy file of opaque elements without a declared type, for a caller that knows the
  // type.
  bool allow_opaque = false;
};

// Values that name the same file continue reading from it, and "*file" gives any number of tensors.
// "(null)" and "(ignored)" give an empty entry. A raw file must be consumed exactly.
Result<std::vector<std::optional<Tensor>>> read_values(const Device& device,
                                                       std::span<const ValueSpec> values,
                                                       const ReadOptions& options = {});

}  // namespace halyard::formats
