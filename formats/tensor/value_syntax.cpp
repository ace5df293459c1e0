#include "formats/tensor/value_syntax.hpp"

#include <algorithm>

#include "formats/tensor/element.hpp"
#include "support/text.hpp"

namespace halyard::formats {
namespace {

constexpr std::string_view separators = " \t\r\n,[]";

// Refuses a missing element, which would shift those after it, and an unclosed bracket, which means
// that the text was cut short.
Status check_complete(std::string_view text) {
  bool awaits_value = true;
  for (const char character : text) {
    if (character == ',' && awaits_value) {
      return invalid("a value is missing before a comma in {}", quote(text));
    }
    if (std::string_view(whitespace).find(character) == std::string_view::npos) {
      awaits_value = character == ',' || character == '[';
    }
  }
  if (std::ranges::count(text, '[') != std::ranges::count(text, ']')) {
    return invalid("the brackets of {} do not pair up", quote(text));
  }
  return {};
}

// Splits at separators. Brackets are optional, but ones that cut across rows show a wrong shape.
Result<std::vector<std::string_view>> split_elements(const TensorType& type,
                                                     std::string_view text) {
  const bool has_rows = type.shape().size() > 1 && type.element().packed_bits == 0;
  const uint64_t row = has_rows ? std::max<uint64_t>(type.shape().back(), 1) : 1;
  std::vector<std::string_view> words;
  std::optional<size_t> broken_row;
  while (!text.empty()) {
    const size_t length = std::min(text.find_first_of(separators), text.size());
    if (length > 0) {
      words.push_back(text.substr(0, length));
    } else if (text.front() == ']' && words.size() % row != 0 && !broken_row) {
      broken_row = words.size();
    }
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  if (broken_row && words.size() > 1) {
    return invalid("the rows of {} have {}, but a bracket closes after {}", type.name(),
                   counted(row, "value"), *broken_row);
  }
  return words;
}

Result<ValueSpec> parse_literal(const TensorType& type, std::string_view text) {
  HALYARD_ASSIGN(const std::vector<std::string_view> words, split_elements(type, text));
  const size_t size = type.element().size;
  std::vector<std::byte> elements(words.size() * size);
  for (size_t i = 0; i < words.size(); ++i) {
    if (words[i].ends_with("...")) {
      return invalid("the values are cut short; print more with --output_max_element_count");
    }
    HALYARD_TRY(parse_element(type.element(), words[i], &elements[i * size]));
  }
  HALYARD_TRY(check_complete(text));
  if (words.size() != type.value_count() && words.size() != 1 && !text.empty()) {
    return invalid("{} takes {}, not {}", type.name(), counted(type.value_count(), "value"),
                   words.size());
  }
  return ValueSpec(Literal{type, std::move(elements)});
}

// The text starts with @, + or *.
Result<ValueSpec> parse_file(std::string_view text, std::optional<TensorType> type) {
  if (text.size() == 1) {
    return invalid("a file's name must follow {}", text);
  }
  FileValue file{text.substr(1), FileValue::Take::first, std::move(type)};
  if (!text.starts_with('@')) {
    file.take = text.starts_with('+') ? FileValue::Take::next : FileValue::Take::rest;
  }
  return ValueSpec(std::move(file));
}

// A leading plus is a sign if the whole word is a number. Otherwise it means the next value of a
// file.
bool names_file(std::string_view text, ElementType element) {
  if (!text.starts_with('+')) {
    return text.starts_with('@');
  }
  const std::string_view word = text.substr(0, text.find_first_of(separators));
  std::vector<std::byte> unused(element.size);
  return !parse_real<long double>(word).ok() && !parse_element(element, word, unused.data()).ok();
}

}  // namespace

Result<ValueSpec> parse_value(std::string_view text, std::optional<ElementType> scalar) {
  text = unquote(text);
  if (text == "(null)") {
    return ValueSpec(NullValue{});
  }
  if (text == "(ignored)") {
    return ValueSpec(IgnoredValue{});
  }
  if (text.starts_with('*') || names_file(text, f64)) {
    return parse_file(text, std::nullopt);
  }
  if (parse_real<long double>(text).ok()) {
    const bool integer = text.find_first_not_of("+-0123456789") == std::string_view::npos;
    return parse_literal(*TensorType::create(scalar.value_or(integer ? i32 : f32), {}), text);
  }

  text.remove_prefix(text.starts_with('&') ? 1 : 0);
  const size_t equals = std::min(text.find('='), text.size());
  if (equals == text.size() && text.find_first_of("./") != std::string_view::npos) {
    return invalid("{} is not a value; to read a file, put @ before its name", quote(text));
  }
  if (equals == text.size() && text.find(',') != std::string_view::npos) {
    return invalid("{} needs a shape and a type in front, as in 2xf32=1,2", quote(text));
  }
  HALYARD_ASSIGN(const TensorType type, TensorType::parse(text.substr(0, equals)));
  const std::string_view contents = trim(text.substr(std::min(equals + 1, text.size())));
  return names_file(contents, type.element()) ? parse_file(contents, type)
                                              : parse_literal(type, contents);
}

std::optional<size_t> position_of(std::span<const std::string> texts, size_t index, size_t count) {
  const auto takes_many = [](const std::string& text) { return unquote(text).starts_with('*'); };
  if (index < count && std::ranges::none_of(texts.first(index + 1), takes_many)) {
    return index;
  }
  const std::span<const std::string> rest = texts.subspan(index);
  if (rest.size() <= count && std::ranges::any_of(texts, takes_many) &&
      std::ranges::none_of(rest, takes_many)) {
    return count - rest.size();
  }
  return std::nullopt;
}

Result<std::vector<ValueSpec>> parse_values(std::span<const std::string> texts,
                                            ScalarTypes scalars) {
  std::vector<ValueSpec> values;
  for (size_t i = 0; i < texts.size(); ++i) {
    const std::optional<size_t> position = position_of(texts, i, scalars.size());
    HALYARD_ASSIGN(ValueSpec value,
                   parse_value(texts[i], position ? scalars[*position] : std::nullopt));
    values.push_back(std::move(value));
  }
  return values;
}

Result<OutputSpec> parse_output(std::string_view text) {
  using Action = OutputSpec::Action;
  text = trim(text);
  if (text.empty() || text == "-") {
    return OutputSpec{text.empty() ? Action::drop : Action::print, {}};
  }
  if (text.size() > 1 && (text.starts_with('@') || text.starts_with('+'))) {
    return OutputSpec{text.starts_with('@') ? Action::write : Action::append, text.substr(1)};
  }
  return invalid("{} is not @FILE to write, +FILE to append, - to print, or empty", quote(text));
}

}  // namespace halyard::formats
