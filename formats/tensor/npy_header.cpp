#include "formats/tensor/npy_header.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "support/text.hpp"

namespace halyard::formats {
namespace {

// The most that version 1 allows. A numeric array's header needs under 2 KiB.
constexpr uint32_t max_header_length = 65535;

struct KindCode {
  char code;
  ElementKind kind;
};

// When a code has several kinds, reading chooses the first.
constexpr std::array<KindCode, 13> kind_codes{{
    {'b', ElementKind::boolean},
    {'i', ElementKind::signed_integer},
    {'i', ElementKind::integer},
    {'u', ElementKind::unsigned_integer},
    {'f', ElementKind::ieee_float},
    {'c', ElementKind::complex},
    {'V', ElementKind::opaque},
    {'V', ElementKind::brain_float},
    {'V', ElementKind::f8e5m2},
    {'V', ElementKind::f8e4m3fn},
    {'V', ElementKind::f8e5m2fnuz},
    {'V', ElementKind::f8e4m3fnuz},
    {'V', ElementKind::f8e8m0fnu},
}};

using Fields = std::map<std::string_view, std::string_view>;

Status malformed(std::string_view text) {
  return invalid("the .npy header is malformed near {}", quote(trim(text)));
}

bool take(std::string_view& text, char wanted) {
  text = trim(text);
  const bool found = text.starts_with(wanted);
  text.remove_prefix(found ? 1 : 0);
  return found;
}

// Takes a Python string without its quotes, a tuple with its brackets, or a word.
Result<std::string_view> take_literal(std::string_view& text) {
  text = trim(text);
  if (text.starts_with('[')) {
    return Status(Code::unsupported, "the array is structured; save each field as its own array");
  }
  const bool quoted = text.starts_with('\'') || text.starts_with('"');
  const bool tuple = text.starts_with('(');
  const size_t end = quoted ? text.find(text[0], 1) : text.find_first_of(tuple ? ")" : ",}");
  if (end == std::string_view::npos) {
    return malformed(text);
  }
  const std::string_view literal = text.substr(0, quoted || tuple ? end + 1 : end);
  text.remove_prefix(literal.size());
  return quoted ? literal.substr(1, literal.size() - 2) : trim(literal);
}

Result<Fields> parse_dictionary(std::string_view text) {
  if (!take(text, '{')) {
    return malformed(text);
  }
  Fields fields;
  while (!take(text, '}')) {
    HALYARD_ASSIGN(const std::string_view key, take_literal(text));
    if (!take(text, ':')) {
      return malformed(text);
    }
    HALYARD_ASSIGN(const std::string_view value, take_literal(text));
    if (!fields.emplace(key, value).second) {
      return invalid("the .npy header repeats {}", quote(key));
    }
    if (!take(text, ',') && !text.starts_with('}')) {
      return malformed(text);
    }
  }
  if (!trim(text).empty()) {
    return malformed(text);
  }
  return fields;
}

Result<ElementType> parse_dtype(std::string_view dtype) {
  const std::string_view unordered = dtype.substr(dtype.find_first_of("<>|=") == 0 ? 1 : 0);
  const auto* known = std::ranges::find_if(
      kind_codes, [&](KindCode entry) { return unordered.starts_with(entry.code); });
  if (known != kind_codes.end()) {
    const Result<uint64_t> size = parse_integer(unordered.substr(1), 0, UINT32_MAX);
    const ElementType type{known->kind, size.ok() ? static_cast<uint32_t>(*size) : 0};
    if (type.exists()) {
      return type;
    }
  }
  return Status(Code::unsupported,
                fmt::format("the NumPy type {} is not a boolean, integer, real or complex type; "
                            "convert the array with astype",
                            quote(dtype)));
}

Result<std::vector<uint64_t>> parse_shape(std::string_view tuple) {
  if (!tuple.starts_with('(') || !tuple.ends_with(')')) {
    return malformed(tuple);
  }
  std::vector<std::string_view> pieces = split(tuple.substr(1, tuple.size() - 2), ',');
  if (pieces.back().empty()) {
    pieces.pop_back();
  }
  std::vector<uint64_t> shape;
  for (std::string_view piece : pieces) {
    piece.remove_suffix(piece.ends_with('L') ? 1 : 0);  // as Python 2 wrote a long
    const Result<uint64_t> extent = parse_integer(piece, 0, INT64_MAX);
    HALYARD_TRY(extent.status().with_context("the shape in the .npy header"));
    shape.push_back(*extent);
  }
  return shape;
}

Result<NpyHeader> parse_header(std::string_view text) {
  HALYARD_ASSIGN(Fields fields, parse_dictionary(text));
  if (fields.size() != 3 || !fields.contains("descr") || !fields.contains("fortran_order") ||
      !fields.contains("shape")) {
    return invalid("the .npy header must have just the keys descr, fortran_order and shape");
  }
  const std::string_view order = fields["fortran_order"];
  if (order != "True" && order != "False") {
    return malformed(order);
  }
  HALYARD_ASSIGN(const ElementType element, parse_dtype(fields["descr"]));
  HALYARD_ASSIGN(std::vector<uint64_t> shape, parse_shape(fields["shape"]));
  HALYARD_ASSIGN(TensorType type, TensorType::create(element, std::move(shape)));
  return NpyHeader{
      std::move(type),
      {.big_endian = fields["descr"].starts_with('>'), .column_major = order == "True"}};
}

Status check_magic(InputFile& file) {
  HALYARD_ASSIGN(const std::string_view start, file.peek(npy_magic.size()));
  if (start.empty()) {
    return invalid("the file {}", file.position() == 0 ? "is empty" : "has no more arrays");
  }
  if (start.starts_with("PK\3\4")) {
    return invalid("the file is a zip archive, such as .npz; unzip it and name one .npy file");
  }
  if (!npy_magic.starts_with(start)) {
    return invalid("there is no .npy header at byte {}; raw data needs a type, as in 4xf32=@FILE",
                   file.position());
  }
  return {};
}

}  // namespace

Result<NpyHeader> read_npy_header(InputFile& file) {
  HALYARD_TRY(check_magic(file));
  std::array<uint8_t, npy_magic.size() + 2> start{};
  HALYARD_TRY(file.read(std::as_writable_bytes(std::span(start))));
  const uint8_t major = start[npy_magic.size()];
  const uint8_t minor = start.back();
  if (major < 1 || major > 3 || minor != 0) {
    return Status(Code::unsupported,
                  fmt::format("the .npy version is {}.{}, not 1.0, 2.0 or 3.0", major, minor));
  }
  uint32_t length = 0;
  HALYARD_TRY(file.read(std::as_writable_bytes(std::span(&length, 1)).first(major == 1 ? 2 : 4)));
  if (length > max_header_length) {
    return invalid("the .npy header claims {} bytes, and the limit is {}", length,
                   max_header_length);
  }
  std::string text(length, '\0');
  HALYARD_TRY(file.read(std::as_writable_bytes(std::span(text))));
  return parse_header(text);
}

std::string format_npy_header(const TensorType& type) {
  const ElementType element = type.element();
  // NumPy has no complex type of two halves.
  const ElementKind kind = element.kind == ElementKind::complex && element.component() == f16
                               ? ElementKind::opaque
                               : element.kind;
  const char code = std::ranges::find(kind_codes, kind, &KindCode::kind)->code;
  std::string text =
      fmt::format("{{'descr': '{}{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                  element.size == 1 || code == 'V' ? '|' : '<', code, element.size,
                  fmt::join(type.shape(), ", "), type.shape().size() == 1 ? "," : "");
  // The elements start on a multiple of 64 bytes, after a newline.
  const size_t start_length = npy_magic.size() + 4;
  text.append(63 - (start_length + text.size()) % 64, ' ').push_back('\n');
  const std::string version_and_length{1, 0, static_cast<char>(text.size() % 256),
                                       static_cast<char>(text.size() / 256)};
  return std::string(npy_magic) + version_and_length + text;
}

}  // namespace halyard::formats
