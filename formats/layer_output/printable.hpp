// Makes an application's name safe to show.
#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <string>
#include <string_view>

namespace halyard::formats {

// Valid UTF-8 with no control characters, in double quotes, and cut short if it is very long.
inline std::string quoted(std::string_view name) {
  constexpr size_t longest = 256;
  const auto is_plain = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
  // Nearly every name is, and a trace shows many.
  if (name.size() <= longest && std::ranges::all_of(name, is_plain)) {
    return std::string(1, '"').append(name).append(1, '"');
  }
  return fmt::format("{:?}{}", name.substr(0, longest), name.size() > longest ? "..." : "");
}

// The same, but with no quotes unless something in it had to change.
inline std::string printable(std::string_view name) {
  std::string text = quoted(name);
  return text.size() == name.size() + 2 && text.back() == '"' ? std::string(name) : text;
}

}  // namespace halyard::formats
