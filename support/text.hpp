// Words and numbers in text that a user typed or a file holds. None of it depends on the locale.
#pragma once

#include <fmt/format.h>

#include <optional>
#include <vector>

#include "halyard/status.hpp"

namespace halyard {

inline constexpr std::string_view whitespace = " \t\r\n";

template <class... Arguments>
Status invalid(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  return {Code::invalid_argument, fmt::format(format, std::forward<Arguments>(arguments)...)};
}

// Makes untrusted text fit for a message: quoted, escaped and short.
std::string quote(std::string_view text);
// "1 value", "2 values".
std::string counted(uint64_t count, std::string_view noun);
// "a, b, c", or "none".
std::string listed(std::span<const std::string> names);

std::string_view trim(std::string_view text);
// Trims it, and drops the quotes that remain where no shell saw it, as in a file of flags.
std::string_view unquote(std::string_view text);
// The trimmed pieces between separators, empty ones included.
std::vector<std::string_view> split(std::string_view text, char separator);
// The pieces between separators as they are, without the empty ones. It suits lists of paths.
std::vector<std::string> split_nonempty(std::string_view text, char separator);

// Decimal digits alone.
std::optional<uint64_t> parse_unsigned(std::string_view text);
// An integer of either sign, in decimal or after 0x, as the bits of its two's complement.
Result<uint64_t> parse_integer(std::string_view text, int64_t lowest, uint64_t highest);

// For float, double and long double. Too small a number becomes zero, and too large is an error.
template <class Real>
Result<Real> parse_real(std::string_view text);

}  // namespace halyard
