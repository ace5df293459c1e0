// The header that precedes each array of a NumPy .npy file.
#pragma once

#include "formats/tensor/input_file.hpp"
#include "formats/tensor/layout.hpp"

namespace halyard::formats {

inline constexpr std::string_view npy_magic = "\x93NUMPY";

struct NpyHeader {
  TensorType type;
  Layout layout;
};

// Reads versions 1 to 3, and leaves the file at the array's first element.
Result<NpyHeader> read_npy_header(InputFile& file);

// Writes version 1, little-endian and row-major. NumPy has no bf16, so that is saved as two opaque
// bytes.
std::string format_npy_header(const TensorType& type);

}  // namespace halyard::formats
