#include "compile/work_folder.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <random>
#include <thread>

namespace halyard::compile {
namespace {

constexpr std::string_view work_prefix = "halyard-compile-";

fs::path lock_file_of(const fs::path& folder) { return folder.native() + ".lock"; }

// A holder removes its lock's file when it has finished, and a lock on that file then means
// nothing.
bool is_current_lock(const detail::Descriptor& lock, const fs::path& folder) {
  struct stat held{};
  struct stat named{};
  return ::fstat(lock.get(), &held) == 0 && ::lstat(lock_file_of(folder).c_str(), &named) == 0 &&
         held.st_ino == named.st_ino;
}

// Returns no descriptor if another holds the lock.
Result<detail::Descriptor> try_lock(const fs::path& folder, int open_flags) {
  const fs::path file = lock_file_of(folder);
  for (;;) {
    detail::Descriptor lock(
        ::open(file.c_str(), open_flags | O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0600));
    if (!lock || ::flock(lock.get(), LOCK_EX | LOCK_NB) != 0) {
      if (lock && errno == EWOULDBLOCK) {
        return detail::Descriptor();
      }
      return detail::system_error().with_context("locking " + file.string());
    }
    if (is_current_lock(lock, folder)) {
      return lock;
    }
  }
}

}  // namespace

Result<std::unique_ptr<WorkFolder>> WorkFolder::try_claim(const fs::path& path) {
  HALYARD_ASSIGN(detail::Descriptor lock, try_lock(path, O_CREAT));
  if (!lock) {
    return std::unique_ptr<WorkFolder>();
  }
  std::unique_ptr<WorkFolder> folder(new WorkFolder(path, std::move(lock)));
  remove_tree(path);
  if (::mkdir(path.c_str(), 0700) != 0) {
    return detail::system_error().with_context("making " + path.string());
  }
  return folder;
}

Result<std::unique_ptr<WorkFolder>> WorkFolder::claim_new_name(const fs::path& parent) {
  for (std::random_device random;;) {
    // Only another process's remove_abandoned can hold the lock of a new name.
    auto folder =
        try_claim(parent / fmt::format("{}{:08x}{:08x}", work_prefix, random(), random()));
    if (!folder.ok() || *folder) {
      return folder;
    }
  }
}

Result<std::unique_ptr<WorkFolder>> WorkFolder::claim(const fs::path& parent,
                                                      const std::string& name,
                                                      const std::function<Status()>& tick) {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::seconds patience{10};
  HALYARD_TRY(make_private_folders(parent));
  const fs::path path = parent / fmt::format("{}{}", work_prefix, name);
  // The file's time may be from another machine's clock, so only its changes count.
  fs::file_time_type renewed;
  for (Clock::time_point limit = Clock::now() + patience; Clock::now() < limit;) {
    if (auto folder = try_claim(path); !folder.ok() || *folder) {
      return folder;
    }
    std::error_code ignored;
    if (const auto now = fs::last_write_time(lock_file_of(path), ignored); now != renewed) {
      renewed = now;
      limit = Clock::now() + patience;
    }
    HALYARD_TRY(tick());
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  return claim_new_name(parent);
}

Result<std::unique_ptr<WorkFolder>> WorkFolder::make_temporary() {
  std::error_code error;
  fs::path parent = fs::temp_directory_path(error);
  if (error) {
    return detail::system_error(error.value()).with_context("finding the folder that TMPDIR names");
  }
  parent = fs::absolute(parent);
  remove_abandoned(parent);
  return claim_new_name(parent);
}

void WorkFolder::renew_claim() const { ::futimens(lock_.get(), nullptr); }

void WorkFolder::remove_abandoned(const fs::path& parent) {
  for (fs::path path : list_folder(parent)) {
    struct stat facts{};
    if (path.extension() != ".lock" || !path.filename().native().starts_with(work_prefix) ||
        ::lstat(path.c_str(), &facts) != 0 || facts.st_uid != ::geteuid()) {
      continue;
    }
    path.replace_extension();
    if (Result<detail::Descriptor> lock = try_lock(path, 0); lock.ok() && *lock) {
      const WorkFolder abandoned(path, *std::move(lock));
    }
  }
}

// NOLINTNEXTLINE(bugprone-exception-escape): only a failed allocation of a path could escape
WorkFolder::~WorkFolder() {
  // The compile step may have removed both already, and another may have claimed the name since.
  if (is_current_lock(lock_, path_)) {
    remove_tree(path_);
    ::unlink(lock_file_of(path_).c_str());
  }
}

}  // namespace halyard::compile
