#include "program/declaration.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>

namespace halyard::detail {
namespace {

std::string_view attribute(const vm::Export& info, std::string_view key) {
  const auto found = info.attributes.find(key);
  return found == info.attributes.end() ? std::string_view() : found->second;
}

// Removes the prefix, if the text has it.
bool skip_prefix(std::string_view& text, std::string_view prefix) {
  const bool found = text.starts_with(prefix);
  text.remove_prefix(found ? prefix.size() : 0);
  return found;
}

// Removes a leading number of digits, if the text has one.
template <class Number>
std::optional<Number> take_number(std::string_view& text) {
  Number number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || text.starts_with('-')) {
    return std::nullopt;
  }
  text.remove_prefix(end - text.data());
  return number;
}

bool starts_with_type(std::string_view text) {
  if (text.starts_with('!') || text.starts_with("tensor<") || text.starts_with("complex<") ||
      text.starts_with("index")) {
    return true;
  }
  return std::ranges::any_of(std::array{"i", "si", "ui", "f", "bf"}, [&](const char* prefix) {
    std::string_view rest = text;
    return skip_prefix(rest, prefix) && take_number<uint32_t>(rest);
  });
}

// Removes the text up to the first of the letters that is outside all brackets and quotes.
std::string_view take_until(std::string_view& text, std::string_view letters) {
  size_t at = 0;
  bool quoted = false;
  for (int depth = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (letter == '"' || quoted) {
      quoted ^= letter == '"';
      at += letter == '\\' ? 1 : 0;
    } else if (depth == 0 && letters.find(letter) != std::string_view::npos) {
      break;
    } else if (text.substr(at).starts_with("->")) {
      ++at;
    } else if (std::string_view("([{<").find(letter) != std::string_view::npos) {
      ++depth;
    } else if (std::string_view(")]}>").find(letter) != std::string_view::npos) {
      --depth;
    }
  }
  const std::string_view taken = text.substr(0, at);
  text.remove_prefix(taken.size());
  return taken;
}

// Removes "%name: type {attributes}, ...)". The compiler does not quote a name, which can hold any
// letter, so a name ends at the first colon that a type follows.
std::vector<DeclaredValue> take_values(std::string_view& text) {
  std::vector<DeclaredValue> values;
  while (skip_prefix(text, "%")) {
    size_t colon = text.find(": ");
    while (colon != std::string_view::npos && !starts_with_type(text.substr(colon + 2))) {
      colon = text.find(": ", colon + 2);
    }
    if (colon == std::string_view::npos) {
      return {};
    }
    DeclaredValue& value = values.emplace_back();
    value.name = text.substr(0, colon);
    text.remove_prefix(colon + 2);
    value.type = take_until(text, " ,)");
    std::string_view attributes = take_until(text, ",)");
    for (skip_prefix(attributes, " {"); !attributes.empty(); skip_prefix(attributes, ", ")) {
      std::string_view each = take_until(attributes, ",");
      if (skip_prefix(each, "iree.abi.output = ")) {
        value.storage_for = take_number<uint32_t>(each);
      }
      if (!attributes.starts_with(", ")) {
        break;
      }
    }
    skip_prefix(text, ", ");
  }
  return skip_prefix(text, ")") ? values : std::vector<DeclaredValue>();
}

std::optional<Element> element_named(std::string_view name) {
  using enum Element;
  using Row = std::pair<std::string_view, Element>;
  constexpr auto named = std::to_array<Row>({{"i1", i1},
                                             {"f16", f16},
                                             {"f32", f32},
                                             {"f64", f64},
                                             {"bf16", bf16},
                                             {"complex<f32>", cf64},
                                             {"complex<f64>", cf128},
                                             {"f8E5M2", f8e5m2},
                                             {"f8E4M3FN", f8e4m3fn},
                                             {"f8E5M2FNUZ", f8e5m2fnuz},
                                             {"f8E4M3FNUZ", f8e4m3fnuz},
                                             {"f8E8M0FNU", f8e8m0fnu}});
  if (const auto found = std::ranges::find(named, name, &Row::first); found != named.end()) {
    return found->second;
  }
  for (const auto& [prefix, bytes] : std::to_array<Row>({{"i", i8}, {"si", si8}, {"ui", ui8}})) {
    if (skip_prefix(name, prefix)) {
      const std::optional<uint8_t> bits = take_number<uint8_t>(name);
      const uint32_t kind = static_cast<uint32_t>(bytes) & ~0xffU;
      return bits && name.empty() ? std::optional(Element{kind | *bits}) : std::nullopt;
    }
  }
  return std::nullopt;
}

}  // namespace

bool takes_fences(const vm::Export& info) {
  return attribute(info, "iree.abi.model") == "coarse-fences";
}

std::string signature_of(const vm::Export& info) {
  // The declaration starts with "sync func" or "async func".
  const std::string_view declaration = attribute(info, "iree.abi.declaration");
  const size_t start = declaration.find('@');
  return start != std::string_view::npos
             ? std::string(declaration.substr(start))
             : fmt::format("@{}{}", info.name, vm::describe_signature(info.signature));
}

Declaration declaration_of(const vm::Export& info) {
  std::string_view text = attribute(info, "iree.abi.declaration");
  text.remove_prefix(std::min(text.find('@'), text.size()));
  // The function's own name may hold a bracket.
  skip_prefix(text, "@" + info.name);
  text.remove_prefix(std::min(text.find('('), text.size()));
  Declaration declaration;
  if (skip_prefix(text, "(")) {
    declaration.inputs = take_values(text);
  }
  if (skip_prefix(text, " -> (")) {
    declaration.results = take_values(text);
  }
  const size_t fences = takes_fences(info) ? fence_count : 0;
  if (declaration.inputs.size() + fences != info.arguments().size()) {
    declaration.inputs.clear();
  }
  if (declaration.results.size() != info.results().size()) {
    declaration.results.clear();
  }
  return declaration;
}

void read_tensor_type(std::string_view type, ValueInfo& info) {
  if (!skip_prefix(type, "tensor<") || type.starts_with('*')) {
    return;
  }
  std::vector<int64_t> shape;
  for (;; skip_prefix(type, "x")) {
    const auto extent = skip_prefix(type, "?") ? dynamic_extent : take_number<int64_t>(type);
    if (!extent) {
      break;
    }
    shape.push_back(*extent);
  }
  info.shape = std::move(shape);
  info.element = element_named(take_until(type, ",>"));
}

}  // namespace halyard::detail
