// The file that a layer writes while the application runs. An earlier file of the same name is
// never lost. The file is also locked, because child processes inherit HALYARD_LAYERS and would
// otherwise write to the same one.
#pragma once

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <stdexcept>
#include <string>
#include <system_error>
#include <utility>

namespace halyard::formats {

inline constexpr std::string_view dash_is_no_file =
    "- does not stand for standard output, so write /dev/stdout, or ./- for a file of that name";

// Replaces each `{pid}` in the path with the process's id.
inline std::string with_process_id(std::string path) {
  constexpr std::string_view marker = "{pid}";
  for (size_t place = 0; (place = path.find(marker, place)) != std::string::npos;) {
    path.replace(place, marker.size(), std::to_string(::getpid()));
  }
  return path;
}

// The path to which a run writes while an earlier run's file has the name. The numbers start at 1.
inline std::string numbered_path(const std::string& path, uint64_t number) {
  return path + "." + std::to_string(number);
}

// If an earlier file has the name, the bytes go to the first free numbered path, and stay there
// until `replace_earlier`. A run that fails or crashes therefore leaves both files. Unlike an
// AtomicFile, this file is visible while it is written, so that a crash leaves a partial one to
// read.
//
// Failures throw std::runtime_error. The message does not name the file, so the caller adds that.
class LayerFile {
 public:
  struct Kind {
    const char* noun;
    bool (*recognises)(std::string_view first_bytes);
    int open_flags = 0;
  };

  // Refuses a file that another run is using, or whose contents are not of this kind.
  LayerFile(const std::string& path, const Kind& kind) {
    if (path == "-") {
      throw std::runtime_error(std::string(dash_is_no_file));
    }
    const int flags = O_WRONLY | O_CLOEXEC | O_NOCTTY | kind.open_flags;
    made_ = ::access(path.c_str(), F_OK) != 0;
    named_.fd = ::open(path.c_str(), flags | O_CREAT, 0666);
    struct stat facts{};
    require(named_.fd >= 0 && ::fstat(named_.fd, &facts) == 0);
    regular_ = S_ISREG(facts.st_mode);
    if (!regular_) {
      return;
    }
    // Another process may have written or replaced the file before the lock was taken.
    if (!named_.lock() || !named_.has_name(path)) {
      throw std::runtime_error(
          "a capture, a trace or a replay is using it; {pid} or {rank} in its name gives each "
          "process its own");
    }
    require(::fstat(named_.fd, &facts) == 0);
    std::error_code nameless;
    path_ = std::filesystem::canonical(path, nameless);
    if (facts.st_size > 0) {
      refuse_other_kind(path, kind);
      start_beside(flags, facts.st_mode & 0777);
    }
  }
  LayerFile(const LayerFile&) = delete;
  LayerFile& operator=(const LayerFile&) = delete;
  ~LayerFile() {
    if (regular_ && ::lseek(fd(), 0, SEEK_END) == 0) {
      discard();
    }
  }

  int fd() const { return is_beside_earlier() ? beside_.fd : named_.fd; }
  bool is_regular() const { return regular_; }
  bool is_beside_earlier() const { return beside_.fd >= 0; }
  // The path of the file that is being written, with links followed.
  const std::string& path() const { return is_beside_earlier() ? beside_path_ : path_; }

  // A network file system may report a full disk only when a descriptor is closed.
  void check_written() const {
    const int copy = ::fcntl(fd(), F_DUPFD_CLOEXEC, 0);
    require(copy < 0 || ::close(copy) == 0);
  }

  void replace_earlier() {
    if (is_beside_earlier()) {
      require(::rename(beside_path_.c_str(), path_.c_str()) == 0);
      beside_path_ = path_;
    }
  }

  // Undoes the opening: it removes a file that this object created, and empties any other.
  void discard() const {
    if ((made_ || is_beside_earlier()) &&
        (is_beside_earlier() ? beside_ : named_).has_name(path())) {
      ::unlink(path().c_str());
    } else if (regular_) {
      std::ignore = ::ftruncate(fd(), 0);
    }
  }

 private:
  struct Open {
    Open() = default;
    Open(const Open&) = delete;
    Open& operator=(const Open&) = delete;
    // The unlock is explicit, since after a close a forked child's descriptor would keep the lock.
    ~Open() {
      if (fd >= 0) {
        ::flock(fd, LOCK_UN);
        ::close(fd);
      }
    }

    // NOLINTNEXTLINE(readability-make-member-function-const): it changes the file
    bool lock() { return ::flock(fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK; }
    bool has_name(const std::string& name) const {
      struct stat own{};
      struct stat named{};
      return ::fstat(fd, &own) == 0 && ::stat(name.c_str(), &named) == 0 &&
             named.st_dev == own.st_dev && named.st_ino == own.st_ino;
    }

    int fd = -1;
  };

  static void require(bool succeeded) {
    if (!succeeded) {
      throw std::runtime_error(std::generic_category().message(errno));
    }
  }

  static void refuse_other_kind(const std::string& name, const Kind& kind) {
    Open earlier;
    earlier.fd = ::open(name.c_str(), O_RDONLY | O_CLOEXEC);
    std::string start(16, '\0');
    const ssize_t count = earlier.fd < 0 ? -1 : ::pread(earlier.fd, start.data(), start.size(), 0);
    require(count >= 0);
    start.resize(count);
    if (!kind.recognises(start)) {
      throw std::runtime_error(std::string("it exists and is not a ") + kind.noun +
                               ", so it was left alone; remove it, or choose another name");
    }
  }

  void start_beside(int flags, mode_t mode) {
    require(!path_.empty());
    for (uint64_t number = 1; beside_.fd < 0; ++number) {
      beside_path_ = numbered_path(path_, number);
      beside_.fd = ::open(beside_path_.c_str(), flags | O_CREAT | O_EXCL, mode);
      require(beside_.fd >= 0 || errno == EEXIST);
    }
    beside_.lock();
  }

  Open named_;  // the file with the user's name, locked even if it is the earlier one
  Open beside_;
  std::string path_;
  std::string beside_path_;
  bool regular_ = false;
  bool made_ = false;
};

}  // namespace halyard::formats
