// Opens a parameter file, and the shards that it names.
#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

#include "hal/access.hpp"
#include "parameters/formats.hpp"
#include "parameters/storage.hpp"
#include "support/descriptor.hpp"
#include "support/text.hpp"

namespace halyard {
namespace parameters {
namespace {

struct OpenFile {
  detail::Descriptor descriptor;
  Cursor cursor;
  Format format;
  FileVersion version;
};

Result<OpenFile> open_file(const std::filesystem::path& path, ParameterMode mode) {
  // Without O_NONBLOCK, a pipe with no writer would never get as far as being refused.
  const int access = mode == ParameterMode::update ? O_RDWR : O_RDONLY;
  detail::Descriptor file(::open(path.c_str(), access | O_CLOEXEC | O_NOCTTY | O_NONBLOCK));
  struct stat facts{};
  if (!file || ::fstat(file.get(), &facts) != 0 || ::fcntl(file.get(), F_SETFL, 0) != 0) {
    return detail::system_error();
  }
  if (S_ISDIR(facts.st_mode)) {
    return invalid("it is a folder, so name the file of weights in it, or their index");
  }
  if (!S_ISREG(facts.st_mode)) {
    return invalid("parameters are read out of order, so they must be in a regular file");
  }
  FileVersion version(path, facts);
  Cursor cursor(file.get(), facts.st_size);
  HALYARD_ASSIGN(const std::string start,
                 cursor.take_text(std::min<uint64_t>(telling_bytes, facts.st_size)));
  const std::optional<Format> format = recognise(start);
  if (!format) {
    return explain_unrecognised(start);
  }
  cursor.seek(0);
  return OpenFile{std::move(file), std::move(cursor), *format, std::move(version)};
}

Status read_entries(OpenFile& file, Catalogue& catalogue) {
  switch (file.format) {
    case Format::irpa:
      catalogue.format = "irpa";
      return read_irpa(file.cursor, catalogue);
    case Format::gguf:
      catalogue.format = "gguf";
      return read_gguf(file.cursor, catalogue);
    default:
      catalogue.format = "safetensors";
      return read_safetensors(file.cursor, catalogue);
  }
}

Status read_whole_file(OpenFile& file, ParameterMode mode, Catalogue& catalogue) {
  HALYARD_TRY(read_entries(file, catalogue));
  const auto source = std::make_shared<Source>();
  HALYARD_ASSIGN(source->file, File::from_descriptor(file.descriptor.get()));
  source->writable = mode == ParameterMode::update;
  if (mode == ParameterMode::mmap) {
    HALYARD_TRY(map_file(file.descriptor.get(), file.cursor.file_size(), *source));
  }
  uint64_t header_length = file.cursor.file_size();
  for (Entry* entry : catalogue.entries) {
    entry->source = source;
    if (entry->splat.empty() && entry->size > 0) {
      header_length = std::min(header_length, entry->offset);
    }
  }
  if (source->writable) {
    HALYARD_TRY(file.version.expect_writes(source->file, header_length));
  }
  source->version = file.version;
  catalogue.put_in_order();
  return {};
}

// The index decides: whatever else the shard holds is left out.
Status read_shard(const std::filesystem::path& path, std::vector<std::string>& names,
                  ParameterMode mode, Catalogue& catalogue) {
  HALYARD_ASSIGN(OpenFile file, open_file(path, mode));
  if (file.format != Format::safetensors) {
    return invalid("it is not a .safetensors file");
  }
  Catalogue shard;
  HALYARD_TRY(read_whole_file(file, mode, shard));
  for (const std::string& name : names) {
    if (shard.find(name) == nullptr) {
      return invalid("it lacks {}, which the index puts there", describe(name));
    }
  }
  std::ranges::stable_sort(names, {},
                           [&](const std::string& name) { return shard.find(name)->offset; });
  for (const std::string& name : names) {
    HALYARD_TRY(catalogue.add(*shard.find(name)));
  }
  return {};
}

Status read_catalogue(const std::filesystem::path& path, ParameterMode mode,
                      const ProgressSink& progress, Catalogue& catalogue) {
  if (mode > ParameterMode::update) {
    return invalid("there is no mode {}", static_cast<uint32_t>(mode));
  }
  HALYARD_ASSIGN(OpenFile file, open_file(path, mode));
  if (file.format == Format::shard_index) {
    catalogue.format = "safetensors";
    HALYARD_ASSIGN(ShardIndex index, read_shard_index(file.cursor));
    for (auto& [shard, names] : index) {
      HALYARD_TRY(read_shard(path.parent_path() / shard, names, mode, catalogue)
                      .with_context("the shard " + quote_name(shard.native())));
    }
    HALYARD_TRY(catalogue.seal());
  } else {
    HALYARD_TRY(read_whole_file(file, mode, catalogue));
  }
  return mode == ParameterMode::preload ? preload(catalogue, progress) : Status();
}

}  // namespace
}  // namespace parameters

bool Parameters::recognises(const std::filesystem::path& path) {
  return parameters::open_file(path, ParameterMode::file).ok();
}

std::vector<std::filesystem::path> Parameters::shards_of(const std::filesystem::path& path) {
  std::vector<std::filesystem::path> shards;
  Result<parameters::OpenFile> file = parameters::open_file(path, ParameterMode::file);
  if (file.ok() && file->format == parameters::Format::shard_index) {
    if (const auto index = parameters::read_shard_index(file->cursor); index.ok()) {
      for (const auto& [shard, names] : *index) {
        shards.push_back(path.parent_path() / shard);
      }
    }
  }
  return shards;
}

Result<Parameters> Parameters::open(const std::filesystem::path& path, ParameterMode mode,
                                    const ProgressSink& progress) {
  const auto catalogue = std::make_shared<parameters::Catalogue>();
  catalogue->origin = path.string();
  HALYARD_TRY(parameters::read_catalogue(path, mode, progress, *catalogue)
                  .with_context("opening " + catalogue->origin));
  return detail::RuntimeAccess::wrap<Parameters>(catalogue);
}

}  // namespace halyard
