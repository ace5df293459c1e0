// Adds to the ends of regular files in place, as other processes may be doing too.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <functional>
#include <vector>

#include "formats/tensor/chunks.hpp"

namespace halyard::formats {

// Without `keep`, its destructor takes back what it added to each file, unless another process has
// appended there since. Errors leave the file's name to the caller.
class Appender {
 public:
  using Contents = std::function<Status(const ChunkConsumer& write)>;

  Appender() = default;
  Appender(const Appender&) = delete;
  Appender& operator=(const Appender&) = delete;
  ~Appender();

  // Holds a lock on the file meanwhile, so that the contents stay together. It makes a file that
  // does not exist, and adds nothing if it fails.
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

  static void take_back(int locked, const Addition& addition);

  std::vector<Addition> additions_;
};

}  // namespace halyard::formats
