// A file that takes its place only once it is complete.
#pragma once

#include <filesystem>

#include "base/descriptor.hpp"

namespace halyard::runtime {

// Bytes go to a draft in the target's folder, and without a commit the target stays as it was.
// A pipe, a device or standard output cannot be replaced, and gets the bytes as they come.
// Errors leave the file's name to the caller.
class OutputFile {
 public:
  enum class Mode { replace, append };

  static Result<std::unique_ptr<OutputFile>> open(const std::filesystem::path& path, Mode mode);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  // The file that commit replaces, with links followed. It is empty if there is no draft.
  const std::filesystem::path& target() const { return target_; }
  Status write(std::span<const std::byte> bytes);
  Status commit();

 private:
  OutputFile() = default;
  Status start_draft(const std::filesystem::path& path);
  Status copy_target();

  detail::Descriptor descriptor_;
  std::filesystem::path target_;
  std::filesystem::path draft_;
  bool draft_is_linked_ = false;
  bool replaces_ = false;
};

}  // namespace halyard::runtime
