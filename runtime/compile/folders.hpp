// File operations for folders that other processes change at the same time.
#pragma once

#include <filesystem>
#include <functional>
#include <vector>

#include "support/descriptor.hpp"

namespace halyard::compile {

namespace fs = std::filesystem;

inline std::chrono::system_clock::time_point to_time(const timespec& time) {
  return std::chrono::system_clock::time_point(std::chrono::seconds(time.tv_sec) +
                                               std::chrono::nanoseconds(time.tv_nsec));
}

// The list is empty if the folder cannot be read.
std::vector<fs::path> list_folder(const fs::path& folder);
// Makes the folder and its missing parents, which only their owner can enter.
Status make_private_folders(const fs::path& folder);
// Removes a file or a tree, as far as that is possible. Links are not followed.
void remove_tree(const fs::path& path);

// These errors name the file.
Result<detail::Descriptor> open_to_read(const fs::path& path);
Status write_file(const fs::path& path, std::span<const std::byte> bytes);
inline Status write_file(const fs::path& path, std::string_view text) {
  return write_file(path, std::as_bytes(std::span(text)));
}

// Passes the whole file to `use`, a block at a time, and leaves the descriptor's offset alone.
Status read_blocks(int descriptor, const std::function<Status(std::span<const std::byte>)>& use);

}  // namespace halyard::compile
