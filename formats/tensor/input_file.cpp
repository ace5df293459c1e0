#include "formats/tensor/input_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

#include "support/text.hpp"

namespace halyard::formats {

Result<InputFile> InputFile::open(const std::filesystem::path& path) {
  InputFile file;
  file.descriptor_ = detail::Descriptor(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat facts{};
  if (!file.descriptor_ || ::fstat(file.descriptor_.get(), &facts) != 0) {
    return detail::system_error();
  }
  if (S_ISREG(facts.st_mode)) {
    file.size_ = facts.st_size;
  }
  return file;
}

Result<std::string_view> InputFile::peek(size_t count) {
  if (peeked_.size() < count) {
    std::string more(count - peeked_.size(), '\0');
    HALYARD_ASSIGN(const size_t got, read_until_end(std::as_writable_bytes(std::span(more))));
    peeked_.append(more, 0, got);
  }
  return std::string_view(peeked_).substr(0, count);
}

Status InputFile::require(uint64_t count) const {
  if (size_ && count > *size_ - std::min(position_, *size_)) {
    return invalid("the file is truncated: it has {}, and needs {}", counted(*size_, "byte"),
                   position_ + count);
  }
  return {};
}

Status InputFile::read(std::span<std::byte> target) {
  const size_t ready = std::min(peeked_.size(), target.size());
  std::ranges::copy(std::as_bytes(std::span(peeked_)).first(ready), target.begin());
  peeked_.erase(0, ready);
  HALYARD_ASSIGN(const size_t got, read_until_end(target.subspan(ready)));
  position_ += ready + got;
  if (ready + got < target.size()) {
    return invalid("the file is truncated: it ends after {}", counted(position_, "byte"));
  }
  return {};
}

Status InputFile::skip(uint64_t count) {
  HALYARD_TRY(require(count));
  position_ += count;
  return ::lseek(descriptor_.get(), static_cast<off_t>(position_), SEEK_SET) < 0
             ? detail::system_error()
             : Status();
}

Result<size_t> InputFile::read_until_end(std::span<std::byte> target) {
  size_t total = 0;
  while (total < target.size()) {
    const ssize_t got =
        TEMP_FAILURE_RETRY(::read(descriptor_.get(), &target[total], target.size() - total));
    if (got < 0) {
      return detail::system_error();
    }
    if (got == 0) {
      break;
    }
    total += got;
  }
  return total;
}

}  // namespace halyard::formats
