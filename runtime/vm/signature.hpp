// Signatures such as "0rICiD_r", which Export describes.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace halyard::vm {

// Only an import can be variadic.
bool is_signature(std::string_view text, bool variadic);

// Of a valid signature. Empty for "v".
std::string_view arguments_of(std::string_view signature);
std::string_view results_of(std::string_view signature);

constexpr bool is_wide(char letter) { return letter == 'I' || letter == 'F'; }

// Gives the next argument that is a number its register. 64 bits take an aligned pair.
constexpr uint32_t take_value_register(uint32_t& used, char letter) {
  const uint32_t index = is_wide(letter) ? used + used % 2 : used;
  used = index + (is_wide(letter) ? 2 : 1);
  return index;
}

// "i64" for 'I'.
std::string_view kind_name(char letter);

}  // namespace halyard::vm
