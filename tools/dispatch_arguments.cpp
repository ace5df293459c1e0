#include "dispatch_arguments.hpp"

#include <algorithm>

#include "formats/tensor/element.hpp"
#include "support/text.hpp"

namespace halyard::tools {
namespace {

bool can_be_constant(formats::ElementType type) {
  return type == formats::i1 || type.size == sizeof(uint32_t) ||
         (type.bits() == 64 && type.kind != formats::ElementKind::complex);
}

// The types that suit a letter of Kernel::constant_types, or nothing if `given` is among them.
std::string_view other_types_for(char letter, formats::ElementType given) {
  const bool is_wide = given.size == sizeof(uint64_t);
  if (letter == 'F' && given != formats::f64) {
    return "f64";
  }
  if (letter == 'I' && !(is_wide && given.is_integer())) {
    return "i64 or ui64";
  }
  if (letter == 'f' && is_wide) {
    return "f32";
  }
  return letter == 'i' && is_wide ? "i32 or ui32" : "";
}

// Whether the kernel would read a 32-bit integer's bits as a float, or a float's as an integer.
// Zero has the same bits in both.
bool is_reinterpreted(char letter, const TypedConstant& given) {
  const bool is_float = given.type == formats::f32;
  return given.value.bits != 0 &&
         (is_float ? letter == 'i' : letter == 'f' && !given.is_hexadecimal);
}

}  // namespace

// The type is required, because the bits of the integer 2 are not those of the float.
Result<TypedConstant> parse_constant(std::string_view text) {
  const std::vector<std::string_view> parts = split(text, '=');
  if (parts.size() != 2) {
    return invalid("{} is not TYPE=VALUE, such as f32=2.5 or i32=7", quote(text));
  }
  const Result<formats::ElementType> type = formats::parse_element_type(parts[0]);
  if (!type.ok() || !can_be_constant(*type)) {
    return invalid(
        "a constant has 32 or 64 bits, so its type is f32, i32, si32, ui32, i1, f64, i64, si64 or "
        "ui64, not {}",
        quote(parts[0]));
  }
  uint64_t bits = 0;
  HALYARD_TRY(formats::parse_element(*type, parts[1], reinterpret_cast<std::byte*>(&bits)));
  return TypedConstant{
      *type, type->size == sizeof(bits) ? Constant(bits) : Constant(static_cast<uint32_t>(bits)),
      parts[1].find_first_of("xX") != std::string_view::npos};
}

Result<Specialization> parse_specialization(std::string_view text) {
  if (split(text, '=').size() != 3) {
    return invalid("{} is not ID=TYPE=VALUE, such as 0=i32=64", quote(text));
  }
  const size_t equals = text.find('=');
  HALYARD_ASSIGN(const uint64_t id, parse_integer(text.substr(0, equals), 0, UINT32_MAX));
  HALYARD_ASSIGN(const TypedConstant constant, parse_constant(text.substr(equals + 1)));
  const Constant& value = constant.value;
  return Specialization{static_cast<uint32_t>(id), uint64_t{value.high_bits} << 32 | value.bits,
                        value.size};
}

Result<std::vector<Constant>> constants_for(const Kernel& kernel,
                                            std::span<const TypedConstant> given) {
  const std::string_view letters = kernel.constant_types();
  const auto letter_at = [&](size_t word) { return word < letters.size() ? letters[word] : '?'; };
  const auto is_wide_at = [&](size_t word) {
    return letter_at(word) == 'F' || letter_at(word) == 'I';
  };
  // With one constant for every word, two 32-bit integers may be the halves of a 64-bit constant.
  const bool as_words =
      given.size() == kernel.constant_count() &&
      std::ranges::all_of(given, [](const TypedConstant& each) { return each.value.size == 4; });
  std::vector<Constant> constants;
  size_t word = 0;
  for (const TypedConstant& each : given) {
    const formats::ElementType type = each.type;
    const Constant& value = each.value;
    if (!as_words && (letter_at(word) == '-' || (value.size == 8 && letter_at(word) == '?'))) {
      word += word % 2;
    }
    const bool is_second_half = as_words && word > 0 && is_wide_at(word - 1);
    const std::string_view wanted = other_types_for(letter_at(word - is_second_half), type);
    if (!wanted.empty() && !(as_words && type.is_integer())) {
      return invalid("constant {} of the kernel '{}' is {}, but was given as {}", constants.size(),
                     kernel.name(), wanted, type.name());
    }
    if (is_reinterpreted(letter_at(word), each)) {
      return invalid(
          "constant {} of the kernel '{}' is {}, but was given as {}; to pass raw bits, write them "
          "in hexadecimal, such as ui32=0x40200000",
          constants.size(), kernel.name(), letter_at(word) == 'f' ? "f32" : "i32 or ui32",
          type.name());
    }
    constants.push_back(value);
    word += value.size / 4;
  }
  return constants;
}

Result<formats::ValueSpec> parse_input_binding(std::string_view text) {
  HALYARD_ASSIGN(formats::ValueSpec value, formats::parse_value(text));
  if (std::holds_alternative<formats::IgnoredValue>(value)) {
    return invalid("only an expected output can be (ignored)");
  }
  if (std::holds_alternative<formats::NullValue>(value)) {
    return formats::ValueSpec(formats::Literal{*formats::TensorType::create(formats::i8, {0}), {}});
  }
  return value;
}

Result<ResultBinding> parse_result_binding(std::string_view text) {
  std::optional<uint32_t> position;
  text = unquote(text);
  // A colon after any of these characters is part of a file's name.
  if (const size_t colon = text.find_first_of(":=@+*");
      colon != std::string_view::npos && text[colon] == ':') {
    const Result<uint64_t> number = parse_integer(text.substr(0, colon), 0, UINT32_MAX);
    HALYARD_TRY(number.status().with_context("the position before the colon"));
    position = static_cast<uint32_t>(*number);
    text.remove_prefix(colon + 1);
  }
  HALYARD_ASSIGN(formats::ValueSpec start, formats::parse_value(text));
  const auto* file = std::get_if<formats::FileValue>(&start);
  if (file ? file->take == formats::FileValue::Take::rest
           : !std::holds_alternative<formats::Literal>(start)) {
    return invalid("a result is one tensor, such as 4xf32, 4xf32=1,2,3,4 or @x.npy, not {}",
                   quote(text));
  }
  return ResultBinding{position, std::move(start)};
}

Result<std::vector<Range>> place_bindings(std::span<const Buffer> buffers,
                                          std::span<const ResultBinding> results) {
  const size_t input_count = buffers.size() - results.size();
  std::vector<Buffer> placed(buffers.size());
  for (size_t i = 0; i < results.size(); ++i) {
    const std::optional<uint32_t> position = results[i].position;
    if (!position) {
      continue;
    }
    if (*position >= placed.size()) {
      return invalid("--result: there is no position {} among {}, since they count from 0",
                     *position, counted(placed.size(), "binding"));
    }
    if (placed[*position]) {
      return invalid("--result: two results have the position {}", *position);
    }
    placed[*position] = buffers[input_count + i];
  }
  size_t next = 0;
  for (size_t i = 0; i < buffers.size(); ++i) {
    if (i >= input_count && results[i - input_count].position) {
      continue;
    }
    while (placed[next]) {
      ++next;
    }
    placed[next] = buffers[i];
  }
  return std::vector<Range>(placed.begin(), placed.end());
}

}  // namespace halyard::tools
