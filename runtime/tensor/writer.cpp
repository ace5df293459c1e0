#include "tensor/writer.hpp"

#include <set>

#include "tensor/npy_header.hpp"
#include "tensor/text.hpp"

namespace halyard::runtime {
namespace {

using Action = OutputSpec::Action;

Status while_writing(const OutputSpec& spec, const Status& status) {
  return status.with_context("writing " + spec.path.string());
}

Status save(const Tensor& tensor, const OutputSpec& spec, OutputFile& file) {
  if (spec.path.extension() == ".npy") {
    if (tensor.type.element().packed_bits != 0) {
      return invalid("NumPy has no form for {}; save it under another ending, as packed bytes",
                     tensor.type.name());
    }
    const std::string header = format_npy_header(tensor.type);
    HALYARD_TRY(file.write(std::as_bytes(std::span(header))));
  }
  return read_chunks({tensor.buffer, tensor.offset, tensor.type.byte_size()},
                     [&](std::span<const std::byte> chunk) { return file.write(chunk); });
}

}  // namespace

Result<ResultWriter> ResultWriter::open(std::span<const OutputSpec> outputs) {
  ResultWriter writer;
  for (const OutputSpec& spec : outputs) {
    Destination destination{spec, nullptr};
    if (spec.action == Action::write || spec.action == Action::append) {
      const Result<std::shared_ptr<OutputFile>> file = writer.open_file(spec);
      HALYARD_TRY(while_writing(spec, file.status()));
      destination.file = *file;
    }
    writer.destinations_.push_back(std::move(destination));
  }
  return writer;
}

Result<std::shared_ptr<OutputFile>> ResultWriter::open_file(const OutputSpec& spec) const {
  const bool append = spec.action == Action::append;
  HALYARD_ASSIGN(
      std::shared_ptr<OutputFile> file,
      OutputFile::open(spec.path, append ? OutputFile::Mode::append : OutputFile::Mode::replace));
  for (const Destination& earlier : destinations_) {
    if (earlier.file && !file->target().empty() && earlier.file->target() == file->target()) {
      if (!append) {
        return invalid("an earlier result goes there too; put + before the name to keep both");
      }
      return earlier.file;
    }
  }
  return file;
}

Status ResultWriter::write(std::span<const Tensor> results, const Printer& print) {
  if (results.size() != destinations_.size()) {
    return invalid("there are {} for {}", count_of(destinations_.size(), "output"),
                   count_of(results.size(), "result"));
  }
  for (size_t i = 0; i < results.size(); ++i) {
    const auto& [spec, file] = destinations_[i];
    if (file) {
      HALYARD_TRY(while_writing(spec, save(results[i], spec, *file)));
    } else if (spec.action == Action::print) {
      HALYARD_TRY(print(i));
    }
  }
  std::set<const OutputFile*> committed;
  for (const auto& [spec, file] : destinations_) {
    if (file && committed.insert(file.get()).second) {
      HALYARD_TRY(while_writing(spec, file->commit()));
    }
  }
  return {};
}

}  // namespace halyard::runtime
