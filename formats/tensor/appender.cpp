#include "formats/tensor/appender.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <ranges>

#include "formats/tensor/atomic_file.hpp"

namespace halyard::formats {
namespace {

// Locks the file and returns its status, or nothing if the file was removed or replaced during the
// wait for the lock. It does not use flock, which a script may hold around the whole command.
Result<std::optional<struct stat>> lock_named_file(int descriptor,
                                                   const std::filesystem::path& path) {
  struct flock whole_file{};
  whole_file.l_type = F_WRLCK;
  struct stat locked{};
  if (TEMP_FAILURE_RETRY(::fcntl(descriptor, F_OFD_SETLKW, &whole_file)) != 0 ||
      ::fstat(descriptor, &locked) != 0) {
    return detail::system_error().with_context("locking it");
  }
  struct stat named{};
  const bool is_named = ::stat(path.c_str(), &named) == 0 && named.st_ino == locked.st_ino;
  return is_named ? std::optional(locked) : std::nullopt;
}

}  // namespace

Appender::~Appender() {
  for (const Addition& addition : std::views::reverse(additions_)) {
    const detail::Descriptor file(::open(addition.path.c_str(), O_WRONLY | O_CLOEXEC));
    if (!file) {
      continue;
    }
    const auto locked = lock_named_file(file.get(), addition.path);
    if (const auto facts = locked.ok() ? *locked : std::nullopt;
        facts && facts->st_ino == addition.inode && facts->st_size == addition.end) {
      undo(file.get(), addition);
    }
  }
}

Status Appender::append(const std::filesystem::path& path, const Contents& contents) {
  constexpr int flags = O_WRONLY | O_APPEND | O_CLOEXEC;
  detail::Descriptor file;
  std::optional<struct stat> facts;
  bool made_file = false;
  while (!facts) {
    file = detail::Descriptor(::open(path.c_str(), flags));
    made_file = !file && errno == ENOENT;
    if (made_file) {
      file = detail::Descriptor(::open(path.c_str(), flags | O_CREAT, 0666));
    }
    if (!file) {
      return detail::system_error();
    }
    HALYARD_ASSIGN(facts, lock_named_file(file.get(), path));
  }
  Addition addition{path, facts->st_ino, facts->st_size, facts->st_size, made_file};
  Status status = contents([&](std::span<const std::byte> bytes) {
    addition.end += static_cast<off_t>(bytes.size());
    return write_all(file.get(), bytes);
  });
  if (!status.ok()) {
    undo(file.get(), addition);
    return status;
  }
  additions_.push_back(std::move(addition));
  // A network file system may report a full disk only now.
  return ::close(file.release()) == 0 ? Status() : detail::system_error();
}

void Appender::undo(int locked, const Addition& addition) {
  std::ignore = ::ftruncate(locked, addition.start);
  if (addition.made_file && addition.start == 0) {
    ::unlink(addition.path.c_str());
  }
}

}  // namespace halyard::formats
