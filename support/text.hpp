// Formats and parses the words and numbers in text that a user typed or a file holds. None of these
// functions depends on the locale.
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

// Prepares untrusted text for a message, by quoting, escaping and shortening it.
std::string quote(std::string_view text);
// Returns text such as "1 value" or "2 values".
std::string counted(uint64_t count, std::string_view noun);
// Returns text such as "a, b, c", or "none" for an empty list.
std::string listed(std::span<const std::string> names);

std::string_view trim(std::string_view text);
// Trims the text, and removes surrounding double quotes. Quotes remain in text that no shell has
// processed, such as a file of flags.
std::string_view unquote(std::string_view text);
// Returns the trimmed pieces between separators, including empty pieces.
std::vector<std::string_view> split(std::string_view text, char separator);
// Returns the pieces between separators, untrimmed and without the empty pieces. This suits lists
// of paths.
std::vector<std::string> split_nonempty(std::string_view text, char separator);

// Accepts only decimal digits. Returns nothing for other text, or on overflow.
std::optional<uint64_t> parse_unsigned(std::string_view text);
// Parses an integer of either sign, in decimal or after 0x, and returns its two's complement bits.
// A value outside `lowest` to `highest` is an error.
Result<uint64_t> parse_integer(std::string_view text, int64_t lowest, uint64_t highest);

// Parses a float, double or long double. A number that is too small becomes zero, and one that is
// too large is an error.
template <class Real>
Result<Real> parse_real(std::string_view text);

}  // namespace halyard
