// Checks an executable's options, and has the driver load the executable.
#pragma once

#include <filesystem>

#include "backend/backend.hpp"
#include "halyard/executable.hpp"

namespace halyard::detail {

// Reads the whole file, unless it is too large to be an executable.
Result<std::string> read_executable(const std::filesystem::path& path);

Result<Executable> load_executable(Backend& backend, std::span<const std::byte> bytes,
                                   const ExecutableOptions& options);

}  // namespace halyard::detail
