#include "support/uri.hpp"

#include <algorithm>
#include <charconv>

#include "support/error.hpp"
#include "support/text.hpp"

namespace halyard::detail {
namespace {

constexpr std::string_view default_driver = "local-task";
// A name becomes part of a file name, so it must not be able to reach another folder.
constexpr std::string_view name_characters =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-";

// Returns the text after the first separator, and leaves the text before it in `text`.
std::string_view cut(std::string_view& text, std::string_view separator) {
  const size_t at = std::min(text.find(separator), text.size());
  const std::string_view rest = text.substr(std::min(at + separator.size(), text.size()));
  text = text.substr(0, at);
  return rest;
}

// Decodes escapes such as %26 for &. A % that two hexadecimal digits do not follow stays as it is,
// and so does %00.
std::string unescaped(std::string_view text) {
  std::string plain;
  for (size_t i = 0; i < text.size(); ++i) {
    uint8_t byte = 0;
    const std::string_view digits = text.substr(i + 1, 2);
    if (text[i] == '%' && digits.size() == 2 &&
        std::from_chars(digits.begin(), digits.end(), byte, 16).ptr == digits.end() && byte != 0) {
      plain += static_cast<char>(byte);
      i += 2;
    } else {
      plain += text[i];
    }
  }
  return plain;
}

std::optional<uint64_t> parse_number(std::string_view text) {
  if (text == "true" || text == "false") {
    return text == "true";
  }
  int shift = 0;
  for (const std::string_view unit : {"KiB", "MiB", "GiB"}) {
    shift += 10;
    if (text.ends_with(unit)) {
      const auto count = parse_unsigned(trim(text.substr(0, text.size() - unit.size())));
      return count && *count <= UINT64_MAX >> shift ? std::optional(*count << shift) : std::nullopt;
    }
  }
  return parse_unsigned(text);
}

bool is_name(std::string_view text) {
  return !text.empty() && text.find_first_not_of(name_characters) == std::string_view::npos;
}

// `text` is the whole URI, for error messages.
Status read_options(std::string_view query, std::string_view text, UriOptions& uri) {
  for (const std::string& option : split_nonempty(query, '&')) {
    std::string_view key = option;
    const std::string_view value = trim(cut(key, "="));
    key = trim(key);
    if (key.empty() || value.empty()) {
      return error(Code::invalid_argument, "the option '{}' in '{}' is not written as key=value",
                   option, text);
    }
    if (!uri.options.emplace(key, unescaped(value)).second) {
      return error(Code::invalid_argument, "the option '{}' is given twice in '{}'", key, text);
    }
  }
  return {};
}

}  // namespace

Result<DeviceUri> DeviceUri::parse(std::string_view text) {
  std::string_view name = trim(text);
  const std::string_view query = cut(name, "?");
  const std::string_view device = cut(name, "://");
  if (trim(text).empty()) {
    name = default_driver;
  }
  if (!is_name(name)) {
    return error(Code::invalid_argument,
                 "'{}' is not a device: write driver[://index-or-uuid][?key=value&...]", text);
  }

  DeviceUri uri = {
      {}, std::string(name), std::string(device.substr(0, device.find_last_not_of('/') + 1))};
  uri.text = trim(text).empty() ? default_driver : trim(text);
  HALYARD_TRY(read_options(query, text, uri));
  return uri;
}

Result<LayerUri> LayerUri::parse(std::string_view text) {
  std::string_view name = trim(text);
  const std::string_view query = cut(name, "?");
  if (!is_name(name)) {
    return error(Code::invalid_argument, "'{}' is not a layer: write name[?key=value&...]", text);
  }
  LayerUri uri = {{}, std::string(name)};
  HALYARD_TRY(read_options(query, text, uri));
  return uri;
}

Status UriOptions::check_keys(std::span<const std::string> known) const {
  for (const auto& [key, value] : options) {
    if (std::ranges::count(known, key) == 0) {
      return error(Code::invalid_argument, "there is no option '{}', but there are: {}", key,
                   listed(known));
    }
  }
  return {};
}

const char* UriOptions::option_text(std::string_view key) const {
  const auto found = options.find(key);
  return found == options.end() ? nullptr : found->second.c_str();
}

Status UriOptions::option_number(std::string_view key, uint64_t max, uint64_t& value) const {
  const char* text = option_text(key);
  if (!text) {
    return {};
  }
  const std::optional<uint64_t> number = parse_number(text);
  if (!number || *number > max) {
    return error(Code::invalid_argument, "the option {} is '{}', but must be a whole number{}", key,
                 text,
                 max == UINT64_MAX ? ", which may end in KiB, MiB or GiB"
                                   : fmt::format(" from 0 to {}", max));
  }
  value = *number;
  return {};
}

std::string with_option(std::string uri, const std::string& key, const std::string& value) {
  for (const char separator : {'?', '&'}) {
    if (const size_t found = uri.find(separator + key + '='); found != std::string::npos) {
      const size_t start = found + key.size() + 2;
      return key == "disable" ? uri.insert(start, value + ',')
                              : uri.replace(start, uri.find('&', start) - start, value);
    }
  }
  if (uri.find('?') != std::string::npos) {
    uri += '&';
  } else {
    uri += uri.find("://") == std::string::npos ? "://?" : "?";
  }
  return uri + key + '=' + value;
}

}  // namespace halyard::detail
