#include "formats/tensor/reader.hpp"

#include <algorithm>
#include <map>

#include "formats/tensor/element.hpp"
#include "formats/tensor/file_format.hpp"
#include "formats/tensor/npy_header.hpp"
#include "support/text.hpp"

namespace halyard::formats {
namespace {

struct OpenFile {
  InputFile file;
  bool raw = false;
};

Status while_reading(const std::filesystem::path& path, const Status& status) {
  return status.with_context("reading " + path.string());
}

// Bytes left over in raw data mean that a shape or a type was wrong.
Status check_used_up(OpenFile& open) {
  if (!open.raw) {
    return {};
  }
  HALYARD_ASSIGN(const std::string_view rest, open.file.peek(1));
  if (rest.empty()) {
    return {};
  }
  const std::optional<uint64_t> size = open.file.size();
  return invalid("the values take {}, but the file has {}", counted(open.file.position(), "byte"),
                 size ? std::to_string(*size) : "more");
}

// A .npy file holds integers of an odd width as wider ones, whose values may not fit.
Status check_odd_integers(const Tensor& tensor) {
  const ElementType type = tensor.type.element();
  if (type.odd_bits == 0) {
    return {};
  }
  const ElementType wide{type.kind, type.size};
  const auto check = [&](std::span<const std::byte> chunk) -> Status {
    std::array<std::byte, sizeof(uint64_t)> unused{};
    for (size_t at = 0; at < chunk.size(); at += type.size) {
      if (load_integer(type, &chunk[at]) != load_integer(wide, &chunk[at])) {
        HALYARD_TRY(parse_element(type, format_element(wide, &chunk[at]), unused.data()));
      }
    }
    return {};
  };
  return read_chunks({tensor.buffer, tensor.offset, tensor.type.byte_size()}, check);
}

class Reader {
 public:
  Reader(Device device, const ReadOptions& options)
      : device_(std::move(device)), options_(options) {}

  Status add(const ValueSpec& value) {
    if (const auto* literal = std::get_if<Literal>(&value)) {
      return add_literal(*literal);
    }
    if (const auto* file = std::get_if<FileValue>(&value)) {
      return while_reading(file->path, add_from_file(*file));
    }
    tensors_.emplace_back();
    return {};
  }

  // Closes a file after its last value, so that the limit on descriptors does not limit the number
  // of files.
  Status close(const std::filesystem::path& path) {
    const auto open = files_.extract(path);
    return open ? while_reading(path, check_used_up(open.mapped())) : Status();
  }

  std::vector<std::optional<Tensor>> take_tensors() { return std::move(tensors_); }

 private:
  Status add_literal(const Literal& literal) {
    const std::vector<std::byte>& elements = literal.elements;
    if (elements.empty()) {
      HALYARD_ASSIGN(tensors_.emplace_back(),
                     zeroed_tensor(device_, literal.type, options_.memory));
      return {};
    }
    size_t next = 0;
    return add_tensor(literal.type, {}, [&](std::span<std::byte> chunk) {
      for (std::byte& byte : chunk) {
        byte = elements[next];
        next = next + 1 == elements.size() ? 0 : next + 1;
      }
      return Status();
    });
  }

  Status add_from_file(const FileValue& value) {
    HALYARD_ASSIGN(OpenFile* const open, open_file(value));
    while (true) {
      HALYARD_ASSIGN(const std::string_view ahead, open->file.peek(1));
      if (value.take == FileValue::Take::rest && ahead.empty() && open->file.position() > 0) {
        return {};
      }
      HALYARD_ASSIGN(const NpyHeader array, describe_next(*open, value));
      HALYARD_TRY(open->file.require(array.type.byte_size()));
      HALYARD_TRY(add_tensor(array.type, array.layout,
                             [&](std::span<std::byte> chunk) { return open->file.read(chunk); }));
      if (const std::optional<Tensor>& added = tensors_.back(); added && !open->raw) {
        HALYARD_TRY(check_odd_integers(*added));
      }
      if (value.take != FileValue::Take::rest) {
        return {};
      }
    }
  }

  Result<OpenFile*> open_file(const FileValue& value) {
    const std::filesystem::path key = value.path.lexically_normal();
    if (const auto found = files_.find(key); found != files_.end()) {
      if (value.take != FileValue::Take::first) {
        return &found->second;
      }
      HALYARD_TRY(check_used_up(found->second));
    }
    HALYARD_ASSIGN(InputFile file, InputFile::open(value.path));
    OpenFile open{std::move(file)};
    HALYARD_ASSIGN(const std::string_view start, open.file.peek(npy_magic.size()));
    if (value.type && start != npy_magic) {
      HALYARD_ASSIGN(const FileFormat format, format_by_name(value.path));
      if (format == FileFormat::npy) {
        return invalid(
            "the name says .npy, but the file has no .npy header; rename it if it is raw");
      }
      open.raw = true;
    }
    return &files_.insert_or_assign(key, std::move(open)).first->second;
  }

  Result<NpyHeader> describe_next(OpenFile& open, const FileValue& value) const {
    if (open.raw && value.type) {
      return NpyHeader{*value.type, {}};
    }
    HALYARD_ASSIGN(NpyHeader header, read_npy_header(open.file));
    const ElementType element = header.type.element();
    if (value.type) {
      // An integer of an odd width is saved as the next wider one.
      ElementType saved = value.type->element();
      saved.odd_bits = 0;
      if (value.type->shape() != header.type.shape() || !saved.fits(element)) {
        return invalid("the .npy array is {}, not {}", header.type.name(), value.type->name());
      }
      header.type = *value.type;
    } else if (element.kind == ElementKind::opaque && !options_.allow_opaque) {
      const bool two_bytes = element.size == bf16.size;
      return invalid("the elements are opaque (V{}), so name their type, as in {}=@{}",
                     element.size,
                     two_bytes ? TensorType::create(bf16, header.type.shape())->name() : "TYPE",
                     value.path.string());
    }
    return header;
  }

  Status add_tensor(const TensorType& type, Layout layout, const ChunkProducer& source) {
    HALYARD_ASSIGN(Tensor tensor, allocate_tensor(device_, type, options_.memory));
    HALYARD_TRY(load_elements(tensor, layout, source));
    tensors_.emplace_back(std::move(tensor));
    return {};
  }

  Device device_;
  ReadOptions options_;
  std::map<std::filesystem::path, OpenFile> files_;
  std::vector<std::optional<Tensor>> tensors_;
};

}  // namespace

Result<std::vector<std::optional<Tensor>>> read_values(const Device& device,
                                                       std::span<const ValueSpec> values,
                                                       const ReadOptions& options) {
  Reader reader(device, options);
  std::map<std::filesystem::path, const FileValue*> last_values;
  for (const ValueSpec& value : values) {
    if (const auto* file = std::get_if<FileValue>(&value)) {
      last_values[file->path.lexically_normal()] = file;
    }
  }
  for (const ValueSpec& value : values) {
    HALYARD_TRY(reader.add(value));
    const auto* file = std::get_if<FileValue>(&value);
    if (file && last_values[file->path.lexically_normal()] == file) {
      HALYARD_TRY(reader.close(file->path.lexically_normal()));
    }
  }
  return reader.take_tensors();
}

}  // namespace halyard::formats
