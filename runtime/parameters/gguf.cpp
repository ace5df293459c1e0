// GGUF: metadata, a list of tensors, and then their aligned data.
#include <algorithm>

#include "parameters/formats.hpp"
#include "support/text.hpp"

namespace halyard::parameters {
namespace {

struct GgmlType {
  uint32_t number;
  StoredType type;
};

// The gaps are types that ggml has withdrawn.
constexpr auto ggml_types = std::to_array<GgmlType>({
    {0, {"F32", 1, 4, Element::f32}},
    {1, {"F16", 1, 2, Element::f16}},
    {2, {"Q4_0", 32, 18}},
    {3, {"Q4_1", 32, 20}},
    {6, {"Q5_0", 32, 22}},
    {7, {"Q5_1", 32, 24}},
    {8, {"Q8_0", 32, 34}},
    {9, {"Q8_1", 32, 40}},
    {10, {"Q2_K", 256, 84}},
    {11, {"Q3_K", 256, 110}},
    {12, {"Q4_K", 256, 144}},
    {13, {"Q5_K", 256, 176}},
    {14, {"Q6_K", 256, 210}},
    {15, {"Q8_K", 256, 292}},
    {16, {"IQ2_XXS", 256, 66}},
    {17, {"IQ2_XS", 256, 74}},
    {18, {"IQ3_XXS", 256, 98}},
    {19, {"IQ1_S", 256, 50}},
    {20, {"IQ4_NL", 32, 18}},
    {21, {"IQ3_S", 256, 110}},
    {22, {"IQ2_S", 256, 82}},
    {23, {"IQ4_XS", 256, 136}},
    {24, {"I8", 1, 1, Element::si8}},
    {25, {"I16", 1, 2, Element::si16}},
    {26, {"I32", 1, 4, Element::si32}},
    {27, {"I64", 1, 8, Element::si64}},
    {28, {"F64", 1, 8, Element::f64}},
    {29, {"IQ1_M", 256, 56}},
    {30, {"BF16", 1, 2, Element::bf16}},
    {34, {"TQ1_0", 256, 54}},
    {35, {"TQ2_0", 256, 66}},
    {39, {"MXFP4", 32, 17}},
    {40, {"NVFP4", 64, 36}},
    {41, {"Q1_0", 128, 18}},
});

// The types of metadata, and the size of each. A string or an array has at least that.
constexpr uint32_t uint32_value = 4;
constexpr uint32_t string_value = 8;
constexpr uint32_t array_value = 9;
constexpr std::array<uint64_t, 13> value_sizes = {1, 1, 2, 2, 4, 4, 4, 1, 8, 12, 8, 8, 8};

// The largest vocabularies take a tenth of this.
constexpr uint64_t most_metadata_bytes = 256 << 20;
constexpr uint64_t most_metadata_keys = 1'000'000;
constexpr uint64_t longest_metadata_key = 65535;
constexpr size_t deepest_array = 64;

// Fails unless the metadata has room for that many more things of that size.
Status require_metadata(const Cursor& file, uint64_t count, uint64_t size) {
  if (count > most_metadata_bytes / size || file.position() + count * size > most_metadata_bytes) {
    return invalid("it claims {}, but the metadata may have {} MiB at most",
                   counted(count, size == 1 ? "byte" : "value"), most_metadata_bytes >> 20);
  }
  return file.require(count * size);
}

Status skip_metadata(Cursor& file, uint64_t count, uint64_t size) {
  HALYARD_TRY(require_metadata(file, count, size));
  file.seek(file.position() + count * size);
  return {};
}

Status skip_value(Cursor& file, uint32_t type) {
  struct Run {
    uint32_t type;
    uint64_t left;
  };
  for (std::vector<Run> runs = {{type, 1}}; !runs.empty();) {
    Run& run = runs.back();
    if (run.type >= value_sizes.size()) {
      return invalid("its type, {}, is unknown", run.type);
    }
    HALYARD_TRY(require_metadata(file, run.left, value_sizes[run.type]));
    if (run.left == 0 || (run.type != string_value && run.type != array_value)) {
      HALYARD_TRY(skip_metadata(file, run.left, value_sizes[run.type]));
      runs.pop_back();
      continue;
    }
    --run.left;
    if (run.type == string_value) {
      HALYARD_ASSIGN(const uint64_t length, file.take<uint64_t>());
      HALYARD_TRY(skip_metadata(file, length, 1));
      continue;
    }
    if (runs.size() > deepest_array) {
      return invalid("its arrays may nest {} deep at most", deepest_array);
    }
    Run& inner = runs.emplace_back();
    HALYARD_ASSIGN(inner.type, file.take<uint32_t>());
    HALYARD_ASSIGN(inner.left, file.take<uint64_t>());
  }
  return {};
}

// Gives the alignment, which is all that is needed from it.
Result<uint32_t> read_metadata(Cursor& file, uint64_t keys) {
  if (keys > most_metadata_keys) {
    return invalid("it claims {} keys of metadata, but may have {} at most", keys,
                   most_metadata_keys);
  }
  std::optional<uint32_t> alignment;
  for (uint64_t index = 0; index < keys; ++index) {
    HALYARD_ASSIGN(const uint64_t length, file.take<uint64_t>());
    if (length == 0 || length > longest_metadata_key) {
      return invalid("a key of its metadata claims {} bytes, but must have 1 to {}", length,
                     longest_metadata_key);
    }
    HALYARD_ASSIGN(const std::string key, file.take_text(length));
    HALYARD_ASSIGN(const uint32_t type, file.take<uint32_t>());
    if (key != "general.alignment") {
      HALYARD_TRY(skip_value(file, type).with_context("the metadata " + quote_name(key)));
      continue;
    }
    if (type != uint32_value || alignment) {
      return invalid("general.alignment must be a uint32, and appear once");
    }
    HALYARD_ASSIGN(alignment, file.take<uint32_t>());
    if (*alignment == 0 || *alignment % 8 != 0) {
      return invalid("general.alignment is {}, but must be a nonzero multiple of 8", *alignment);
    }
  }
  return alignment.value_or(32);
}

Status read_tensor(Cursor& file, uint32_t alignment, Entry& entry) {
  HALYARD_ASSIGN(const uint32_t rank, file.take<uint32_t>());
  HALYARD_TRY(check_rank(rank));
  entry.shape.resize(rank);
  HALYARD_TRY(file.read(std::as_writable_bytes(std::span(entry.shape))));
  std::ranges::reverse(entry.shape);

  HALYARD_ASSIGN(const uint32_t number, file.take<uint32_t>());
  const auto known = std::ranges::find(ggml_types, number, &GgmlType::number);
  if (known == ggml_types.end()) {
    return {Code::unsupported, fmt::format("its ggml type, {}, is unknown", number)};
  }
  entry.type = &known->type;
  const uint64_t row = rank > 0 ? entry.shape.back() : 1;
  if (row % entry.type->block_elements != 0) {
    return invalid("its rows have {}, but {} comes in blocks of {}", counted(row, "element"),
                   entry.type->name, entry.type->block_elements);
  }
  HALYARD_ASSIGN(entry.size, stored_size(entry));

  HALYARD_ASSIGN(entry.offset, file.take<uint64_t>());
  if (entry.offset % alignment != 0) {
    return invalid("its offset, {}, is not a multiple of the alignment, {}", entry.offset,
                   alignment);
  }
  return {};
}

Status check_gguf_version(uint32_t version) {
  if (version == 2 || version == 3) {
    return {};
  }
  if (version != 0 && version % 65536 == 0) {
    return {Code::unsupported, "it is big-endian GGUF, so convert it with gguf-convert-endian"};
  }
  return {Code::unsupported,
          fmt::format("it is GGUF version {}, but only 2 and 3 are supported", version)};
}

}  // namespace

Status read_gguf(Cursor& file, Catalogue& catalogue) {
  file.seek(std::string_view("GGUF").size());
  HALYARD_ASSIGN(const uint32_t version, file.take<uint32_t>());
  HALYARD_TRY(check_gguf_version(version));
  HALYARD_ASSIGN(const uint64_t tensors, file.take<uint64_t>());
  HALYARD_TRY(check_count(tensors));
  HALYARD_ASSIGN(const uint64_t keys, file.take<uint64_t>());
  HALYARD_ASSIGN(const uint32_t alignment, read_metadata(file, keys));

  for (uint64_t index = 0; index < tensors; ++index) {
    Entry entry;
    HALYARD_ASSIGN(const uint64_t length, file.take<uint64_t>());
    HALYARD_TRY(check_name_length(length));
    HALYARD_ASSIGN(entry.name, file.take_text(length));
    if (const Status status = read_tensor(file, alignment, entry); !status.ok()) {
      return status.with_context(describe(entry.name));
    }
    HALYARD_TRY(catalogue.add(entry));
  }
  const uint64_t data_start = (file.position() + alignment - 1) / alignment * alignment;
  for (Entry* entry : catalogue.entries) {
    HALYARD_TRY(place(*entry, data_start, file.file_size()));
  }
  return catalogue.seal();
}

}  // namespace halyard::parameters
