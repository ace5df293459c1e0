// Notices that a parameter file has been rewritten since its header was read.
#pragma once

#include <sys/stat.h>

#include "halyard/file.hpp"

namespace halyard::parameters {

class FileVersion {
 public:
  // `facts` are from before the header is read. For a file that was written in the current tick of
  // the kernel's clock, this waits for the next, so that any later write gets another time.
  FileVersion(const std::filesystem::path& path, const struct stat& facts);

  // For a file that programs write to, whose times therefore say nothing. From now on, its length
  // and the start of its header are compared.
  Status expect_writes(const File& file, uint64_t header_length);

  // It costs one fstat. A file that was renamed, deleted or replaced by a rename is unchanged.
  Status check(const File& file) const;

 private:
  bool only_metadata_changed(const struct stat& now) const;

  std::filesystem::path path_;
  struct stat facts_;
  std::optional<std::string> header_;
};

}  // namespace halyard::parameters
