// What the ending of a tensor file's name promises, in either case.
#pragma once

#include <filesystem>

#include "halyard/status.hpp"

namespace halyard::formats {

enum class FileFormat { raw, npy };

// Refuses the ending of a format that is neither, such as .npz. Errors leave the file's name to the
// caller.
Result<FileFormat> format_by_name(const std::filesystem::path& path);

}  // namespace halyard::formats
