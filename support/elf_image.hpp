// Checks and rewrites the bytes of a shared object before the system's loader sees them.
#pragma once

#include <filesystem>
#include <vector>

#include "halyard/status.hpp"

namespace halyard::detail {

// Checks that the image is a complete shared object for this processor. The system's loader maps
// segments without checking the file's length, so a truncated file would end the process with
// SIGBUS.
Status check_elf(std::span<const std::byte> image);

// The functions below take only images that have passed check_elf.

// GCC gives the binding STB_GNU_UNIQUE to the static members of classes and templates, and to the
// statics of inline functions. The loader keeps one definition of each such name for the whole
// process, even with RTLD_LOCAL. This returns whether the image defines any such symbol outside the
// standard library.
bool defines_unique_symbols(std::span<const std::byte> image);

// Returns a copy in which those definitions are weak, as -fno-gnu-unique would have made them.
// Unless `origin` is empty, that folder replaces $ORIGIN in the copy, wherever the copy is loaded
// from.
std::vector<std::byte> without_unique_symbols(std::span<const std::byte> image,
                                              const std::filesystem::path& origin);

}  // namespace halyard::detail
