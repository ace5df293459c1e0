// A file or a pipe, read once from its start. It is never mapped, since it may shrink meanwhile.
#pragma once

#include <filesystem>

#include "support/descriptor.hpp"

namespace halyard::formats {

// Errors leave the file's name to the caller.
class InputFile {
 public:
  static Result<InputFile> open(const std::filesystem::path& path);

  uint64_t position() const { return position_; }
  // The next bytes, which stay unread. Fewer come only at the end.
  Result<std::string_view> peek(size_t count);
  // Fails if the file is known to end sooner, so that nothing is allocated for a false claim.
  Status require(uint64_t count) const;
  Status read(std::span<std::byte> target);
  // Only for a regular file, with no bytes peeked.
  Status skip(uint64_t count);
  // Unknown for a pipe.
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
