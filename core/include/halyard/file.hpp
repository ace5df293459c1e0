// What reads and writes act on: a path, a descriptor, or host memory.
#pragma once

#include <cstddef>
#include <filesystem>

#include "halyard/status.hpp"

namespace halyard {

namespace detail {
class FileState;
}  // namespace detail

enum class FileMode : uint32_t {
  read,
  update,  // reading and writing one that exists
  create,  // the same, but it is made or emptied first
  write,   // made or emptied, for writing only; the mode for a pipe or standard output
};

// Direct I/O bypasses the page cache wherever alignment and the file system allow, and the rest of
// a transfer goes through the cache.
enum class FileCaching : uint32_t { buffered, direct };

enum class DescriptorUse : uint32_t {
  duplicate,  // the caller may close its own at once
  borrow,     // it stays open until the work ends; this keeps the process's POSIX locks on the file
};

// Work in flight keeps it open. A pipe, socket or terminal ignores offsets, so order its transfers.
class HALYARD_API File : public detail::Handle<detail::FileState> {
 public:
  static Result<File> open(const std::filesystem::path& path, FileMode mode = FileMode::read,
                           FileCaching caching = FileCaching::buffered);
  static Result<File> from_descriptor(int fd, DescriptorUse use = DescriptorUse::duplicate);
  // `owner` is kept until neither the file nor any work needs the bytes.
  static File from_memory(std::span<std::byte> bytes, std::shared_ptr<void> owner = {});
  static File from_constant_memory(std::span<const std::byte> bytes,
                                   std::shared_ptr<const void> owner = {});

  // As errors call it.
  std::string_view name() const;
  Result<uint64_t> size() const;
  // Its descriptor, which stays the file's own, or -1 for a file in memory.
  int descriptor() const;
};

}  // namespace halyard
