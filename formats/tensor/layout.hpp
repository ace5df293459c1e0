// Converts elements from a file's layout to a tensor's, which is little-endian and row-major, with
// booleans that are 0 or 1.
#pragma once

#include "formats/tensor/chunks.hpp"
#include "formats/tensor/tensor.hpp"

namespace halyard::formats {

struct Layout {
  bool big_endian = false;
  bool column_major = false;
};

// Fills the tensor from `source`, which is asked for consecutive bytes. It needs at most 16 MiB of
// other memory, except that column-major data for an unmappable buffer is assembled on the host.
Status load_elements(const Tensor& tensor, Layout layout, const ChunkProducer& source);

}  // namespace halyard::formats
