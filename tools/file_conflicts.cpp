#include "file_conflicts.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <cstdlib>
#include <map>

#include "dispatch_arguments.hpp"
#include "formats/layer_output/layer_file.hpp"
#include "formats/tensor/atomic_file.hpp"
#include "formats/tensor/value_syntax.hpp"
#include "halyard/channel.hpp"
#include "parameter_flags.hpp"
#include "support/text.hpp"
#include "support/uri.hpp"

namespace halyard::tools {
namespace {

bool is_among(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::count(names, name) > 0;
}

// The same text for all names of one regular file, whether or not it exists. Empty for any other.
std::string identify_file(const std::filesystem::path& path) {
  struct stat facts{};
  if (::stat(path.c_str(), &facts) == 0) {
    return S_ISREG(facts.st_mode) ? fmt::format("{}:{}", facts.st_dev, facts.st_ino) : "";
  }
  const Result<std::filesystem::path> target = formats::AtomicFile::find_target(path);
  return target.ok() ? target->string() : "";
}

// The writer of results sorts out outputs that share a file, and inputs are read before any result
// is written.
bool may_share(std::string_view writer, std::string_view other) {
  return writer == "--output" && is_among(other, {"--output", "--input", "--result"});
}

}  // namespace

void FileConflicts::add_flag(std::string_view name, std::string_view value) {
  const std::string flag =
      name == "file" ? "FILE" : fmt::format("{}{}", name.size() > 1 ? "--" : "-", name);
  if (is_among(name, {"trace", "device_profiling_output", "device_replay_output"})) {
    written_.push_back({flag, formats::with_process_id(std::string(value))});
  } else if (is_among(name, {"json", "junit", "html", "o", "weights_file"})) {
    written_.push_back({flag, value});
  } else if (name == "layer") {
    add_layer(flag, value);
  } else if (name == "output") {
    if (const auto output = formats::parse_output(value); output.ok() && !output->path.empty()) {
      written_.push_back({flag, output->path});
    }
  } else if (is_among(name, {"file", "flagfile", "executable", "executable_plugin", "expectations",
                             "driver_path", "device_description"})) {
    read_.push_back({flag, value});
  } else if (name == "module") {
    // A library's name may be followed by its entry and options.
    read_.push_back({flag, value == "-" ? "/dev/stdin" : value});
    read_.push_back({flag, value.substr(0, value.find_first_of("@?", value.rfind(".so")))});
  } else if (is_among(name, {"substitute", "compare_substitute", "relocate"})) {
    read_.push_back({flag, value.substr(value.find('=') + 1)});
  } else if (is_among(name, {"parameters", "unchecked_parameters"})) {
    if (const Result<ParameterFile> file = parse_parameter_file(value); file.ok()) {
      read_.push_back({flag, file->path, true});
    }
  } else if (name == "result") {
    const Result<ResultBinding> parsed = parse_result_binding(value);
    if (const auto* file =
            parsed.ok() ? std::get_if<formats::FileValue>(&parsed->start) : nullptr) {
      read_.push_back({flag, file->path});
    }
  } else if (is_among(name, {"input", "expected_output"}) &&
             value.find_first_of("@+*") != std::string_view::npos) {
    const auto parsed = formats::parse_value(value, formats::f64);
    if (const auto* file = parsed.ok() ? std::get_if<formats::FileValue>(&*parsed) : nullptr) {
      read_.push_back({flag, file->path});
    }
  }
}

void FileConflicts::add_model(std::span<const std::filesystem::path> files) {
  // A command that writes nothing is spared the copies.
  for (const std::filesystem::path& file : files.first(written_.empty() ? 0 : files.size())) {
    read_.push_back({"the model", file});
  }
}

void FileConflicts::add_environment() {
  if (const char* layers = ::secure_getenv("HALYARD_LAYERS")) {
    for (const std::string_view uri : split(layers, ';')) {
      add_layer("HALYARD_LAYERS", expand_rank(uri));
    }
  }
}

void FileConflicts::add_layer(const std::string& flag, std::string_view uri) {
  const auto layer = detail::LayerUri::parse(uri);
  if (!layer.ok() || !is_among(layer->name, {"record", "trace"})) {
    return;
  }
  if (const auto file = layer->options.find("file"); file != layer->options.end()) {
    written_.push_back({flag, formats::with_process_id(file->second)});
  }
}

Status FileConflicts::check() const {
  std::map<std::string, const Use*> writers;
  const auto check_use = [&](const std::string& identity, const Use& use) -> Status {
    const auto found = writers.find(identity);
    if (identity.empty() || found == writers.end() || may_share(found->second->flag, use.flag)) {
      return {};
    }
    const Use& writer = *found->second;
    return invalid("{} would write over {}, which {} names{}; give them different files",
                   writer.flag, writer.path.string(), use.flag,
                   use.path == writer.path ? " too" : " as " + use.path.string());
  };
  for (const Use& use : written_) {
    if (use.path == "-") {
      return invalid("{}: {}", use.flag, formats::dash_is_no_file);
    }
    const std::string identity = identify_file(use.path);
    HALYARD_TRY(check_use(identity, use));
    writers.emplace(identity, &use);
  }
  if (writers.empty()) {
    return {};
  }
  for (const Use& use : read_) {
    HALYARD_TRY(check_use(identify_file(use.path), use));
    if (use.has_shards) {
      for (const std::filesystem::path& shard : Parameters::shards_of(use.path)) {
        HALYARD_TRY(check_use(identify_file(shard), {use.flag, shard}));
      }
    }
  }
  return {};
}

FileConflicts& command_files() {
  static FileConflicts files;
  return files;
}

}  // namespace halyard::tools
