// Reads a file's header through a small window, so that no claim in it decides how much memory
// that takes.
#pragma once

#include <vector>

#include "halyard/status.hpp"

namespace halyard::parameters {

class Cursor {
 public:
  // The descriptor is borrowed.
  Cursor(int fd, uint64_t file_size) : fd_(fd), file_size_(file_size) {}

  uint64_t file_size() const { return file_size_; }
  uint64_t position() const { return position_; }
  void seek(uint64_t position) { position_ = position; }

  // Fails unless the file has that many more bytes.
  Status require(uint64_t count) const;
  // The next bytes, at least one and at most `most`. They are valid until the next call.
  Result<std::string_view> take_some(uint64_t most);
  Status read(std::span<std::byte> target);
  Result<std::string> take_text(uint64_t length);

  // A little-endian number, or a packed struct of them.
  template <class T>
  Result<T> take() {
    T value{};
    HALYARD_TRY(read(std::as_writable_bytes(std::span(&value, 1))));
    return value;
  }

 private:
  int fd_;
  uint64_t file_size_;
  uint64_t position_ = 0;
  uint64_t window_start_ = 0;
  std::vector<char> window_;
};

}  // namespace halyard::parameters
