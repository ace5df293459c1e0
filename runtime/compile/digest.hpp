// Identifies texts and files by their contents, without reading a large file twice.
#pragma once

#include <sys/stat.h>

#include "compile/folders.hpp"

namespace halyard::compile {

// 128 bits, as hexadecimal digits.
std::string digest_of(std::string_view text);
Result<std::string> digest_of_file(int descriptor, const std::function<Status()>& interrupt_check);

// Text that changes whenever the file is written or replaced. It has the time of the inode's last
// change, which a writer cannot put back as it can the time of modification.
std::string stamp_of(const struct stat& facts);

struct FileIdentity {
  std::string digest;
  // Empty if the file is so new that another write could still get the same time.
  std::string stamp;
  std::chrono::system_clock::time_point changed;
};

class FileDigests {
 public:
  // The digests of large files are remembered in `folder`, unless that is empty.
  FileDigests(fs::path folder, std::function<Status()> interrupt_check)
      : folder_(std::move(folder)), interrupt_check_(std::move(interrupt_check)) {}

  // Anything but a regular file is an error.
  Result<FileIdentity> identify(const fs::path& path) const;
  // Whether the file exists and has that digest. It is not read if it still has that stamp. Only an
  // interruption is an error.
  Result<bool> matches(const fs::path& path, std::string_view digest, std::string_view stamp) const;

 private:
  void remember(const fs::path& record, const FileIdentity& identity) const;

  fs::path folder_;
  std::function<Status()> interrupt_check_;
};

// When the path's last part changed, which for a link is the link itself.
std::chrono::system_clock::time_point link_changed(const fs::path& path);

}  // namespace halyard::compile
