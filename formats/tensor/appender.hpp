// Appends to regular files in place, while other processes may be appending to them too.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <functional>
#include <vector>

#include "formats/tensor/chunks.hpp"

namespace halyard::formats {

// Unless `keep` was called, the destructor removes what was appended to each file. It leaves a file
// alone if another process has appended to it since. Errors do not name the file, so the caller
// adds that.
class Appender {
 public:
  using Contents = std::function<Status(const ChunkConsumer& write)>;

  Appender() = default;
  Appender(const Appender&) = delete;
  Appender& operator=(const Appender&) = delete;
  ~Appender();

  // Appends under a lock on the file, so that the contents are not interleaved with another
  // process's. It creates the file if necessary, and appends nothing if it fails.
  Status append(const std::filesystem::path& path, const Contents& contents);
  void keep() { additions_.clear(); }

 private:
  struct Addition {
    std::filesystem::path path;
    ino_t inode;
    off_t start;
    off_t end;
    bool made_file;
  };

  static void undo(int locked, const Addition& addition);

  std::vector<Addition> additions_;
};

}  // namespace halyard::formats
