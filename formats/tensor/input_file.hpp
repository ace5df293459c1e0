// A file or a pipe that is read once from its start. It is never mapped, since a mapped file that
// shrinks would crash the process.
#pragma once

#include <filesystem>

#include "support/descriptor.hpp"

namespace halyard::formats {

// Errors do not name the file, so the caller adds that.
class InputFile {
 public:
  static Result<InputFile> open(const std::filesystem::path& path);

  uint64_t position() const { return position_; }
  // Returns the next bytes without consuming them. It returns fewer only at the end of the file.
  Result<std::string_view> peek(size_t count);
  // Fails if the file is known to have fewer bytes left. Call it before allocating memory for a
  // size that the file claims.
  Status require(uint64_t count) const;
  Status read(std::span<std::byte> target);
  // The file must be a regular one, with no peeked bytes waiting.
  Status skip(uint64_t count);
  // The file's size, which is unknown for a pipe.
  std::optional<uint64_t> size() const { return size_; }

 private:
  InputFile() = default;
  Result<size_t> read_until_end(std::span<std::byte> target);

  detail::Descriptor descriptor_;
  std::optional<uint64_t> size_;
  uint64_t position_ = 0;
  std::string peeked_;
};

}  // namespace halyard::formats
