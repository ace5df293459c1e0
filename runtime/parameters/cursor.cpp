#include "parameters/cursor.hpp"

#include <cstring>

#include "parameters/catalogue.hpp"
#include "support/descriptor.hpp"
#include "support/text.hpp"

namespace halyard::parameters {

Status Cursor::require(uint64_t count) const {
  if (lies_within(position_, count, file_size_)) {
    return {};
  }
  return invalid(
      "its header claims {} at offset {}, but the file has only {}, so it is cut short or damaged",
      counted(count, "byte"), position_, file_size_);
}

Result<std::string_view> Cursor::take_some(uint64_t most) {
  constexpr uint64_t window_size = 16 << 10;
  if (position_ < window_start_ || position_ - window_start_ >= window_.size()) {
    HALYARD_TRY(require(1));
    window_start_ = position_;
    window_.resize(std::min(window_size, file_size_ - position_));
    const ssize_t got = TEMP_FAILURE_RETRY(
        ::pread(fd_, window_.data(), window_.size(), static_cast<off_t>(position_)));
    window_.resize(std::max<ssize_t>(got, 0));
    if (got <= 0) {
      return got < 0 ? detail::system_error()
                     : Status(Code::io_error, "the file shrank while it was being read");
    }
  }
  const std::string_view bytes =
      std::string_view(window_.data(), window_.size()).substr(position_ - window_start_, most);
  position_ += bytes.size();
  return bytes;
}

Status Cursor::read(std::span<std::byte> target) {
  HALYARD_TRY(require(target.size()));
  while (!target.empty()) {
    HALYARD_ASSIGN(const std::string_view bytes, take_some(target.size()));
    std::memcpy(target.data(), bytes.data(), bytes.size());
    target = target.subspan(bytes.size());
  }
  return {};
}

Result<std::string> Cursor::take_text(uint64_t length) {
  HALYARD_TRY(require(length));
  std::string text(length, '\0');
  HALYARD_TRY(read(std::as_writable_bytes(std::span(text))));
  return text;
}

}  // namespace halyard::parameters
