#pragma once

#include <filesystem>
#include <string>

#include "halyard/status.hpp"

namespace halyard::detail {

// Reads up to `limit` bytes from the start of a file or pipe. An error's message does not include
// the path.
Result<std::string> read_file(const std::filesystem::path& path, size_t limit);

}  // namespace halyard::detail
