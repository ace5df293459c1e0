// Parses the URIs by which users name a device or a layer, with its options.
#pragma once

#include <map>
#include <string>

#include "halyard/status.hpp"

namespace halyard::detail {

struct UriOptions {
  // Returns an error that names the first key which is not in `known`.
  Status check_keys(std::span<const std::string> known) const;
  // Returns null if the option is absent.
  const char* option_text(std::string_view key) const;
  // Parses a number up to `max`. An absent option leaves `value` unchanged.
  Status option_number(std::string_view key, uint64_t max, uint64_t& value) const;

  std::map<std::string, std::string, std::less<>> options;
};

// driver[://index-or-uuid][?key=value&...]
struct DeviceUri : UriOptions {
  static Result<DeviceUri> parse(std::string_view text);

  std::string driver;
  std::string device;
  std::string text;  // the whole URI, as it was given
};

// name[?key=value&...]
struct LayerUri : UriOptions {
  static Result<LayerUri> parse(std::string_view text);

  std::string name;
};

// The URI with one more option. It adds to a list of what to disable, and replaces any other.
std::string with_option(std::string uri, const std::string& key, const std::string& value);

}  // namespace halyard::detail
