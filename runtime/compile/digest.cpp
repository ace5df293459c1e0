#include "compile/digest.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>

#include "support/file.hpp"
#include "support/text.hpp"

namespace halyard::compile {
namespace {

// A smaller file is hashed as quickly as its record is read.
constexpr off_t smallest_remembered = 64 << 10;
constexpr size_t most_remembered = 4096;
constexpr size_t digest_length = 32;

std::string to_digits(XXH128_hash_t hash) {
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

// Whether any later write will get another time. The kernel takes file times from a clock that
// ticks at least every 10 ms, and some file systems round them to a hundredth or to two seconds.
bool has_settled(const timespec& changed) {
  using namespace std::chrono_literals;
  const auto age = std::chrono::system_clock::now() - to_time(changed);
  return std::chrono::abs(age) > (changed.tv_nsec == 0 ? 2020ms : 20ms);
}

// The second half shows both that the record is whole and that it is about this version.
std::string digest_record(std::string_view digest, std::string_view stamp) {
  return std::string(digest) + digest_of(fmt::format("{} {}", digest, stamp));
}

}  // namespace

std::string digest_of(std::string_view text) {
  return to_digits(XXH3_128bits(text.data(), text.size()));
}

Result<std::string> digest_of_file(int descriptor, const std::function<Status()>& interrupt_check) {
  constexpr uint64_t blocks_between_checks = 64;
  uint64_t blocks = 0;
  XXH3_state_t state{};
  XXH3_128bits_reset(&state);
  HALYARD_TRY(read_blocks(descriptor, [&](std::span<const std::byte> block) {
    XXH3_128bits_update(&state, block.data(), block.size());
    return ++blocks % blocks_between_checks == 0 ? interrupt_check() : Status();
  }));
  return to_digits(XXH3_128bits_digest(&state));
}

std::string stamp_of(const struct stat& facts) {
  return fmt::format("{:x}:{:x}:{:x}:{:x}.{:x}:{:x}.{:x}", facts.st_dev, facts.st_ino,
                     facts.st_size, facts.st_mtim.tv_sec, facts.st_mtim.tv_nsec,
                     facts.st_ctim.tv_sec, facts.st_ctim.tv_nsec);
}

std::chrono::system_clock::time_point link_changed(const fs::path& path) {
  struct stat facts{};
  ::lstat(path.c_str(), &facts);
  return to_time(facts.st_ctim);
}

Result<FileIdentity> FileDigests::identify(const fs::path& path) const {
  const detail::Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat facts{};
  if (!file || ::fstat(file.get(), &facts) != 0) {
    return detail::system_error();
  }
  if (!S_ISREG(facts.st_mode)) {
    return invalid("it is {}, and a model has to be a regular file",
                   S_ISDIR(facts.st_mode) ? "a folder" : "a pipe or a device");
  }
  // On tmpfs, no page is ever clean, so the times miss writes through a mapping.
  struct statfs system{};
  const bool is_stamped = has_settled(facts.st_ctim) && ::fstatfs(file.get(), &system) == 0 &&
                          system.f_type != TMPFS_MAGIC;
  FileIdentity identity{.stamp = is_stamped ? stamp_of(facts) : "",
                        .changed = to_time(facts.st_ctim)};
  fs::path record;
  if (!folder_.empty() && !identity.stamp.empty() && facts.st_size >= smallest_remembered) {
    record = folder_ / fmt::format("{:x}-{:x}", facts.st_dev, facts.st_ino);
    if (const Result<std::string> text = detail::read_file(record, 4 * digest_length); text.ok()) {
      identity.digest = text->substr(0, digest_length);
      if (*text == digest_record(identity.digest, identity.stamp)) {
        return identity;
      }
    }
  }
  // A write through a mapping changes the file's times only if its page was clean.
  ::fdatasync(file.get());
  HALYARD_ASSIGN(identity.digest, digest_of_file(file.get(), interrupt_check_));
  if (!record.empty()) {
    remember(record, identity);
  }
  return identity;
}

// A record that cannot be written only costs time later.
void FileDigests::remember(const fs::path& record, const FileIdentity& identity) const {
  if (std::vector<fs::path> records = list_folder(folder_); records.size() >= most_remembered) {
    std::ranges::for_each(std::span(records).first(most_remembered / 4), remove_tree);
  }
  if (make_private_folders(folder_).ok()) {
    std::ignore = write_file(record, digest_record(identity.digest, identity.stamp));
  }
}

Result<bool> FileDigests::matches(const fs::path& path, std::string_view digest,
                                  std::string_view stamp) const {
  struct stat facts{};
  if (::stat(path.c_str(), &facts) != 0) {
    return false;
  }
  if (stamp_of(facts) == stamp) {
    return true;
  }
  Status interruption;
  const FileDigests watched(folder_, [&] { return interruption = interrupt_check_(); });
  const Result<FileIdentity> identity = watched.identify(path);
  HALYARD_TRY(interruption);
  return identity.ok() && identity->digest == digest;
}

}  // namespace halyard::compile
