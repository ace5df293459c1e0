#include "loading/search.hpp"

#include <dirent.h>
#include <dlfcn.h>

#include <algorithm>
#include <set>

#include "base/log.hpp"
#include "loading/host_services.hpp"
#include "support/descriptor.hpp"
#include "support/error.hpp"
#include "support/shared_object.hpp"
#include "support/text.hpp"

namespace halyard::detail {
namespace {

namespace fs = std::filesystem;

const std::filesystem::path& core_library_folder() {
  static const auto* folder = [] {
    Dl_info self{};
    dladdr(reinterpret_cast<void*>(&core_library_folder), &self);
    std::error_code ignored;
    return new std::filesystem::path(
        std::filesystem::canonical(self.dli_fname, ignored).parent_path());
  }();
  return *folder;
}

// The folder is found when the library loads, because the library's path may be relative to a
// working directory that changes later.
[[gnu::constructor]] void locate_core_library() { core_library_folder(); }

// Returns the NAME of libhalyard_KIND_NAME.so, or an empty string for any other file name.
std::string plugin_name(std::string_view kind, const fs::path& path) {
  const std::string prefix = fmt::format("libhalyard_{}_", kind);
  constexpr std::string_view suffix = ".so";
  const std::string file = path.filename();
  if (!file.starts_with(prefix) || !file.ends_with(suffix)) {
    return {};
  }
  return file.substr(prefix.size(), file.size() - prefix.size() - suffix.size());
}

// Drivers, layers and providers share one search path, so a plugin of another kind is not an error.
bool is_named_as_a_plugin(const fs::path& path) {
  return std::ranges::any_of(std::array{"driver", "layer", "provider"},
                             [&](const char* kind) { return !plugin_name(kind, path).empty(); });
}

// This uses readdir, because libstdc++'s directory_iterator ends the process if an allocation
// fails.
std::error_code list_folder(const fs::path& folder, std::set<fs::path>& entries) {
  const std::unique_ptr<DIR, int (*)(DIR*)> stream(opendir(folder.c_str()), closedir);
  while (stream) {
    errno = 0;
    const dirent* entry = readdir(stream.get());
    if (!entry) {
      break;
    }
    entries.insert(folder / entry->d_name);
  }
  return {errno, std::generic_category()};
}

void add_plugins_at(std::string_view kind, const fs::path& place, std::vector<PluginFile>& files) {
  std::error_code problem;
  std::set<fs::path> sorted;
  if (fs::is_directory(fs::status(place, problem))) {
    problem = list_folder(place, sorted);
  } else if (!problem && is_named_as_a_plugin(place)) {
    sorted.insert(place);
  } else if (!problem) {
    files.push_back(
        {place.filename(), place,
         error(Code::invalid_argument, "a {0}'s file must be named libhalyard_{0}_NAME.so", kind)});
  }
  for (const fs::path& path : sorted) {
    if (std::string name = plugin_name(kind, path); !name.empty()) {
      files.push_back({std::move(name), path});
    }
  }
  if (problem) {
    const Status cause = is_shortage(problem.value()) ? system_error(problem.value())
                                                      : Status(Code::not_found, problem.message());
    files.push_back({place.filename(), place, cause});
  }
}

}  // namespace

PluginIdentity PluginFile::identity() const {
  std::error_code problem;
  const fs::path real = fs::canonical(path, problem);
  return {name, problem ? path : real};
}

std::vector<PluginFile> find_plugin_files(std::string_view kind, const DriverPath& driver_path) {
  DriverPath places = driver_path;
  // An empty entry would mean the working directory, so it is dropped. secure_getenv ignores the
  // variable in a privileged process.
  std::erase(places, fs::path());
  if (const char* variable = secure_getenv("HALYARD_DRIVER_PATH")) {
    std::ranges::copy(split_nonempty(variable, ':'), std::back_inserter(places));
  }
  places.push_back(core_library_folder());

  std::vector<PluginFile> files;
  for (const fs::path& place : places) {
    add_plugins_at(kind, place, files);
  }
  std::set<PluginIdentity> seen;
  std::vector<PluginFile> distinct;
  std::ranges::copy_if(files, std::back_inserter(distinct),
                       [&](const PluginFile& file) { return seen.insert(file.identity()).second; });
  return distinct;
}

Result<const void*> enter_plugin(std::string_view kind, const PluginFile& file) {
  log(LogLevel::debug, "loading the {} '{}' from {}", kind, file.name, file.path.string());
  HALYARD_ASSIGN(const auto library, SharedObject::open(file.path));
  const std::string symbol = fmt::format("halyard_{}_entry", kind);
  const auto entry = library->find<const void*(const hy_host*, const char*)>(symbol.c_str());
  if (!entry) {
    return error(Code::invalid_argument, "it does not export the symbol {}", symbol);
  }
  if (const void* table = entry(&host_services(), file.name.c_str())) {
    return table;
  }
  return error(Code::unsupported, "{} returned no table", symbol);
}

Status as_unavailable(const Status& failure) {
  return failure.code() == Code::out_of_memory ? failure
                                               : Status(Code::unavailable, failure.message());
}

Status load_first(std::string_view kind, std::string_view name, const DriverPath& driver_path,
                  const std::function<Status(const PluginFile&)>& load) {
  std::set<std::string> known;
  Status failure;  // of the latest file with this name; logged if another file is tried
  for (const PluginFile& file : find_plugin_files(kind, driver_path)) {
    const std::string context = "cannot use " + file.path.string();
    if (file.status.code() == Code::io_error || file.status.code() == Code::out_of_memory) {
      // The plugin may be in the place that could not be read, and a later match might be the wrong
      // plugin.
      return file.status.with_context(
          fmt::format("looking for the {} '{}' in {}", kind, name, file.path.string()));
    }
    if (!file.status.ok()) {
      log(LogLevel::warning, "{}", file.status.with_context(context).message());
    } else if (file.name != name) {
      known.insert(file.name);
    } else {
      if (!failure.ok()) {
        log(LogLevel::warning, "{}", failure.message());
      }
      failure = load(file).with_context(context);
      if (failure.ok()) {
        return {};
      }
    }
  }
  HALYARD_TRY(failure);
  return error(Code::not_found, "there is no {} '{}'; the known ones are: {}", kind, name,
               listed(std::vector(known.begin(), known.end())));
}

}  // namespace halyard::detail
