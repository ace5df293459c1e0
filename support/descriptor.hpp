#pragma once

#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <system_error>
#include <utility>

#include "support/error.hpp"

namespace halyard::detail {

// Owns a file descriptor, and closes it on destruction. A negative number means no descriptor.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int fd) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor() {
    if (fd_ >= 0) {
      close(fd_);
    }
  }

  explicit operator bool() const { return fd_ >= 0; }
  int get() const { return fd_; }
  int release() { return std::exchange(fd_, -1); }

 private:
  int fd_ = -1;
};

// Whether the errno means that the process or the system ran out of descriptors or memory. Such an
// error says nothing about the file itself.
inline bool is_shortage(int number) {
  return number == EMFILE || number == ENFILE || number == ENOMEM;
}

// Converts an errno to a Status.
inline Status system_error(int number = errno) {
  if (number == EMFILE) {
    return error(Code::io_error, "{} (close some, or raise the limit with ulimit -n)",
                 std::strerror(number));
  }
  const Code code = number == ENOMEM ? Code::out_of_memory : Code::io_error;
  return error(number == ENOENT ? Code::not_found : code, "{}", std::strerror(number));
}

}  // namespace halyard::detail
