#include "compile/cache.hpp"

#include <fcntl.h>

#include <algorithm>
#include <cmath>

#include "compile/json.hpp"
#include "compile/work_folder.hpp"
#include "support/file.hpp"
#include "support/text.hpp"

namespace halyard::compile {
namespace {

constexpr char record_file[] = "record.json";
constexpr uint64_t default_limit = uint64_t{10} << 30;
constexpr size_t most_entries = 4096;
constexpr size_t most_entries_of_a_key = 32;
constexpr size_t longest_record = 64 << 20;

fs::path path_variable(const char* name) {
  const char* const value = ::secure_getenv(name);
  return value != nullptr ? value : "";
}

Result<fs::path> find_cache_folder() {
  if (const fs::path chosen = path_variable("HALYARD_CACHE_DIR"); !chosen.empty()) {
    return fs::absolute(chosen);
  }
  // The XDG specification says to ignore a relative path.
  if (const fs::path shared = path_variable("XDG_CACHE_HOME"); shared.is_absolute()) {
    return shared / "halyard";
  }
  std::error_code error;
  if (const fs::path home = path_variable("HOME");
      home.is_absolute() && fs::is_directory(home, error)) {
    return home / ".cache/halyard";
  }
  return Status(Code::unavailable, "there is no home folder");
}

// Such as "500M", "1.5GiB" or "0".
Result<uint64_t> read_cache_limit() {
  const std::string given = path_variable("HALYARD_CACHE_LIMIT");
  std::string_view text = trim(given);
  if (text.empty()) {
    return default_limit;
  }
  text.remove_suffix(text.ends_with("iB") ? 2 : text.ends_with('B') ? 1 : 0);
  const size_t unit = text.empty() ? text.npos : std::string_view("KMGTkmgt").find(text.back());
  text.remove_suffix(unit == text.npos ? 0 : 1);
  const Result<double> number = parse_real<double>(trim(text));
  if (!number.ok() || !(*number >= 0)) {
    return invalid("HALYARD_CACHE_LIMIT is {}, but must be a size, such as 500M or 20G",
                   quote(given));
  }
  const int shift = unit == text.npos ? 0 : 10 * static_cast<int>(unit % 4 + 1);
  return static_cast<uint64_t>(std::min(std::ldexp(*number, shift), 0x1p62));
}

// The record is null if it is missing or damaged.
Result<Json> read_record(const fs::path& folder) {
  const Result<std::string> text = detail::read_file(folder / record_file, longest_record);
  if (!text.ok() && text.status().code() != Code::not_found) {
    return text.status();
  }
  return text.ok() && digest_of(*text) == folder.filename() ? Json::parse(*text) : Json();
}

Entry to_entry(const Json& record) {
  Entry entry{.report = {.recipe = record.at("recipe"),
                         .checked = record.at("checked"),
                         .from_cache = true,
                         .explanation = record.at("explanation"),
                         .notes = record.at("notes")},
              .effort = {.check = record.at("check")},
              .source = decode_bytes(record.at("source")),
              .is_tied_to_source = record.at("tied"),
              .device = record.at("device")};
  if (const Json& examples = record.at("tuned_for"); !examples.is_null()) {
    entry.effort.tuned_for = examples.get<std::string>();
  }
  for (const Json& each : record.at("dependencies")) {
    entry.dependencies.push_back({decode_bytes(each.at(0)), each.at(1), each.at(2)});
  }
  return entry;
}

Json to_record(const Entry& entry) {
  Json dependencies = Json::array();
  for (const auto& [path, digest, stamp] : entry.dependencies) {
    dependencies.push_back(Json::array({encode_bytes(path.native()), digest, stamp}));
  }
  return {{"recipe", entry.report.recipe},
          {"checked", entry.report.checked},
          {"explanation", entry.report.explanation},
          {"notes", entry.report.notes},
          {"check", entry.effort.check},
          {"tuned_for", entry.effort.tuned_for ? Json(*entry.effort.tuned_for) : Json()},
          {"source", encode_bytes(entry.source.native())},
          {"tied", entry.is_tied_to_source},
          {"device", entry.device},
          {"dependencies", std::move(dependencies)}};
}

Result<bool> can_serve(const Entry& entry, const Effort& effort, const fs::path& source,
                       const FileDigests& digests) {
  if (effort.check > entry.effort.check ||
      (effort.tuned_for && effort.tuned_for != entry.effort.tuned_for) ||
      (entry.is_tied_to_source && entry.source != source)) {
    return false;
  }
  const fs::path beside = source.parent_path();
  for (const auto& [path, digest, stamp] : entry.dependencies) {
    Result<bool> same = digests.matches(beside / path, digest, stamp);
    if (!same.ok() || !*same) {
      return same;
    }
  }
  return true;
}

// Returns false if a file is missing or damaged.
Result<bool> open_entry_files(const fs::path& folder, const Json& files, const FileDigests& digests,
                              Entry& entry) {
  for (const auto& [name, identity] : files.items()) {
    Result<bool> whole = digests.matches(folder / name, identity.at(0).get<std::string>(),
                                         identity.at(1).get<std::string>());
    if (!whole.ok() || !*whole) {
      return whole;
    }
    Result<detail::Descriptor> file = open_to_read(folder / name);
    if (file.status().code() == Code::not_found) {
      return false;
    }
    HALYARD_ASSIGN((name == program_file ? entry.program : entry.weights), std::move(file));
  }
  return true;
}

struct StoredEntry {
  fs::path folder;
  uint64_t bytes = 0;
  std::chrono::system_clock::time_point last_used{};
};

// The most recently used comes first.
std::vector<StoredEntry> list_stored_entries(const fs::path& root) {
  std::vector<StoredEntry> entries;
  for (const fs::path& key : list_folder(root / "entries")) {
    for (const fs::path& folder : list_folder(key)) {
      StoredEntry& entry = entries.emplace_back(StoredEntry{folder});
      for (const fs::path& file : list_folder(folder)) {
        struct stat facts{};
        ::lstat(file.c_str(), &facts);
        entry.bytes += facts.st_size;
        if (file.filename() == record_file) {
          entry.last_used = to_time(facts.st_mtim);
        }
      }
    }
  }
  std::ranges::sort(entries, std::greater(), &StoredEntry::last_used);
  return entries;
}

void remove_entry(const fs::path& folder) {
  remove_tree(folder);
  ::rmdir(folder.parent_path().c_str());
}

}  // namespace

Result<Cache> Cache::locate() {
  HALYARD_ASSIGN(const uint64_t limit, read_cache_limit());
  HALYARD_ASSIGN(const fs::path folder, find_cache_folder());
  const fs::path root = folder / "compiled-v1";
  // An entry is native code, so whoever could write one could act as this user.
  if (struct stat facts{};
      ::stat(root.c_str(), &facts) == 0 && ((facts.st_uid != ::geteuid() && facts.st_uid != 0) ||
                                            (facts.st_mode & (S_IWGRP | S_IWOTH)) != 0)) {
    return Status(Code::unavailable, fmt::format("other users can write to {}", root.string()));
  }
  return Cache(root, limit);
}

Result<std::optional<Entry>> Cache::find(const std::string& key, const Effort& effort,
                                         const fs::path& source, const FileDigests& digests) const {
  std::vector<std::pair<fs::path, Json>> records;
  for (fs::path& folder : list_folder(root_ / "entries" / key)) {
    if (Result<Json> record = read_record(folder); record.ok() && record->is_null()) {
      remove_entry(folder);
    } else if (record.ok()) {
      records.emplace_back(std::move(folder), *std::move(record));
    }
  }
  std::ranges::sort(records, {}, [](const auto& each) {
    const Json& record = each.second;
    return std::tuple(record.at("tuned_for").is_null(), -record.at("check").template get<int>(),
                      each.first);
  });
  for (const auto& [folder, record] : records) {
    Entry entry = to_entry(record);
    HALYARD_ASSIGN(const bool serves, can_serve(entry, effort, source, digests));
    if (!serves) {
      continue;
    }
    HALYARD_ASSIGN(const bool whole, open_entry_files(folder, record.at("files"), digests, entry));
    if (whole) {
      ::utimensat(AT_FDCWD, (folder / record_file).c_str(), nullptr, 0);
      return std::optional(std::move(entry));
    }
    remove_entry(folder);
  }
  return std::optional<Entry>();
}

Status Cache::store(const std::string& key, const Entry& entry, const fs::path& folder,
                    const std::function<Status()>& interrupt_check) const {
  Json record = to_record(entry);
  uint64_t bytes = 0;
  for (const auto& [name, file] : {std::pair(program_file, entry.program.get()),
                                   std::pair(weights_file, entry.weights.get())}) {
    if (file < 0) {
      continue;
    }
    ::sync_file_range(file, 0, 0, SYNC_FILE_RANGE_WRITE);
    HALYARD_ASSIGN(const std::string digest, digest_of_file(file, interrupt_check));
    // Without the sync, a power cut could leave a file that has the right stamp and wrong bytes.
    struct stat facts{};
    if (::fdatasync(file) != 0 || ::fstat(file, &facts) != 0) {
      return detail::system_error().with_context("writing " + (folder / name).string());
    }
    record["files"][name] = Json::array({digest, stamp_of(facts)});
    bytes += facts.st_size;
  }
  const std::string text = to_line(record);
  if (bytes + text.size() > limit_) {
    return {Code::out_of_range,
            fmt::format("its {} bytes are more than the cache's limit of {}, which "
                        "HALYARD_CACHE_LIMIT raises",
                        bytes + text.size(), limit_)};
  }
  HALYARD_TRY(write_file(folder / record_file, text));
  const fs::path target = root_ / "entries" / key / digest_of(text);
  // Another process may remove the key's folder while it is empty.
  for (int attempt = 0;; ++attempt) {
    HALYARD_TRY(make_private_folders(target.parent_path()));
    if (::rename(folder.c_str(), target.c_str()) == 0) {
      break;
    }
    if (errno != ENOENT || attempt == 3) {
      return detail::system_error().with_context("writing " + target.string());
    }
  }
  trim(target);
  return {};
}

void Cache::trim(const fs::path& newest) const {
  std::vector<StoredEntry> entries = list_stored_entries(root_);
  std::ranges::stable_partition(entries, [&](const auto& each) { return each.folder == newest; });
  std::map<fs::path, size_t> count_of_key;
  uint64_t bytes = 0;
  size_t count = 0;
  for (const StoredEntry& entry : entries) {
    if (++count_of_key[entry.folder.parent_path()] > most_entries_of_a_key ||
        (bytes += entry.bytes) > limit_ || ++count > most_entries) {
      remove_entry(entry.folder);
    }
  }
}

CacheInfo Cache::describe() const {
  CacheInfo info{root_.parent_path(), limit_};
  for (const auto& [folder, bytes, last_used] : list_stored_entries(root_)) {
    if (const Result<Json> record = read_record(folder); record.ok() && !record->is_null()) {
      const Entry entry = to_entry(*record);
      info.entries.push_back({entry.source, entry.device, entry.report.recipe, entry.report.checked,
                              entry.effort.tuned_for.has_value(), bytes, last_used});
    }
  }
  return info;
}

Status Cache::clear() const {
  WorkFolder::remove_abandoned(work_folder());
  remove_tree(digests_folder());
  for (const fs::path& key : list_folder(root_ / "entries")) {
    std::error_code error;
    // Another process may be removing or adding entries as well.
    if (fs::remove_all(key, error); error && error != std::errc::no_such_file_or_directory &&
                                    error != std::errc::directory_not_empty) {
      return detail::system_error(error.value()).with_context("removing " + key.string());
    }
  }
  return {};
}

}  // namespace halyard::compile

namespace halyard {

Result<CacheInfo> describe_cache() {
  return detail::guarded("the cache", []() -> Result<CacheInfo> {
    HALYARD_ASSIGN(const compile::Cache cache, compile::Cache::locate());
    return cache.describe();
  });
}

Status clear_cache() {
  return detail::guarded("the cache", []() -> Status {
    HALYARD_ASSIGN(const compile::Cache cache, compile::Cache::locate());
    return cache.clear();
  });
}

}  // namespace halyard
