// The files that reads and writes act on. A File stands for a path, a descriptor or host memory.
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
  update,  // reads and writes a file that exists
  create,  // reads and writes a file that is first created or emptied
  write,   // only writes a file that is first created or emptied; use it for pipes and stdout
};

// Direct I/O bypasses the page cache wherever alignment and the file system allow. The rest of a
// transfer still goes through the cache.
enum class FileCaching : uint32_t { buffered, direct };

// How File::from_descriptor holds the caller's descriptor.
enum class DescriptorUse : uint32_t {
  // The File owns a duplicate, so the caller may close its own descriptor immediately.
  duplicate,
  // The caller keeps the descriptor open until the work ends. This preserves the process's POSIX
  // locks on the file, which closing a duplicate would release.
  borrow,
};

// An open file, which any thread may use. Work in flight keeps the file open. A pipe, socket or
// terminal ignores offsets, so order its transfers with fences.
class HALYARD_API File : public detail::Handle<detail::FileState> {
 public:
  // A missing file is Code::not_found, and a folder is an error. Other errors give the system's
  // cause.
  static Result<File> open(const std::filesystem::path& path, FileMode mode = FileMode::read,
                           FileCaching caching = FileCaching::buffered);
  static Result<File> from_descriptor(int fd, DescriptorUse use = DescriptorUse::duplicate);
  // These two return a file whose contents are the caller's bytes, without a copy. The file cannot
  // grow. `owner` is kept until neither the file nor any work needs the bytes.
  static File from_memory(std::span<std::byte> bytes, std::shared_ptr<void> owner = {});
  static File from_constant_memory(std::span<const std::byte> bytes,
                                   std::shared_ptr<const void> owner = {});

  // The name that error messages use for the file. The view is valid as long as the file exists.
  std::string_view name() const;
  // Returns the current size in bytes. A stream, such as a pipe, gives Code::unsupported.
  Result<uint64_t> size() const;
  // Returns the file's descriptor, which the caller must not close, or -1 for a file in memory.
  int descriptor() const;
};

}  // namespace halyard
