#include "formats/tensor/writer.hpp"

#include <fcntl.h>

#include "formats/tensor/appender.hpp"
#include "formats/tensor/element.hpp"
#include "formats/tensor/npy_header.hpp"
#include "support/text.hpp"

namespace halyard::formats {
namespace {

using Action = OutputSpec::Action;

Status save(const Tensor& tensor, FileFormat format, const ChunkConsumer& write) {
  const ElementType element = tensor.type.element();
  if (format == FileFormat::npy) {
    if (element.packed_bits != 0) {
      return invalid("NumPy has no form for {}; save it under another ending, as packed bytes",
                     tensor.type.name());
    }
    const std::string header = format_npy_header(tensor.type);
    HALYARD_TRY(write(std::as_bytes(std::span(header))));
  }
  const Range bytes(tensor.buffer, tensor.offset, tensor.type.byte_size());
  if (element.odd_bits == 0) {
    return read_chunks(bytes, write);
  }
  return read_chunks(bytes, [&](std::span<const std::byte> chunk) {
    std::vector extended(chunk.begin(), chunk.end());
    extend_integers(element, extended);
    return write(extended);
  });
}

Status check_can_append(const std::filesystem::path& file) {
  const bool allowed =
      ::access(file.c_str(), F_OK) == 0 ||
      ::faccessat(AT_FDCWD, file.parent_path().c_str(), W_OK | X_OK, AT_EACCESS) == 0;
  return allowed ? Status() : detail::system_error();
}

// An array that follows a truncated one would be read as the rest of that one's elements.
Status check_holds_whole_arrays(const std::filesystem::path& path) {
  HALYARD_ASSIGN(InputFile file, InputFile::open(path));
  while (file.position() < file.size().value_or(0)) {
    HALYARD_ASSIGN(const NpyHeader header, read_npy_header(file));
    HALYARD_TRY(file.skip(header.type.byte_size()));
  }
  return {};
}

}  // namespace

Result<ResultWriter> ResultWriter::open(std::span<const OutputSpec> outputs) {
  ResultWriter writer;
  std::map<std::filesystem::path, size_t> known;
  for (const OutputSpec& spec : outputs) {
    Destination& destination = writer.destinations_.emplace_back(Destination{spec});
    if (!spec.path.empty()) {
      HALYARD_TRY(
          writer.add_target(destination, known).with_context("writing " + spec.path.string()));
    }
  }
  return writer;
}

Status ResultWriter::add_target(Destination& destination,
                                std::map<std::filesystem::path, size_t>& known) {
  const auto& [action, path] = destination.spec;
  HALYARD_ASSIGN(destination.format, format_by_name(path));
  HALYARD_ASSIGN(const std::filesystem::path regular, AtomicFile::find_target(path));
  const auto [place, is_new] = known.try_emplace(regular.empty() ? path : regular, targets_.size());
  destination.target = place->second;
  if (is_new) {
    Target& target = targets_.emplace_back(Target{place->first, nullptr});
    if (action == Action::append && !regular.empty()) {
      HALYARD_TRY(check_can_append(regular));
    } else {
      HALYARD_ASSIGN(target.file, AtomicFile::open(path));
      HALYARD_TRY(target.file->close_if_short_of_descriptors());
    }
  } else if (action == Action::write && !regular.empty()) {
    return invalid("an earlier result goes there too; put + before the name to keep both");
  }
  targets_[destination.target].results.push_back(destinations_.size() - 1);
  return {};
}

Status ResultWriter::while_writing(const Target& target, const Status& status) const {
  return status.with_context("writing " + destinations_[target.results.front()].spec.path.string());
}

Status ResultWriter::write(std::span<const Tensor> results, const Printer& print) {
  if (results.size() != destinations_.size()) {
    return invalid("there are {} for {}", counted(destinations_.size(), "output"),
                   counted(results.size(), "result"));
  }
  for (size_t i = 0; i < results.size(); ++i) {
    const Destination& destination = destinations_[i];
    if (destination.spec.action == Action::print) {
      HALYARD_TRY(print(i));
    } else if (!destination.spec.path.empty() && targets_[destination.target].file) {
      const Target& target = targets_[destination.target];
      const Status saved = save(results[i], destination.format,
                                [&](auto chunk) { return target.file->write(chunk); });
      HALYARD_TRY(
          while_writing(target, saved.ok() ? target.file->close_if_short_of_descriptors() : saved));
    }
  }
  for (const Target& target : targets_) {
    HALYARD_TRY(target.file ? while_writing(target, target.file->sync()) : Status());
  }
  return {};
}

// Appends come first, since they can be undone and a rename cannot.
Status ResultWriter::commit(std::span<const Tensor> results) {
  Appender appender;
  for (const Target& target : targets_) {
    const auto contents = [&](const ChunkConsumer& consume) -> Status {
      if (destinations_[target.results.front()].format == FileFormat::npy) {
        HALYARD_TRY(check_holds_whole_arrays(target.path)
                        .with_context("only a file of whole arrays can be appended to"));
      }
      for (const size_t index : target.results) {
        HALYARD_TRY(save(results[index], destinations_[index].format, consume));
      }
      return {};
    };
    if (!target.file) {
      HALYARD_TRY(while_writing(target, appender.append(target.path, contents)));
    }
  }
  for (const Target& target : targets_) {
    HALYARD_TRY(target.file ? while_writing(target, target.file->commit()) : Status());
  }
  appender.keep();
  return {};
}

}  // namespace halyard::formats
