// A file that replaces its target atomically, and only once it is complete.
#pragma once

#include <filesystem>

#include "support/descriptor.hpp"

namespace halyard::formats {

Status write_all(int descriptor, std::span<const std::byte> bytes);

// The bytes go to a temporary file in the target's folder, and the target stays as it was until
// `commit`. A pipe, a device or standard output cannot be replaced, so it gets the bytes at once.
// Errors do not name the file, so the caller adds that.
class AtomicFile {
 public:
  // The regular file that the path names or would create, with links followed. The result is empty
  // for a target that cannot be replaced, and an error for an existing file that is not writable.
  static Result<std::filesystem::path> find_target(const std::filesystem::path& path);

  static Result<std::unique_ptr<AtomicFile>> open(const std::filesystem::path& path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  Status write(std::span<const std::byte> bytes);
  // If the process is short of descriptors, closes the temporary file until it is next needed.
  Status close_if_short_of_descriptors();
  // Does the steps of a commit that are likely to fail. With several files, call this on each
  // before committing any.
  Status sync();
  Status commit();

 private:
  AtomicFile() = default;
  Status create_temporary();
  Status link_temporary();
  Status reopen_temporary();

  detail::Descriptor descriptor_;
  std::filesystem::path target_;
  std::filesystem::path temporary_;
  bool temporary_is_linked_ = false;
  bool needs_sync_ = false;
  std::optional<std::filesystem::perms> permissions_;  // of the file that it replaces
};

}  // namespace halyard::formats
