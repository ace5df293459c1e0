#include "formats/tensor/atomic_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <random>

namespace halyard::formats {
namespace {

bool is_standard_output(const std::filesystem::path& path) {
  struct stat file{};
  struct stat output{};
  return ::stat(path.c_str(), &file) == 0 && ::fstat(STDOUT_FILENO, &output) == 0 &&
         output.st_dev == file.st_dev && output.st_ino == file.st_ino;
}

}  // namespace

Status write_all(int descriptor, std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t written = TEMP_FAILURE_RETRY(::write(descriptor, bytes.data(), bytes.size()));
    if (written < 0) {
      return detail::system_error();
    }
    bytes = bytes.subspan(written);
  }
  return {};
}

Result<std::filesystem::path> AtomicFile::find_target(const std::filesystem::path& path) {
  namespace fs = std::filesystem;
  struct stat existing{};
  if (::stat(path.c_str(), &existing) == 0) {
    if (!S_ISREG(existing.st_mode) || is_standard_output(path)) {
      return fs::path();
    }
    if (::faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) != 0) {
      return detail::system_error();
    }
  } else if (errno != ENOENT) {
    return detail::system_error();
  }
  // The last link is followed here, because canonical refuses one whose target does not exist yet.
  std::error_code error;
  fs::path target = "." / path;
  while (fs::is_symlink(target, error)) {
    target = target.parent_path() / fs::read_symlink(target, error);
  }
  const fs::path folder = fs::canonical(target.parent_path(), error);
  if (error) {
    return detail::system_error(error.value());
  }
  return folder / target.filename();
}

Result<std::unique_ptr<AtomicFile>> AtomicFile::open(const std::filesystem::path& path) {
  std::unique_ptr<AtomicFile> file(new AtomicFile);
  HALYARD_ASSIGN(file->target_, find_target(path));
  if (!file->target_.empty()) {
    HALYARD_TRY(file->create_temporary());
    return file;
  }
  file->descriptor_ =
      detail::Descriptor(is_standard_output(path) ? ::fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
                                                  : ::open(path.c_str(), O_WRONLY | O_CLOEXEC));
  if (!file->descriptor_) {
    return detail::system_error();
  }
  return file;
}

AtomicFile::~AtomicFile() {
  if (temporary_is_linked_) {
    ::unlink(temporary_.c_str());
  }
}

Status AtomicFile::create_temporary() {
  const std::filesystem::path folder = target_.parent_path();
  std::random_device random;
  temporary_ = folder / fmt::format(".halyard-{:08x}{:08x}", random(), random());
  struct stat existing{};
  const bool replaces = ::stat(target_.c_str(), &existing) == 0;
  const mode_t mode = replaces ? 0600 : 0666;

  // An unnamed temporary file leaves nothing behind if the process is killed. Some file systems,
  // such as NFS, do not support those.
  descriptor_ = detail::Descriptor(::open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, mode));
  if (!descriptor_) {
    descriptor_ = detail::Descriptor(
        ::open(temporary_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode));
    temporary_is_linked_ = static_cast<bool>(descriptor_);
  }
  if (!descriptor_) {
    return detail::system_error();
  }
  // Without a sync, a crash of the machine could lose the old contents as well as the new.
  needs_sync_ = replaces || temporary_is_linked_;
  if (replaces) {
    permissions_ = static_cast<std::filesystem::perms>(existing.st_mode & 0777);
    // Only a privileged user may give a file away.
    std::ignore = ::fchown(descriptor_.get(), existing.st_uid, existing.st_gid);
  }
  return {};
}

Status AtomicFile::link_temporary() {
  if (!temporary_is_linked_) {
    const std::string unnamed = fmt::format("/proc/self/fd/{}", descriptor_.get());
    if (::linkat(AT_FDCWD, unnamed.c_str(), AT_FDCWD, temporary_.c_str(), AT_SYMLINK_FOLLOW) != 0) {
      return detail::system_error();
    }
    temporary_is_linked_ = true;
  }
  return {};
}

Status AtomicFile::reopen_temporary() {
  if (!descriptor_) {
    descriptor_ = detail::Descriptor(::open(temporary_.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
  }
  return descriptor_ ? Status() : detail::system_error();
}

Status AtomicFile::write(std::span<const std::byte> bytes) {
  HALYARD_TRY(reopen_temporary());
  return write_all(descriptor_.get(), bytes);
}

// A new descriptor is the lowest free one, so its number says how many are in use.
Status AtomicFile::close_if_short_of_descriptors() {
  rlimit limit{};
  if (target_.empty() || !descriptor_ || ::getrlimit(RLIMIT_NOFILE, &limit) != 0 ||
      static_cast<rlim_t>(descriptor_.get()) < limit.rlim_cur / 2) {
    return {};
  }
  HALYARD_TRY(link_temporary());
  return ::close(descriptor_.release()) == 0 ? Status() : detail::system_error();
}

Status AtomicFile::sync() {
  if (!std::exchange(needs_sync_, false)) {
    return {};
  }
  HALYARD_TRY(reopen_temporary());
  if (::fdatasync(descriptor_.get()) != 0 ||
      (permissions_ && ::fchmod(descriptor_.get(), static_cast<mode_t>(*permissions_)) != 0)) {
    return detail::system_error();
  }
  return close_if_short_of_descriptors();
}

Status AtomicFile::commit() {
  if (target_.empty()) {
    return {};
  }
  HALYARD_TRY(sync());
  HALYARD_TRY(link_temporary());
  if (::rename(temporary_.c_str(), target_.c_str()) != 0) {
    return detail::system_error();
  }
  temporary_is_linked_ = false;
  return {};
}

}  // namespace halyard::formats
