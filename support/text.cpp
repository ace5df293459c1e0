#include "support/text.hpp"

#include <fmt/ranges.h>

#include <cerrno>
#include <charconv>
#include <clocale>
#include <cmath>
#include <cstdlib>
#include <ranges>

namespace halyard {
namespace {

// Unlike from_chars, the strto functions accept a plus sign, and round a tiny number instead of
// refusing it.
template <class Real>
Real convert_real(const char* text, char** end) {
  static auto* const c_locale = ::newlocale(LC_ALL_MASK, "C", nullptr);
  if constexpr (std::is_same_v<Real, float>) {
    return ::strtof_l(text, end, c_locale);
  } else if constexpr (std::is_same_v<Real, double>) {
    return ::strtod_l(text, end, c_locale);
  } else {
    return ::strtold_l(text, end, c_locale);
  }
}

}  // namespace

std::string quote(std::string_view text) {
  constexpr size_t longest = 48;
  return fmt::format("{:?}{}", text.substr(0, longest), text.size() > longest ? "..." : "");
}

std::string counted(uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string listed(std::span<const std::string> names) {
  return names.empty() ? "none" : fmt::format("{}", fmt::join(names, ", "));
}

std::string_view trim(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(whitespace), text.size()));
  return text.substr(0, text.find_last_not_of(whitespace) + 1);
}

std::string_view unquote(std::string_view text) {
  text = trim(text);
  const bool quoted = text.size() > 1 && text.starts_with('"') && text.ends_with('"');
  return quoted ? trim(text.substr(1, text.size() - 2)) : text;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  for (size_t start = 0; start <= text.size();) {
    const size_t end = std::min(text.find(separator, start), text.size());
    pieces.push_back(trim(text.substr(start, end - start)));
    start = end + 1;
  }
  return pieces;
}

std::vector<std::string> split_nonempty(std::string_view text, char separator) {
  std::vector<std::string> pieces;
  for (const auto piece : std::views::split(text, separator)) {
    if (!piece.empty()) {
      pieces.emplace_back(piece.begin(), piece.end());
    }
  }
  return pieces;
}

std::optional<uint64_t> parse_unsigned(std::string_view text) {
  uint64_t value = 0;
  const auto [end, problem] = std::from_chars(text.begin(), text.end(), value);
  return problem == std::errc() && end == text.end() ? std::optional(value) : std::nullopt;
}

Result<uint64_t> parse_integer(std::string_view text, int64_t lowest, uint64_t highest) {
  std::string_view digits = trim(text);
  const bool negative = digits.starts_with('-');
  digits.remove_prefix(negative || digits.starts_with('+') ? 1 : 0);
  const bool hexadecimal = digits.starts_with("0x") || digits.starts_with("0X");
  digits.remove_prefix(hexadecimal ? 2 : 0);
  uint64_t magnitude = 0;
  const char* end = std::to_address(digits.end());
  const auto [stop, error] =
      std::from_chars(std::to_address(digits.begin()), end, magnitude, hexadecimal ? 16 : 10);
  if (error == std::errc::invalid_argument || stop != end) {
    return invalid("{} is not an integer", quote(text));
  }
  if (error != std::errc{} || magnitude > (negative ? -static_cast<uint64_t>(lowest) : highest)) {
    return invalid("{} is outside the range {} to {}", quote(text), lowest, highest);
  }
  return negative ? -magnitude : magnitude;
}

template <class Real>
Result<Real> parse_real(std::string_view text) {
  const std::string digits(trim(text));
  char* stop = nullptr;
  errno = 0;
  const Real value = convert_real<Real>(digits.c_str(), &stop);
  const bool overflowed = errno == ERANGE && std::isinf(value);
  // Hexadecimal is refused: 0xf32 is an empty tensor, and 0x3f800000 is probably meant as bits.
  if (digits.empty() || stop != digits.c_str() + digits.size() ||
      digits.find_first_of("xX") != std::string::npos) {
    return invalid("{} is not a number", quote(text));
  }
  if (overflowed) {
    return invalid("{} is outside the range of its type", quote(text));
  }
  return value;
}

template Result<float> parse_real(std::string_view);
template Result<double> parse_real(std::string_view);
template Result<long double> parse_real(std::string_view);

}  // namespace halyard
