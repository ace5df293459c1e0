// Makes tensors on a device from a list of values.
#pragma once

#include "formats/tensor/value_syntax.hpp"

namespace halyard::formats {

struct ReadOptions {
  Memory memory = Memory::device;
  // Lets a .npy file's opaque elements through with no type, for a caller that knows it.
  bool allow_opaque = false;
};

// Values that name the same file continue one another, and "*file" gives any number of tensors.
// "(null)" and "(ignored)" give an empty entry. Raw files must be used up exactly.
Result<std::vector<std::optional<Tensor>>> read_values(const Device& device,
                                                       std::span<const ValueSpec> values,
                                                       const ReadOptions& options = {});

}  // namespace halyard::formats
