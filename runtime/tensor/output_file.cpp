#include "tensor/output_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include <random>

namespace halyard::runtime {
namespace {

bool is_standard_output(const struct stat& file) {
  struct stat output{};
  return ::fstat(STDOUT_FILENO, &output) == 0 && output.st_dev == file.st_dev &&
         output.st_ino == file.st_ino;
}

}  // namespace

Result<std::unique_ptr<OutputFile>> OutputFile::open(const std::filesystem::path& path, Mode mode) {
  std::unique_ptr<OutputFile> file(new OutputFile);
  struct stat existing{};
  if (::stat(path.c_str(), &existing) != 0) {
    HALYARD_TRY(errno == ENOENT ? file->start_draft(path) : detail::system_error());
    return file;
  }
  // Opening it also shows that a file about to be replaced is not write-protected.
  const bool shared = is_standard_output(existing);
  file->descriptor_ = detail::Descriptor(shared ? ::fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
                                                : ::open(path.c_str(), O_WRONLY | O_CLOEXEC));
  if (!file->descriptor_) {
    return detail::system_error();
  }
  if (shared || !S_ISREG(existing.st_mode)) {
    return file;
  }
  file->replaces_ = true;
  HALYARD_TRY(file->start_draft(path));
  if (::fchmod(file->descriptor_.get(), existing.st_mode & 0777) != 0) {
    return detail::system_error();
  }
  if (mode == Mode::append) {
    HALYARD_TRY(file->copy_target());
  }
  return file;
}

OutputFile::~OutputFile() {
  if (draft_is_linked_) {
    ::unlink(draft_.c_str());
  }
}

Status OutputFile::start_draft(const std::filesystem::path& path) {
  namespace fs = std::filesystem;
  // The last link is followed here, because canonical refuses one whose target does not exist yet.
  std::error_code error;
  fs::path target = "." / path;
  while (fs::is_symlink(target, error)) {
    target = target.parent_path() / fs::read_symlink(target, error);
  }
  const fs::path folder = fs::canonical(target.parent_path(), error);
  if (error) {
    return {Code::not_found, error.message()};
  }
  target_ = folder / target.filename();
  std::random_device random;
  draft_ = folder / fmt::format(".halyard-{:08x}{:08x}", random(), random());

  // A draft with no name leaves nothing behind if the process is killed. NFS, for one, has none.
  descriptor_ = detail::Descriptor(::open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666));
  if (!descriptor_) {
    descriptor_ =
        detail::Descriptor(::open(draft_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666));
    draft_is_linked_ = static_cast<bool>(descriptor_);
  }
  return descriptor_ ? Status() : detail::system_error();
}

Status OutputFile::copy_target() {
  const detail::Descriptor source(::open(target_.c_str(), O_RDONLY | O_CLOEXEC));
  ssize_t copied = source ? 1 : -1;
  while (copied > 0) {
    copied = TEMP_FAILURE_RETRY(::sendfile(descriptor_.get(), source.get(), nullptr, 1 << 30));
  }
  return copied == 0 ? Status() : detail::system_error();
}

Status OutputFile::write(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t written =
        TEMP_FAILURE_RETRY(::write(descriptor_.get(), bytes.data(), bytes.size()));
    if (written < 0) {
      return detail::system_error();
    }
    bytes = bytes.subspan(written);
  }
  return {};
}

Status OutputFile::commit() {
  if (target_.empty()) {
    return {};
  }
  // Otherwise a crash of the machine could lose the old contents as well as the new.
  if ((replaces_ || draft_is_linked_) && ::fdatasync(descriptor_.get()) != 0) {
    return detail::system_error();
  }
  if (!draft_is_linked_) {
    const std::string unnamed = fmt::format("/proc/self/fd/{}", descriptor_.get());
    if (::linkat(AT_FDCWD, unnamed.c_str(), AT_FDCWD, draft_.c_str(), AT_SYMLINK_FOLLOW) != 0) {
      return detail::system_error();
    }
    draft_is_linked_ = true;
  }
  if (::rename(draft_.c_str(), target_.c_str()) != 0) {
    return detail::system_error();
  }
  draft_is_linked_ = false;
  return {};
}

}  // namespace halyard::runtime
