#include "io/file.hpp"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "base/log.hpp"
#include "support/access.hpp"
#include "threads/callback_pool.hpp"

namespace halyard {
namespace detail {
namespace {

std::string path_in_proc(int fd) { return fmt::format("/proc/self/fd/{}", fd); }

std::string name_of_descriptor(int fd) {
  std::error_code unknown;
  const std::filesystem::path path = std::filesystem::read_symlink(path_in_proc(fd), unknown);
  return unknown ? fmt::format("descriptor {}", fd)
                 : fmt::format("{} (descriptor {})", path.string(), fd);
}

Status check_descriptor(int fd) {
  struct stat facts{};
  if (fstat(fd, &facts) != 0) {
    return system_error();
  }
  return S_ISDIR(facts.st_mode) ? system_error(EISDIR) : Status();
}

Result<std::shared_ptr<FileState>> from_descriptor(int fd, DescriptorUse use) {
  Status usable = check_descriptor(fd);
  Descriptor copy;
  if (usable.ok() && use == DescriptorUse::duplicate) {
    copy = Descriptor(fcntl(fd, F_DUPFD_CLOEXEC, 0));
    usable = copy ? Status() : system_error();
  }
  if (!usable.ok()) {
    return usable.with_context("using " + name_of_descriptor(fd));
  }
  const int chosen = copy ? copy.get() : fd;
  return std::make_shared<FileState>(name_of_descriptor(fd), chosen, std::move(copy));
}

Result<std::shared_ptr<FileState>> open_path(const std::filesystem::path& path, FileMode mode,
                                             FileCaching caching) {
  const int writing = mode == FileMode::write ? O_WRONLY : O_RDWR;
  const int access = O_CLOEXEC | O_NOCTTY | (mode == FileMode::read ? O_RDONLY : writing);
  const int creation = mode == FileMode::create || mode == FileMode::write ? O_CREAT | O_TRUNC : 0;
  Descriptor file(open(path.c_str(), access | creation, 0666));
  if (!file) {
    return system_error();
  }
  HALYARD_TRY(check_descriptor(file.get()));
  Descriptor direct;
  if (caching == FileCaching::direct && lseek(file.get(), 0, SEEK_CUR) >= 0) {
    // The file is reopened through its descriptor, because the path may name another file by now.
    direct = Descriptor(open(path_in_proc(file.get()).c_str(), access | O_DIRECT));
    if (!direct && is_shortage(errno)) {
      return system_error();
    }
    if (!direct) {
      log(LogLevel::info, "{} takes no direct I/O, so it is buffered", path.string());
    }
  }
  const int fd = file.get();
  return std::make_shared<FileState>(path, fd, std::move(file), std::move(direct));
}

}  // namespace

FileState::FileState(std::string name, int fd, Descriptor owned, Descriptor direct)
    : name_(std::move(name)), fd_(fd), owned_(std::move(owned)), direct_(std::move(direct)) {
  const int flags = fcntl(fd, F_GETFL);
  readable_ = (flags & O_ACCMODE) != O_WRONLY;
  writable_ = (flags & O_ACCMODE) != O_RDONLY;
  // Some descriptors, such as an eventfd, accept a seek but refuse a read at an offset.
  char none = 0;
  stream_ = (readable_ ? pread(fd, &none, 0, 0) : lseek(fd, 0, SEEK_CUR)) < 0 && errno == ESPIPE;
  appends_ = (flags & O_APPEND) && !stream_;
}

FileState::FileState(std::span<std::byte> bytes, bool writable, std::shared_ptr<const void> owner)
    : name_("host memory"), writable_(writable), bytes_(bytes), owner_(std::move(owner)) {}

FileState::~FileState() { release_owner(std::move(owner_)); }

Result<uint64_t> FileState::size() const try {
  if (in_memory()) {
    return bytes_.size();
  }
  if (stream_) {
    return error(Code::unsupported, "{} is a stream, and has no size", name_);
  }
  struct stat facts{};
  if (fstat(fd_, &facts) == 0 &&
      (!S_ISBLK(facts.st_mode) || ioctl(fd_, BLKGETSIZE64, &facts.st_size) == 0)) {
    return static_cast<uint64_t>(facts.st_size);
  }
  const Status cause = system_error();
  return cause.with_context("finding the size of " + name_);
} catch (const std::bad_alloc&) {
  return Status::out_of_host_memory();
}

Status FileState::check_transfer(bool writes, uint64_t offset, uint64_t length) const {
  if (!(writes ? writable_ : readable_)) {
    return error(Code::failed_precondition, "{} is not open for {}", name_,
                 writes ? "writing" : "reading");
  }
  if (writes && appends_) {
    return error(Code::failed_precondition,
                 "{} is open for appending, where the system would ignore the offset", name_);
  }
  if (offset > INT64_MAX || length > INT64_MAX - offset) {
    return error(Code::out_of_range, "{} bytes at offset {} reach outside any file", length,
                 offset);
  }
  return {};
}

void FileState::refuse_direct() {
  if (!direct_refused_.exchange(true)) {
    log(LogLevel::info, "direct I/O on {} was refused, so it is buffered", name_);
  }
}

Result<std::shared_ptr<FileState>> borrow_descriptor(int fd) {
  return from_descriptor(fd, DescriptorUse::borrow);
}

}  // namespace detail

using detail::Access;

Result<File> File::open(const std::filesystem::path& path, FileMode mode, FileCaching caching) try {
  const auto state = detail::open_path(path, mode, caching);
  if (!state.ok()) {
    return state.status().with_context("opening " + path.string());
  }
  return Access::wrap<File>(*state);
} catch (const std::bad_alloc&) {
  return Status::out_of_host_memory();
}

Result<File> File::from_descriptor(int fd, DescriptorUse use) try {
  HALYARD_ASSIGN(auto state, detail::from_descriptor(fd, use));
  return Access::wrap<File>(std::move(state));
} catch (const std::bad_alloc&) {
  return Status::out_of_host_memory();
}

File File::from_memory(std::span<std::byte> bytes, std::shared_ptr<void> owner) {
  return Access::wrap<File>(std::make_shared<detail::FileState>(bytes, true, std::move(owner)));
}

File File::from_constant_memory(std::span<const std::byte> bytes,
                                std::shared_ptr<const void> owner) {
  const std::span never_written(const_cast<std::byte*>(bytes.data()), bytes.size());
  return Access::wrap<File>(
      std::make_shared<detail::FileState>(never_written, false, std::move(owner)));
}

std::string_view File::name() const {
  return *this ? Access::state(*this)->name() : std::string_view();
}

int File::descriptor() const { return *this ? detail::Access::state(*this)->fd() : -1; }

Result<uint64_t> File::size() const {
  return *this ? Access::state(*this)->size() : detail::empty_handle("File");
}

}  // namespace halyard
