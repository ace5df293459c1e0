// The JSON of the compile step's messages and of the cache's records.
//
// JSON holds only valid Unicode, but a path, a flag or a name can be any bytes. So such a string is
// written with one character, from U+0000 to U+00FF, for each byte.
#pragma once

#include <nlohmann/json.hpp>

#include "halyard/status.hpp"

namespace halyard::compile {

using Json = nlohmann::json;

inline std::string encode_bytes(std::string_view bytes) {
  std::string text;
  for (const unsigned char byte : bytes) {
    if (byte >= 0x80) {
      text += static_cast<char>(0xc0 | byte >> 6);
    }
    text += static_cast<char>(byte & (byte >= 0x80 ? 0xbf : 0xff));
  }
  return text;
}

inline std::string decode_bytes(const Json& encoded) {
  std::string bytes;
  unsigned high_bits = 0;
  for (const unsigned char unit : encoded.get_ref<const std::string&>()) {
    if (unit >= 0xc0) {
      high_bits = (unit & 3U) << 6;
    } else {
      bytes += static_cast<char>(unit >= 0x80 ? high_bits | (unit & 0x3fU) : unit);
    }
  }
  return bytes;
}

// One line. In text that is only for people, a byte that is not UTF-8 is replaced.
inline std::string to_line(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace halyard::compile
