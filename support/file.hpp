#pragma once

#include <filesystem>
#include <string>

#include "halyard/status.hpp"

namespace halyard::detail {

// Up to `limit` bytes from the start of a file or pipe. The error does not repeat the path.
Result<std::string> read_file(const std::filesystem::path& path, size_t limit);

}  // namespace halyard::detail
