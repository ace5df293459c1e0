// The format that the extension of a tensor file's name implies. The extension's case is ignored.
#pragma once

#include <filesystem>

#include "halyard/status.hpp"

namespace halyard::formats {

enum class FileFormat { raw, npy };

// Refuses the extension of any other known format, such as .npz. Errors do not name the file, so
// the caller adds that.
Result<FileFormat> format_by_name(const std::filesystem::path& path);

}  // namespace halyard::formats
