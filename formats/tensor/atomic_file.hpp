// A file that takes its place only once it is complete.
#pragma once

#include <filesystem>

#include "support/descriptor.hpp"

namespace halyard::formats {

Status write_all(int descriptor, std::span<const std::byte> bytes);

// Bytes go to a draft in the target's folder, and without a commit the target stays as it was.
// A pipe, a device or standard output cannot be replaced, and gets the bytes as they come.
// Errors leave the file's name to the caller.
class AtomicFile {
 public:
  // The regular file that the path names or would make, with links followed. It is empty for what
  // cannot be replaced. A file that exists must be writable.
  static Result<std::filesystem::path> find_target(const std::filesystem::path& path);

  static Result<std::unique_ptr<AtomicFile>> open(const std::filesystem::path& path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  Status write(std::span<const std::byte> bytes);
  // Closes the draft until it is next needed, if descriptors are running short.
  Status set_aside();
  // Does all of a commit that is likely to fail.
  Status sync();
  Status commit();

 private:
  AtomicFile() = default;
  Status start_draft();
  Status link_draft();
  Status reopen_draft();

  detail::Descriptor descriptor_;
  std::filesystem::path target_;
  std::filesystem::path draft_;
  bool draft_is_linked_ = false;
  bool needs_sync_ = false;
  std::optional<std::filesystem::perms> permissions_;  // of the file that it replaces
};

}  // namespace halyard::formats
