// Owns an open file. Its errors do not name the file, so the caller adds the name.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <span>

#include "formats/capture/error.hpp"

namespace halyard::capture {

class OpenFile {
 public:
  // Opening never waits for the other end of a pipe.
  OpenFile(const std::string& path, int flags)
      : fd_(::open(path.c_str(), flags | O_CLOEXEC | O_NOCTTY | O_NONBLOCK, 0666)) {
    if (fd_ < 0) {
      throw Error(system_cause());
    }
  }
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;
  ~OpenFile() { ::close(fd_); }

  int fd() const { return fd_; }

  struct stat facts() const {
    struct stat facts{};
    if (::fstat(fd_, &facts) != 0) {
      throw Error(system_cause());
    }
    return facts;
  }

  uint64_t regular_length() const {
    const struct stat found = facts();
    if (!S_ISREG(found.st_mode)) {
      fail("it is not a regular file");
    }
    return found.st_size;
  }

  void read(uint64_t offset, std::span<char> target) const {
    while (!target.empty()) {
      const ssize_t got = TEMP_FAILURE_RETRY(
          ::pread(fd_, target.data(), target.size(), static_cast<off_t>(offset)));
      if (got <= 0) {
        throw Error(got < 0 ? system_cause() : "it shrank while it was being read");
      }
      target = target.subspan(got);
      offset += got;
    }
  }

 private:
  int fd_;
};

inline uint64_t modification_time(const struct stat& facts) {
  return static_cast<uint64_t>(facts.st_mtim.tv_sec) * 1'000'000'000 + facts.st_mtim.tv_nsec;
}

}  // namespace halyard::capture
