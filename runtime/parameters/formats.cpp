#include "parameters/formats.hpp"

#include <fmt/ranges.h>

#include "support/text.hpp"

namespace halyard::parameters {

std::optional<Format> recognise(std::string_view first_bytes) {
  if (first_bytes.starts_with("IRPA")) {
    return Format::irpa;
  }
  if (first_bytes.starts_with("GGUF")) {
    return Format::gguf;
  }
  const auto opens_object = [&](size_t offset) {
    return trim(first_bytes.substr(std::min(offset, first_bytes.size()))).starts_with('{');
  };
  // The length that starts a .safetensors file may look like a brace, but it has zeros too.
  const bool is_text = first_bytes.substr(0, 8).find('\0') == std::string_view::npos;
  if (is_text && opens_object(first_bytes.starts_with("\xEF\xBB\xBF") ? 3 : 0)) {
    return Format::shard_index;
  }
  return opens_object(sizeof(uint64_t)) ? std::optional(Format::safetensors) : std::nullopt;
}

Status explain_unrecognised(std::string_view first_bytes) {
  if (first_bytes.empty()) {
    return invalid("the file is empty");
  }
  if (first_bytes.starts_with("version https://git-lfs")) {
    return invalid("it is only a Git LFS pointer, so fetch the file with `git lfs pull`");
  }
  if (first_bytes.starts_with("\xFF\xFE") || first_bytes.starts_with("\xFE\xFF") ||
      first_bytes.starts_with(std::string_view("{\0\n\0", 4))) {
    return invalid("it is UTF-16 or UTF-32 text, but an index must be saved as UTF-8");
  }
  if (first_bytes.starts_with("PK\3\4")) {
    return invalid(
        "it is a zip archive, as .pt, .npz and .vmfb files are, not an .irpa, .safetensors or "
        ".gguf file");
  }
  return invalid("it starts with {}, so it is not an .irpa, .safetensors or .gguf file",
                 quote(first_bytes.substr(0, 16)));
}

Result<uint64_t> stored_size(const Entry& entry) {
  uint64_t elements = 1;
  bool overflowed = false;
  for (const uint64_t extent : entry.shape) {
    overflowed |= __builtin_mul_overflow(elements, extent, &elements);
  }
  const StoredType& type = *entry.type;
  uint64_t size = 0;
  if (overflowed ||
      __builtin_mul_overflow(elements / type.block_elements, type.block_bytes, &size)) {
    return invalid("its shape [{}] is too large for any file", fmt::join(entry.shape, ", "));
  }
  if (elements % type.block_elements != 0) {
    return invalid("its shape [{}] does not fill whole bytes of {}", fmt::join(entry.shape, ", "),
                   type.name);
  }
  return size;
}

Status place(Entry& entry, uint64_t base, uint64_t file_size) {
  // A writer need not pad a file out to where nothing is stored.
  if (entry.size == 0) {
    entry.offset = std::min(base + std::min(entry.offset, file_size), file_size);
    return {};
  }
  if (base > file_size || !lies_within(entry.offset, entry.size, file_size - base)) {
    return invalid(
        "{} claims {} at offset {} of the data, which has only {}, so the file is cut short or "
        "damaged",
        describe(entry.name), counted(entry.size, "byte"), entry.offset,
        file_size - std::min(base, file_size));
  }
  entry.offset += base;
  return {};
}

}  // namespace halyard::parameters
