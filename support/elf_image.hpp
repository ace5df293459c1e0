// Checks and rewrites the bytes of a shared object before the system's loader sees them.
#pragma once

#include <filesystem>
#include <vector>

#include "halyard/status.hpp"

namespace halyard::detail {

// The system's loader maps segments without looking at the file's length, and a truncated one then
// ends the process with SIGBUS.
Status check_elf(std::span<const std::byte> image);

// The rest takes only images that have passed check_elf.

// GCC gives the static members of classes and templates, and the statics of inline functions, the
// binding STB_GNU_UNIQUE. The loader keeps one definition of each such name for the whole process,
// whatever RTLD_LOCAL says. This tells whether the image defines any but the standard library's.
bool defines_unique_symbols(std::span<const std::byte> image);

// A copy in which those definitions are weak, as -fno-gnu-unique would have made them. Unless
// `origin` is empty, the copy's $ORIGIN is that folder, wherever the copy is loaded from.
std::vector<std::byte> without_unique_symbols(std::span<const std::byte> image,
                                              const std::filesystem::path& origin);

}  // namespace halyard::detail
