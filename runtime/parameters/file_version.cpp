#include "parameters/file_version.hpp"

#include <fmt/chrono.h>

#include <thread>

#include "parameters/cursor.hpp"
#include "support/descriptor.hpp"

namespace halyard::parameters {
namespace {

bool same_time(const timespec& a, const timespec& b) {
  return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

// A time that is further ahead is from another machine's clock, and waiting would not help.
bool is_in_current_tick(const timespec& time) {
  constexpr double longest_tick = 0.02;
  timespec now{};
  ::clock_gettime(CLOCK_REALTIME_COARSE, &now);
  const double lead = std::difftime(time.tv_sec, now.tv_sec) +
                      static_cast<double>(time.tv_nsec - now.tv_nsec) / 1e9;
  return lead >= 0 && lead < longest_tick;
}

std::string describe_version(const struct stat& facts) {
  std::tm time{};
  ::gmtime_r(&facts.st_ctim.tv_sec, &time);
  return fmt::format("{} bytes from {:%F %T}.{:03} UTC", facts.st_size, time,
                     facts.st_ctim.tv_nsec / 1'000'000);
}

}  // namespace

FileVersion::FileVersion(const std::filesystem::path& path, const struct stat& facts)
    : facts_(facts) {
  std::error_code ignored;
  path_ = std::filesystem::absolute(path, ignored);
  while (is_in_current_tick(facts.st_ctim)) {
    std::this_thread::sleep_for(std::chrono::microseconds(500));
  }
}

Status FileVersion::expect_writes(const File& file, uint64_t header_length) {
  constexpr uint64_t most_compared = 64 << 10;
  Cursor cursor(file.descriptor(), facts_.st_size);
  HALYARD_ASSIGN(header_, cursor.take_text(std::min(header_length, most_compared)));
  return {};
}

Status FileVersion::check(const File& file) const {
  struct stat now{};
  if (::fstat(file.descriptor(), &now) != 0) {
    return detail::system_error().with_context(path_.string());
  }
  bool same = now.st_size == facts_.st_size;
  if (same && header_) {
    HALYARD_ASSIGN(const std::string header,
                   Cursor(file.descriptor(), now.st_size).take_text(header_->size()));
    same = header == *header_;
  } else if (same) {
    same = same_time(now.st_mtim, facts_.st_mtim) &&
           (same_time(now.st_ctim, facts_.st_ctim) || only_metadata_changed(now));
  }
  if (same) {
    return {};
  }
  return {Code::failed_precondition,
          fmt::format("{} changed after it was opened: it had {}, and now has {}; open it again, "
                      "and replace a file that is in use by renaming a new one over it",
                      path_.string(), describe_version(facts_), describe_version(now))};
}

// A writer can put the time of modification back, as `cp -p` does, but not the time of change.
bool FileVersion::only_metadata_changed(const struct stat& now) const {
  struct stat named{};
  return now.st_nlink != facts_.st_nlink || now.st_mode != facts_.st_mode ||
         now.st_uid != facts_.st_uid || now.st_gid != facts_.st_gid ||
         ::stat(path_.c_str(), &named) != 0 || named.st_ino != now.st_ino;
}

}  // namespace halyard::parameters
