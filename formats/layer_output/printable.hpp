// Makes a name that the application chose safe to print.
#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <string>
#include <string_view>

namespace halyard::formats {

// The name in double quotes, with control characters and invalid UTF-8 escaped. A very long name is
// cut short.
inline std::string quoted(std::string_view name) {
  constexpr size_t longest = 256;
  const auto is_plain = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
  // Nearly every name is plain and a trace shows many, so that case avoids the formatter.
  if (name.size() <= longest && std::ranges::all_of(name, is_plain)) {
    return std::string(1, '"').append(name).append(1, '"');
  }
  return fmt::format("{:?}{}", name.substr(0, longest), name.size() > longest ? "..." : "");
}

// As `quoted`, but a name that needs no escaping or shortening is returned as it is.
inline std::string printable(std::string_view name) {
  std::string text = quoted(name);
  return text.size() == name.size() + 2 && text.back() == '"' ? std::string(name) : text;
}

}  // namespace halyard::formats
